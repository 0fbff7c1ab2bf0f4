"""The bare confusion matrix, by the shortest way that is still checked."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from offdiag.kernels.pairs import count_small_numbers, pairs_in
from offdiag.sources.containers import is_a, to_array
from offdiag.tally.matrix import ConfusionMatrix
from offdiag.types import Array


def count_directly(actual: Any, predicted: Any) -> ConfusionMatrix | None:
    """Small whole numbers need no codes and can hide no fault; anything else gives None."""
    if type(actual) is not np.ndarray or type(predicted) is not np.ndarray:
        indexed = is_a(actual, "pandas", "Series") and is_a(predicted, "pandas", "Series")
        if indexed and not actual.index.equals(predicted.index):
            return None
        actual, predicted = _shared(actual), _shared(predicted)
        if actual is None or predicted is None:
            return None
    kinds = actual.dtype.kind + predicted.dtype.kind
    if actual.ndim != 1 or actual.shape != predicted.shape or kinds.strip("iub") or not len(actual):
        return None
    if not (actual.dtype.isnative and predicted.dtype.isnative):
        return None
    table = count_small_numbers(actual, predicted)
    if table is None:
        return None
    labels, table = _occurring(table)
    return ConfusionMatrix(tuple(map(bool, labels) if kinds == "bb" else labels), pairs_in(table))


def _occurring(table: Array) -> tuple[Iterable[int], Array]:
    """The numbers that occur on either side, and the table of those alone."""
    if np.count_nonzero(table.diagonal()) == len(table):
        return range(len(table)), table
    labels = (table.max(axis=0) | table.max(axis=1)).nonzero()[0]
    kept = slice(len(labels)) if labels[-1] < len(labels) else labels  # A slice is not copied.
    return labels.tolist(), table[kept][:, kept]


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
    return to_array(column) if whole else None
