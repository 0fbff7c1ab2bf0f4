"""Count pairs of labels where they lie, so that only the cells need checking.

Each function gives the actual label, predicted label and count of every cell, or None if the input
must take the general way.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from offdiag.core.matrix import ConfusionMatrix
from offdiag.kernels.pairs import count_small_numbers, pairs_in
from offdiag.types import Array
from offdiag.validate.coding import code
from offdiag.validate.containers import is_a, to_array
from offdiag.validate.totals import summed_totals

MOST_CELLS = 1 << 24  # The dense table on the device takes 128 MiB at most.
_PER_CELL = {"ignore", "names", "multilabel"}  # Options that mean the same for a cell as for a row.


def count_directly(actual: Any, predicted: Any) -> ConfusionMatrix | None:
    """Count two arrays of small whole numbers without encoding them. Anything else gives None."""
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


def on_accelerator(value: Any) -> bool:
    """Whether the value is a PyTorch tensor that is not on the CPU."""
    return type(value) is not np.ndarray and is_a(value, "torch", "Tensor") and not value.is_cpu


def device_cells(actual: Any, predicted: Any, options: Mapping[str, Any]) -> list[Array] | None:
    """Count tensors on their device. `predicted` has labels, or classes on its second axis."""
    if not _are_labels(actual) or not _apply_to_cells(options):
        return None
    actual, classes = actual.to(predicted.device), None
    if predicted.is_floating_point() and _has_class_axis(predicted.shape, actual.shape):
        classes, (highest, predicted) = predicted.shape[1], predicted.detach().max(dim=1)
        if not highest.isfinite().all():
            return None
    if not _are_labels(predicted) or predicted.shape != actual.shape:
        return None
    ends = [int(end) for side in (actual, predicted) for end in side.aminmax()]
    low, width = min(ends), max(ends) - min(ends) + 1
    if _could_be_sets(actual, ends[1], options) or max(width**2, abs(low)) > MOST_CELLS:
        return None
    table = (
        ((actual.int() - low) * width + predicted - low).reshape(-1).bincount().numpy(force=True)
    )
    keys = table.nonzero()[0]
    cells = [keys // width + low, keys % width + low, table[keys]]
    unscored = set(cells[0].tolist()) - set(range(classes)) if classes else set()
    return cells if not unscored or [options.get("ignore")] == list(unscored) else None


def host_cells(actual: Any, predicted: Any, options: Mapping[str, Any]) -> list[Array] | None:
    """Count label maps that are arrays, or tensors on the CPU."""
    arrays = all(type(side) is np.ndarray or _are_labels(side) for side in (actual, predicted))
    if (
        not arrays
        or actual.ndim < 2
        or actual.shape != predicted.shape
        or not _apply_to_cells(options)
    ):
        return None
    matrix = count_directly(*(to_array(side).reshape(-1) for side in (actual, predicted)))
    if matrix is None:
        return None
    cells = labelled_cells(matrix)
    return None if _could_be_sets(actual, cells[0][-1], options) else cells


def _apply_to_cells(options: Mapping[str, object]) -> bool:
    return not (options.keys() - _PER_CELL or options.get("multilabel"))


def _could_be_sets(actual: Any, highest: int, options: Mapping[str, Any]) -> bool:
    return actual.ndim > 1 and highest <= 1 and options.get("multilabel") is None


def _are_labels(value: Any) -> bool:
    is_tensor = is_a(value, "torch", "Tensor")
    return bool(is_tensor and value.ndim and value.numel() and "int" in str(value.dtype))


def _has_class_axis(scores: tuple[int, ...], labels: tuple[int, ...]) -> bool:
    """Whether the scores have classes on their second axis, and on no other that would fit."""
    second = len(scores) > 1 and scores[1] > 2 and scores[:1] + scores[2:] == labels
    return second and (len(scores) == 2 or scores[:-1] != labels)


def has_row_of_sums(actual: Array, predicted: Array, counts: Array) -> bool:
    """Whether these cells hold a spreadsheet's row of sums, which the full checks refuse."""
    return summed_totals([code(actual), code(predicted)], counts) is not None


def labelled_cells(matrix: ConfusionMatrix) -> list[Array]:
    """The actual label, the predicted label and the count of each cell."""
    labels, (actual, predicted, counts) = np.array(matrix.labels), matrix.cells
    return [labels[actual], labels[predicted], counts]
