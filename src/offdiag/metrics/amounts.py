"""Metrics that count rows, and those that compare predicted amounts with actual ones."""

from math import inf

import numpy as np

from offdiag.metrics.counts import Counts
from offdiag.metrics.per_class import COUNT
from offdiag.metrics.registry import metric
from offdiag.types import Array


@metric("class", "pop", better=None, **COUNT)
def population(c: Counts) -> Array:
    """All rows: TP + FP + FN + TN."""
    return c.total


@metric("class", better=None, **COUNT)
def negatives(c: Counts) -> Array:
    """The rows that are actually of another class: TN + FP."""
    return c.tn + c.fp


@metric("class", "ton", better=None, **COUNT)
def predicted_negatives(c: Counts) -> Array:
    """The rows that were not predicted as the class: TN + FN."""
    return c.tn + c.fn


@metric("class", "hd", "hamming_distance", title="one-vs-rest errors", better="lower", **COUNT)
def one_vs_rest_errors(c: Counts) -> Array:
    """The mistakes that involve the class: FP + FN."""
    return c.fp + c.fn


@metric("class", "am", range=(-inf, inf), better=None, exact=True)
def overprediction(c: Counts) -> Array:
    """How many more rows were predicted as the class than are of it: FP - FN."""
    return c.fp - c.fn


@metric("class", "bcd", title="Bray-Curtis dissimilarity", range=(0, 0.5), better="lower")
def bray_curtis(c: Counts) -> Array:
    """The class's part of the gap between the two mixes of classes: |FP - FN| / (2 rows)."""
    return np.asarray(abs(overprediction(c)) / (2 * c.total))


@metric("overall", "misclassified", better="lower", **COUNT)
def errors(c: Counts) -> Array:
    """The rows predicted wrong."""
    return np.asarray(c.fn.sum(axis=0))


@metric("overall", "rr", better=None, **COUNT)
def rows_per_class(c: Counts) -> Array:
    """The mean number of rows in a class."""
    return c.rows / len(c.classes.tp)
