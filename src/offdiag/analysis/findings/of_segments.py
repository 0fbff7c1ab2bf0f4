"""Findings about segments."""

from dataclasses import replace

import numpy as np

from offdiag.analysis.estimates import estimate
from offdiag.analysis.evidence import Evidence
from offdiag.analysis.findings.registry import finding
from offdiag.analysis.intervals import holm
from offdiag.analysis.segments import segmentations
from offdiag.metrics.names import find_metric
from offdiag.wording import counted, percent


@finding("warning", lambda evidence: evidence.source.segments)
def weak_segment(evidence: Evidence) -> str | None:
    tests = [(each, *watched) for each in segmentations(evidence) for watched in each.watched()]
    if not tests:
        return _weak_ranking(evidence)
    p_values = [each.p_values(name, position) for each, name, position in tests]
    adjusted = np.split(holm(np.concatenate(p_values)), np.cumsum([len(p) for p in p_values]))
    weak: dict[tuple[str, int], tuple[float, str]] = {}
    for (each, name, position), p in zip(tests, adjusted, strict=False):
        title, overall = find_metric(name).title, estimate(evidence, name).value
        values = each.proportions(name, position).value
        for at in (p < 1 - evidence.level).nonzero()[0].tolist():
            numbers = f"{title} {percent(values[at])}, against {percent(overall)} overall"
            entry = p[at], f"{each.name} = {each.column.values[at]} ({numbers})"
            weak[each.name, at] = min(weak.get((each.name, at), entry), entry)
    if not weak:
        return None
    worst = [text for _, text in sorted(weak.values())]
    more = f", and {len(worst) - 3:,} more" if len(worst) > 3 else ""
    tried = counted(sum(len(each.sizes) for each in segmentations(evidence)), "segment")
    return f"Clearly worse for {'; '.join(worst[:3])}{more}. This allows for the {tried} tried."


def _weak_ranking(evidence: Evidence) -> str | None:
    """Without predictions, a segment is weak if its AUC's interval lies below the whole's."""
    parts = [
        (by, *part)
        for by in segmentations(evidence)
        for part in zip(by.column.values, by.parts(), strict=True)
    ]
    level, overall = (
        min(1 - (1 - evidence.level) / len(parts), 0.9999),
        estimate(evidence, "roc_auc"),
    )
    weak = [
        f"{by.name} = {value} (ROC AUC {area:.3f}, against {overall:.3f} overall)"
        for by, value, part in parts
        if (area := estimate(replace(part, level=level), "roc_auc")).high < overall.value
    ]
    tried = counted(len(parts), "segment")
    return (
        f"Clearly worse for {'; '.join(weak[:3])}. This allows for the {tried} tried."
        if weak
        else None
    )
