"""One function for each command, from its options to its output and exit status."""

import csv
import os
import sys
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from offdiag.api.evaluate import evaluate, from_matrix
from offdiag.api.evaluation import Evaluation
from offdiag.api.result import PICTURES, Result, checked_suffix
from offdiag.cli.arguments import share
from offdiag.errors import InputError
from offdiag.io.files_read import refuse_to_overwrite
from offdiag.render.files import write_whole
from offdiag.render.terminal import wants_colour

_AS_TYPED = [
    *("actual", "predicted", "probabilities", "logits", "scores", "confidence", "weights", "ids"),
    *("cluster", "by", "truth", "missing", "multilabel", "weights_are", "header", "ignore_case"),
    *("match_case", "sheet", "encoding", "positive", "threshold", "costs", "level"),
]


def arguments(options: Namespace) -> dict[str, Any]:
    """The keyword arguments of `evaluate` or `from_matrix`."""
    typed = {name: value for name, value in vars(options).items() if value is not None}
    found = {name: typed[name] for name in _AS_TYPED if name in typed}
    readers = {
        "classes": items,
        "ignore": items,
        "names": _names,
        "prevalence": _prevalence,
        "bins": _bins,
    }
    for name, read in readers.items():
        if name in typed:
            try:
                found[name] = read(typed[name])
            except (ValueError, csv.Error):
                raise InputError(
                    f"Cannot read --{name} {typed[name]!r}. See --help for its form."
                ) from None
    if typed.get("no_scores"):
        found["scores"] = False
    return found | {"metrics": asked_metrics(options)}


def items(text: str) -> list[str]:
    """Separated by commas. One that holds a comma is in double quotes."""
    return [item.strip() for item in next(csv.reader([text], skipinitialspace=True), [])]


def asked_metrics(options: Namespace) -> list[str]:
    return [name for each in options.metrics or [] for name in items(each)]


def _names(text: str) -> str | list[str] | dict[str, str]:
    if os.path.exists(text) or not ("," in text or "=" in text):
        return text
    return _pairs(text) if all("=" in item for item in items(text)) else items(text)


def _pairs(text: str) -> dict[str, str]:
    return {
        key.strip(): value.strip() for key, value in (item.rsplit("=", 1) for item in items(text))
    }


def _prevalence(text: str) -> float | dict[str, float]:
    return (
        {label: share(value) for label, value in _pairs(text).items()}
        if "=" in text
        else share(text)
    )


def _bins(text: str) -> int | list[float]:
    return int(text) if text.isdigit() else [float(edge) for edge in items(text) if edge]


CHUNK = 1 << 20
_PLAINER = str.maketrans({"·": ".", "–": "-", "…": "~"})


def check_outputs(options: Namespace, inputs: Sequence[str | None]) -> None:
    """Before any work, refuse an output that cannot be written or would overwrite an input."""
    others = [getattr(options, name, None) for name in ("truth", "names", "costs", "images")]
    named = [path for path in (*inputs, *others) if isinstance(path, str)]
    for path in options.output or []:
        checked_suffix(path)
        if not Path(path).expanduser().parent.is_dir():
            raise InputError(f"Cannot write {path}: its folder does not exist.")
        refuse_to_overwrite(path, named)


def deliver(result: Result, options: Namespace, page: bool = True) -> int:
    asked = {
        name: getattr(options, name, None)
        for name in ("show", "images", "examples", "title", "plot")
        if page
    }
    asked = {name: value for name, value in asked.items() if value is not None}
    suffixes = [checked_suffix(path) for path in options.output or []]
    takes: dict[str, tuple[str, ...]] = dict.fromkeys(PICTURES, ("images", "plot")) | {
        ".html": ("show", "images", "examples", "title")
    }
    if ".html" in suffixes and "plot" not in asked:  # The images are then meant for the page.
        takes |= dict.fromkeys(PICTURES, ())
    for name in asked:
        if not any(name in takes.get(suffix, ()) for suffix in suffixes):
            raise InputError(
                f"--{name} needs an output to go into, as in -o "
                f"report.{'png' if name == 'plot' else 'html'}."
            )
    # All are drawn and checked before any is written, since drawing one may read another's path.
    contents = [
        result._content(
            suffix, **{name: asked[name] for name in takes.get(suffix, ()) if name in asked}
        )
        for suffix in suffixes
    ]
    for path in options.output or []:
        refuse_to_overwrite(path)
    for path, content in zip(options.output or [], contents, strict=True):
        write_whole(path, content)
    _print(result, options.format)
    sys.stdout.flush()

    return 0


