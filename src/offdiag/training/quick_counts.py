"""Check and decide the usual batch in one compiled pass. Any other is declined."""

from typing import Any

import numpy as np

from offdiag.kernels.runtime import compiled
from offdiag.sources.scores import SLACK
from offdiag.tally.matrix import ConfusionMatrix
from offdiag.training.batches import Batch, Settings, are_positions
from offdiag.training.seen import Seen
from offdiag.types import Array, Label

BUFFERED_ROWS = 1 << 16
DECLINED = -1

_WHOLE = frozenset(map(np.dtype, ("int64", "int32", "int16", "int8", "uint8")))
_FLOATS = frozenset(map(np.dtype, ("float32", "float64")))
_LOWEST = {"probabilities": 0.0, "scores": float(np.finfo(float).min), "logits": -np.inf}


class QuickCounts:
    """Counts for the labels 0 to K-1, which earlier batches have shown to be the classes."""

    def __init__(self, labels: tuple[Label, ...], ignore: int, kind: str | None) -> None:
        self._labels, self._ignore, self._kind = labels, ignore, kind
        self._loop = compiled(_copy_labels if kind is None else _copy_best)
        self._lowest = _LOWEST.get(kind or "", 0.0)
        self._pairs = np.empty((BUFFERED_ROWS, 2), np.int32)
        self._filled = self._ignored = 0
        self._earlier: ConfusionMatrix | None = None

    @classmethod
    def after(
        cls, batch: Batch, labels: tuple[Label, ...], settings: Settings
    ) -> "QuickCounts | None":
        """Counts for more batches like this one, which passed every check, if it is plain."""
        ignore, options = settings.ignored_number, settings.options
        if ignore is None or options.threshold is not None or options.multilabel:
            return None
        kind = None if batch.scores is None else batch.kind
        usable = are_positions(labels) and _arrays(batch, kind, len(labels))
        return cls(labels, ignore, kind) if usable else None

    def add(self, batch: Batch) -> bool:
        """Count all of the batch, or none of it."""
        classes = len(self._labels)
        arrays = _arrays(batch, self._kind, classes)
        if arrays is None:
            return False
        rows = len(arrays[0])
        if self._filled + rows > len(self._pairs):
            self._earlier, self._filled = self._matrix(), 0
            self._pairs = np.empty((max(rows, BUFFERED_ROWS), 2), np.int32)
        kept = self._loop(*arrays, classes, self._ignore, self._lowest, self._pairs, self._filled)
        if kept == DECLINED:
            return False
        self._filled += kept
        self._ignored += rows - kept
        return True

    def seen(self) -> Seen:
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
    actual, output = _shared(batch.actual), _shared(output)
    if actual is None or output is None or actual.dtype not in _WHOLE:
        return None
    if actual.ndim == 2 and output.shape == (*actual.shape, classes) and actual.shape[1] != classes:
        actual, output = actual.reshape(-1), output.reshape(-1, classes)  # A label for each token.
    shape, types = ((len(actual), classes), _FLOATS) if kind else (actual.shape, _WHOLE)
    usable = actual.ndim == 1 and output.shape == shape and output.dtype in types
    return (actual, output) if usable and classes > 1 else None


def _shared(value: Any) -> Array | None:
    if type(value) is np.ndarray:
        return value
    try:
        return (value.detach() if value.requires_grad else value).numpy()  # type: ignore[no-any-return]
    except (AttributeError, TypeError, RuntimeError):  # No tensor, or none that NumPy can share.
        return None


def _copy_best(
    actual: Array, scores: Array, classes: int, ignore: int, lowest: float, out: Array, start: int
) -> int:
    """Write each row's label and best column from `start` on, and give how many were written.

    `lowest` is the least that a score may be. With 0 they are probabilities, and add up to 1.
    """
    at, sound = start, True
    for row in range(len(actual)):
        if actual[row] == ignore:
            continue
        best, highest = 0, scores[row, 0]
        least, total = highest, highest
        for column in range(1, classes):
            score = scores[row, column]
            best = column if score > highest else best
            highest, least, total = max(highest, score), min(least, score), total + score
        sound &= (actual[row] >= 0) & (actual[row] < classes)
        sound &= (total == total) & (least >= lowest) & (abs(highest) < np.inf)
        sound &= (lowest != 0) | (abs(total - 1) <= SLACK)
        out[at, 0], out[at, 1] = actual[row], best
        at += 1
    return at - start if sound else DECLINED


def _copy_labels(
    actual: Array, said: Array, classes: int, ignore: int, lowest: float, out: Array, start: int
) -> int:
    at = start
    for row in range(len(actual)):
        if actual[row] == ignore:
            continue
        if not (0 <= actual[row] < classes and 0 <= said[row] < classes):
            return DECLINED
        out[at, 0], out[at, 1] = actual[row], said[row]
        at += 1
    return at - start
