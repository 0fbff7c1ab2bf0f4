"""Reopen an evaluation that was saved as JSON."""

import glob
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from offdiag.analysis.dataset import Dataset
from offdiag.analysis.estimates import estimate
from offdiag.analysis.prevalence import at_prevalence
from offdiag.api.evaluation import Evaluation
from offdiag.api.result import keeps_files_read
from offdiag.core.labels import match_label
from offdiag.errors import InputError, option
from offdiag.io.origin import FileOptions, Origin, origins
from offdiag.report.build import Plain, asked_metrics
from offdiag.wording import listing

if TYPE_CHECKING:
    from offdiag.api.check_result import CheckResult
    from offdiag.report.merging import Part
    from offdiag.report.schema import TallySection

_OF_FOLDS = ("fold", "folds", "dummy", "predicted", "scores", "probabilities")
_FOLD_CODES = ("training_gap", "class_not_trained")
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
    """A reopened result. Each method gives what it gave before saving, or refuses."""

    def __init__(self, dataset: Dataset, saved: Plain, tally: "TallySection | None" = None) -> None:
        super().__init__(dataset, saved=saved)
        self._as_loaded, self._tally = saved, tally
        self._segmented = bool(saved["segments"])

    @property
    def loss(self) -> float | None:
        """The mean loss that an accumulator was given, or None."""
        return self._as_loaded.get("loss")

    def __getattr__(self, name: str) -> Any:
        if name in _OF_FOLDS and self._as_loaded.get("cross_validation"):
            raise InputError(
                f"{name} needs the rows, which were not saved. Cross-validate again; each fold's "
                'figures are in to_dict()["cross_validation"].'
            )
        return super().__getattr__(name)

    @property
    def near_best(self) -> tuple[float, float]:
        if not (self._saved and self._saved.get("choice")):
            return super().near_best
        # The report rounds them, though never so far as to flag other rows.
        low, high = self._saved["choice"]["near_best"]
        exact = (self._tally and self._tally.near_best) or (None, None)
        return low if exact[0] is None else exact[0], high if exact[1] is None else exact[1]

    @property
    @keeps_files_read
    def held_out(self) -> Evaluation:
        from offdiag.report.reopening import held_out

        if not (measured := self._saved and self._saved.get("held_out")):
            return super().held_out
        dataset, summary = held_out(self._dataset, measured)
        summary["input"]["weighted"] = self._as_loaded["input"]["weighted"]
        result = SavedEvaluation(dataset, summary)
        if self._segmented:
            summary["input"]["notes"].append("the segments left out, since they were not saved")
            result._segmented = True
        return result

    def with_metrics(self, *names: str) -> Self:
        dataset = self._dataset
        for metric in asked_metrics(dataset, names):
            estimate(dataset, metric, dataset.classes[0] if metric.scope == "class" else None)
        self._require_segments("More metrics need")
        return super().with_metrics(*names)._computed_now()

    def with_costs(self, costs: Any) -> Self:
        changed = super().with_costs(costs)
        if changed._dataset is self._dataset:  # It has these costs already.
            return self
        self._require_segments("Costs need")
        return changed._computed_now()

    def at_prevalence(self, prevalence: float | Mapping[object, float]) -> Self:
        from offdiag.report.reopening import ready_to_reweight

        self._require_segments("Another prevalence needs")
        return self._changed(
            at_prevalence(ready_to_reweight(self._dataset), prevalence)
        )._computed_now()

    def check(self, *conditions: str, **options: Any) -> "CheckResult":
        self._require_segments("A check must hold in each segment, and needs")
        return super().check(*conditions, **options)

    def _require_segments(self, subject: str) -> None:
        if self._segmented and not self._dataset.source.segments:
            raise InputError(
                f"{subject} the segments' counts, which were not saved. Evaluate the predictions "
                "again. A file from -o FILE.json or ev.save holds them, except for held-out rows."
            )

    def _computed_now(self) -> Self:
        """With its report made, so that what cannot be computed is refused before it is shown."""
        _ = self._summary
        return self

    def _changed(self, dataset: Dataset, before: Dataset | None = None, choice: Any = None) -> Self:
        from offdiag.report.merging import can_compute

        changed = super()._changed(dataset, before, choice)
        asked = [*(self._saved["asked"] if self._saved else ()), *self._asked]
        if self._saved and (goal := self._saved.get("choice")):  # Its metrics go when it does.
            for name in {goal.get("objective"), *goal.get("limits", ())} & {*asked}:
                asked.remove(name)
        changed._asked = tuple(
            name for name in asked if name == "all" or can_compute(dataset, name)
        )
        return changed

    def _summarize(self) -> Plain:
        """What the tally cannot tell stays as it was loaded, unless the change bears on it."""
        from offdiag.report.merging import NOT_MERGED

        summary, loaded = super()._summarize(), self._as_loaded
        if self._saved is not None:
            return summary
        kept = ["loss"]
        if "parts" in loaded["input"]:
            summary["input"]["parts"] = list(loaded["input"]["parts"])
        summary["findings"][:0] = [dict(f) for f in loaded["findings"] if f["code"] == NOT_MERGED]
        if summary["prevalence"] == loaded["prevalence"]:
            summary["input"]["weighted"] = loaded["input"]["weighted"]
            kept += ["scores", "calibration", "cross_validation"]
            summary["findings"] += [dict(f) for f in loaded["findings"] if f["code"] in _FOLD_CODES]
        return summary | {key: deepcopy(loaded[key]) for key in kept if key in loaded}

    def _tally_section(self) -> Plain:
        """The tally as it was loaded while that still holds, since it is of the same rows."""
        import msgspec

        section = super()._tally_section()
        if self._tally is None:
            return section | {"fingerprint": None}
        loaded: Plain = msgspec.to_builtins(self._tally)
        return loaded if self._saved else section | {"fingerprint": loaded["fingerprint"]}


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
    from offdiag.report.merging import merged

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
        return SavedEvaluation(parts[0].dataset, parts[0].summary, parts[0].report.tally)
    with _refused_if_damaged("One of the files"):
        dataset, summary = merged(parts)
    return SavedEvaluation(dataset, saved=summary)


