"""Measures of information, in bits."""

from math import e, inf, log

import numpy as np

from offdiag.metrics.counts import Counts, mean_over_classes, ratio, sum_by
from offdiag.metrics.overall import accuracy
from offdiag.metrics.registry import Facts, metric
from offdiag.types import Array

BITS = (0, inf)
UNPREDICTED = "a class that occurs is never predicted"
CONFUSION: Facts = {
    "range": (0, 2 / (e * log(2))),  # Only two classes can pass 1.
    "better": "lower",
    "undefined": "it needs the whole matrix of two or more classes, and the class to occur",
}


def _surprise(shares: Array, believed: Array | None = None) -> Array:
    """Each term -p log2(q) of an entropy, where 0 log 0 is 0."""
    return np.where(shares > 0, -shares * np.log2(shares if believed is None else believed), 0)


def _entropy(counts: Array) -> Array:
    return np.asarray(_surprise(counts / counts.sum(axis=0)).sum(axis=0) + 0.0)  # Never -0.


@metric("overall", "reference_entropy", better=None, range=BITS)
def actual_entropy(c: Counts) -> Array:
    """The entropy of the actual classes, in bits."""
    return _entropy(c.actual)


@metric("overall", "response_entropy", better=None, range=BITS)
def predicted_entropy(c: Counts) -> Array:
    """The entropy of the predicted classes, in bits."""
    return _entropy(c.predicted)


@metric("overall", better=None, range=BITS)
def joint_entropy(c: Counts) -> Array:
    """The entropy of the matrix's cells, in bits."""
    return _entropy(c.cells.counts)


@metric("overall", better="lower", range=BITS)
def conditional_entropy(c: Counts) -> Array:
    """The entropy left in the predicted class once the actual one is known, in bits."""
    return (joint_entropy(c) - actual_entropy(c)).clip(0)


@metric("overall", "mi", range=BITS)
def mutual_information(c: Counts) -> Array:
    """What the predicted class tells about the actual one, in bits."""
    return (predicted_entropy(c) - conditional_entropy(c)).clip(0)


@metric("overall", "rci", "uncertainty_coefficient", undefined="the actual class never varies")
def relative_classifier_information(c: Counts) -> Array:
    """The share of the actual classes' entropy that the predictions remove."""
    return ratio(mutual_information(c), actual_entropy(c)).clip(0, 1)


@metric("overall", better=None, undefined=UNPREDICTED, range=BITS)
def class_mix_cross_entropy(c: Counts) -> Array:
    """The cross-entropy of the two mixes of classes, in bits. That of rows is log_loss."""
    bits = _surprise(c.actual / c.rows, c.predicted / c.rows).sum(axis=0)
    return np.where(np.isfinite(bits), bits, np.nan).clip(0)


@metric("overall", "kl", title="KL divergence", better="lower", undefined=UNPREDICTED, range=BITS)
def kl_divergence(c: Counts) -> Array:
    """How far the predicted mix of classes is from the actual one, in bits."""
    return (class_mix_cross_entropy(c) - actual_entropy(c)).clip(0)


def _scatter(c: Counts, involved: Array) -> Array:
    """The entropy of each class's mistakes, as shares of the rows that it is `involved` in.

    Confusion entropy is from Wei et al. (2010), and its modified form from Delgado and
    Núñez-González (2019).
    """
    if c.make_cells is None or len(c.tp) < 2:
        return np.full(np.shape(c.tp), np.nan)
    wrong = c.cells.actual != c.cells.predicted
    actual, predicted, counts = (part[wrong] for part in c.cells)
    bits = sum(
        sum_by(side, _surprise(counts / involved[side]), len(c.tp)) for side in (actual, predicted)
    )
    return np.where(involved > 0, bits / np.log2(2 * (len(c.tp) - 1)), np.nan)


@metric("class", "cen", **CONFUSION)
def confusion_entropy(c: Counts) -> Array:
    """How evenly the class's mistakes spread over the other classes. 0 is no mistakes."""
    return _scatter(c, c.actual + c.predicted)


@metric("class", "mcen", **CONFUSION)
def modified_confusion_entropy(c: Counts) -> Array:
    """Confusion entropy with each true positive counted once, not twice."""
    return _scatter(c, c.actual + c.fp)


@metric("overall", "overall_cen", **CONFUSION)
def overall_confusion_entropy(c: Counts) -> Array:
    """The mean confusion entropy of the classes, weighted by the rows that each is involved in."""
    return mean_over_classes(confusion_entropy(c), c.actual + c.predicted)


@metric("overall", "overall_mcen", **CONFUSION)
def overall_modified_confusion_entropy(c: Counts) -> Array:
    """The weighted mean of the modified confusion entropies; for two, times 1 - accuracy / 2.

    That is PyCM's weighting: [[5, 1], [1, 5]] gives 0.4679, where R's eve has 0.5910.
    """
    mean = mean_over_classes(modified_confusion_entropy(c), c.actual + c.fp)
    return mean * (1 - accuracy(c) / 2) if len(c.tp) == 2 else mean
