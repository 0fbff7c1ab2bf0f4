"""The confusion matrix as a labelled, mergeable value."""

from collections.abc import Iterator, Mapping
from copy import copy
from typing import Any, Literal, Self

import numpy as np

from offdiag.core.labels import find_label, positions, union
from offdiag.errors import InputError
from offdiag.kernels.pairs import Pairs, count_pairs
from offdiag.types import Array, Label
from offdiag.wording import amount, shortened

Axis = Literal["actual", "predicted"]
Share = Literal["actual", "predicted", "all"]

MOST_DENSE_CLASSES = 20_000


class ConfusionMatrix:
    """How often each actual class was given each predicted class.

    Only the cells that are not zero are kept, so any number of classes fits.

    >>> import offdiag as od
    >>> m = od.confusion_matrix(["cat", "cat", "dog"], ["cat", "dog", "dog"])
    >>> m["cat", "dog"], (m + m)["cat", "dog"], m.normalized("actual")["cat", "dog"]
    (1, 2, 0.5)
    """

    names: Mapping[Label, str] = {}
    rows: Axis = "actual"
    share_of: Share | None = None

    def __init__(self, labels: tuple[Label, ...], pairs: Pairs) -> None:
        self.labels = labels
        self._pairs = pairs

    @classmethod
    def from_cells(
        cls,
        labels: tuple[Label, ...],
        actual: Array,
        predicted: Array,
        counts: Array | None = None,
        squares: Array | None = None,
    ) -> Self:
        """Add up entries given by their positions in `labels`. Each counts once by default."""
        return cls(labels, count_pairs(actual, predicted, (len(labels),) * 2, counts, squares))

    @property
    def cells(self) -> tuple[Array, Array, Array]:
        """The actual position, predicted position and count of each cell that is not zero."""
        actual, predicted = np.divmod(self._pairs.keys, self._pairs.width)
        return actual, predicted, self._pairs.totals.copy()

    @property
    def squares(self) -> Array | None:
        """Each cell's sum of squared sampling weights, or None if the cells are plain counts."""
        return self._pairs.squares

    @property
    def total(self) -> float:
        total: float = self._pairs.totals.sum().item()
        return total

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.labels), len(self.labels)

    @property
    def T(self) -> Self:
        """The same matrix, laid out the other way. Indexing stays `[actual, predicted]`."""
        return self._changed(rows="predicted" if self.rows == "actual" else "actual")

    @property
    def plain(self) -> Self:
        """The counts, with the actual class in rows."""
        return self._changed(rows="actual", share_of=None)

    def normalized(self, by: Share = "actual") -> Self:
        """Shares of each actual class, of each predicted class, or of all rows."""
        if by not in ("actual", "predicted", "all"):
            raise InputError(f"by must be 'actual', 'predicted' or 'all', not {by!r}.")
        return self._changed(share_of=by)

    def named(self, names: Mapping[Label, str]) -> Self:
        return self._changed(names=dict(names))

    def relabelled(self, labels: tuple[Label, ...]) -> Self:
        """The same counts among other labels, which must include these."""
        actual, predicted, counts = self.cells
        moved = positions(self.labels, labels)
        matrix = self.from_cells(labels, moved[actual], moved[predicted], counts, self.squares)
        return self._changed(labels=labels, _pairs=matrix._pairs)

    def __getitem__(self, cell: tuple[object, object]) -> float:
        if not isinstance(cell, tuple) or len(cell) != 2:
            raise InputError("Index a matrix by two labels: m[actual, predicted].")
        row, column = (find_label(key, self.labels, self.names) for key in cell)
        actual, predicted, counts = self.cells
        count: float = counts[(actual == row) & (predicted == column)].sum().item()
        if self.share_of is None:
            return count
        whole = float(np.broadcast_to(self._wholes(), self.shape)[row, column])
        return count / whole if whole else np.nan

    def __iter__(self) -> Iterator[Array]:
        return iter(np.asarray(self))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if len(self.labels) > MOST_DENSE_CLASSES:
            raise InputError(
                f"A dense matrix of {len(self.labels):,} classes is past the limit of "
                f"{MOST_DENSE_CLASSES:,}. Use .cells, which lists those that are not zero."
            )
        actual, predicted, counts = self.cells
        table = np.zeros(self.shape, counts.dtype)
        table[actual, predicted] = counts
        if self.share_of:
            with np.errstate(invalid="ignore"):
                table = table / self._wholes()
        return np.asarray(table if self.rows == "actual" else table.T, dtype)

    def tolist(self) -> list[list[float]]:
        rows: list[list[float]] = np.asarray(self).tolist()
        return rows

    def to_pandas(self) -> Any:
        """The dense table as a data frame, with names and titled axes."""
        import pandas

        names = [self.names.get(label, label) for label in self.labels]
        titles = ("actual", "predicted")[:: 1 if self.rows == "actual" else -1]
        return pandas.DataFrame(np.asarray(self), *(pandas.Index(names, name=t) for t in titles))

    def __add__(self, other: "ConfusionMatrix") -> Self:
        if not isinstance(other, ConfusionMatrix):
            return NotImplemented
        if self.share_of or other.share_of:
            raise InputError("Shares cannot be added. Add the counts, then normalize the sum.")
        labels = union(self.labels, other.labels)
        parts = self.relabelled(labels), other.relabelled(labels)
        actual, predicted, counts = map(np.concatenate, zip(*(m.cells for m in parts), strict=True))
        squares = None
        if any(m.squares is not None for m in parts):
            squares = np.concatenate(
                [m.cells[2] if m.squares is None else m.squares for m in parts]
            )
        pairs = self.from_cells(labels, actual, predicted, counts, squares)._pairs
        return self._changed(labels=labels, _pairs=pairs, names={**other.names, **self.names})

    def __radd__(self, other: object) -> Self:
        """Lets `sum(matrices)` start from 0."""
        return self if isinstance(other, int) and other == 0 else NotImplemented

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, ConfusionMatrix):
            return NotImplemented
        same_view = (self.labels, self.rows, self.share_of) == (
            other.labels,
            other.rows,
            other.share_of,
        )
        return same_view and all(map(np.array_equal, self.cells, other.cells))

    def __hash__(self) -> int:
        return hash((self.labels, self.total))

    def __repr__(self) -> str:
        if len(self.labels) > 20:
            return f"<ConfusionMatrix of {len(self.labels):,} classes, {amount(self.total)} rows>"
        names = [shortened(repr(self.names.get(label, label)), 16) for label in self.labels]
        corner = "actual \\ predicted" if self.rows == "actual" else "predicted \\ actual"
        show = "{:.3f}".format if self.share_of else amount
        lines = [[corner, *names]]
        lines += [[name, *map(show, row)] for name, row in zip(names, self.tolist(), strict=True)]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        return "\n".join("  ".join(map(str.rjust, line, widths)) for line in lines)

    def _wholes(self) -> Array:
        """What each cell is a share of, shaped to broadcast over the table."""
        actual, predicted, counts = self.cells
        if self.share_of == "actual":
            return np.bincount(actual, counts, len(self.labels))[:, None]
        if self.share_of == "predicted":
            return np.bincount(predicted, counts, len(self.labels))
        return np.asarray(self.total)

    def _changed(self, **changes: object) -> Self:
        changed = copy(self)
        vars(changed).update(changes)
        return changed
