"""Findings about scores and their calibration."""

import numpy as np

from offdiag.analysis.calibration import calibration, design_effect, gap_errors
from offdiag.analysis.estimates import estimate
from offdiag.analysis.evidence import Evidence
from offdiag.analysis.findings.registry import finding
from offdiag.analysis.miscalibration import CLEAR_GAP, miscalibration
from offdiag.analysis.risk_models import is_risk_model, is_uncut
from offdiag.errors import on_command_line, option
from offdiag.tally.ranking import Ranking
from offdiag.types import Label
from offdiag.wording import counted, figure, listing, percent

MOST_CLASSES_ALONE = 100  # With more, only the probability of the predicted class is tested.


@finding("note", lambda evidence: evidence.sample is not None and is_risk_model(evidence))
def no_threshold(evidence: Evidence) -> str:
    assert evidence.sample is not None
    if not is_uncut(evidence):
        counts = evidence.sample.counts.classes
        ignored = ((counts.predicted == 0) & (counts.actual > 0)).nonzero()[0]
        never = listing((evidence.name(evidence.labels[at]) for at in ignored), 5, last="or")
        return (
            "No threshold was chosen, so the counts below give each row its likeliest class"
            f"{never and f', which is never {never}'}. That favours the common classes: choose a "
            f"threshold for the class that matters, with {option('positive')}."
        )
    cut = "a probability of 0.5" if evidence.threshold is not None else "the higher score"
    choose = "`offdiag threshold`" if on_command_line.get() else "choose_threshold"
    return (
        f"No threshold was chosen, so the counts below go by {cut}. Pass {option('threshold')}, "
        f"or let {choose} find one from costs or a limit."
    )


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


@finding("warning", lambda evidence: evidence.has_probabilities)
def miscalibrated(evidence: Evidence) -> str | None:
    """For the shapes that leave the mean probability and the mean confidence right."""
    if probabilities_biased(evidence) or overconfident(evidence) or underconfident(evidence):
        return None
    assert evidence.kind is not None
    subjects = _calibrated_subjects(evidence)
    tested = (
        (miscalibration(ranking, evidence.kind, design_effect(evidence, of), len(subjects)), of)
        for of, ranking in subjects.items()
    )
    faults = [(fault, label) for fault, label in tested if fault]
    if not faults:
        return None
    fault, label = max(faults, key=lambda each: each[0].strength)
    shape = "miscalibrated"
    if fault.slope is not None:
        shape = f"too {'extreme' if fault.slope < 1 else 'timid'} (slope {fault.slope:.2f}, not 1)"
    others = sum(other not in (None, label) for _, other in faults)
    return (
        f"The probabilities{'' if label is None else f' of {evidence.name(label)}'} are {shape}: "
        f"where they say {percent(fault.stated)}, {percent(fault.observed)} come true."
        + (f" Those of {counted(others, 'other class')} are off too." if others else "")
        + " Calibrate them before relying on them."
    )


def _calibrated_subjects(evidence: Evidence) -> dict[Label | None, Ranking]:
    """Each class's probabilities, and under None those of each row's predicted class."""
    if len(evidence.classes) <= 2 and evidence.scored and not evidence.multilabel:
        label = evidence.positive if evidence.positive in evidence.scored else evidence.scored[-1]
        return {label: evidence.ranking(label)}
    alone = evidence.scored if len(evidence.scored) <= MOST_CLASSES_ALONE else ()
    subjects: dict[Label | None, Ranking] = {label: evidence.ranking(label) for label in alone}
    if evidence.top_label or not subjects:
        subjects[None] = calibration(evidence).ranking
    return subjects
