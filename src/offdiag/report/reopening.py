"""From a saved report back to the evidence that it rests on."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from offdiag.analysis.dataset import Dataset
from offdiag.analysis.estimates import FINAL_RULE, default_metrics, estimate, lacking
from offdiag.analysis.score_intervals import area_shares
from offdiag.analysis.segments import MOST_FULL_SEGMENTS
from offdiag.core.matrix import ConfusionMatrix
from offdiag.core.tally import Tally
from offdiag.errors import InputError
from offdiag.metrics.names import find_metric
from offdiag.metrics.registry import Metric
from offdiag.report.build import Plain, build_report
from offdiag.report.model import to_plain
from offdiag.report.schema import Report
from offdiag.report.stored_tally import checked_matrix, restored, unpacked
from offdiag.stats.estimate import Estimate
from offdiag.types import Label
from offdiag.validate.inputs import Provenance

WIDENED = (
    "The intervals could not be merged exactly, since clusters or squared weights were not "
    "saved. They are widened as much as each part's own were, which assumes that no "
    "cluster has rows in two parts."
)
WAY_OUT = "Evaluate the predictions again, and ask for it before you save."

Unsaved = Literal["clusters", "weights", "decisions", "folds", "rows", "scores"]
OF_INTERVALS: frozenset[Unsaved] = frozenset(["clusters", "weights", "decisions"])


@dataclass(frozen=True, eq=False)
class Reopened(Dataset):
    """A saved result. It gives what the report states or the tally fixes, and refuses the rest."""

    of_sets: bool = False
    """A report that was saved without its tally still says whether it is of sets of labels."""
    unsaved: frozenset[Unsaved] = frozenset()
    """What some of the report's estimates rest on, and the tally does not hold."""
    saved_segments: Mapping[tuple[str, Any], Plain] = field(default_factory=dict)
    """What the report states for each column and value, while the rows are counted as they were."""

    @property
    def multilabel(self) -> bool:
        return self.of_sets

    @property
    def clustered(self) -> bool:
        return "clusters" in self.unsaved

    def check_computable(self, metric: Metric, label: Label | None = None) -> None:
        if need := self.unsaved_need(metric, label):
            raise InputError(f"{metric.name} needs {need}, which were not saved. {WAY_OUT}")

    def lacks(
        self, purpose: str, need: str, part: Literal["scores", "rows"] = "scores"
    ) -> InputError:
        if part == "rows" or "scores" in self.unsaved:
            return InputError(f"{purpose} needs the {part}, which were not saved. {WAY_OUT}")
        return super().lacks(purpose, need, part)

    def of(self, source: Any, **changes: Any) -> Dataset:
        return super().of(source, saved_segments={}, **changes)

    def of_segment(self, by: str, value: Any, tally: Tally) -> Dataset:
        entry = self.saved_segments.get((by, value))
        known = stated(entry) if entry and self.known else {}
        if "cost" not in self.known:  # The costs have changed since.
            known.pop("cost", None)
        return replace(self.of(tally), known=known)

    def unsaved_need(self, metric: Metric, label: Label | None = None) -> str | None:
        """What was not saved and this metric needs, if anything."""
        if lacking(self, metric):  # The report states it, but for other parameters.
            return "the rows"
        if not metric.exact and (spread := self.unsaved & OF_INTERVALS):
            return f"the rows' {min(spread)} for its interval"
        if metric.scope != "ranking":
            return None
        if "folds" in self.unsaved:
            return "each fold's own scores"
        how = metric.average[0] if metric.average else None
        may_be_mean = label is None and how not in ("micro", "worst")
        if "rows" in self.unsaved and may_be_mean and len(area_shares(metric, self)) > 1:
            return "the rows for the interval of a mean over classes"
        return None


