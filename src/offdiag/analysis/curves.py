"""The curves that a class's scores trace as the threshold falls."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from offdiag.analysis.evidence import Evidence
from offdiag.analysis.mistakes import stated_probability
from offdiag.analysis.sweeps import Sweep, swept_class
from offdiag.errors import InputError, any_of
from offdiag.metrics.losses import as_probability
from offdiag.metrics.names import find_metric
from offdiag.tally.ranking import Ranking
from offdiag.types import Array
from offdiag.wording import listing


class Curve(NamedTuple):
    """Points in the order of falling `thresholds`, and what the axes are."""

    x: Array
    y: Array
    thresholds: Array
    x_title: str
    y_title: str


def _traced(
    x: str, y: str, *titles: str, from_nothing: bool = True
) -> Callable[[Evidence, object], Curve]:
    def trace(evidence: Evidence, label: object) -> Curve:
        sweep = Sweep.of(evidence.ranking(swept_class(evidence, label)))
        sweep = sweep.from_nothing() if from_nothing else sweep
        values = (sweep.values(find_metric(name)) for name in (x, y))
        return Curve(*values, sweep.thresholds.copy(), *titles)  # type: ignore[call-arg,arg-type]

    return trace


def _lift(evidence: Evidence, label: object) -> Curve:
    curve = _traced("alert_rate", "precision", "Share of rows flagged", "Lift", from_nothing=False)
    points = curve(evidence, label)
    with np.errstate(invalid="ignore"):
        return points._replace(y=points.y / points.y[-1])


def _decision(evidence: Evidence, label: object) -> Curve:
    """Net benefit (Vickers and Elkin, 2006): a false positive counts as the threshold's odds."""
    if evidence.kind not in ("probabilities", "logits"):
        raise evidence.lacks("A decision curve", any_of("probabilities", "logits"))
    ranking, stated = evidence.ranking(swept_class(evidence, label)), np.arange(99, 0, -1) / 100
    odds = stated / (1 - stated)
    thresholds = np.log(odds) if evidence.kind == "logits" else stated
    tp, fp = ranking.flagged(thresholds)
    benefit = (tp - fp * odds) / (ranking.positives.total + ranking.negatives.total)
    return Curve(stated, benefit, thresholds, "Threshold probability", "Net benefit")


def _abstention(evidence: Evidence, label: object) -> Curve:
    """Accuracy if the model answers only when it gives its predicted class this probability."""
    ranking, kind, rows = evidence.top_label, evidence.kind, evidence.rows
    if ranking is None and evidence.has_probabilities and rows and not rows.multilabel:
        ranking, kind = _either_way(evidence), "confidence"
    if ranking is None or kind is None:
        kinds = any_of("probabilities", "logits", "confidence")
        raise evidence.lacks("Abstaining", f"one label a row, with {kinds}")
    thresholds, right, wrong = ranking.steps
    answered = right + wrong
    least = as_probability(thresholds, kind)
    return Curve(answered / answered[-1], right / answered, least, "Share answered", "Accuracy")


def _either_way(evidence: Evidence) -> Ranking:
    rows = evidence.rows
    assert rows is not None and rows.predicted is not None
    return Ranking.of(
        stated_probability(rows, rows.predicted), rows.predicted == rows.actual, rows.weights
    )


CURVES: dict[str, Callable[[Evidence, object], Curve]] = {
    "roc": _traced("fpr", "recall", "False positive rate", "Recall"),
    "precision_recall": _traced("recall", "precision", "Recall", "Precision", from_nothing=False),
    "det": _traced("fpr", "fnr", "False positive rate", "False negative rate"),
    "gain": _traced("alert_rate", "recall", "Share of rows flagged", "Recall"),
    "lift": _lift,
    "decision": _decision,
    "abstention": _abstention,
}


def curve(evidence: Evidence, kind: str, label: object = None) -> Curve:
    name = str(kind).lower().replace("-", "_")
    name = {"pr": "precision_recall", "net_benefit": "decision"}.get(name, name)
    if name not in CURVES:
        raise InputError(f"There is no curve {kind!r}. The curves are {listing(CURVES)}.")
    return CURVES[name](evidence, label)
