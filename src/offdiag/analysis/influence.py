"""How far each row moves a metric. Clusters and paired differences add these up."""

from collections.abc import Mapping
from math import inf

import numpy as np

from offdiag.analysis.evidence import Evidence
from offdiag.analysis.intervals import freedom_of
from offdiag.metrics.areas import influence
from offdiag.metrics.registry import Metric
from offdiag.tally.ranking import Ranking
from offdiag.tally.rows import Rows
from offdiag.types import Array, Label


def area_influence(
    metric: Metric, evidence: Evidence, shares: Mapping[Label, float], pooled: Ranking | None = None
) -> Array:
    """For a weighted mean of the classes' areas, or for the area of them all pooled."""
    rows = evidence.rows
    assert rows is not None and rows.scores is not None
    total = np.zeros(len(rows))
    for label, scores in zip(rows.scores.classes, rows.scores.columns, strict=True):
        if label in shares:
            ranking, is_positive = (
                evidence.ranking(label),
                rows.is_actually(rows.labels.index(label)),
            )
            total += shares[label] * influence(metric.name, pooled or ranking, scores, is_positive)
    return total


def mean_influence(values: Array, rows: Rows) -> Array:
    """For the weighted mean of the values."""
    mass = rows.mass
    return np.asarray((values - np.average(values, weights=mass)) / mass.sum())


def variance_of_sum(influences: Array, rows: Rows) -> tuple[float, float]:
    """The variance of the metric that rows move by so much, and its degrees of freedom."""
    if rows.cluster is None:
        squares = rows.mass if rows.squares is None else rows.squares
        return float(np.einsum("i,i,i", influences, influences, squares)), inf
    sums = np.bincount(rows.cluster.codes, influences * rows.mass)
    clusters = effective_clusters(rows)
    if clusters < 1.5:  # Nothing shows the spread, so take the rows to move all together.
        return float(np.abs(influences * rows.mass).sum() ** 2), 1
    variance = float(np.einsum("i,i", sums, sums)) * clusters / (clusters - 1)
    return variance, min(float(freedom_of(sums)), round(clusters) - 1) if variance else clusters - 1


def effective_clusters(rows: Rows, weights: Array | None = None) -> float:
    """How many clusters of one size these are worth."""
    assert rows.cluster is not None
    sizes = np.bincount(rows.cluster.codes, rows.weights if weights is None else weights).astype(
        float
    )
    return float(sizes.sum() ** 2 / np.einsum("i,i", sizes, sizes))
