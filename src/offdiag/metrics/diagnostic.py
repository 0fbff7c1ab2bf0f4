"""The less usual measures of one class against the rest: those of diagnostic tests, and blends."""

from math import inf, pi, sqrt

import numpy as np

from offdiag.metrics.counts import Counts, ratio
from offdiag.metrics.overall import mcc
from offdiag.metrics.per_class import (
    ABSENT,
    ALWAYS_PREDICTED,
    NEVER_PREDICTED,
    Parts,
    fbeta,
    fnr,
    fpr,
    npv,
    precision,
    prevalence,
    recall,
    specificity,
)
from offdiag.metrics.registry import metric, proportion
from offdiag.types import Array

ONE_SIDED = "every row, or no row, is actually of the class"
UNSEEN = "the class is never actual or never predicted"
NO_ODDS = "the class has no false positive or no false negative"


@proportion("class", "false_discovery_rate", title="FDR", better="lower", undefined=NEVER_PREDICTED)
def fdr(c: Counts) -> Parts:
    """False discovery rate. Of the rows predicted as the class, the share that are not."""
    return c.fp, c.tp


@proportion("class", "for", better="lower", undefined=ALWAYS_PREDICTED)
def false_omission_rate(c: Counts) -> Parts:
    """Of the rows not predicted as the class, the share that are: FN / (FN + TN)."""
    return c.fn, c.tn


@metric(
    "class",
    "plr",
    "lr+",
    title="LR+",
    range=(0, inf),
    undefined="the class has no false positive, or no row",
)
def positive_likelihood_ratio(c: Counts) -> Array:
    """The factor by which predicting the class raises its odds: recall / FPR."""
    return ratio(recall(c), fpr(c))


@metric(
    "class",
    "nlr",
    "lr-",
    title="LR-",
    range=(0, inf),
    better="lower",
    undefined="the class has no true negative, or no row",
)
def negative_likelihood_ratio(c: Counts) -> Array:
    """The factor by which not predicting the class lowers its odds: FNR / specificity."""
    return ratio(fnr(c), specificity(c))


@metric("class", "dor", "odds_ratio", range=(0, inf), undefined=NO_ODDS)
def diagnostic_odds_ratio(c: Counts) -> Array:
    """The odds of being flagged in the class, over the odds outside it: TP TN / (FP FN)."""
    return ratio(c.tp * c.tn, c.fp * c.fn)


@metric("class", "dp", range=(-inf, inf), undefined="one of TP, FP, FN and TN is zero")
def discriminant_power(c: Counts) -> Array:
    """The distance between the class and the rest, in standard deviations: √3 / π ln(DOR)."""
    odds = diagnostic_odds_ratio(c)
    return np.where(odds > 0, sqrt(3) / pi * np.log(odds), np.nan)


@metric("class", "q", title="Yule's Q", range=(-1, 1), undefined="TP TN + FP FN is zero")
def yule_q(c: Counts) -> Array:
    """The odds ratio on a scale from -1 to 1: (TP TN - FP FN) / (TP TN + FP FN)."""
    concordant, discordant = c.tp * c.tn, c.fp * c.fn
    return ratio(concordant - discordant, concordant + discordant)


@metric("class", "youden", "youden_j", "bm", "y", range=(-1, 1), undefined=ONE_SIDED)
def informedness(c: Counts) -> Array:
    """Youden's J: recall + specificity - 1. 0 is chance, whatever the prevalence."""
    return recall(c) - fpr(c)


@metric("class", "mk", range=(-1, 1), undefined="the class is always or never predicted")
def markedness(c: Counts) -> Array:
    """How much a prediction tells about the class: precision + NPV - 1."""
    return np.asarray(precision(c) + npv(c) - 1)


@metric(
    "class",
    "phi",
    title="one-vs-rest MCC",
    range=(-1, 1),
    undefined="the class is always or never actual, or always or never predicted",
)
def one_vs_rest_mcc(c: Counts) -> Array:
    """Matthews' correlation of being the class and being predicted as it."""
    return mcc(c.both_classes())


@metric("class", "ls", range=(0, inf), undefined=UNSEEN)
def lift(c: Counts) -> Array:
    """How many times better than a random pick a prediction is: precision / prevalence."""
    return ratio(precision(c), prevalence(c))


@metric("class", "is", range=(-inf, inf), undefined="the class has no true positive")
def information_score(c: Counts) -> Array:
    """The bits that predicting the class adds to its prevalence: log2(lift)."""
    return np.where(c.tp > 0, np.log2(lift(c)), np.nan)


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
    """The geometric mean of recall and specificity (Kubat and Matwin, 1997)."""
    return np.asarray((recall(c) * specificity(c)) ** 0.5)


@metric("class", "agm", title="adjusted G-mean", undefined=ONE_SIDED)
def adjusted_g_mean(c: Counts) -> Array:
    """G-mean drawn towards specificity by the share of other rows; 0 if recall is 0."""
    others = 1 - prevalence(c)  # The adjustment is from Batuwita and Palade (2009).
    return np.where(recall(c) == 0, 0, (g_mean(c) + specificity(c) * others) / (1 + others))


@metric("class", "iba", undefined=ONE_SIDED)
def index_of_balanced_accuracy(c: Counts, *, alpha: float = 1.0) -> Array:
    """G-mean squared, times 1 + alpha (recall - specificity) (García et al., 2009)."""
    return np.asarray((1 + alpha * (recall(c) - specificity(c))) * recall(c) * specificity(c))


@metric("class", "op", range=(-1, 1), undefined=f"{ONE_SIDED}, or TP + TN = 0")
def optimized_precision(c: Counts) -> Array:
    """One-vs-rest accuracy, less |specificity - recall| / (specificity + recall)."""
    # Ranawana and Palade (2006).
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
    # Maratea, Petrosino and Manzo (2014).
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
