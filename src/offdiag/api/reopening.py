"""From a saved report back to the evidence that it rests on."""

from dataclasses import dataclass, replace

import numpy as np

from offdiag.analysis.estimate import Estimate
from offdiag.analysis.estimates import default_metrics, estimate
from offdiag.analysis.evidence import Evidence
from offdiag.api.saved_format import Report
from offdiag.sources.inputs import Reading
from offdiag.tally.stored import checked_matrix, restored, unpacked
from offdiag.tally.whole import Tally
from offdiag.views.summary import Plain


@dataclass(frozen=True, eq=False)
class Reopened(Evidence):
    """A report that was saved without its tally still says whether it is of sets of labels."""

    of_sets: bool = False

    @property
    def multilabel(self) -> bool:
        return self.of_sets


def reopened(summary: Plain, report: Report) -> Evidence:
    """What the report states stands as it was written. The tally gives the rest."""
    labels, section, read = tuple(report.labels), report.tally, report.input
    named = {report.positive, *(label for group in report.groups for label in group)}
    if len(set(labels)) < len(labels) or not named <= {None, *labels}:
        raise ValueError("the labels cannot be right")
    costs, tuned = section and section.costs, summary["input"].get("tuned") is True
    evidence: Evidence = Reopened(
        _from_cells(report) if section is None else restored(section.counts, labels),
        {each.label: each.name for each in report.classes if each.name != str(each.label)},
        report.positive,
        report.threshold,
        unpacked(costs).reshape(len(labels), len(labels)) if costs else None,
        report.level,
        {each.label: each.share for each in report.prevalence or []} or None,
        Reading(read.source, read.columns, tuple(read.notes), read.ignored, read.dropped, tuned),
        of_sets=report.multilabel,
    )
    counted = evidence.source.size, list(evidence.classes)
    other_kind = evidence.matrix if report.multilabel else evidence.label_sets
    if other_kind is not None or counted != (report.rows, [each.label for each in report.classes]):
        raise ValueError("the tally is not that of the report")
    if (evidence.matrix is None) != (report.matrix is None):
        raise ValueError("the tally and the report differ on the matrix")
    known = stated(summary)
    if lost_spread(report):
        evidence = evidence.of(evidence.tally().less_sure(_design_effect(evidence, known)))
    return replace(evidence, known=known)


def lost_spread(report: Report) -> bool:
    """Whether the intervals rest on what was not saved: the clusters, or the squared weights."""
    if report.tally is not None:
        return report.tally.clustered
    return report.input.weighted or any("cluster" in m.method for m in report.metrics.values())


def stated(measured: Plain) -> dict[str, Estimate]:
    """The estimates of a report, under the keys of `Evidence.known`."""
    found = {name: Estimate.from_dict(each) for name, each in measured["metrics"].items()}
    for how, metrics in measured.get("averages", {}).items():
        found |= {f"{how}_{name}": Estimate.from_dict(each) for name, each in metrics.items()}
    for entry in measured["classes"]:
        for name, each in entry["metrics"].items():
            found[f"{name}[{entry['label']}]"] = Estimate.from_dict(each)
    classes = [entry["metrics"].keys() for entry in measured["classes"]]
    every_class_has = set(classes[0]).intersection(*classes)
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


def _design_effect(evidence: Evidence, known: dict[str, Estimate]) -> float:
    """The most by which any saved interval's variance exceeds that of independent rows."""
    if evidence.sample is None and not evidence.scored:
        return 1.0
    effects = [1.0]
    for metric in default_metrics(evidence):
        if (saved := known.get(metric.name)) is not None and metric.scope != "calibration":
            alone = estimate(evidence, metric)
            if alone.high > alone.low and saved.high > saved.low:
                effects.append(((saved.high - saved.low) / (alone.high - alone.low)) ** 2)
    return min(max(effects), evidence.source.size)
