"""The functions that score each row's probabilities or margins."""

from collections.abc import Callable
from functools import partial
from math import nan
from typing import Any, NamedTuple

import numpy as np

from offdiag.core.rows import Coded, Rows
from offdiag.errors import InputError
from offdiag.kernels.codes import extremes
from offdiag.metrics import probabilities
from offdiag.metrics.probabilities import actual_columns, top_k_accuracy
from offdiag.sklearn.inputs import (
    as_label,
    check_choice,
    check_whole_number,
    column_of_each_row,
    gap_from_one,
    is_conventional,
    is_label,
    is_sorted,
    one_column,
    read_labels,
    read_scores,
    read_target,
    read_weights,
    require_sorted,
    rows_of,
    sum_over_rows,
    total_weight,
    warn,
    warn_undefined,
)
from offdiag.types import Array
from offdiag.validate.containers import to_array
from offdiag.wording import quoted

_BY_LABELS = object()  # In place of pos_label, for the functions that have none.


class Forecasts(NamedTuple):
    """Each row's column, or a table of indicators; its probabilities; and its weight."""

    actual: Array
    stated: Array
    weights: Array | None

    @property
    def total(self) -> float:
        return total_weight(self.weights, len(self.actual))


def log_loss(
    y_true: Any,
    y_proba: Any = None,
    *,
    normalize: bool = True,
    sample_weight: Any = None,
    labels: Any = None,
    y_pred: Any = "deprecated",
) -> float:
    """The mean, or sum, of -ln(the probability of the actual class).

    Columns follow the sorted classes, and a single one is the greater class's.
    """
    check_choice("normalize", normalize, True, False)
    rows = _read(read_target(y_true, "y_true"), _renamed(y_proba, y_pred), sample_weight, labels)
    return _log_losses(rows) / (rows.total if normalize else 1)


def brier_score_loss(
    y_true: Any,
    y_proba: Any,
    *,
    sample_weight: Any = None,
    pos_label: Any = None,
    labels: Any = None,
    scale_by_half: bool | str = "auto",
) -> float:
    """The mean squared error, summed over the classes; by default halved if there are two."""
    check_choice("scale_by_half", scale_by_half, "auto", True, False)
    rows = _read(read_target(y_true, "y_true"), y_proba, sample_weight, labels, pos_label)
    halved = rows.stated.shape[1:] < (3,) if scale_by_half == "auto" else scale_by_half
    return _squared_errors(rows) / rows.total / (2 if halved else 1)


def d2_log_loss_score(
    y_true: Any,
    y_proba: Any = None,
    *,
    sample_weight: Any = None,
    labels: Any = None,
    y_pred: Any = "deprecated",
) -> float:
    """The share of log loss avoided, against always stating how common each class is."""
    return _skill(_log_losses, y_true, _renamed(y_proba, y_pred), sample_weight, labels, _BY_LABELS)


def d2_brier_score(
    y_true: Any,
    y_proba: Any,
    *,
    sample_weight: Any = None,
    pos_label: Any = None,
    labels: Any = None,
) -> float:
    """The share of the Brier score avoided, against always stating how common each class is."""
    return _skill(_squared_errors, y_true, y_proba, sample_weight, labels, pos_label)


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


def _log_losses(rows: Forecasts) -> float:
    actual, stated, weights = rows
    if actual.ndim == 2:  # Each label that a row has is scored as a row of its own.
        row, actual = actual.nonzero()
        stated, weights = stated[row], None if weights is None else weights[row]
    formula = partial(probabilities.log_loss, least=float(np.finfo(stated.dtype).eps))
    return sum_over_rows(formula, actual, stated, weights) if len(actual) else 0.0


def _squared_errors(rows: Forecasts) -> float:
    """Summed over the columns, where our formula takes the mean of two, or of indicators."""
    columns = rows.stated.shape[1] if rows.stated.ndim == 2 else 2
    averaged = columns == 2 or rows.actual.ndim == 2
    return sum_over_rows(probabilities.brier, *rows) * (columns if averaged else 1)


def _skill(loss: Callable[[Forecasts], float], y_true: Any, y_proba: Any, *options: Any) -> float:
    target = read_target(y_true, "y_true")
    if rows_of(target) == 1:
        read_scores(y_proba, "y_proba", 1)
        warn_undefined("D² needs two rows or more, so it is NaN.")
        return nan
    rows = _read(target, y_proba, *options)
    with np.errstate(divide="ignore", invalid="ignore"):
        return float(1 - np.divide(loss(rows), loss(_base_rates(rows))))


def _base_rates(rows: Forecasts) -> Forecasts:
    """The forecasts of how common each class is, with equal rows merged where that is easy."""
    actual, stated, weights = rows
    if actual.ndim == 2:
        shares = np.average(actual, axis=0, weights=weights)
        return rows._replace(stated=np.broadcast_to(shares, stated.shape))
    sizes = np.bincount(actual, weights, stated.shape[1] if stated.ndim == 2 else 2)
    shares = np.broadcast_to(sizes / sizes.sum(), (len(sizes), len(sizes)))
    return Forecasts(np.arange(len(sizes)), shares, sizes)


def _renamed(y_proba: Any, y_pred: Any) -> Any:
    if isinstance(y_pred, str):
        return y_proba
    if y_proba is not None:
        raise InputError("y_pred is the former name of y_proba. Pass only y_proba.")
    warn("y_pred is now called y_proba, and scikit-learn will drop the old name.", FutureWarning)
    return y_pred


def _read(
    target: Any, y_proba: Any, sample_weight: Any, labels: Any, pos_label: Any = _BY_LABELS
) -> Forecasts:
    stated = _checked(read_scores(y_proba, "y_proba", rows_of(target)))
    weights = read_weights(sample_weight, len(stated))
    if not isinstance(target, Coded):
        stated = np.stack([1 - stated, stated], axis=1) if stated.ndim == 1 else stated
        if target.shape != stated.shape:
            raise InputError(f"y_true has the shape {target.shape}, but y_proba {stated.shape}.")
        return Forecasts(to_array(target), stated, weights)
    if stated.ndim == 1 and pos_label is not _BY_LABELS:
        return Forecasts(is_label(target, _positive(target, pos_label)).view("u1"), stated, weights)
    if not is_sorted(labels):
        warn("labels is not sorted, but the columns of y_proba are read as the sorted classes.")
    return Forecasts(column_of_each_row(target, stated, labels, "y_proba"), stated, weights)


def _positive(actual: Coded, pos_label: Any) -> Any:
    if len(actual.values) > 2:
        raise InputError(f"One column of y_proba suits two classes, not {quoted(actual.values)}.")
    if pos_label is not None:
        return as_label(pos_label)
    if isinstance(actual.values[0], str):
        raise InputError(f"y_true has {quoted(actual.values)}. Name the positive one in pos_label.")
    return 1 if is_conventional(actual) else actual.values[-1]


def _checked(stated: Array) -> Array:
    stated = stated if stated.dtype.kind == "f" else stated.astype(float)
    low, high = stated.min(), stated.max()
    if low < 0 or high > 1:
        raise InputError(f"y_proba must lie from 0 to 1, but it has {low if low < 0 else high}.")
    if stated.ndim == 2 and gap_from_one(stated) > float(np.finfo(stated.dtype).eps) ** 0.5:
        warn("Some rows of y_proba do not sum to 1, so they are not probabilities.")
    return stated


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
