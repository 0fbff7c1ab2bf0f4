"""Labels, indicator tables, scores and weights, read by scikit-learn's conventions."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from offdiag.errors import InputError
from offdiag.kernels.codes import extremes, recode
from offdiag.sources.coding import code, plain
from offdiag.sources.containers import is_column, is_missing, to_array, to_numbers
from offdiag.tally.rows import Coded
from offdiag.types import Array, Label
from offdiag.wording import counted, quoted

Table = Any
"""A boolean (rows, labels) array, dense or sparse."""


def read_target(values: Any, role: str) -> Coded | Table:
    """One label for each row, as codes into the sorted labels; or a table of indicators."""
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


def read_labels(values: Any, role: str = "y_true") -> Coded:
    target = read_target(values, role)
    if not isinstance(target, Coded):
        raise InputError(f"{role} must have one label for each row, not a table of indicators.")
    return target


def rows_of(target: Coded | Table) -> int:
    return len(target.codes) if isinstance(target, Coded) else int(target.shape[0])


def _nested(values: Any, role: str) -> Array:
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
    ordered = in_order(labels)
    return Coded(among(Coded(coded.codes, labels), ordered), ordered)


def in_order(labels: Sequence[Label]) -> list[Any]:
    try:
        return sorted(set(labels))
    except TypeError:
        raise InputError(f"The labels mix numbers and text: {quoted(labels)}.") from None


def among(column: Coded, labels: Sequence[Label]) -> Array:
    """Each row's position in `labels`."""
    if column.values == labels:
        return column.codes
    place = {label: position for position, label in enumerate(labels)}
    if unknown := [label for label in column.values if label not in place]:
        raise InputError(f"y_true has {quoted(unknown)}, which labels leaves out.")
    return recode(column.codes, np.array([place[label] for label in column.values]), len(labels))


def as_label(value: Any) -> Any:
    """A label that an option names, in the form that the data's labels have."""
    return "" if isinstance(value, str) and not value else plain(value)


def listed(labels: Any) -> list[Any]:
    if isinstance(labels, str) or not hasattr(labels, "__len__"):
        raise InputError(f"labels must be a list of classes, not {labels!r}.")
    return [as_label(label) for label in labels]


def read_scores(values: Any, role: str, rows: int) -> Array:
    """Finite numbers in their own precision, as a column or a table of several."""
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


def read_weights(values: Any, rows: int) -> Array | None:
    """Weights as 64-bit floats, or integers if their sums are exact. Narrower sums go wrong."""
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
