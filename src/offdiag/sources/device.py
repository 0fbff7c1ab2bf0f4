"""Count tensors on the accelerator that holds them, so that only the cells cross to the host."""

from collections.abc import Mapping
from typing import Any

from offdiag.sources.containers import is_a
from offdiag.types import Array

MOST_CELLS = 1 << 24
_PER_CELL = {"ignore", "names", "multilabel"}  # Options that mean the same for a cell as for a row.


def on_accelerator(value: Any) -> bool:
    return is_a(value, "torch", "Tensor") and not value.is_cpu


def device_cells(actual: Any, predicted: Any, options: Mapping[str, Any]) -> list[Array] | None:
    """The actual label, predicted label and count of each cell; None if the host must decide.

    `predicted` holds labels, or scores with the classes along its second axis.
    """
    if not _are_labels(actual) or options.keys() - _PER_CELL or options.get("multilabel"):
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
    could_be_sets = actual.ndim > 1 and ends[1] <= 1 and options.get("multilabel") is None
    if could_be_sets or width**2 > MOST_CELLS or abs(low) > MOST_CELLS:
        return None
    table = (
        ((actual.int() - low) * width + predicted - low).reshape(-1).bincount().numpy(force=True)
    )
    keys = table.nonzero()[0]
    cells = [keys // width + low, keys % width + low, table[keys]]
    unscored = set(cells[0].tolist()) - set(range(classes)) if classes else set()
    return cells if not unscored or [options.get("ignore")] == list(unscored) else None


def _are_labels(value: Any) -> bool:
    is_tensor = is_a(value, "torch", "Tensor")
    return bool(is_tensor and value.ndim and value.numel() and "int" in str(value.dtype))


def _has_class_axis(scores: tuple[int, ...], labels: tuple[int, ...]) -> bool:
    """On the second axis, and with no room to doubt it."""
    second = len(scores) > 1 and scores[1] > 2 and scores[:1] + scores[2:] == labels
    return second and (len(scores) == 2 or scores[:-1] != labels)
