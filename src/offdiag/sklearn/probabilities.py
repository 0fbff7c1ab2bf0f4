"""The functions that score each row's probabilities or margins."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from math import nan
from typing import Any, NamedTuple, cast

import numpy as np

from offdiag.core.rows import Coded, Rows
from offdiag.errors import InputError
from offdiag.kernels.codes import extremes
from offdiag.metrics import probabilities
from offdiag.metrics.probabilities import actual_columns, top_k_accuracy
from offdiag.sklearn.inputs import (
    Indicators,
    as_label,
    check_choice,
    check_whole_number,
    class_columns,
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
from offdiag.types import Array, ArrayLike, Label
from offdiag.validate.containers import to_array
from offdiag.wording import quoted

_BY_LABELS = object()  # In place of pos_label, for the functions that have none.


class Forecasts(NamedTuple):
    """Checked rows: each one's class as a column (or indicators), probabilities and weight."""

    actual: Array
    stated: Array
    weights: Array | None

    @property
    def total(self) -> float:
        """The number of rows, or their total weight."""
        return total_weight(self.weights, len(self.actual))


def log_loss(
    y_true: ArrayLike,
    y_proba: ArrayLike | None = None,
    *,
    normalize: bool = True,
    sample_weight: ArrayLike | None = None,
    labels: ArrayLike | None = None,
    y_pred: ArrayLike = "deprecated",
) -> float:
    """The mean of -ln(the probability given to the actual class).

    Args:
        y_true: Each row's class.
        y_proba: A column for each sorted class, or one for the greater of two.
        normalize: False for the sum in place of the mean.
        sample_weight: How much each row counts.
        labels: All the classes, if `y_true` lacks some.
        y_pred: The former name of `y_proba`.

    >>> round(log_loss([0, 1], [0.5, 0.5]), 3)
    0.693
    """
    check_choice("normalize", normalize, True, False)
    rows = _read(
        read_target(y_true, "y_true"), _either_name(y_proba, y_pred), sample_weight, labels
    )
    return _log_losses(rows) / (rows.total if normalize else 1)


def brier_score_loss(
    y_true: ArrayLike,
    y_proba: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    pos_label: Label | None = None,
    labels: ArrayLike | None = None,
    scale_by_half: bool | str = "auto",
) -> float:
    """The mean squared error of the probabilities, summed over the classes.

    Args:
        y_true: Each row's class.
        y_proba, pos_label: A column for each sorted class, or one column and the class it is for.
        sample_weight: How much each row counts.
        labels: All the classes, if `y_true` lacks some.
        scale_by_half: Whether to halve the result. "auto" does so for two classes.

    >>> brier_score_loss([0, 1], [0.25, 0.75])
    0.0625
    """
    check_choice("scale_by_half", scale_by_half, "auto", True, False)
    rows = _read(read_target(y_true, "y_true"), y_proba, sample_weight, labels, pos_label)
    halved = rows.stated.shape[1:] < (3,) if scale_by_half == "auto" else scale_by_half
    return _squared_errors(rows) / rows.total / (2 if halved else 1)


def d2_log_loss_score(
    y_true: ArrayLike,
    y_proba: ArrayLike | None = None,
    *,
    sample_weight: ArrayLike | None = None,
    labels: ArrayLike | None = None,
    y_pred: ArrayLike = "deprecated",
) -> float:
    """The share of log loss avoided, against always stating how common each class is.

    Args:
        y_true: Each row's class.
        y_proba: A column for each sorted class, or one for the greater of two.
        sample_weight: How much each row counts.
        labels: All the classes, if `y_true` lacks some.
        y_pred: The former name of `y_proba`.

    >>> round(d2_log_loss_score([0, 1], [0.25, 0.75]), 3)
    0.585
    """
    return _skill(
        _log_losses, y_true, _either_name(y_proba, y_pred), sample_weight, labels, _BY_LABELS
    )


def d2_brier_score(
    y_true: ArrayLike,
    y_proba: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    pos_label: Label | None = None,
    labels: ArrayLike | None = None,
) -> float:
    """The share of the Brier score avoided, against always stating how common each class is.

    Args:
        y_true: Each row's class.
        y_proba, pos_label: A column for each sorted class, or one column and the class it is for.
        sample_weight: How much each row counts.
        labels: All the classes, if `y_true` lacks some.

    >>> d2_brier_score([0, 1], [0.25, 0.75])
    0.75
    """
    return _skill(_squared_errors, y_true, y_proba, sample_weight, labels, pos_label)


def hinge_loss(
    y_true: ArrayLike,
    pred_decision: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
) -> float:
    """The mean of max(0, 1 - margin).

    Args:
        y_true: Each row's class.
        pred_decision: A column of margins for each sorted class, or one for the greater of two.
        labels: All the classes, if `y_true` lacks some.
        sample_weight: How much each row counts.

    >>> hinge_loss([0, 1], [-2.0, 0.5])
    0.25
    """
    actual = read_labels(y_true)
    scores = read_scores(pred_decision, "pred_decision", len(actual.codes))
    weights = read_weights(sample_weight, len(scores))
    if labels is None and len(actual.values) == scores.ndim == 1:
        columns = is_label(actual, 1).view(np.uint8)
    else:
        columns = _columns_of_rows(actual, scores, labels, "pred_decision")
    return sum_over_rows(_hinge, columns, scores, weights) / total_weight(weights, len(columns))


