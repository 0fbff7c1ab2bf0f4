"""What arrays of more than one dimension mean: one-hot rows, label maps or sets of labels."""

from dataclasses import replace
from math import prod
from typing import Any

import numpy as np

from offdiag.errors import InputError, option
from offdiag.sources.coding import code
from offdiag.sources.containers import (
    check_alignment,
    column_names,
    settle,
    shape_of,
    to_array,
    to_numbers,
)
from offdiag.sources.inputs import Inputs
from offdiag.tally.rows import Coded
from offdiag.types import Array


def settled(inputs: Inputs, multilabel: bool | None) -> Inputs:
    """Every container as a column or an array, with a frame's names kept."""
    extras = {"weights": inputs.weights, "ids": inputs.ids, "cluster": inputs.cluster}
    given = {"predicted": inputs.predicted, inputs.kind: inputs.scores, **extras}
    check_alignment({"actual": inputs.actual, **given, **inputs.by})
    rows = len(inputs.actual) if multilabel and isinstance(inputs.actual, list) else None
    if rows and getattr(inputs.actual[0], "ndim", 0) > 1:
        rows = None
    actual = settle(inputs.actual, "actual", rows)
    rows = shape_of(actual)[0]
    if not prod(shape_of(actual)) and not (multilabel and rows):
        raise InputError("There are no rows to evaluate: actual is empty.")
    if inputs.predicted is None and inputs.scores is None:
        raise InputError(
            f"There is nothing to compare with actual. Pass {option('predicted')}, "
            f"{option('probabilities')}, {option('logits')} or {option('scores')}."
        )
    ready = {
        role: value if value is None else settle(value, role, rows) for role, value in given.items()
    }
    scores, predicted = ready.pop(inputs.kind), ready.pop("predicted")
    names = inputs.label_names or column_names(inputs.actual)
    if (other := column_names(inputs.predicted)) and predicted.ndim == 2:
        if names and set(names) == set(other) and len(names) == len(other):
            predicted = predicted[:, [other.index(name) for name in names]]
        elif names and set(names) & set(other):
            raise InputError(f"actual has the columns {names}, but predicted has {other}.")
        names = names or other
    return replace(
        inputs,
        **ready,
        actual=actual,
        predicted=predicted,
        scores=None if scores is None else to_numbers(scores, inputs.kind),
        score_names=inputs.score_names or column_names(inputs.scores),
        label_names=names,
        by={name: settle(column, name, rows) for name, column in inputs.by.items()},
    )


def holds_sets(column: Any) -> bool:
    if not isinstance(column, np.ndarray) or column.dtype != object or column.ndim != 1:
        return False
    return isinstance(column[0], list | tuple | set | frozenset | np.ndarray)


def flattened(inputs: Inputs, multilabel: bool | None) -> tuple[Inputs, bool]:
    """Single-label input with one entry a row, and whether it was label maps."""
    actual, shape = inputs.actual, shape_of(inputs.actual)
    others = [shape_of(value) for value in (inputs.predicted, inputs.scores) if value is not None]
    if len(shape) > 1 and _zeros_and_ones(actual):
        tokens = len(shape) == 2 and len(others[-1]) == 3
        if multilabel is None and not tokens and _is_one_hot(actual):
            return _decoded(inputs), False
        same_shape = all(other == shape for other in others)
        more_labels = others[0] == shape and _holds_other_labels(inputs.predicted)
        if multilabel is None and same_shape and not more_labels:
            raise InputError(
                f"actual has shape {shape} and holds 0s and 1s, but not one 1 in each row. Pass "
                f"{option('multilabel', True)} if each column is a label, or "
                f"{option('multilabel', False)} if these are masks."
            )
    if len(shape) > 1:
        return _from_maps(inputs, shape), True
    if inputs.predicted is not None and len(others[0]) == 2:
        return _with_table_decoded(inputs), False
    return inputs, False


def _zeros_and_ones(array: Array) -> bool:
    if array.dtype.kind not in "biuf":
        return False
    return all(((part == 0) | (part == 1)).all() for part in (array[:1], array))


def _is_one_hot(array: Array) -> bool:
    return array.ndim == 2 and bool((np.count_nonzero(array, axis=1) == 1).all())


def _holds_other_labels(predicted: Any) -> bool:
    return predicted is not None and predicted.dtype.kind in "iu" and predicted.max() > 1


