"""Count the usual batch in one compiled pass. Any other is declined, and checked in full."""

from typing import Any

import numpy as np

from offdiag.kernels.pairs import Pairs
from offdiag.kernels.runtime import compiled
from offdiag.sources.scores import SLACK
from offdiag.tally.matrix import ConfusionMatrix
from offdiag.training.batches import Batch, Settings
from offdiag.training.seen import Seen
from offdiag.types import Array, Label

MOST_CLASSES = 2048
NO_LABEL = -(2**62)


def ignored_number(settings: Settings) -> int | None:
    """The one whole number to ignore, `NO_LABEL` for none, or None if it is not that simple."""
    ignored = settings.ignored or [NO_LABEL]
    return ignored[0] if len(ignored) == 1 and type(ignored[0]) is int else None


def are_positions(labels: Any) -> bool:
    return all(type(label) is int and label == at for at, label in enumerate(labels))


class QuickCounts:
    """A table for the classes 0 to K-1, which earlier batches have shown to be the classes."""

    def __init__(self, classes: int, ignore: int, batch: Batch) -> None:
        self._table = np.zeros(classes**2 + 1, np.int64)  # The last cell counts the ignored.
        self._classes, self._ignore = classes, ignore
        self._kind = None if batch.scores is None else batch.kind
        self._loop = compiled(_count_labels if self._kind is None else _count_best)

    @classmethod
    def after(cls, batch: Batch, labels: tuple[Label, ...], s: Settings) -> "QuickCounts | None":
        """A table for more batches like this one, which passed every check, if they can use one."""
        ignore, simple = ignored_number(s), s.options.threshold is None and not s.options.multilabel
        if ignore is None or not simple or len(labels) > MOST_CLASSES or not are_positions(labels):
            return None
        kind = None if batch.scores is None else batch.kind
        usable = s.counts_only and _arrays(batch, kind, len(labels))
        return cls(len(labels), ignore, batch) if usable else None

    def add(self, batch: Batch) -> bool:
        """Count all of the batch, or none of it."""
        arrays = _arrays(batch, self._kind, self._classes)
        if arrays is None:
            return False
        lowest = {"probabilities": 0.0, "scores": -3e38}.get(self._kind or "", -np.inf)
        return self._loop(*arrays, self._classes, self._ignore, lowest, self._table)  # type: ignore[no-any-return]

    def seen(self) -> Seen:
        keys = self._table[:-1].nonzero()[0]
        pairs = Pairs(keys, self._table[keys], self._classes)
        matrix = ConfusionMatrix(tuple(range(self._classes)), pairs)
        return Seen.of_counts(matrix, int(self._table[-1]))


def _arrays(batch: Batch, kind: str | None, classes: int) -> tuple[Array, Array] | None:
    """The labels and the model's output, if they are of the plain form that the loops take."""
    output, other = (batch.scores, batch.predicted) if kind else (batch.predicted, batch.scores)
    if other is not None or batch.weights is not None or (kind and kind != batch.kind):
        return None
    actual, output = _shared(batch.actual), _shared(output)
    if actual is None or output is None or actual.ndim != 1 or actual.dtype not in _WHOLE:
        return None
    shape, types = ((len(actual), classes), _FLOATS) if kind else (actual.shape, _WHOLE)
    return (actual, output) if output.shape == shape and output.dtype in types else None


_WHOLE = frozenset(map(np.dtype, ("int64", "int32", "int16", "int8", "uint8")))
_FLOATS = frozenset(map(np.dtype, ("float32", "float64")))


def _shared(value: Any) -> Array | None:
    if type(value) is np.ndarray:
        return value
    try:
        return (value.detach() if value.requires_grad else value).numpy()  # type: ignore[no-any-return]
    except (AttributeError, TypeError, RuntimeError):  # No tensor, or none that NumPy can share.
        return None


def _count_best(
    actual: Array, scores: Array, classes: int, ignore: int, lowest: float, table: Array
) -> bool:
    """`lowest` is the least that a score may be. With 0 they are probabilities, and add up to 1."""
    keys = np.empty(len(actual), np.int64)
    sound = True
    for row in range(len(actual)):
        best, highest = 0, scores[row, 0]
        least, total = highest, highest
        for column in range(1, classes):
            score = scores[row, column]
            best = column if score > highest else best
            highest, least, total = max(highest, score), min(least, score), total + score
        label = np.int64(actual[row])
        keys[row] = classes * classes if label == ignore else label * classes + best
        sound &= (label == ignore) | ((label >= 0) & (label < classes))
        sound &= (total == total) & (least >= lowest) & (abs(highest) < np.inf)
        sound &= (lowest != 0) | (abs(total - 1) <= SLACK)
    if sound:
        for key in keys:
            table[key] += 1
    return sound


def _count_labels(
    actual: Array, predicted: Array, classes: int, ignore: int, lowest: float, table: Array
) -> bool:
    for row in range(len(actual)):
        if actual[row] != ignore and not (
            0 <= actual[row] < classes and 0 <= predicted[row] < classes
        ):
            return False
    for row in range(len(actual)):
        label = np.int64(actual[row])
        table[classes * classes if label == ignore else label * classes + predicted[row]] += 1
    return True
