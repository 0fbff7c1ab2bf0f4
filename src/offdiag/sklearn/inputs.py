"""Read labels, scores and weights by scikit-learn's conventions, and give its warnings."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from numbers import Integral, Real
from typing import Any, cast

import numpy as np

from offdiag.core.ranking import Ranking
from offdiag.core.rows import Coded, Rows, Scores
from offdiag.errors import InputError
from offdiag.kernels.codes import extremes, recode
from offdiag.kernels.runtime import blocks
from offdiag.types import Array, ArrayLike, Label
from offdiag.validate.coding import code, plain
from offdiag.validate.containers import is_column, is_missing, to_array, to_numbers
from offdiag.wording import counted, listing, quoted

Indicators = Any
"""A boolean (rows, labels) array, dense or sparse."""


class UndefinedMetricWarning(UserWarning):
    """A metric divides by zero, so a stand-in value is returned."""


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the caller's own line, however deep the cause was tally."""
    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("offdiag."):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, category, stacklevel=level)


def warn_undefined(message: str) -> None:
    """Warn of an undefined metric, in a way that filters for scikit-learn's warning catch too."""
    # Nobody can have a filter for scikit-learn's class without having imported it.
    theirs = getattr(sys.modules.get("sklearn.exceptions"), "UndefinedMetricWarning", None)
    warn(message, _also(theirs) if theirs else UndefinedMetricWarning)


@cache
def _also(theirs: type[Warning]) -> type[Warning]:
    """A class that is both ours and theirs. It pickles as theirs, to leave a worker process."""
    members = {"__module__": __name__, "__reduce__": lambda self: (theirs, self.args)}
    return type("UndefinedMetricWarning", (UndefinedMetricWarning, theirs), members)


def check_choice(name: str, value: object, *choices: object) -> None:
    """Refuse an option whose value is not one of the choices."""
    if getattr(value, "ndim", 0) or value not in choices:
        raise InputError(f"{name} must be {listing(map(repr, choices), last='or')}, not {value!r}.")


def check_whole_number(name: str, value: object, least: int) -> None:
    """Refuse an option that is not a whole number of at least `least`."""
    if not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of {least} or more, not {value!r}.")


def check_number(
    name: str, value: object, low: float, high: float, *, or_nan: bool = False
) -> None:
    """Refuse an option that is not a number from `low` to `high`."""
    if not (
        isinstance(value, Real) and (low <= float(value) <= high or (or_nan and value != value))
    ):
        raise InputError(f"{name} must be a number from {low:g} to {high:g}, not {value!r}.")


def read_target(values: Any, role: str) -> Coded | Indicators:
    """Read one label a row as codes into the sorted labels, or else a table of indicators."""
    sparse = sys.modules.get("scipy.sparse") if hasattr(values, "tocsr") else None
    if sparse:
        if values.ndim != 2 or values.shape[1] < 2:
            raise TypeError(f"{role} is sparse, which suits only a table of several labels.")
        table = sparse.csr_array(values, copy=True)
        _check_indicators(table.data, role)
        return table.astype(bool, copy=False)
    if type(values) is not np.ndarray and not is_column(values):
        values = _nested(values, role)
    if isinstance(values, np.ndarray) and values.ndim != 1:
        if values.ndim != 2 or not values.size:
            raise InputError(f"{role} must be a column or a table, not of shape {values.shape}.")
        if values.shape[1] > 1:
            _check_indicators(values, role)
            return values.astype(bool, copy=False)
        values = values[:, 0]
    if not len(values):
        raise InputError(f"{role} is empty.")
    return _sorted_labels(to_array(values) if isinstance(values, np.ndarray) else values, role)


def read_labels(values: ArrayLike, role: str = "y_true") -> Coded:
    """Read one label a row, and refuse a table of indicators."""
    target = read_target(values, role)
    if not isinstance(target, Coded):
        raise InputError(f"{role} must have one label for each row, not a table of indicators.")
    return target


def rows_of(target: Coded | Indicators) -> int:
    """The number of rows in what `read_target` gave."""
    return len(target.codes) if isinstance(target, Coded) else int(target.shape[0])


