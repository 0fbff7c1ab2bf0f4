"""A matrix that someone has already counted: an array, a frame, a typed one or a file."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from offdiag.errors import InputError, option
from offdiag.sources.classes import as_labels, as_list, ordered
from offdiag.sources.containers import column_names, is_a, to_array, to_numbers
from offdiag.sources.extras import MOST_ROWS
from offdiag.sources.grid_text import from_typed, is_typed
from offdiag.sources.labelled import Labelled, rows_are, without_axis_words
from offdiag.sources.margins import check_no_measures, totals_last, without_totals
from offdiag.tally.labels import positions
from offdiag.tally.matrix import ConfusionMatrix
from offdiag.types import Array, Label
from offdiag.wording import quoted


def counted_matrix(
    counts: Any, rows: str | None, classes: Sequence[Any] | None, file_options: Any = None
) -> ConfusionMatrix:
    if isinstance(counts, ConfusionMatrix):
        return counts.plain
    if rows not in ("actual", "predicted"):
        raise InputError(
            f"Say what the rows of this matrix are, with {option('rows', 'actual')} or "
            f"{option('rows', 'predicted')}: textbooks differ. scikit-learn's rows are actual, "
            "caret's predicted."
        )
    table = labelled_table(counts, file_options)
    table.check_rows(rows)
    listed = None if classes is None else as_list(classes)
    table = totals_last(table, listed or [])
    check_no_measures(table, listed or [])
    _check_counts(table.numbers)
    table = without_totals(table, listed or [])
    side, top = _axes(table, listed)
    order = ordered([*side, *top], listed and as_labels(listed, [*side, *top]), side)
    row, column = table.numbers.nonzero()
    axes = positions(side, order)[row], positions(top, order)[column]
    actual, predicted = axes if rows == "actual" else axes[::-1]
    cells = table.numbers[row, column].astype(np.int64)
    return ConfusionMatrix.from_cells(order, actual, predicted, cells)


def labelled_table(value: Any, file_options: Any = None) -> Labelled:
    """The numbers, and the labels down the side and along the top where there are any."""
    if isinstance(value, str) and is_typed(value):
        return from_typed(value)
    if isinstance(value, str | os.PathLike):
        from offdiag.sources.files.grids import read_grid

        value = read_grid(value, file_options)
    if isinstance(value, Labelled):
        return value
    cells, side, top, title = _parts(value)
    numbers = to_numbers(cells, "The matrix").astype(float)
    if numbers.ndim != 2 or not numbers.size:
        raise InputError(f"The matrix must have rows and columns, not the shape {numbers.shape}.")
    side, top = as_list(side), as_list(top)
    bare = without_axis_words(side, top)
    return Labelled(numbers, bare[0] or None, bare[1] or None, rows_are(side, top, title))


def _parts(value: Any) -> tuple[Any, Any, Any, Any]:
    """A container's cells, side, top, and the title of its side."""
    if isinstance(value, Mapping) and all(isinstance(row, Mapping) for row in value.values()):
        top = dict.fromkeys(key for row in value.values() for key in row)
        return [[row.get(key, 0) for key in top] for row in value.values()], value, top, ""
    if isinstance(value, Mapping) and all(isinstance(k, tuple) and len(k) == 2 for k in value):
        both = dict.fromkeys(label for pair in value for label in pair)
        return [[value.get((row, column), 0) for column in both] for row in both], both, both, ""
    if isinstance(value, Mapping | list):
        return value, [], [], ""
    names = column_names(value) or []
    if names and isinstance(next(iter(to_array(value[names[0]])), None), str):
        return {name: value[name] for name in names[1:]}, value[names[0]], names[1:], names[0]
    if not is_a(value, "pandas", "DataFrame"):
        return value, [], names, ""
    unlabelled = value.index.name is None and list(value.index) == list(range(len(value)))
    if unlabelled and not (names and set(names) <= set(value.index)):
        return value, [], names, ""
    return value, value.index, value.columns, value.index.name or ""


def _axes(table: Labelled, listed: list[Label] | None) -> tuple[list[Label], list[Label]]:
    """The class of each row and of each column."""
    (height, width), side, top = table.numbers.shape, table.side, table.top
    if side is None or top is None:
        side = top = side or top or listed or list(range(height))
        if (height, width) != (len(side), len(top)):
            raise InputError(
                f"The matrix is {height} by {width}, for the classes {quoted(side)}. "
                "Give it one row and one column for each class, without totals."
            )
    for labels in (side, top):
        if len(set(labels)) < len(labels) or None in labels:
            raise InputError(f"Each row and column needs its own class, not {quoted(labels)}.")
    if not set(side) & set(top):
        raise InputError(
            f"The rows are {quoted(side)} and the columns {quoted(top)}. "
            "Name both for the same classes."
        )
    return side, top


def _check_counts(numbers: Array) -> None:
    if not (np.isfinite(numbers) & (numbers >= 0)).all():
        raise InputError("The matrix has a negative or missing count. Each must be 0 or more.")
    if (numbers % 1 > 0).any():
        raise InputError(
            "The matrix holds shares or other fractions, not counts. How sure a result is depends "
            "on the number of rows, so give the counts."
        )
    if not 0 < numbers.max() <= numbers.clip(max=2 * MOST_ROWS).sum() <= MOST_ROWS:
        raise InputError("The counts must add up to between 1 and 2**53 rows.")
