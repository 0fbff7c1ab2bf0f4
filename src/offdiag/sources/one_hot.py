"""One-hot truth, and tables in place of predictions."""

from dataclasses import replace
from typing import Any

import numpy as np

from offdiag.errors import InputError, option
from offdiag.sources.classes import as_list
from offdiag.sources.coding import code
from offdiag.sources.containers import shape_of, to_numbers
from offdiag.sources.inputs import Inputs
from offdiag.tally.rows import Coded
from offdiag.types import Array
from offdiag.wording import quoted


def one_hot_decoded(inputs: Inputs) -> Inputs:
    """The inputs with one-hot truth as labels; as they were if it holds other whole numbers."""
    actual, shape = inputs.actual, inputs.actual.shape
    others = [shape_of(value) for value in (inputs.predicted, inputs.scores) if value is not None]
    if len(others[-1]) > len(shape):  # Scores for each class at each element: a label map.
        return inputs
    if len(shape) == 2 and (hot := _hot_columns(actual)) is not None:
        return _with_classes(inputs, hot)
    if not _zeros_and_ones(actual):
        return inputs
    if any(other != shape for other in others) or _holds_other_labels(inputs.predicted):
        return inputs
    axes = [axis for axis in {1, len(shape) - 1} if shape[axis] > 1]
    axes = [axis for axis in axes if (np.count_nonzero(actual, axis) == 1).all()]
    if len(axes) == 1:
        return replace(inputs, actual=actual.argmax(axes[0]))
    raise InputError(
        f"actual has shape {shape} and holds 0s and 1s, but not one 1 in each row. Pass "
        f"{option('multilabel', True)} if each column is a label, or "
        f"{option('multilabel', False)} if these are masks."
    )


def _zeros_and_ones(array: Array) -> bool:
    if array.dtype == object:  # As a frame of nullable booleans gives.
        return all(type(value) in (bool, int, float) and value in (0, 1) for value in array.flat)
    numeric = array.dtype.kind in "biuf"
    return numeric and all(((part == 0) | (part == 1)).all() for part in (array[:1], array))


def _hot_columns(table: Array) -> Array | None:
    """Where each row has its 1, if each is a single 1 among zeros."""
    if table.dtype.kind not in "biuf" and not _zeros_and_ones(table):
        return None
    filled = table != 0
    if np.count_nonzero(filled) != len(table):
        return None
    at = np.flatnonzero(filled)
    columns = at - np.arange(0, table.size, table.shape[1])
    one_each = 0 <= columns.min() <= columns.max() < table.shape[1]
    return columns if one_each and (table.take(at) == 1).all() else None


def _holds_other_labels(predicted: Any) -> bool:
    return predicted is not None and predicted.dtype.kind in "iu" and predicted.max() > 1


def _with_classes(inputs: Inputs, hot: Array) -> Inputs:
    width = inputs.actual.shape[1]
    for role, value in (("predicted", inputs.predicted), (inputs.kind, inputs.scores)):
        if value is not None and shape_of(value)[1:] not in ((), (width,)):
            raise InputError(
                f"actual has {width} one-hot columns, but {role} has shape {value.shape}. "
                "Give both a column for each class."
            )
    if not inputs.label_names:
        return replace(inputs, actual=hot)
    classes = as_list(inputs.label_names)
    if len(set(classes)) < width or None in classes:
        raise InputError(f"The one-hot columns {quoted(classes)} must name each class once.")
    predicted = inputs.predicted
    if predicted is not None and len(shape_of(predicted)) == 1 and not inputs.from_file:
        predicted = code(predicted)
        if not set(predicted.values) & set(classes):
            raise InputError(
                f"The one-hot columns of actual are {quoted(classes)}, but predicted has "
                f"{quoted(predicted.values)}. Name the columns as the predictions name the classes."
            )
    actual, score_names = Coded(hot, classes, classes), inputs.score_names or inputs.label_names
    return replace(inputs, actual=actual, predicted=predicted, score_names=score_names)


def checked_table(inputs: Inputs) -> Array:
    """A table in place of predictions, once its argmax is known to mean something."""
    given = inputs.predicted
    table = to_numbers(given, "predicted, which has two dimensions,")
    if not table.size:
        raise InputError(f"predicted has shape {table.shape}. Give each row a label.")
    if _zeros_and_ones(table):
        if _hot_columns(table) is None:
            raise inputs.fault(
                np.count_nonzero(table, axis=1) != 1,
                "predicted holds 0s and 1s, but not exactly one 1",
                f"Pass the probabilities before rounding, or {option('multilabel', True)}.",
            )
    elif _are_class_numbers(given, inputs.from_file) and not repeats_within_rows(given):
        raise InputError(
            "predicted holds several different whole numbers in each row. If they are the top "
            f"classes, pass only the first; if they are votes, pass them as {option('scores')}."
        )
    return table


def _are_class_numbers(table: Array, from_file: bool) -> bool:
    """A file's numbers are all read as floats."""
    whole = table.dtype.kind in "iu" or (from_file and (np.floor(table) == table).all())
    return bool(whole and table.min() >= 0)


def repeats_within_rows(table: Array) -> bool:
    """Whether some row holds a number twice, as a list of classes would not."""
    return any((np.diff(np.sort(part), axis=1) == 0).any() for part in (table[:100], table))
