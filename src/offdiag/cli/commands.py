"""One function for each command. Each gives the exit status."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from offdiag.api.entry import evaluate, from_matrix
from offdiag.cli import values
from offdiag.cli.output import check_outputs, deliver
from offdiag.errors import InputError
from offdiag.evaluation.evaluation import Evaluation

STATUS = {"passed": 0, "failed": 1, "undecided": 3}


def report(options: Namespace) -> int:
    check_outputs(options, options.files)
    return deliver(_evaluated(options, options.files), options)


def matrix(options: Namespace) -> int:
    check_outputs(options, [options.counts])
    return deliver(from_matrix(options.counts, options.rows, **values.arguments(options)), options)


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
    return deliver(ev.choose_threshold(**goal).with_metrics(*values.metrics(options)), options)


def compare(options: Namespace) -> int:
    from offdiag.evaluation.comparison import compare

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
    result = compare(*(ev for _, ev in models), names=own, metric=values.metrics(options))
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
    from offdiag.training.logs import read_history

    check_outputs(options, [options.log])
    return deliver(read_history(options.log), options)


def metrics(options: Namespace) -> int:
    from offdiag.evaluation.glossary import Glossary

    check_outputs(options, [])
    return deliver(Glossary(options.names), options, page=False)


def _evaluated(options: Namespace, files: list[str], **changes: Any) -> Evaluation:
    return evaluate(data=files, **values.arguments(options) | changes)


def _earlier(options: Namespace) -> Evaluation:
    """The options say how to read the new predictions. A saved result was read long ago."""
    from offdiag.api.saved import is_saved

    if not is_saved(options.against):
        return _evaluated(options, [options.against])
    given = values.arguments(options)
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
