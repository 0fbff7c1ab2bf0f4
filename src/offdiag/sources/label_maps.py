"""Label maps and sequences of tags, as one entry for each pixel or token."""

from dataclasses import replace
from itertools import chain
from math import prod
from typing import Any

import numpy as np

from offdiag.errors import InputError, option
from offdiag.sources.containers import is_nested, shape_of, to_array, to_numbers
from offdiag.sources.inputs import Inputs
from offdiag.tally.rows import Coded
from offdiag.types import Array

Shape = tuple[int, ...]


def from_maps(inputs: Inputs) -> Inputs:
    actual = inputs.actual
    if actual.dtype.kind == "f" and (np.floor(actual) < actual).any():
        raise InputError(
            f"actual has shape {actual.shape} and holds fractions, not labels. Pass the true "
            "labels first; for soft or smoothed labels, pass their argmax."
        )
    if inputs.ids is not None:
        raise InputError(
            f"A label map has no id for each element. Use {option('cluster')} for images."
        )
    shape = actual.shape
    cluster: Array | Coded | None = _per_pixel(inputs.cluster, "cluster", shape)
    if cluster is None and len(shape) > 2 and shape[0] > 1:  # An image's pixels go together.
        images = np.arange(shape[0], dtype=np.min_scalar_type(shape[0]))
        cluster = Coded(np.repeat(images, prod(shape[1:])), images.tolist())
    return replace(
        inputs,
        actual=actual.reshape(-1),
        predicted=_per_class(inputs.predicted, "predicted", shape),
        scores=_per_class(inputs.scores, inputs.kind, shape),
        weights=_per_pixel(inputs.weights, "weights", shape),
        cluster=cluster,
        by={name: _per_pixel(column, name, shape) for name, column in inputs.by.items()},
        place=lambda row: f"index {tuple(map(int, np.unravel_index(row, shape)))}",
        details=None,
    )


def _per_pixel(value: Any, role: str, shape: Shape) -> Array | None:
    """From a value for each pixel, or for each image."""
    if value is None:
        return None
    own = shape_of(value)
    if own != shape and own != shape[:1]:
        raise _mismatch(role, own, shape)
    array = value.decoded() if isinstance(value, Coded) else to_array(value)
    return array.reshape(-1) if own == shape else np.repeat(array, prod(shape[1:]))


def _per_class(value: Any, role: str, shape: Shape) -> Array | None:
    """From a value for each pixel, or one for each class along the second or the last axis."""
    if value is None:
        return None
    own = shape_of(value)
    if own == shape or (len(own) > 1 and _squeezed(own) == _squeezed(shape)):
        return to_array(value).reshape(-1)
    axes = [
        axis
        for axis in {1, len(own) - 1}
        if len(own) > 2
        and own[axis]
        and _squeezed(own[:axis] + own[axis + 1 :]) == _squeezed(shape)
    ]
    if not axes:
        raise _mismatch(role, own, shape)
    if len(axes) > 1:
        raise InputError(
            f"Cannot tell which axis of {role}, of shape {own}, holds the classes when actual "
            f"has shape {shape}. Flatten actual, and reshape {role} to (rows, classes)."
        )
    return np.moveaxis(to_numbers(value, role), axes[0], -1).reshape(-1, own[axes[0]])


def _squeezed(shape: Shape) -> Shape:
    """Without the axis of one channel that masks often have."""
    return shape[0], *(size for size in shape[1:] if size != 1)


def _mismatch(role: str, own: Shape, shape: Shape) -> InputError:
    return InputError(
        f"actual has shape {shape}, so it is read as a label map, but {role} has shape {own}. "
        "Give both the same shape, or pass actual as one label a row."
    )


def from_sequences(inputs: Inputs) -> Inputs:
    """Sequences of different lengths, end to end. The tokens of one sequence go together."""
    others = (inputs.scores, inputs.weights, inputs.ids, inputs.cluster, *inputs.by.values())
    sides = inputs.actual, inputs.predicted
    if any(value is not None for value in others) or not all(map(_are_sequences, sides)):
        raise InputError(
            "Sequences of different lengths take actual and predicted alone, each with a list "
            "in every row. For anything more, join the sequences into one list."
        )
    lengths, other = (np.array([len(row) for row in side]) for side in sides)
    if len(lengths) != len(other):
        raise InputError(f"actual has {len(lengths):,} sequences and predicted {len(other):,}.")
    if (unequal := lengths != other).any():
        raise inputs.fault(unequal, "The sequences differ in length", "Give each token a tag.")
    if not lengths.any():
        raise InputError("There are no rows to evaluate: every sequence is empty.")
    actual, predicted = (list(chain.from_iterable(side)) for side in sides)
    filled = lengths.nonzero()[0]
    cluster = Coded(np.repeat(np.arange(len(filled)), lengths[filled]), filled.tolist())
    return Inputs(
        actual,
        predicted,
        cluster=cluster if len(filled) > 1 else None,
        from_file=inputs.from_file,
        place=lambda token: inputs.place(int(filled[cluster.codes[token]])),
    )


def _are_sequences(side: Any) -> bool:
    ordered = (is_nested(row) and not isinstance(row, set | frozenset | dict) for row in side)
    return isinstance(side, np.ndarray) and all(ordered)