def reopened(summary: Plain, report: Report) -> Dataset:
    """What the report states stands as it was written. The tally gives the rest."""
    labels, section, read = tuple(report.labels), report.tally, report.input
    named = {report.positive, *(label for group in report.groups for label in group)}
    if len(set(labels)) < len(labels) or not named <= {None, *labels}:
        raise ValueError("the labels cannot be right")
    costs, tuned = section and section.costs, summary["input"].get("tuned") is True
    dataset = Reopened(
        _from_cells(report) if section is None else restored(section.counts, labels),
        {each.label: each.name for each in report.classes if each.name != str(each.label)},
        report.positive,
        report.threshold,
        unpacked(costs).reshape(len(labels), len(labels)) if costs else None,
        report.level,
        {each.label: each.share for each in report.prevalence or []} or None,
        Provenance(
            read.source,
            read.columns,
            tuple(read.notes),
            read.ignored,
            read.dropped,
            tuned,
            default_decisions=read.default_decisions,
        ),
        label_thresholds={each.label: each.threshold for each in report.thresholds} or None,
        of_sets=report.multilabel,
    )
    counted = dataset.source.size, list(dataset.classes)
    other_kind = dataset.matrix if report.multilabel else dataset.label_sets
    if other_kind is not None or counted != (report.rows, [each.label for each in report.classes]):
        raise ValueError("the tally is not that of the report")
    if (dataset.matrix is None) != (report.matrix is None):
        raise ValueError("the tally and the report differ on the matrix")
    known = stated(summary)
    if _areas_are_means(dataset):
        areas = [name for name in ("roc_auc", "average_precision") if name in known]
        known = {f"macro_{name}": known[name] for name in areas} | known
    segments = {(entry["by"], entry["value"]): entry for entry in summary["segments"]}
    return replace(
        dataset,
        source=_widened(dataset, known, segments) if lost_spread(report) else dataset.source,
        known=known,
        unsaved=_unsaved(report, dataset, known),
        saved_segments=segments,
    )


def held_out(dataset: Dataset, measured: Plain) -> tuple[Dataset, Plain]:
    """The result of a chosen threshold on other rows, from the two classes' saved counts."""
    assert isinstance(dataset, Reopened) and dataset.matrix is not None
    classes, labels, squares = measured["classes"], dataset.labels, dataset.matrix.squares
    counts = np.array([classes[0]["tp"], classes[0]["fn"], classes[1]["fn"], classes[1]["tp"]])
    spread = None if squares is None else counts * squares.sum() / counts.sum()
    matrix = ConfusionMatrix.from_cells(labels, *np.divmod(np.arange(4), 2), counts, spread)
    unsaved = set(dataset.unsaved - {"scores"})
    if squares is not None:
        unsaved.add("weights")
    if FINAL_RULE in measured["metrics"]["accuracy"].get("method", ""):
        unsaved.add("decisions")
    unseen = dataset.of(
        Tally(labels, dataset.source.size, matrix),
        threshold=None,
        provenance=replace(dataset.provenance, tuned=False),
        unsaved=frozenset(),
    )
    known = stated(measured)
    summary = to_plain(build_report(replace(unseen, known=known)))
    for computed, saved in zip((summary, *summary["classes"]), (measured, *classes), strict=True):
        computed["metrics"] = {
            name: saved["metrics"][name] for name in computed["metrics"] if name in saved["metrics"]
        }
    if unsaved & OF_INTERVALS:  # Of the averages, the report states only the macro ones in full.
        summary["averages"] = {"macro": summary["averages"]["macro"]}
    assert isinstance(unseen, Reopened)
    return replace(unseen, known=known, unsaved=frozenset(unsaved)), summary


def ready_to_reweight(dataset: Dataset) -> Dataset:
    """Without its scores, if their areas at another prevalence would need what was not saved."""
    if not isinstance(dataset, Reopened):
        return dataset
    if spread := dataset.unsaved & OF_INTERVALS:
        raise InputError(
            f"Another prevalence needs the rows' {min(spread)} for its intervals, which were not "
            f"saved. {WAY_OUT}"
        )
    if dataset.matrix is None and "scores" in dataset.unsaved and not dataset.multilabel:
        raise dataset.lacks("Another prevalence", "the scores")
    if dataset.matrix is None or dataset.kind is None:
        return dataset
    unsaved = frozenset[Unsaved]([*dataset.unsaved, "scores"])
    if len(dataset.classes) != 2 or not dataset.scored:  # Reweighting drops these, and says so.
        return replace(dataset, unsaved=unsaved)
    if not (need := dataset.unsaved_need(find_metric("roc_auc"))):
        return dataset
    note = f"the scores left out at this prevalence, since their areas need {need}"
    provenance = replace(dataset.provenance, notes=(*dataset.provenance.notes, note))
    return dataset.of(dataset.tally().without_scores(), provenance=provenance, unsaved=unsaved)


