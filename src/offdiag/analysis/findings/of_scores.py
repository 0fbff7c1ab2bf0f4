"""Findings about scores and their calibration."""

import numpy as np

from offdiag.analysis.calibration import calibration, gap_errors
from offdiag.analysis.estimates import estimate
from offdiag.analysis.evidence import Evidence
from offdiag.analysis.findings.registry import finding
from offdiag.errors import option
from offdiag.wording import figure, percent

CLEAR_GAP = 0.01  # The least miscalibration worth a finding.


@finding("warning", lambda evidence: evidence.scored)
def scores_reversed(evidence: Evidence) -> str | None:
    area = estimate(evidence, "roc_auc")
    if not area.high < 0.5:
        return None
    return (
        f"The scores rank worse than chance (ROC AUC {figure(area.value)}). They may belong to "
        f"another class: check {option('positive')} and the order of the columns."
    )


def _confidence_gap(evidence: Evidence) -> tuple[float, float] | None:
    """How sure the model says it is, and how often it is right, if the two clearly differ."""
    found = calibration(evidence)
    table = found.bins
    turned = (table.stated < 0.5) & (found.label is not None or evidence.multilabel)
    stated, right = (np.where(turned, 1 - part, part) for part in (table.stated, table.observed))
    shares = table.weight / table.weight.sum()
    gap, se = abs(shares @ (stated - right)), np.sqrt(shares**2 @ gap_errors(table) ** 2)
    return (float(shares @ stated), float(shares @ right)) if gap > max(3 * se, CLEAR_GAP) else None


def _miscalibrated(evidence: Evidence, over: bool) -> str | None:
    gap = evidence.remembered("confidence gap", lambda: _confidence_gap(evidence))
    if gap is None or (gap[0] > gap[1]) != over:
        return None
    return (
        f"The model is {'over' if over else 'under'}confident: it is {percent(gap[0])} sure on "
        "average, "
        f"and right {percent(gap[1])} of the time. Calibrate it before relying on its "
        "probabilities."
    )


@finding("warning", lambda evidence: evidence.has_probabilities)
def probabilities_biased(evidence: Evidence) -> str | None:
    found = calibration(evidence)
    table, shares = found.bins, found.bins.weight / found.bins.weight.sum()
    stated, observed = float(shares @ table.stated), float(shares @ table.observed)
    least = max(3 * np.sqrt(shares**2 @ gap_errors(table) ** 2), min(observed, 1 - observed) / 5)
    if found.label is None or abs(stated - observed) <= least:
        return None
    return (
        f"The probabilities of {evidence.name(found.label)} are too "
        f"{'high' if stated > observed else 'low'}: {percent(stated)} on average, while "
        f"{percent(observed)} of the rows are. Calibrate them before relying on them."
    )


@finding("warning", lambda evidence: evidence.has_probabilities)
def overconfident(evidence: Evidence) -> str | None:
    return _miscalibrated(evidence, over=True)


@finding("note", lambda evidence: evidence.has_probabilities)
def underconfident(evidence: Evidence) -> str | None:
    return None if probabilities_biased(evidence) else _miscalibrated(evidence, over=False)
