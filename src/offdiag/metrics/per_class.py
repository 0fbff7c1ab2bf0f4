"""The everyday metrics of one class against the rest."""

from math import inf
from typing import Any

import numpy as np

from offdiag.metrics.counts import Counts
from offdiag.metrics.registry import metric, proportion
from offdiag.types import Array

Parts = tuple[Array, Array]
"""The hits and the misses of a proportion."""

COUNT: dict[str, Any] = {"range": (0, inf), "exact": True}
NEVER_ACTUAL = "no row is actually of the class (TP + FN = 0)"
NEVER_PREDICTED = "the class is never predicted (TP + FP = 0)"
ALWAYS_ACTUAL = "every row is actually of the class (TN + FP = 0)"
ALWAYS_PREDICTED = "the class is always predicted (TN + FN = 0)"
ABSENT = "the class is neither actual nor predicted (TP + FP + FN = 0)"


@metric("class", "true_positives", title="TP", **COUNT)
def tp(c: Counts) -> Array:
    """True positives: rows of the class that were predicted as it."""
    return c.tp


@metric("class", "false_positives", "type_i", title="FP", better="lower", **COUNT)
def fp(c: Counts) -> Array:
    """False positives (Type I errors): other rows that were predicted as the class."""
    return c.fp


@metric("class", "false_negatives", "type_ii", title="FN", better="lower", **COUNT)
def fn(c: Counts) -> Array:
    """False negatives (Type II errors): rows of the class that were missed."""
    return c.fn


@metric("class", "true_negatives", title="TN", **COUNT)
def tn(c: Counts) -> Array:
    """True negatives: other rows that were not predicted as the class."""
    return c.tn


@metric("class", better=None, **COUNT)
def support(c: Counts) -> Array:
    """The rows that are actually of the class: TP + FN."""
    return c.actual


@metric("class", "flagged", "predicted_positives", better=None, **COUNT)
def alerts(c: Counts) -> Array:
    """The rows that were predicted as the class: TP + FP."""
    return c.predicted


@proportion("class", "ppv", "positive_predictive_value", undefined=NEVER_PREDICTED)
def precision(c: Counts) -> Parts:
    """Of the rows predicted as the class, the share that are: TP / (TP + FP)."""
    return c.tp, c.fp


@proportion(
    "class",
    "sensitivity",
    "tpr",
    "true_positive_rate",
    "per_class_accuracy",
    undefined=NEVER_ACTUAL,
)
def recall(c: Counts) -> Parts:
    """Per-class accuracy. Of the rows of the class, the share found: TP / (TP + FN)."""
    return c.tp, c.fn


@proportion("class", "tnr", "true_negative_rate", undefined=ALWAYS_ACTUAL)
def specificity(c: Counts) -> Parts:
    """Of the other rows, the share not predicted as the class: TN / (TN + FP)."""
    return c.tn, c.fp


@proportion("class", "negative_predictive_value", title="NPV", undefined=ALWAYS_PREDICTED)
def npv(c: Counts) -> Parts:
    """Of the rows not predicted as the class, the share that are not: TN / (TN + FN)."""
    return c.tn, c.fn


@proportion(
    "class", "false_positive_rate", "fall_out", title="FPR", better="lower", undefined=ALWAYS_ACTUAL
)
def fpr(c: Counts) -> Parts:
    """False positive rate. Of the other rows, the share predicted as the class: FP / (FP + TN)."""
    return c.fp, c.tn


@proportion(
    "class", "false_negative_rate", "miss_rate", title="FNR", better="lower", undefined=NEVER_ACTUAL
)
def fnr(c: Counts) -> Parts:
    """False negative rate. Of the rows of the class, the share missed: FN / (FN + TP)."""
    return c.fn, c.tp


def _overlap(c: Counts) -> Parts:
    return c.tp, c.fp + c.fn


@proportion("class", "jaccard", "j", "csi", "threat_score", title="IoU", undefined=ABSENT)
def iou(c: Counts) -> Parts:
    """Intersection over union, or the Jaccard index: TP / (TP + FP + FN)."""
    return _overlap(c)


def _dice(jaccard: Array) -> Array:
    """Convert a Jaccard index to F1."""
    return 2 * jaccard / (1 + jaccard)  # type: ignore[no-any-return]


@metric("class", "f1_score", "dice", title="F1", proportion=_overlap, link=_dice, undefined=ABSENT)
def f1(c: Counts) -> Array:
    """The harmonic mean of precision and recall: 2 TP / (2 TP + FP + FN)."""
    return fbeta(c)  # Going through `_dice` would round twice, and put an F1 of 0.8 below 0.8.


@metric("class", "f_beta", title="F-beta", undefined=ABSENT)
def fbeta(c: Counts, *, beta: float = 1.0) -> Array:
    """F1 with recall counted beta times as much as precision. Ask for it as f2 or f0.5."""
    on_recall = 1 - 1 / (1 + beta**2)
    return np.divide(c.tp, c.tp + on_recall * c.fn + (1 - on_recall) * c.fp)


@proportion("class", "pre", better=None)
def prevalence(c: Counts) -> Parts:
    """The share of all rows that are of the class."""
    return c.actual, c.fp + c.tn


@proportion("class", "detection_prevalence", "topr", better=None)
def alert_rate(c: Counts) -> Parts:
    """The share of all rows that were predicted as the class."""
    return c.predicted, c.fn + c.tn
