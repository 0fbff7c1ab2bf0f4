"""Reopen an evaluation that was saved as JSON."""

import glob
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from offdiag.analysis.evidence import Evidence
from offdiag.errors import InputError, option
from offdiag.evaluation.evaluation import Evaluation
from offdiag.sources.files.origin import FileOptions, Origin, origins
from offdiag.tally.labels import match_label
from offdiag.tally.matrix import ConfusionMatrix
from offdiag.tally.whole import Tally
from offdiag.views.summary import Plain
from offdiag.wording import listing

if TYPE_CHECKING:
    from offdiag.api.merging import Part

USUAL_LEVEL = 0.95
_START = re.compile(rb'(\xef\xbb\xbf)?\s*\{\s*"format"\s*:\s*\d')
# What a file's own numbers and keys can set off, where they have the right types but disagree.
_DISAGREEMENTS = (
    ArithmeticError,
    AssertionError,
    AttributeError,
    LookupError,
    RecursionError,
    StopIteration,
    TypeError,
    ValueError,
)


class SavedEvaluation(Evaluation):
    """The outcome of a choice of threshold is read from the report."""

    def __init__(self, evidence: Evidence, saved: Plain) -> None:
        from offdiag.api.merging import NOT_MERGED

        super().__init__(evidence, saved=saved)
        self._losses = [each for each in saved["findings"] if each["code"] == NOT_MERGED]

    def _summarize(self) -> Plain:
        """What a merge lost is still lost under other costs or at another prevalence."""
        summary = super()._summarize()
        if self._saved is None:
            summary["findings"][:0] = map(dict, self._losses)
        return summary

    @property
    def near_best(self) -> tuple[float, float]:
        if not (self._saved and self._saved.get("choice")):
            return super().near_best
        low, high = self._saved["choice"]["near_best"]
        return low, high

    @property
    def held_out(self) -> Evaluation:
        from offdiag.api.reopening import stated

        if not (measured := self._saved and self._saved.get("held_out")):
            return super().held_out
        evidence, classes = self._evidence, measured["classes"]
        counts = np.array([classes[0]["tp"], classes[0]["fn"], classes[1]["fn"], classes[1]["tp"]])
        assert evidence.matrix is not None
        squares = evidence.matrix.squares
        spread = None if squares is None else counts * squares.sum() / counts.sum()
        cells = *np.divmod(np.arange(4), 2), counts, spread
        tally = Tally(
            evidence.labels, self.rows, ConfusionMatrix.from_cells(evidence.labels, *cells)
        )
        return Evaluation(replace(evidence.of(tally), known=stated(measured)))


def is_saved(paths: Any) -> bool:
    """Whether these are saved results, not predictions. A pipe is not looked into."""
    named = map(os.fsdecode, paths if isinstance(paths, list | tuple) else [paths])
    names = [os.path.expanduser(name) for name in named]
    found = (n for name in names for n in ([name] if os.path.exists(name) else glob.iglob(name)))
    files = [n for n in found if n.lower().endswith((".json", ".json.gz")) and os.path.isfile(n)]
    return any(_starts_as_saved(origins(name, FileOptions())[0]) for name in files)


def _starts_as_saved(origin: Origin) -> bool:
    return bool(_START.match(origin.head(100)))


def load_results(paths: Any) -> Evaluation:
    from offdiag.api.merging import merged

    found = origins(paths, FileOptions())
    saved = [origin.name for origin in found if _starts_as_saved(origin)]
    # A report whose keys were sorted starts otherwise, so JSON is given the benefit of the doubt.
    tables = [o.name for o in found if o.suffix != ".json" and not _starts_as_saved(o)]
    if saved and tables:
        raise InputError(
            f"Saved results ({listing(saved, 3)}) and predictions ({listing(tables, 3)}) cannot be "
            "mixed. Save the predictions' result first, with -o FILE.json or ev.save."
        )
    if not (parts := [_part(origin) for origin in found]):
        raise InputError("There is no saved result to load. Pass the path of one.")
    if len(parts) == 1:
        return SavedEvaluation(parts[0].evidence, saved=parts[0].summary)
    with _refused_if_damaged("One of the files"):
        evidence, summary = merged(parts)
    return SavedEvaluation(evidence, saved=summary)


def load_with(paths: Any, asked: Mapping[str, Any], level: float) -> Evaluation:
    """`asked` holds the options given to `evaluate`. Those that change nothing may stay."""
    ev = load_results(paths)
    evidence, refused = ev._evidence, dict(asked)
    if "positive" in refused:
        at = match_label(refused["positive"], evidence.classes, evidence.names)
        if at is not None and evidence.classes[at] == evidence.positive:
            del refused["positive"]
    if refused.get("threshold") == evidence.threshold:
        refused.pop("threshold", None)
    if level not in (USUAL_LEVEL, evidence.level):
        refused["level"] = level
    if refused:
        raise InputError(
            f"{listing(map(option, refused))} cannot apply to a saved result, which has no rows. "
            "Evaluate the predictions again, or leave that out."
        )
    return ev


def _part(origin: Origin) -> "Part":
    from offdiag.api.merging import Part
    from offdiag.api.reopening import reopened
    from offdiag.api.saved_format import decode

    summary, report = decode(origin.whole(), origin.name)
    with _refused_if_damaged(origin.name):
        part = Part(origin.name, summary, report, reopened(summary, report))
        trial = SavedEvaluation(part.evidence, saved=summary)
        trial.to_markdown()  # So that a damaged file is refused now, and not when it is shown.
    return part


@contextmanager
def _refused_if_damaged(name: str) -> Iterator[None]:
    from offdiag.api.saved_format import damaged

    try:
        with np.errstate(all="ignore"):
            yield
    except InputError:
        raise
    except _DISAGREEMENTS as error:
        raise damaged(name, error) from None