def lost_spread(report: Report) -> bool:
    """Whether the intervals rest on what was not saved: the clusters, or the squared weights."""
    if report.tally is None and any(each.message == WIDENED for each in report.findings):
        return True
    return _was_clustered(report) or (report.tally is None and report.input.weighted)


def _was_clustered(report: Report) -> bool:
    marked = report.tally is not None and report.tally.clustered
    return marked or any("cluster" in each.method for each in report.metrics.values())


def _areas_are_means(dataset: Dataset) -> bool:
    """Whether `roc_auc` is the macro average, and not the positive class's area."""
    several = dataset.multilabel or len(dataset.classes) > 2 or dataset.positive is None
    return several and len(dataset.scored) > 1


def _unsaved(report: Report, dataset: Dataset, known: dict[str, Estimate]) -> frozenset[Unsaved]:
    # An accumulator or an engine had only the tally, which shows in an interval that it repeats.
    had_rows = True
    if _areas_are_means(dataset) and (saved := known.get("average_precision")) is not None:
        had_rows = not np.isclose(estimate(dataset, "average_precision").low, saved.low, 1e-9, 0)
    lost: dict[Unsaved, bool] = {
        "clusters": _was_clustered(report),
        "weights": lost_spread(report),
        "decisions": any(FINAL_RULE in each.method for each in report.metrics.values()),
        "folds": report.cross_validation is not None,
        "rows": had_rows,
        "scores": report.scores is not None and dataset.kind is None,
    }
    return frozenset(what for what, is_lost in lost.items() if is_lost)


def _widened(
    dataset: Dataset, known: dict[str, Estimate], entries: Mapping[tuple[str, Any], Plain]
) -> Tally:
    """The tally for a merge: worth as few rows as the saved intervals show, in each segment too."""
    tally, effect = dataset.tally(), _design_effect(dataset, known)

    def widened(by: str, value: Any, part: Tally) -> Tally:
        if len(tally.segments[by]) > MOST_FULL_SEGMENTS or (by, value) not in entries:
            return part.less_sure(effect)
        return part.less_sure(_design_effect(dataset.of(part), stated(entries[by, value])))

    segments = {
        by: {value: widened(by, value, part) for value, part in parts.items()}
        for by, parts in tally.segments.items()
    }
    return replace(replace(tally, segments={}).less_sure(effect), segments=segments)


def stated(measured: Plain) -> dict[str, Estimate]:
    """The estimates of a report, under the keys of `Dataset.known`."""
    found = {name: Estimate.from_dict(each) for name, each in measured["metrics"].items()}
    for how, metrics in measured.get("averages", {}).items():
        found |= {f"{how}_{name}": Estimate.from_dict(each) for name, each in metrics.items()}
    for entry in measured["classes"]:
        for name, each in entry["metrics"].items():
            found[f"{name}[{entry['label']}]"] = Estimate.from_dict(each)
    classes = [entry["metrics"].keys() for entry in measured["classes"]]
    every_class_has = set(classes[0]).intersection(*classes) if classes else set()
    return dict.fromkeys(every_class_has, Estimate.undefined("it is a metric of one class")) | found


def _from_cells(report: Report) -> Tally:
    labels = tuple(report.labels)
    if report.matrix is None:
        return Tally(labels, report.rows)
    actual, predicted, counts = map(np.array, zip(*report.matrix.cells, strict=True))
    squares = counts * counts.sum() / report.rows if report.input.weighted else None
    if squares is None and counts.sum() != report.rows:
        raise ValueError("the cells do not add up to the rows")
    counts = counts.astype(np.int64) if squares is None else counts
    return Tally(labels, report.rows, checked_matrix(labels, actual, predicted, counts, squares))


def _design_effect(dataset: Dataset, known: dict[str, Estimate]) -> float:
    """The most by which any saved interval's variance exceeds that of independent rows."""
    if dataset.sample is None and not dataset.scored:
        return 1.0
    effects = [1.0]
    for metric in default_metrics(dataset):
        if (saved := known.get(metric.name)) is not None and metric.scope != "calibration":
            alone = estimate(dataset, metric)
            if alone.high > alone.low and saved.high > saved.low:
                effects.append(((saved.high - saved.low) / (alone.high - alone.low)) ** 2)
    return min(max(effects), dataset.source.size)
