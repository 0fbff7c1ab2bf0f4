"""Count pairs of labels where they lie, so that only the cells need checking and moving.

Each function gives the actual label, predicted label and count of every cell, or None if the input
must take the general way.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from offdiag.sources.containers import is_a, to_array
from offdiag.sources.counting import count_directly
from offdiag.types import Array

MOST_CELLS = 1 << 24
_PER_CELL = {"ignore", "names", "multilabel"}  # Options that mean the same for a cell as for a row.


def on_accelerator(value: Any) -> bool:
    return type(value) is not np.ndarray and is_a(value, "torch", "Tensor") and not value.is_cpu


def device_cells(actual: Any, predicted: Any, options: Mapping[str, Any]) -> list[Array] | None:
    """On the accelerator. `predicted` holds labels, or scores with classes on its second axis."""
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
    """For label maps in arrays or tensors."""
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
    first, second, counts = matrix.cells
    labels = np.array(matrix.labels)
    unclear = _could_be_sets(actual, labels[first[-1]], options)
    return None if unclear else [labels[first], labels[second], counts]


def _apply_to_cells(options: Mapping[str, Any]) -> bool:
    return not (options.keys() - _PER_CELL or options.get("multilabel"))


def _could_be_sets(actual: Any, highest: int, options: Mapping[str, Any]) -> bool:
    return actual.ndim > 1 and highest <= 1 and options.get("multilabel") is None


def _are_labels(value: Any) -> bool:
    is_tensor = is_a(value, "torch", "Tensor")
    return bool(is_tensor and value.ndim and value.numel() and "int" in str(value.dtype))


def _has_class_axis(scores: tuple[int, ...], labels: tuple[int, ...]) -> bool:
    """On the second axis, and with no room to doubt it."""
    second = len(scores) > 1 and scores[1] > 2 and scores[:1] + scores[2:] == labels
    return second and (len(scores) == 2 or scores[:-1] != labels)
