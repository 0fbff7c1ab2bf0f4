"""Scores that blend two rates of one class, mostly proposed for rare classes."""

from math import sqrt

import numpy as np

from offdiag.metrics.counts import Counts
from offdiag.metrics.diagnostic import ONE_SIDED, UNSEEN, ratio
from offdiag.metrics.per_class import (
    ABSENT,
    Parts,
    fbeta,
    fnr,
    fpr,
    precision,
    prevalence,
    recall,
    specificity,
)
from offdiag.metrics.registry import metric, proportion
from offdiag.types import Array


@proportion("class", title="one-vs-rest accuracy")
def one_vs_rest_accuracy(c: Counts) -> Parts:
    """(TP + TN) / rows. It is high for any rare class; per-class accuracy is recall."""
    return c.tp + c.tn, c.fp + c.fn


@proportion("class", title="one-vs-rest error rate", better="lower")
def one_vs_rest_error_rate(c: Counts) -> Parts:
    """(FP + FN) / rows. It is low for any rare class."""
    return c.fp + c.fn, c.tp + c.tn


@metric("class", title="one-vs-rest balanced accuracy", undefined=ONE_SIDED)
def one_vs_rest_balanced_accuracy(c: Counts) -> Array:
    """The mean of recall and specificity: the area under a ROC curve of one point."""
    return np.asarray((recall(c) + specificity(c)) / 2)


@metric("class", "gm", "gmean", "geometric_mean", title="G-mean", undefined=ONE_SIDED)
def g_mean(c: Counts) -> Array:
    """The geometric mean of recall and specificity."""
    return np.asarray((recall(c) * specificity(c)) ** 0.5)


@metric("class", "agm", title="adjusted G-mean", undefined=ONE_SIDED)
def adjusted_g_mean(c: Counts) -> Array:
    """G-mean drawn towards specificity by the share of other rows; 0 if recall is 0."""
    others = 1 - prevalence(c)
    return np.where(recall(c) == 0, 0, (g_mean(c) + specificity(c) * others) / (1 + others))


@metric("class", "iba", undefined=ONE_SIDED)
def index_of_balanced_accuracy(c: Counts, *, alpha: float = 1.0) -> Array:
    """G-mean squared, times 1 + alpha (recall - specificity)."""
    return np.asarray((1 + alpha * (recall(c) - specificity(c))) * recall(c) * specificity(c))


@metric("class", "op", range=(-1, 1), undefined=f"{ONE_SIDED}, or TP + TN = 0")
def optimized_precision(c: Counts) -> Array:
    """One-vs-rest accuracy, less |specificity - recall| / (specificity + recall)."""
    imbalance = ratio(abs(specificity(c) - recall(c)), specificity(c) + recall(c))
    return one_vs_rest_accuracy(c) - imbalance


@metric(
    "class", "dind", title="ROC distance", range=(0, sqrt(2)), better="lower", undefined=ONE_SIDED
)
def roc_distance(c: Counts) -> Array:
    """The distance to the perfect corner of the ROC plot: √(FPR² + FNR²)."""
    return np.asarray((fpr(c) ** 2 + fnr(c) ** 2) ** 0.5)


@metric("class", "sind", title="ROC similarity", undefined=ONE_SIDED)
def roc_similarity(c: Counts) -> Array:
    """1 - ROC distance / √2."""
    return 1 - roc_distance(c) / sqrt(2)


@metric("class", "agf", title="adjusted F-score", undefined="the class, or the rest, never occurs")
def adjusted_f(c: Counts) -> Array:
    """The geometric mean of the class's F2 and the rest's F0.5, so true negatives count."""
    return np.asarray((fbeta(c, beta=2) * fbeta(c.both_classes()[0], beta=0.5)) ** 0.5)


@metric("class", "g", "ooc", "ochiai", "otsuka_ochiai", title="G-measure", undefined=UNSEEN)
def g_measure(c: Counts) -> Array:
    """The geometric mean of precision and recall."""
    return np.asarray((precision(c) * recall(c)) ** 0.5)


@metric("class", title="mean of precision and recall", undefined=UNSEEN)
def precision_recall_mean(c: Counts) -> Array:
    """(precision + recall) / 2. The area under a curve of scores is average_precision."""
    return np.asarray((precision(c) + recall(c)) / 2)


@metric("class", "icsi", range=(-1, 1), undefined=UNSEEN)
def success_index(c: Counts) -> Array:
    """The classification success index: precision + recall - 1."""
    return np.asarray(precision(c) + recall(c) - 1)


@metric("class", "oc", undefined=UNSEEN)
def overlap_coefficient(c: Counts) -> Array:
    """The larger of precision and recall."""
    return ratio(c.tp, np.minimum(c.actual, c.predicted))


@metric("class", "bb", title="Braun-Blanquet similarity", undefined=ABSENT)
def braun_blanquet(c: Counts) -> Array:
    """The smaller of precision and recall."""
    return ratio(c.tp, np.maximum(c.actual, c.predicted))