def _nested(values: object, role: str) -> Array:
    try:
        return to_array(values)
    except ValueError:
        raise InputError(
            f"The rows of {role} differ in length. Give sets of labels as a table of 0 and 1."
        ) from None


def _check_indicators(entries: Array, role: str) -> None:
    if entries.dtype != bool and not ((entries == 0) | (entries == 1)).all():
        raise InputError(f"{role} has several columns, so it must hold only 0 and 1.")


def _sorted_labels(column: Any, role: str) -> Coded:
    coded = code(column)
    if isinstance(column, np.ndarray) and column.dtype.kind in "iub":
        return coded
    if isinstance(next(iter(column)), bytes):
        raise TypeError(f"{role} holds bytes. Decode them to text.")
    labels = coded.values
    if None in labels:
        missing = [row for row, item in enumerate(np.asarray(column, object)) if is_missing(item)]
        if missing:
            lacking = counted(len(missing), "label")
            raise InputError(f"{role} lacks {lacking}, first at row {missing[0]}.")
        labels = ["" if label is None else label for label in labels]
    if fractions := [label for label in labels if isinstance(label, float)]:
        raise InputError(
            f"{role} must hold classes, but it has {quoted(fractions, 3)}. "
            "Turn scores into classes with a threshold or argmax."
        )
    ordered = sort_labels(labels)
    return Coded(positions_in(Coded(coded.codes, labels), ordered), ordered)


def sort_labels(labels: Sequence[Label]) -> list[Label]:
    """Sort the distinct labels, and refuse a mix of numbers and text."""
    try:
        return sorted(set(labels))
    except TypeError:
        raise InputError(f"The labels mix numbers and text: {quoted(labels)}.") from None


def positions_in(column: Coded, labels: Sequence[Label]) -> Array:
    """Each row's position in `labels`."""
    if column.values == labels:
        return column.codes
    place = {label: position for position, label in enumerate(labels)}
    if unknown := [label for label in column.values if label not in place]:
        raise InputError(f"y_true has {quoted(unknown)}, which labels leaves out.")
    return recode(column.codes, np.array([place[label] for label in column.values]), len(labels))


def as_label(value: object) -> Any:
    """Convert a label given in an option to the form that the data's labels have."""
    return "" if isinstance(value, str) and not value else plain(value)


def read_label_list(labels: ArrayLike) -> list[Label]:
    """Read the `labels` option."""
    if isinstance(labels, str) or not hasattr(labels, "__len__"):
        raise InputError(f"labels must be a list of classes, not {labels!r}.")
    return [as_label(label) for label in cast(Iterable[object], labels)]


def read_scores(values: ArrayLike | None, role: str, rows: int) -> Array:
    """Read finite numbers, in the precision that they have, as one column or several."""
    scores = _nested(values, role)
    if scores.ndim == 2 and scores.shape[1] == 1:
        scores = scores[:, 0]
    if scores.ndim not in (1, 2) or len(scores) != rows or not scores.size:
        raise InputError(
            f"y_true has {counted(rows, 'row')}, but {role} has the shape {scores.shape}."
        )
    if scores.dtype.kind not in "fiub" or scores.itemsize > 8:
        scores = to_numbers(scores, role)
    if not np.isfinite(scores).all():
        row = np.argwhere(~np.isfinite(scores))[0, 0]
        raise InputError(f"{role} has NaN or infinity, first at row {row}.")
    return scores


def read_weights(values: ArrayLike | None, rows: int) -> Array | None:
    """Read weights as 64-bit floats, or as integers if their sums are exact in a float."""
    if values is None:
        return None
    weights = read_scores(values, "sample_weight", rows)
    if weights.ndim != 1:
        raise InputError("sample_weight must have one number for each row, not several.")
    low, high = extremes(weights)
    if low < 0:
        raise InputError(f"sample_weight is negative at row {(weights < 0).argmax()}.")
    if not high:
        raise InputError("sample_weight is 0 for every row, so nothing is left to measure.")
    whole = weights.dtype.kind != "f" and high * rows < 2**53
    return weights.astype(np.int64 if whole else float, copy=False)


