"""Which class each column of scores belongs to."""

from collections.abc import Callable
from typing import Any

import numpy as np

from offdiag.errors import InputError
from offdiag.kernels.runtime import blocks
from offdiag.sklearn.inputs import (
    among,
    as_label,
    in_order,
    listed,
    read_labels,
    read_scores,
    read_weights,
)
from offdiag.tally.ranking import Ranking
from offdiag.tally.rows import Coded, Rows, Scores
from offdiag.types import Array
from offdiag.wording import quoted


def read_binary(
    y_true: Any, y_score: Any, pos_label: Any, sample_weight: Any
) -> tuple[Array, Array, Array | None]:
    """Whether each row is positive, its score and its weight."""
    actual = read_labels(y_true)
    if pos_label is None and not is_conventional(actual):
        raise InputError(f"y_true has {quoted(actual.values)}. Name the positive one in pos_label.")
    rows = len(actual.codes)
    scores, weights = read_scores(y_score, "y_score", rows), read_weights(sample_weight, rows)
    return is_label(actual, 1 if pos_label is None else as_label(pos_label)), scores, weights


def is_conventional(actual: Coded) -> bool:
    """Whether the labels are 0 and 1, or -1 and 1, so that 1 is the positive one."""
    return actual.values in ([0, 1], [-1, 1], [0], [-1], [1])


def is_label(actual: Coded, label: Any) -> Array:
    if label not in actual.values:
        return np.zeros(len(actual.codes), bool)
    return np.asarray(actual.codes == actual.values.index(label))


def one_column(scores: Array, role: str) -> Array:
    if scores.ndim != 1:
        raise InputError(
            f"{role} must be the positive class's column, not {scores.shape[1]} columns. Of "
            f"predict_proba's two, pass {role}[:, 1]."
        )
    return scores


def column_of_each_row(actual: Coded, scores: Array, labels: Any, role: str) -> Array:
    """Each row's class, as its position in the sorted classes. One column stands for two."""
    classes = actual.values if labels is None else in_order(listed(labels))
    columns = 2 if scores.ndim == 1 else scores.shape[1]
    if len(classes) != columns:
        source = "y_true" if labels is None else "labels"
        way_out = " List every class in labels." if len(classes) < columns else ""
        raise InputError(
            f"{role} has the shape {scores.shape}, which suits {columns} classes, but {source} "
            f"has {len(classes)}: {quoted(classes)}.{way_out}"
        )
    return among(actual, classes)


def gap_from_one(probabilities: Array) -> float:
    """How far the sum of a row is from 1, at worst."""
    return float(np.abs(np.einsum("nk->n", probabilities, dtype=float) - 1).max())


def is_sorted(labels: Any) -> bool:
    return labels is None or listed(labels) == in_order(listed(labels))


def require_sorted(labels: Any) -> None:
    if not is_sorted(labels):
        raise InputError("labels must be distinct and sorted, as the columns of y_score are.")


def rank(scores: Array, is_positive: Array, weights: Array | None) -> Ranking:
    if scores.dtype == np.float16:  # Numba has no such type.
        scores = scores.astype(np.float32)
    return Ranking.of(scores, is_positive, weights)


def sum_over_rows(
    formula: Callable[[Rows], Array], actual: Array, scores: Array, weights: Array | None
) -> float:
    """The weighted sum of a formula of each row. `actual` is columns' positions, or a table."""
    table = scores.reshape(len(scores), -1)
    labels = tuple(range(max(table.shape[1], 2)))
    classes = labels[-table.shape[1] :]

    def add(block: slice) -> float:
        columns = Scores("probabilities", table[block].T, classes)
        values = formula(Rows(labels, actual[block].T, scores=columns))
        return float(values.sum() if weights is None else np.einsum("i,i", values, weights[block]))

    return sum(map(add, blocks(*table.shape)))


def total_weight(weights: Array | None, rows: int) -> float:
    return rows if weights is None else float(weights.sum())
