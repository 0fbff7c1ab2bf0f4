"""Agreement beyond chance, and how strongly actual and predicted classes go together."""

from math import inf

import numpy as np

from offdiag.metrics.counts import Counts, mean_over_classes, ratio
from offdiag.metrics.diagnostic import braun_blanquet
from offdiag.metrics.overall import ONE_CLASS, accuracy, beyond_chance, error_rate, mismatch
from offdiag.metrics.per_class import COUNT, alert_rate, prevalence
from offdiag.metrics.registry import metric
from offdiag.types import Array

NO_ORDER = f"{ONE_CLASS}, or a row has no prediction"


CONSTANT = "the actual or the predicted class never varies"


@metric("class", "racc", better=None)
def chance_hit_rate(c: Counts) -> Array:
    """The share of rows that would be true positives if the predictions were shuffled."""
    return prevalence(c) * alert_rate(c)


@metric("class", "raccu", better=None)
def pooled_chance_hit_rate(c: Counts) -> Array:
    """The chance hit rate if actual and predicted classes came from one pooled mix."""
    return np.asarray(((prevalence(c) + alert_rate(c)) / 2) ** 2)


@metric("overall", "overall_racc", "expected_accuracy", better=None)
def chance_accuracy(c: Counts) -> Array:
    """The accuracy to expect if the predictions were shuffled. Cohen's kappa corrects for it."""
    return 1 - mismatch(c.actual, c.predicted)


def _pooled_mismatch(c: Counts) -> Array:
    both = c.actual + c.predicted
    return mismatch(both, both)


@metric("overall", "overall_raccu", better=None)
def pooled_chance_accuracy(c: Counts) -> Array:
    """The chance accuracy if both sides came from one pooled mix. Scott's pi corrects for it."""
    return 1 - _pooled_mismatch(c)


@metric(
    "overall", "kappa_unbiased", "scotts_pi", title="Scott's pi", range=(-1, 1), undefined=ONE_CLASS
)
def scott_pi(c: Counts) -> Array:
    """Agreement beyond chance, where both sides draw from one pooled mix (Scott, 1955)."""
    return beyond_chance(c, _pooled_mismatch(c))


@metric(
    "overall", title="Krippendorff's alpha", range=(-1, 1), undefined=ONE_CLASS, plain_rows=True
)
def krippendorff_alpha(c: Counts) -> Array:
    """Scott's pi with chance drawn without replacement, which suits small samples."""
    labels = 2 * c.rows
    return beyond_chance(c, _pooled_mismatch(c) * ratio(labels, np.maximum(labels - 1, 0)))


@metric("overall", "ac1", title="Gwet's AC1", range=(-1, 1), undefined="there is only one class")
def gwet_ac1(c: Counts) -> Array:
    """Agreement beyond chance that stays high when one class takes nearly all rows (Gwet, 2008)."""
    return beyond_chance(c, 1 - _pooled_mismatch(c) / (len(c.tp) - 1))


@metric("overall", title="Bennett's S", range=(-1, 1), undefined="there is only one class")
def bennett_s(c: Counts) -> Array:
    """Agreement beyond guessing every class equally often (Bennett, Alpert and Goldstein, 1954)."""
    return beyond_chance(c, np.asarray(1 - 1 / len(c.tp)))


@metric("overall", "pabak", range=(-1, 1))
def kappa_no_prevalence(c: Counts) -> Array:
    """Kappa adjusted for prevalence and bias: 2 accuracy - 1. Past two classes, use bennett_s."""
    return np.asarray(2 * accuracy(c) - 1)  # Byrt, Bishop and Carlin (1993).


def _ordinal_kappa(c: Counts, power: int, by_chance: Array) -> Array:
    """Weighted kappa (Cohen, 1968), where a mistake weighs its distance to this `power`.

    `by_chance` is the sum of that weight over every pair of an actual and a predicted label.
    """
    cells = c.cells
    observed = cells.weighted_sum(abs(cells.actual - cells.predicted).astype(float) ** power)
    return np.where(c.unanswered, np.nan, 1 - ratio(observed * c.rows, by_chance))


@metric("overall", "linear_weighted_kappa", range=(-1, 1), undefined=NO_ORDER, ordered=True)
def linear_kappa(c: Counts) -> Array:
    """Kappa for ordered classes. A mistake counts by how many places it is off."""
    # A pair's distance is the number of gaps between neighbouring classes that it spans.
    actual, predicted = c.actual.cumsum(axis=0), c.predicted.cumsum(axis=0)
    spanning = actual * (predicted[-1] - predicted) + predicted * (actual[-1] - actual)
    return _ordinal_kappa(c, 1, spanning.sum(axis=0))


@metric(
    "overall", "qwk", "quadratic_weighted_kappa", range=(-1, 1), undefined=NO_ORDER, ordered=True
)
def quadratic_kappa(c: Counts) -> Array:
    """Kappa for ordered classes. A mistake counts by the square of how many places it is off."""
    # Places are counted from the commonest class, so that the sums below do not cancel.
    place = np.subtract.outer(np.arange(len(c.tp)), c.actual.argmax(axis=0))
    squares = (place**2 * (c.actual + c.predicted)).sum(axis=0) * c.rows
    products = (place * c.actual).sum(axis=0) * (place * c.predicted).sum(axis=0)
    return _ordinal_kappa(c, 2, squares - 2 * products)


