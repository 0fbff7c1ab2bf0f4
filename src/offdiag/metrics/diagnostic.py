"""The measures of a diagnostic test, for one class against the rest."""

from math import inf, pi, sqrt

import numpy as np

from offdiag.metrics.counts import Counts
from offdiag.metrics.overall import mcc
from offdiag.metrics.per_class import (
    ALWAYS_PREDICTED,
    NEVER_PREDICTED,
    Parts,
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


def ratio(numerator: Array, denominator: Array) -> Array:
    """A quotient that is undefined, not infinite, where the denominator is zero."""
    return np.where(denominator != 0, numerator / denominator, np.nan)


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