def read_binary(
    y_true: ArrayLike, y_score: ArrayLike, pos_label: Label | None, sample_weight: ArrayLike | None
) -> tuple[Array, Array, Array | None]:
    """Read whether each row is positive, its score and its weight."""
    actual = read_labels(y_true)
    if pos_label is None and not is_conventional(actual):
        raise InputError(f"y_true has {quoted(actual.values)}. Name the positive one in pos_label.")
    rows = len(actual.codes)
    scores, weights = read_scores(y_score, "y_score", rows), read_weights(sample_weight, rows)
    return is_label(actual, 1 if pos_label is None else as_label(pos_label)), scores, weights


def is_conventional(actual: Coded) -> bool:
    """Whether the labels are 0 and 1, or -1 and 1, so that 1 is the positive one."""
    return actual.values in ([0, 1], [-1, 1], [0], [-1], [1])


def is_label(actual: Coded, label: Label) -> Array:
    """Whether each row has this label."""
    if label not in actual.values:
        return np.zeros(len(actual.codes), bool)
    return np.asarray(actual.codes == actual.values.index(label))


def one_column(scores: Array, role: str) -> Array:
    """Return the scores, and refuse them if they have several columns."""
    if scores.ndim != 1:
        raise InputError(
            f"{role} must be the positive class's column, not {scores.shape[1]} columns. Of "
            f"predict_proba's two, pass {role}[:, 1]."
        )
    return scores


def class_columns(actual: Coded, scores: Array, labels: ArrayLike | None, role: str) -> Array:
    """The column of each row's class, by sorted label. One column stands for two classes."""
    classes = actual.values if labels is None else sort_labels(read_label_list(labels))
    columns = 2 if scores.ndim == 1 else scores.shape[1]
    if len(classes) != columns:
        source = "y_true" if labels is None else "labels"
        way_out = " List every class in labels." if len(classes) < columns else ""
        raise InputError(
            f"{role} has the shape {scores.shape}, which suits {columns} classes, but {source} "
            f"has {len(classes)}: {quoted(classes)}.{way_out}"
        )
    return positions_in(actual, classes)


def gap_from_one(probabilities: Array) -> float:
    """How far the sum of a row is from 1, at worst."""
    return float(np.abs(np.einsum("nk->n", probabilities, dtype=float) - 1).max())


def is_sorted(labels: ArrayLike | None) -> bool:
    """Whether the `labels` option is absent, or distinct and sorted."""
    listed = [] if labels is None else read_label_list(labels)
    return listed == sort_labels(listed)


def require_sorted(labels: ArrayLike | None) -> None:
    """Refuse a `labels` option that is not in the order of the score columns."""
    if not is_sorted(labels):
        raise InputError("labels must be distinct and sorted, as the columns of y_score are.")


def rank(scores: Array, is_positive: Array, weights: Array | None) -> Ranking:
    """Sort the scores of the positive rows, and those of the negative rows."""
    if scores.dtype == np.float16:  # Numba has no such type.
        scores = scores.astype(np.float32)
    return Ranking.of(scores, is_positive, weights)


def sum_over_rows(
    formula: Callable[[Rows], Array], actual: Array, scores: Array, weights: Array | None
) -> float:
    """Sum a formula over the weighted rows. `actual` is each row's column, or indicators."""
    table = scores.reshape(len(scores), -1)
    labels = tuple(range(max(table.shape[1], 2)))
    classes = labels[-table.shape[1] :]

    def add(block: slice) -> float:
        columns = Scores("probabilities", table[block].T, classes)
        values = formula(Rows(labels, actual[block].T, scores=columns))
        return float(values.sum() if weights is None else np.einsum("i,i", values, weights[block]))

    return sum(map(add, blocks(*table.shape)))


def total_weight(weights: Array | None, rows: int) -> float:
    """The sum of the weights, or the number of rows if there are none."""
    return rows if weights is None else float(weights.sum())
