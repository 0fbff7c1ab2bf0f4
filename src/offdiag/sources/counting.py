"""The bare confusion matrix, by the shortest way that is still checked."""

from typing import Any

import numpy as np

from offdiag.kernels.pairs import Pairs, count_small_numbers
from offdiag.sources.containers import is_a, to_array
from offdiag.tally.matrix import ConfusionMatrix
from offdiag.types import Array


def count_directly(actual: Any, predicted: Any) -> ConfusionMatrix | None:
    """Small whole numbers need no codes and can hide no fault; anything else gives None."""
    if type(actual) is not np.ndarray or type(predicted) is not np.ndarray:
        if is_a(actual, "pandas", "Series") and is_a(predicted, "pandas", "Series"):
            if actual.index is not predicted.index and not actual.index.equals(predicted.index):
                return None
        actual, predicted = _shared(actual), _shared(predicted)
        if actual is None or predicted is None:
            return None
    kinds = actual.dtype.kind + predicted.dtype.kind
    if actual.ndim != 1 or actual.shape != predicted.shape or kinds.strip("iub") or not len(actual):
        return None
    if not (actual.dtype.isnative and predicted.dtype.isnative):
        return None
    pairs = count_small_numbers(actual, predicted)
    return pairs and from_pairs(pairs, truth_values=kinds == "bb")


def from_pairs(pairs: Pairs, truth_values: bool = False) -> ConfusionMatrix:
    """The matrix of counted raw labels, without the numbers that do not occur."""
    first, second = np.divmod(pairs.keys, pairs.width)
    occurs = np.zeros(pairs.width, bool)
    occurs[first] = occurs[second] = True
    labels = occurs.nonzero()[0]
    if len(labels) < pairs.width:
        position = occurs.cumsum() - 1
        pairs = Pairs(position[first] * len(labels) + position[second], pairs.totals, len(labels))
    return ConfusionMatrix(tuple((labels.astype(bool) if truth_values else labels).tolist()), pairs)


def _shared(column: Any) -> Array | None:
    """The column's own memory as an array, if it holds plain integers."""
    if type(column) is np.ndarray or is_a(column, "torch", "Tensor"):
        return to_array(column)
    if is_a(column, "pandas", "Series"):
        whole = isinstance(column.dtype, np.dtype) and column.dtype.kind in "iub"
    elif is_a(column, "polars", "Series"):
        whole = column.dtype.is_integer() and not column.has_nulls()
    else:
        arrow = is_a(column, "pyarrow", "Array", "ChunkedArray")
        whole = arrow and "int" in str(column.type)[:4] and not column.null_count
    return column.to_numpy() if whole else None