def _print(result: Result, form: str | None) -> None:
    if form in (None, "text"):
        text = result.to_text(colour=wants_colour(sys.stdout))
        print(text if "utf" in (sys.stdout.encoding or "").lower() else text.translate(_PLAINER))
        return
    text = {"json": result.to_json, "markdown": result.to_markdown, "csv": result.to_csv}[
        str(form)
    ]()
    for start in range(0, len(text), CHUNK):  # A second copy of all of it could be large.
        sys.stdout.buffer.write(text[start : start + CHUNK].encode(errors="backslashreplace"))
    sys.stdout.buffer.write(b"" if text.endswith("\n") else b"\n")


STATUS = {"passed": 0, "failed": 1, "undecided": 3}


def report(options: Namespace) -> int:
    check_outputs(options, options.files)
    return deliver(_evaluated(options, options.files), options)


def matrix(options: Namespace) -> int:
    check_outputs(options, [options.counts])
    return deliver(from_matrix(options.counts, options.rows, **arguments(options)), options)


def errors(options: Namespace) -> int:
    check_outputs(options, options.files)
    ev, listed = _evaluated(options, options.files), {"show": options.show, "limit": options.limit}
    if not options.label_errors:
        return deliver(ev.errors(options.of, options.taken_for, **listed), options, page=False)
    if options.of or options.taken_for:
        raise InputError("--label-errors ranks all rows, so it takes neither --of nor --as.")
    return deliver(ev.label_errors(**listed), options, page=False)


def threshold(options: Namespace) -> int:
    check_outputs(options, options.files)
    ev = _evaluated(options, options.files, costs=None, metrics=None)
    goal = {key: getattr(options, key) for key in ("costs", "maximize", "require", "confident")}
    return deliver(ev.choose_threshold(**goal).with_metrics(*asked_metrics(options)), options)


def compare(options: Namespace) -> int:
    from offdiag.api.comparison import compare

    check_outputs(options, options.files)
    if options.versus:
        models = _rival_columns(options)
    elif len(options.files) > 1:
        models = [(path, _evaluated(options, [path], metrics=None)) for path in options.files]
    else:
        raise InputError(
            "Give two files, the old model's first; or one, with --predicted COL --versus COL."
        )
    names = [name if options.versus else Path(name).stem for name, _ in models]
    own = names if len(set(names)) == len(names) else None
    result = compare(*(ev for _, ev in models), names=own, metric=asked_metrics(options))
    return deliver(result, options)


def check(options: Namespace) -> int:
    check_outputs(options, [*options.files, options.against])
    against = _earlier(options) if options.against else None
    ev = _evaluated(options, options.files)
    result = ev.check(
        *options.conditions, confident=options.confident, against=against, margin=options.margin
    )
    deliver(result, options, page=False)
    return STATUS[result.status]


def history(options: Namespace) -> int:
    from offdiag.training.history.logs import read_history

    check_outputs(options, [options.log])
    return deliver(read_history(options.log), options)


def metrics(options: Namespace) -> int:
    from offdiag.api.glossary import Glossary

    check_outputs(options, [])
    return deliver(Glossary(options.names), options, page=False)


def _evaluated(options: Namespace, files: list[str], **changes: Any) -> Evaluation:
    return evaluate(data=files, **arguments(options) | changes)


def _earlier(options: Namespace) -> Evaluation:
    """The options say how to read the new predictions. A saved result was read long ago."""
    from offdiag.api.saved import is_saved

    if not is_saved(options.against):
        return _evaluated(options, [options.against])
    given = arguments(options)
    return evaluate(
        data=options.against, costs=given.get("costs"), prevalence=given.get("prevalence")
    )


def _rival_columns(options: Namespace) -> list[tuple[str, Evaluation]]:
    """Each model from its own column alone, since any other could be either model's."""
    roles = [
        role
        for role in ("predicted", "probabilities", "logits", "scores")
        if getattr(options, role)
    ]
    if len(roles) != 1:
        raise InputError(
            "--versus goes with one of --predicted, --probabilities, --logits or --scores."
        )
    role, rivals = roles[0], options.versus
    if "," not in getattr(options, role):
        rivals = [name for each in rivals for name in each.split(",")]
    alone = {"scores": False} if role == "predicted" else {"predicted": False}
    return [
        (column, _evaluated(options, options.files, metrics=None, **alone, **{role: column}))
        for column in (getattr(options, role), *rivals)
    ]