def _decoded(inputs: Inputs) -> Inputs:
    width = inputs.actual.shape[1]
    for role, value in (("predicted", inputs.predicted), (inputs.kind, inputs.scores)):
        if value is not None and shape_of(value)[1:] not in ((), (width,)):
            raise InputError(
                f"actual has {width} one-hot columns, but {role} has shape {value.shape}."
            )
    decoded = replace(inputs, actual=inputs.actual.argmax(axis=1))
    if inputs.label_names:
        classes = code(list(inputs.label_names))
        named = Coded(decoded.actual, classes.decoded().tolist(), classes.values)
        decoded = replace(
            decoded, actual=named, score_names=inputs.score_names or inputs.label_names
        )
    if inputs.predicted is not None and len(shape_of(inputs.predicted)) == 2:
        return _with_table_decoded(decoded)
    return decoded


def _with_table_decoded(inputs: Inputs) -> Inputs:
    """A table in place of predictions: its rows are checked, and its argmax is taken later."""
    table = to_numbers(inputs.predicted, "predicted, which has two dimensions,")
    if _zeros_and_ones(table) and (unclear := np.count_nonzero(table, axis=1) != 1).any():
        raise inputs.fault(
            unclear,
            "predicted holds 0s and 1s, but not exactly one 1",
            f"Pass the probabilities before rounding, or {option('multilabel', True)}.",
        )
    return replace(inputs, predicted=table)


def _from_maps(inputs: Inputs, shape: tuple[int, ...]) -> Inputs:
    if inputs.actual.dtype.kind == "f" and (inputs.actual % 1 > 0).any():
        raise InputError(
            f"actual has shape {shape} and holds fractions, not labels. Pass the true labels "
            "first; for soft or smoothed labels, pass their argmax."
        )

    def per_pixel(value: Any, role: str) -> Any:
        if value is None or shape_of(value) == shape:
            return value if value is None else to_array(value).reshape(-1)
        if shape_of(value) == shape[:1]:
            return np.repeat(
                value.decoded() if isinstance(value, Coded) else to_array(value), prod(shape[1:])
            )
        raise InputError(f"actual has shape {shape}, but {role} has shape {shape_of(value)}.")

    def per_class(value: Any, role: str) -> Any:
        own = () if value is None else shape_of(value)
        if len(own) != len(shape) + 1:
            if own and own != shape:
                raise InputError(f"actual has shape {shape}, but {role} has shape {own}.")
            return per_pixel(value, role)
        axes = {axis for axis in (1, len(shape)) if own[:axis] + own[axis + 1 :] == shape}
        if len(axes) != 1:
            raise InputError(
                f"Cannot tell which axis of {role}, of shape {own}, holds the classes when actual "
                f"has shape {shape}. Flatten actual, and reshape {role} to (rows, classes)."
            )
        axis = axes.pop()
        table = np.moveaxis(to_numbers(value, role), axis, -1).reshape(-1, own[axis])
        return table[:, 0] if own[axis] == 1 else table

    cluster = per_pixel(inputs.cluster, "cluster")
    if cluster is None and len(shape) > 2 and shape[0] > 1:  # An image's pixels go together.
        images = np.arange(shape[0], dtype=np.min_scalar_type(shape[0]))
        cluster = Coded(np.repeat(images, prod(shape[1:])), images.tolist())
    if inputs.ids is not None:
        raise InputError(
            f"A label map has no id for each element. Use {option('cluster')} for images."
        )
    return replace(
        inputs,
        actual=inputs.actual.reshape(-1),
        predicted=per_class(inputs.predicted, "predicted"),
        scores=per_class(inputs.scores, inputs.kind),
        weights=per_pixel(inputs.weights, "weights"),
        cluster=cluster,
        by={name: per_pixel(column, name) for name, column in inputs.by.items()},
        place=lambda row: f"index {tuple(map(int, np.unravel_index(row, shape)))}",
    )


def check_lengths(inputs: Inputs) -> None:
    rows = shape_of(inputs.actual)[0]
    flat = {"weights": inputs.weights, "ids": inputs.ids, "cluster": inputs.cluster, **inputs.by}
    for role, value in {"predicted": inputs.predicted, inputs.kind: inputs.scores, **flat}.items():
        shape = (rows,) if value is None else shape_of(value)
        if shape[0] != rows:
            raise InputError(
                f"The lengths differ: actual has {rows:,} rows and {role} has {shape[0]:,}. "
                "Pass one of each for every row."
            )
        if len(shape) > (1 if role in flat else 2):
            raise InputError(f"actual has one label a row, but {role} has shape {shape}.")
