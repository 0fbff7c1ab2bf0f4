"""The functions that compare the actual class's score with its rivals'."""

from functools import partial
from typing import Any

import numpy as np

from offdiag.kernels.codes import extremes
from offdiag.metrics.losses import top_k_accuracy
from offdiag.metrics.unlisted import hinge
from offdiag.sklearn.complaints import check_choice, check_whole_number, warn_undefined
from offdiag.sklearn.inputs import read_labels, read_scores, read_weights
from offdiag.sklearn.scored import (
    column_of_each_row,
    is_label,
    one_column,
    require_sorted,
    sum_over_rows,
    total_weight,
)
from offdiag.tally.rows import Rows
from offdiag.types import Array


def hinge_loss(
    y_true: Any, pred_decision: Any, *, labels: Any = None, sample_weight: Any = None
) -> float:
    """The mean of max(0, 1 - margin). Of two classes, the greater is the positive one."""
    actual = read_labels(y_true)
    scores = read_scores(pred_decision, "pred_decision", len(actual.codes))
    weights = read_weights(sample_weight, len(scores))
    if labels is None and len(actual.values) == scores.ndim == 1:
        own = is_label(actual, 1).view(np.uint8)
    else:
        own = _own_columns(actual, scores, labels, "pred_decision")
    return sum_over_rows(hinge, own, scores, weights) / total_weight(weights, len(own))


def top_k_accuracy_score(
    y_true: Any,
    y_score: Any,
    *,
    k: int = 2,
    normalize: bool = True,
    sample_weight: Any = None,
    labels: Any = None,
) -> float:
    """The share, or number, of rows whose class is among the `k` highest scores.

    Of equal scores, the later column ranks higher. A single column is cut above 0.5 if it lies
    within 0 and 1, and above 0 otherwise.
    """
    check_whole_number("k", k, 1)
    check_choice("normalize", normalize, True, False)
    require_sorted(labels)
    actual = read_labels(y_true)
    scores = read_scores(y_score, "y_score", len(actual.codes))
    weights = read_weights(sample_weight, len(scores))
    own = _own_columns(actual, scores, labels, "y_score")
    if scores.ndim == 1:
        low, high = extremes(scores)
        second = scores > (0.5 if low >= 0 and high <= 1 else 0)
        scores = np.stack([~second, second]).T
    if k >= scores.shape[1]:
        warn_undefined(f"The top {k} of {scores.shape[1]} classes hold every row's, so all score.")
    hits = sum_over_rows(partial(_is_in_top, k), own, scores, weights)
    return hits / (total_weight(weights, len(own)) if normalize else 1)


def _own_columns(actual: Any, scores: Array, labels: Any, role: str) -> Array:
    if scores.shape[1:] == (2,) and len(actual.values) <= 2:
        one_column(scores, role)
    return column_of_each_row(actual, scores, labels, role)


def _is_in_top(k: int, rows: Rows) -> Array:
    """Our formula shares the credit for a tie at the edge. Here the later columns take it."""
    assert rows.scores is not None
    credit = top_k_accuracy(rows, k=k)
    tied = ((credit > 0) & (credit < 1)).nonzero()[0]
    if len(tied):
        ascending = rows.scores.columns[:, tied].argsort(axis=0, kind="stable")
        credit[tied] = (ascending[-k:] == rows.actual[tied]).any(axis=0)
    return credit
