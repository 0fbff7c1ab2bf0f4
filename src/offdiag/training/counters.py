"""Count the usual batch quickly: in one compiled pass on the host, or on its accelerator.

Raising an error would mean waiting for the accelerator, so there the faults are counted too, and
raised with the result.
"""

from typing import Any

import numpy as np

from offdiag.core.matrix import ConfusionMatrix
from offdiag.errors import InputError, option
from offdiag.kernels.pairs import DECLINED, Pairs, copy_best, copy_labels
from offdiag.kernels.runtime import compiled
from offdiag.training.batches import Batch, Settings, are_positions, is_tensor
from offdiag.training.seen import MAPS, Seen
from offdiag.types import Array, Label
from offdiag.validate.check import DEFAULT_THRESHOLDS
from offdiag.validate.scores import HALF_PRECISION_SLACK, SLACK
from offdiag.wording import counted

BUFFERED_ROWS = 1 << 16  # Rows are copied to a buffer, and counted when it is full.

MOST_CLASSES = 2048  # For a dense table on the device, which then takes 32 MB.
MOST_WAITING = 1 << 24  # Rows held on the device when there are too many classes for a table.
IGNORED, UNKNOWN_LABEL, BAD_NUMBER = range(3)  # Cells before those of the matrix.
OTHER_CELLS = 3
_WHOLE = frozenset(map(np.dtype, ("int64", "int32", "int16", "int8", "uint8")))
_FLOATS = frozenset(map(np.dtype, ("float32", "float64")))
_LOWEST = {"probabilities": 0.0, "scores": float(np.finfo(float).min), "logits": -np.inf}


class HostCounts:
    """Counts for the labels 0 to K-1, which earlier batches have shown to be the classes."""

    def __init__(self, labels: tuple[Label, ...], ignore: int, kind: str | None) -> None:
        self._labels, self._ignore, self._kind = labels, ignore, kind
        self._loop = compiled(copy_labels if kind is None else copy_best)
        self._limits = () if kind is None else (_LOWEST.get(kind, 0.0), SLACK)
        self._pairs = np.empty((BUFFERED_ROWS, 2), np.int32)
        self._filled = self._ignored = 0
        self._earlier: ConfusionMatrix | None = None

    @classmethod
    def after(
        cls, batch: Batch, labels: tuple[Label, ...], settings: Settings
    ) -> "HostCounts | None":
        """Start counting batches like this one, which passed every check; None if it is unusual."""
        ignore, options = settings.ignored_number, settings.options
        if ignore is None or options.threshold is not None or options.multilabel:
            return None
        kind = None if batch.scores is None else batch.kind
        usable = are_positions(labels) and _arrays(batch, kind, len(labels))
        return cls(labels, ignore, kind) if usable else None

    def add(self, batch: Batch) -> bool:
        """Count the whole batch and return True, or count none of it and return False."""
        classes = len(self._labels)
        arrays = _arrays(batch, self._kind, classes)
        if arrays is None:
            return False
        rows = len(arrays[0])
        if self._filled + rows > len(self._pairs):
            self._earlier, self._filled = self._matrix(), 0
            self._pairs = np.empty((max(rows, BUFFERED_ROWS), 2), np.int32)
        kept = self._loop(*arrays, classes, self._ignore, *self._limits, self._pairs, self._filled)
        if kept == DECLINED:
            return False
        self._filled += kept
        self._ignored += rows - kept
        return True

    def seen(self) -> Seen:
        """What has been counted so far."""
        return Seen.of_counts(self._matrix(), self._ignored)

    def _matrix(self) -> ConfusionMatrix:
        actual, predicted = self._pairs[: self._filled].T.copy()
        matrix = ConfusionMatrix.from_cells(self._labels, actual, predicted)
        return matrix if self._earlier is None else self._earlier + matrix


def _arrays(batch: Batch, kind: str | None, classes: int) -> tuple[Array, Array] | None:
    """The labels and the model's output, if they are of the plain form that the loops take."""
    output, other = (batch.scores, batch.predicted) if kind else (batch.predicted, batch.scores)
    if other is not None or batch.weights is not None or (kind and kind != batch.kind):
        return None
    actual, output = _as_numpy(batch.actual), _as_numpy(output)
    if actual is None or output is None or actual.dtype not in _WHOLE:
        return None
    if actual.ndim == 2 and output.shape == (*actual.shape, classes) and actual.shape[1] != classes:
        actual, output = actual.reshape(-1), output.reshape(-1, classes)  # A label for each token.
    shape, types = ((len(actual), classes), _FLOATS) if kind else (actual.shape, _WHOLE)
    usable = actual.ndim == 1 and output.shape == shape and output.dtype in types
    return (actual, output) if usable and classes > 1 else None


def _as_numpy(value: Any) -> Array | None:
    if type(value) is np.ndarray:
        return value
    try:
        return (value.detach() if value.requires_grad else value).numpy()  # type: ignore[no-any-return]
    except (AttributeError, TypeError, RuntimeError):  # No tensor, or none that NumPy can share.
        return None


