"""Findings about segments."""

from offdiag.analysis.evidence import Evidence
from offdiag.analysis.findings.registry import finding
from offdiag.analysis.segments import segmentations
from offdiag.analysis.weak_segments import Weakness, assessments
from offdiag.wording import counted, figure, percent, shortened

MOST_NAMED = 3


@finding("warning", lambda evidence: evidence.source.segments)
def weak_segment(evidence: Evidence) -> str | None:
    weak = [
        (weakness, by.name, by.column.values[at])
        for by in segmentations(evidence)
        for at, weakness in assessments(evidence)[by.name].weak.items()
    ]
    if not weak:
        return None
    named = [
        f"{column} = {'(missing)' if value is None else shortened(str(value), 60)} "
        f"({_figures(evidence, weakness)})"
        for weakness, column, value in sorted(weak, key=lambda each: each[0].p)[:MOST_NAMED]
    ]
    more = f", and {len(weak) - MOST_NAMED:,} more" if len(weak) > MOST_NAMED else ""
    return f"Clearly worse for {'; '.join(named)}{more}. This allows for {_tried(evidence)}."


@finding("note", lambda evidence: evidence.source.segments)
def segments_alike(evidence: Evidence) -> str | None:
    if any(column.weak for column in assessments(evidence).values()):
        return None
    return (
        "No segment is clearly worse than the others, comparing each class with itself and "
        f"allowing for {_tried(evidence)}."
    )


def _tried(evidence: Evidence) -> str:
    return f"the {counted(sum(len(by.sizes) for by in segmentations(evidence)), 'segment')} tried"


def _figures(evidence: Evidence, weakness: Weakness) -> str:
    _, metric, label, value, rest = weakness
    if metric == "roc_auc":
        return f"ROC AUC {figure(value)}, against {figure(rest)} elsewhere"
    if label is None:
        title = metric.replace("_", " ")
        return f"{title} {percent(value)}, against {percent(rest)} for the same classes elsewhere"
    title = {"recall": "recall", "fpr": "false positive rate"}[metric]
    of = "" if label == evidence.positive else f" of {evidence.name(label)}"
    return f"{title}{of} {percent(value)}, against {percent(rest)} elsewhere"
