"""Formulas that only the scikit-learn functions offer, so the registry does not list them."""

import numpy as np

from offdiag.core.rows import Rows
from offdiag.metrics.probabilities import actual_columns
from offdiag.types import Array


def hinge(rows: Rows) -> Array:
    """How far each row's margin falls short of 1. One column is the second class's margin."""
    assert rows.scores is not None
    columns = rows.scores.columns
    if len(columns) == 1:
        margin = columns[0] * (2.0 * rows.actual - 1)
    else:
        rivals = columns.astype(float, order="C")
        own = actual_columns(rows), np.arange(len(rows))
        rivals[own] = -np.inf
        margin = columns[own] - rivals.max(axis=0)
    return np.asarray(np.maximum(1 - margin, 0))


def trapezoids(widths: Array, heights: Array) -> float:
    """The area under straight lines between points, which are `widths` apart."""
    # Not `@`: BLAS's threads stall for milliseconds when the cores are busy.
    return float(np.einsum("i,i", widths, heights[:-1] + heights[1:])) / 2


def partial_roc_auc(fpr: Array, tpr: Array, max_fpr: float) -> float:
    """The area up to a false positive rate below 1, scaled as McClish does: 0.5 is chance."""
    kept = int(fpr.searchsorted(max_fpr, "right"))
    edge = np.interp(max_fpr, fpr[kept - 1 : kept + 1], tpr[kept - 1 : kept + 1])
    area = trapezoids(np.diff(fpr[:kept], append=max_fpr), np.append(tpr[:kept], edge))
    chance = max_fpr**2 / 2
    return (1 + (area - chance) / (max_fpr - chance)) / 2