class DeviceCounts:
    """Counts that stay on the tensors' device, so that an update never waits for it."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._form: tuple[int, float | None, object] | None = None  # Classes, threshold, device.
        self._table: Any = None
        self._waiting: list[Any] = []
        self.rows, self._maps = 0, False

    @property
    def full(self) -> bool:
        """Whether so many rows wait on the device that they should be fetched."""
        return bool(self._waiting) and self.rows > MOST_WAITING

    def add(self, batch: Batch) -> bool:
        """Count the batch, or decline it if its form needs the host."""
        import torch

        ignore, decision = self._settings.ignored_number, _decide(batch, self._settings)
        if ignore is None or decision is None:
            return False
        predicted, valid, classes, threshold = decision
        if self._form not in (None, form := (classes, threshold, predicted.device)):
            return False
        self._form, self._maps = form, self._maps or predicted.numel() > len(predicted)
        given = batch.actual.to(predicted.device, non_blocking=True).reshape(predicted.shape)
        actual = given.long()
        known = (actual == given) & (actual >= 0) & (actual < classes)
        known &= (predicted >= 0) & (predicted < classes)
        keys = (actual * classes + predicted + OTHER_CELLS).masked_fill_(~known, UNKNOWN_LABEL)
        if valid is not None:
            keys.masked_fill_(~valid, BAD_NUMBER)
        keys = keys.masked_fill_(actual == ignore, IGNORED).reshape(-1)
        self.rows += len(keys)
        if classes > MOST_CLASSES:
            self._waiting.append(keys)
            return True
        if self._table is None:
            with torch.inference_mode(False):  # It may be added to in either mode.
                self._table = keys.new_zeros(classes**2 + OTHER_CELLS)
        self._table.index_add_(0, keys, keys.new_ones(1).expand(len(keys)))  # bincount would wait.
        return True

    def seen(self) -> Seen:
        """Fetch the counts from the device, and raise any fault that was counted."""
        if self._form is None:
            return Seen()
        classes, threshold, device = self._form
        if self._waiting:
            keys = np.concatenate([part.numpy(force=True) for part in self._waiting])
            keys, counts = np.unique(keys, return_counts=True)
        else:
            table = self._table.numpy(force=True)
            counts = table[keys := table.nonzero()[0]]
        ignored, unknown, bad = (int(counts[keys == cell].sum()) for cell in range(OTHER_CELLS))
        if bad:
            raise InputError(
                f"In {counted(bad, 'row')} counted on {device}, the model's numbers are NaN or "
                f"infinite, or are passed as {option('probabilities')} and are not. Call reset()."
            )
        if unknown:
            raise InputError(
                f"In {counted(unknown, 'row')} counted on {device}, a label is not one of 0 to "
                f"{classes - 1}. Pass {option('ignore')} or {option('classes')} to the accumulator."
            )
        is_cell = keys >= OTHER_CELLS
        pairs = Pairs(keys[is_cell] - OTHER_CELLS, counts[is_cell], classes)
        matrix = ConfusionMatrix(tuple(range(classes)), pairs)
        seen = Seen.of_counts(matrix, ignored, threshold)
        return seen.noting(MAPS) if self._maps else seen


def _decide(batch: Batch, settings: Settings) -> tuple[Any, Any, int, float | None] | None:
    """Turn the model's output into labels on its device, or return None if that needs the host.

    Return the labels, a mask of the rows with valid numbers, how many classes, and the threshold.
    """
    options, actual, scores = settings.options, batch.actual, batch.scores
    declared = list(options.classes or ())
    simple = batch.weights is None and options.missing is None and not options.multilabel
    one_output = (batch.predicted is None) != (scores is None) and batch.kind != "confidence"
    if not (settings.counts_only and simple and one_output and is_tensor(actual)):
        return None
    output = (batch.predicted if scores is None else scores).detach()
    shape = tuple(actual.shape[:1] if actual.shape[1:] == (1,) else actual.shape)
    one_each = output.numel() == actual.numel() and output.squeeze().shape == actual.squeeze().shape
    if not are_positions(declared) or (one_each and len(shape) > 1 and options.multilabel is None):
        return None
    if scores is None:
        usable = one_each and declared and not output.is_floating_point()
        return (output.long().reshape(shape), None, len(declared), None) if usable else None
    if one_each:
        threshold = options.threshold
        threshold = DEFAULT_THRESHOLDS.get(batch.kind) if threshold is None else threshold
        if threshold is None or len(declared) not in (0, 2) or options.positive not in (None, 1):
            return None
        output = output.reshape(shape)
        output = output.float() if output.element_size() < 4 else output
        in_range = (output >= -SLACK) & (output <= 1 + SLACK)
        valid = in_range if batch.kind == "probabilities" else output.isfinite()
        return (output >= threshold).long(), valid, 2, float(threshold)
    output_shape = tuple(output.shape)
    axes = [  # The classes lie along the second axis or the last.
        at
        for at in {1, len(shape)}
        if at < len(output_shape) and output_shape[:at] + output_shape[at + 1 :] == shape
    ]
    if (
        len(axes) != 1
        or options.threshold is not None
        or len(declared) not in (0, output_shape[axes[0]])
    ):
        return None
    highest, predicted = output.max(dim=axes[0])  # NaN counts as the highest.
    valid = highest.isfinite()
    if batch.kind == "probabilities":
        slack = HALF_PRECISION_SLACK if output.element_size() < 4 else SLACK
        valid &= (output.amin(axes[0]) >= -SLACK) & ((output.sum(axes[0]) - 1).abs() <= slack)
    return predicted, valid, output_shape[axes[0]], None