@metric("overall", title="Bangdiwala's B", undefined="no class is both actual and predicted")
def bangdiwala_b(c: Counts) -> Array:
    """The share of the agreement chart that is filled: Σ TP² / Σ (actual × predicted)."""
    return ratio((c.tp**2).sum(axis=0), (c.actual * c.predicted).sum(axis=0))


@metric("overall", "cba")
def class_balance_accuracy(c: Counts) -> Array:
    """The mean over the classes of the smaller of precision and recall."""
    classes = c.classes
    return mean_over_classes(braun_blanquet(classes), classes.actual + classes.predicted > 0)


@metric("overall", "standard_error", range=(0, inf), better=None, exact=True, plain_rows=True)
def accuracy_standard_error(c: Counts) -> Array:
    """√(accuracy × error rate / rows)."""
    return np.asarray((accuracy(c) * error_rate(c) / c.rows) ** 0.5)


@metric("overall", range=(0, inf), better=None, exact=True, undefined=ONE_CLASS, plain_rows=True)
def kappa_standard_error(c: Counts) -> Array:
    """Cohen's approximation, which takes the chance accuracy as known."""
    return ratio(accuracy_standard_error(c), mismatch(c.actual, c.predicted))


def _free_classes(c: Counts) -> tuple[Array, Array]:
    """One less than the number of classes that occur as actual, and as predicted."""
    return (c.actual > 0).sum(axis=0) - 1.0, (c.predicted > 0).sum(axis=0) - 1.0


@metric("overall", title="phi-squared", range=(0, inf))
def phi_squared(c: Counts) -> Array:
    """The mean square contingency: chi-squared / rows."""
    actual, predicted, counts = c.cells
    terms = np.where(counts > 0, counts**2 / (c.actual[actual] * c.predicted[predicted]), 0)
    return np.asarray(terms.sum(axis=0) - 1).clip(0)


@metric("overall", "chi2", title="chi-squared", range=(0, inf), exact=True, plain_rows=True)
def chi_squared(c: Counts) -> Array:
    """Pearson's statistic for the independence of actual and predicted classes."""
    return phi_squared(c) * c.rows


@metric("overall", title="chi-squared degrees of freedom", better=None, **COUNT)
def chi_squared_df(c: Counts) -> Array:
    """(actual classes - 1) × (predicted classes - 1), counting those that occur."""
    actual, predicted = _free_classes(c)
    return actual * predicted


@metric("overall", "cramers_v", title="Cramér's V", undefined=CONSTANT)
def cramer_v(c: Counts) -> Array:
    """Chi-squared on a scale from 0, for independence, to 1 (Cramér, 1946)."""
    return np.asarray(ratio(phi_squared(c), np.minimum(*_free_classes(c))).clip(0, 1) ** 0.5)


@metric("overall", "contingency_coefficient", title="Pearson's C")
def pearson_c(c: Counts) -> Array:
    """The contingency coefficient: √(chi-squared / (chi-squared + rows))."""
    contingency = phi_squared(c)
    return np.asarray((contingency / (contingency + 1)) ** 0.5)


def _guesses_saved(c: Counts, known: Array, guessed: Array) -> Array:
    """The share of wrong guesses of one side that knowing the other side avoids.

    This is the lambda of Goodman and Kruskal (1954).
    """
    best = np.zeros_like(guessed)
    np.maximum.at(best, known, c.cells.counts)
    commonest = guessed.max(axis=0)
    return ratio(best.sum(axis=0) - commonest, guessed.sum(axis=0) - commonest).clip(0, 1)


@metric("overall", title="lambda A", undefined="the actual class never varies")
def lambda_a(c: Counts) -> Array:
    """Goodman and Kruskal's lambda for guessing the actual class from the predicted one."""
    return _guesses_saved(c, c.cells.predicted, c.actual)


@metric("overall", title="lambda B", undefined="the predicted class never varies")
def lambda_b(c: Counts) -> Array:
    """Goodman and Kruskal's lambda for guessing the predicted class from the actual one."""
    return _guesses_saved(c, c.cells.actual, c.predicted)


def _pairs(groups: Array) -> Array:
    """The ordered pairs of rows within the groups. A group lighter than one row has none."""
    return np.asarray((groups * (groups - 1).clip(0)).sum(axis=0))


@metric(
    "overall",
    "ari",
    "adjusted_rand_score",
    title="adjusted Rand index",
    range=(-0.5, 1),
    plain_rows=True,
    undefined="both sides put all rows in one class, or each row in its own",
)
def adjusted_rand_index(c: Counts) -> Array:
    """Agreement beyond chance on which pairs of rows share a class (Hubert and Arabie, 1985)."""
    both, actual, predicted = map(_pairs, (c.cells.counts, c.actual, c.predicted))
    by_chance = actual * predicted / _pairs(c.rows[None])
    room = (actual + predicted) / 2 - by_chance  # Rounding can leave it just above 0.
    return np.where(room > 1e-14 * by_chance, (both - by_chance) / room, np.nan).clip(-0.5, 1)