def top_k_accuracy_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    k: int = 2,
    normalize: bool = True,
    sample_weight: ArrayLike | None = None,
    labels: ArrayLike | None = None,
) -> float:
    """The share of rows whose class is among the highest scores. In a tie, later columns win.

    Args:
        y_true: Each row's class.
        y_score: A column for each sorted class. A single column is cut above 0.5 if it lies
            within 0 and 1, and above 0 otherwise.
        k: How many of the highest scores count.
        normalize: False for the number of rows in place of their share.
        sample_weight: How much each row counts.
        labels: All the classes, if `y_true` lacks some.

    >>> top_k_accuracy_score([0, 2], [[0.3, 0.6, 0.1], [0.5, 0.4, 0.1]], labels=[0, 1, 2])
    0.5
    """
    check_whole_number("k", k, 1)
    check_choice("normalize", normalize, True, False)
    require_sorted(labels)
    actual = read_labels(y_true)
    scores = read_scores(y_score, "y_score", len(actual.codes))
    weights = read_weights(sample_weight, len(scores))
    columns = _columns_of_rows(actual, scores, labels, "y_score")
    if scores.ndim == 1:
        low, high = extremes(scores)
        second = scores > (0.5 if low >= 0 and high <= 1 else 0)
        scores = np.stack([~second, second]).T
    if k >= scores.shape[1]:
        warn_undefined(f"The top {k} of {scores.shape[1]} classes hold every row's, so all score.")
    hits = sum_over_rows(partial(_is_in_top, k), columns, scores, weights)
    return hits / (total_weight(weights, len(columns)) if normalize else 1)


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


def _skill(
    loss: Callable[[Forecasts], float], y_true: ArrayLike, y_proba: ArrayLike | None, *options: Any
) -> float:
    """The share of a loss that is avoided, against always stating how common each class is."""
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


def _either_name(y_proba: ArrayLike | None, y_pred: ArrayLike) -> ArrayLike | None:
    if isinstance(y_pred, str):
        return y_proba
    if y_proba is not None:
        raise InputError("y_pred is the former name of y_proba. Pass only y_proba.")
    warn("y_pred is now called y_proba, and scikit-learn will drop the old name.", FutureWarning)
    return y_pred


def _read(
    target: Coded | Indicators,
    y_proba: ArrayLike | None,
    sample_weight: ArrayLike | None,
    labels: ArrayLike | None,
    pos_label: object = _BY_LABELS,
) -> Forecasts:
    stated = _check_probabilities(read_scores(y_proba, "y_proba", rows_of(target)))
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
    return Forecasts(class_columns(target, stated, labels, "y_proba"), stated, weights)


def _positive(actual: Coded, pos_label: object) -> Label:
    if len(actual.values) > 2:
        raise InputError(f"One column of y_proba suits two classes, not {quoted(actual.values)}.")
    if pos_label is not None:
        return cast(Label, as_label(pos_label))
    if isinstance(actual.values[0], str):
        raise InputError(f"y_true has {quoted(actual.values)}. Name the positive one in pos_label.")
    return 1 if is_conventional(actual) else actual.values[-1]


def _check_probabilities(stated: Array) -> Array:
    stated = stated if stated.dtype.kind == "f" else stated.astype(float)
    low, high = stated.min(), stated.max()
    if low < 0 or high > 1:
        raise InputError(f"y_proba must lie from 0 to 1, but it has {low if low < 0 else high}.")
    if stated.ndim == 2 and gap_from_one(stated) > float(np.finfo(stated.dtype).eps) ** 0.5:
        warn("Some rows of y_proba do not sum to 1, so they are not probabilities.")
    return stated


def _hinge(rows: Rows) -> Array:
    """How far each row's margin falls short of 1 (for many classes: Crammer and Singer, 2001)."""
    assert rows.scores is not None
    columns = rows.scores.columns
    if len(columns) == 1:  # It is the second class's margin.
        margin = columns[0] * (2.0 * rows.actual - 1)
    else:
        rivals = columns.astype(float, order="C")
        actual = actual_columns(rows), np.arange(len(rows))
        rivals[actual] = -np.inf
        margin = columns[actual] - rivals.max(axis=0)
    return np.asarray(np.maximum(1 - margin, 0))


def _columns_of_rows(actual: Coded, scores: Array, labels: ArrayLike | None, role: str) -> Array:
    if scores.shape[1:] == (2,) and len(actual.values) <= 2:
        one_column(scores, role)
    return class_columns(actual, scores, labels, role)


def _is_in_top(k: int, rows: Rows) -> Array:
    """Our formula shares the credit for a tie at the edge. Here the later columns take it."""
    assert rows.scores is not None
    credit = top_k_accuracy(rows, k=k)
    tied = ((credit > 0) & (credit < 1)).nonzero()[0]
    if len(tied):
        ascending = rows.scores.columns[:, tied].argsort(axis=0, kind="stable")
        credit[tied] = (ascending[-k:] == rows.actual[tied]).any(axis=0)
    return credit
