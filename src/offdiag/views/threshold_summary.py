"""A change or a choice of threshold as plain values."""

from decimal import ROUND_CEILING, ROUND_FLOOR, Context

import numpy as np

from offdiag.analysis.evidence import Evidence
from offdiag.analysis.findings import findings
from offdiag.analysis.thresholds import ThresholdChoice
from offdiag.metrics.losses import as_probability
from offdiag.views.summary import Plain, measurements


def change_summary(before: Evidence, after: Evidence) -> Plain:
    """The errors of each type that the earlier decisions made."""
    if before.sample is None or after.positive is None:
        return {}
    counts = before.sample.counts[before.position(after.positive)]
    return {
        "before": {"threshold": before.threshold, "fp": float(counts.fp), "fn": float(counts.fn)}
    }


def choice_summary(choice: ThresholdChoice, evidence: Evidence) -> Plain:
    written = [shortest(evidence, at) for at in (choice.threshold, *choice.near_best)]
    described = {
        "goal": str(choice.goal),
        "objective": choice.objective,
        "limits": choice.limits,
        "shortest": written[0],
        "near_best": written[1:],
    }
    if evidence.kind == "logits":
        described["probability"] = float(as_probability(np.asarray(choice.threshold), "logits"))
    counted = [choice.objective, *choice.limits]
    return {
        "choice": described,
        "findings": [each._asdict() for each in (*choice.findings(), *findings(evidence))],
        "held_out": choice.held_out and measurements(choice.held_out, counted),
    }


def shortest(evidence: Evidence, threshold: float) -> float:
    """The number with the fewest digits, from three, that flags the same rows."""
    assert evidence.positive is not None
    ranking = evidence.ranking(evidence.positive)
    flagged = np.array(ranking.flagged(np.array([threshold])))
    for digits in range(3, 18):
        rounding = ROUND_FLOOR if flagged.any() else ROUND_CEILING
        rounded = float(Context(digits, rounding).create_decimal(repr(threshold)))
        with np.errstate(over="ignore"):
            if np.array_equal(ranking.flagged(np.array([rounded])), flagged):
                return rounded
    return threshold
