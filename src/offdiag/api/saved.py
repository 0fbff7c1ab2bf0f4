"""Find saved results, and reopen one or merge several."""

import glob
import os
import re
from collections.abc import Mapping, Sequence

from offdiag.api.evaluation import Evaluation
from offdiag.core.labels import match_label
from offdiag.errors import InputError, option
from offdiag.io.origin import FileOptions, Origin, origins
from offdiag.types import PathLike
from offdiag.wording import listing

Paths = PathLike | Sequence[PathLike]
_START = re.compile(rb'(\xef\xbb\xbf)?\s*\{\s*"format"\s*:\s*\d')


def is_saved(paths: Paths) -> bool:
    """Whether these are saved results, not predictions. A pipe is not looked into."""
    listed = [paths] if isinstance(paths, str | os.PathLike) else paths
    names = [os.path.expanduser(os.fsdecode(path)) for path in listed]
    found = (n for name in names for n in ([name] if os.path.exists(name) else glob.iglob(name)))
    files = [n for n in found if n.lower().endswith((".json", ".json.gz")) and os.path.isfile(n)]
    return any(_starts_as_saved(origins(name, FileOptions())[0]) for name in files)


def _starts_as_saved(origin: Origin) -> bool:
    return bool(_START.match(origin.head(100)))


def load_results(paths: Paths) -> Evaluation:
    """The evaluation in a saved file, or the merge of those in several."""
    from offdiag.report.merging import merged
    from offdiag.report.store import reopen

    files = origins(paths, FileOptions())
    saved = [file.name for file in files if _starts_as_saved(file)]
    # A report whose keys were sorted starts otherwise, so JSON is given the benefit of the doubt.
    tables = [file.name for file in files if file.suffix != ".json" and file.name not in saved]
    if saved and tables:
        raise InputError(
            f"Saved results ({listing(saved, 3)}) and predictions ({listing(tables, 3)}) cannot be "
            "mixed. Save the predictions' result first, with -o FILE.json or ev.save."
        )
    if not files:
        raise InputError("There is no saved result to load. Pass the path of one.")
    parts = [(file.name, reopen(file.whole(), file.name)) for file in files]
    reopened = parts[0][1] if len(parts) == 1 else merged(parts)
    return Evaluation(reopened.dataset, reopened=reopened, loss=reopened.report.loss)


def load_with(paths: Paths, asked: Mapping[str, object], level: float | None) -> Evaluation:
    """As `load_results`, with the options of `evaluate`. Those that need rows are refused."""
    ev = load_results(paths)
    dataset, refused = ev._dataset, dict(asked)
    threshold, positive = refused.pop("threshold", None), refused.get("positive")
    is_new = threshold not in (None, dataset.threshold)
    at = None if positive is None else match_label(positive, dataset.classes, dataset.names)
    if is_new or (at is not None and dataset.classes[at] == dataset.positive):
        refused.pop("positive", None)
    if level not in (None, dataset.level):
        refused["level"] = level
    if refused:
        raise InputError(
            f"{listing(map(option, refused))} cannot apply to a saved result, which has no rows. "
            "Evaluate the predictions again, or leave that out."
        )
    return ev.at_threshold(threshold, positive=positive) if is_new else ev  # type: ignore[arg-type]
