"""How strongly actual and predicted classes go together, whether or not they are equal."""

from math import inf

import numpy as np

from offdiag.metrics.counts import Counts
from offdiag.metrics.diagnostic import ratio
from offdiag.metrics.per_class import COUNT
from offdiag.metrics.registry import metric
from offdiag.types import Array

CONSTANT = "the actual or the predicted class never varies"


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
    """Chi-squared on a scale from 0, for independence, to 1."""
    return np.asarray(ratio(phi_squared(c), np.minimum(*_free_classes(c))).clip(0, 1) ** 0.5)


@metric("overall", "contingency_coefficient", title="Pearson's C")
def pearson_c(c: Counts) -> Array:
    """The contingency coefficient: √(chi-squared / (chi-squared + rows))."""
    contingency = phi_squared(c)
    return np.asarray((contingency / (contingency + 1)) ** 0.5)


def _guesses_saved(c: Counts, known: Array, guessed: Array) -> Array:
    """The share of wrong guesses of one side that knowing each cell's other side avoids."""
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
    """Agreement beyond chance on which pairs of rows share a class."""
    both, actual, predicted = map(_pairs, (c.cells.counts, c.actual, c.predicted))
    by_chance = actual * predicted / _pairs(c.rows[None])
    room = (actual + predicted) / 2 - by_chance  # Fractional weights leave dust where it is none.
    return np.where(room > 1e-14 * by_chance, (both - by_chance) / room, np.nan).clip(-0.5, 1)