def load_with(paths: Any, asked: Mapping[str, Any], level: float | None) -> Evaluation:
    """`asked` holds the options given to `evaluate`. Those that change nothing may stay."""
    ev = load_results(paths)
    dataset, refused = ev._dataset, dict(asked)
    if "positive" in refused:
        at = match_label(refused["positive"], dataset.classes, dataset.names)
        if at is not None and dataset.classes[at] == dataset.positive:
            del refused["positive"]
    if refused.get("threshold") == dataset.threshold:
        refused.pop("threshold", None)
    if level not in (None, dataset.level):
        refused["level"] = level
    if refused:
        raise InputError(
            f"{listing(map(option, refused))} cannot apply to a saved result, which has no rows. "
            "Evaluate the predictions again, or leave that out."
        )
    return ev


def _part(origin: Origin) -> "Part":
    from offdiag.report.merging import Part
    from offdiag.report.reopening import reopened
    from offdiag.report.schema import decode

    summary, report = decode(origin.whole(), origin.name)
    with _refused_if_damaged(origin.name):
        part = Part(origin.name, summary, report, reopened(summary, report))
        trial = SavedEvaluation(part.dataset, saved=summary)
        trial.to_markdown()  # So that a damaged file is refused now, and not when it is shown.
    return part


@contextmanager
def _refused_if_damaged(name: str) -> Iterator[None]:
    from offdiag.report.schema import damaged

    try:
        with np.errstate(all="ignore"):
            yield
    except InputError:
        raise
    except _DISAGREEMENTS as error:
        raise damaged(name, error) from None
