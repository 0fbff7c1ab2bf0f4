"""A matrix that someone has already counted: an array, a frame, a typed one or a file."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from offdiag.errors import InputError, option
from offdiag.sources import classes as settle
from offdiag.sources.containers import column_names, is_a, to_numbers
from offdiag.sources.extras import MOST_ROWS
from offdiag.sources.spelling import read_labels
from offdiag.tally.labels import as_number, positions
from offdiag.tally.matrix import ConfusionMatrix
from offdiag.types import Array, Label
from offdiag.wording import quoted

_TOTAL = re.compile(r"(grand |row |column )?(totals?|sum|all|__all__|support|σ)", re.IGNORECASE)
_AXIS_WORD = re.compile(r"(actual|true|truth|pred|predicted|prediction)[ _:]+(?=\S)", re.IGNORECASE)


def counted_matrix(
    counts: Any, rows: str | None, classes: Sequence[Any] | None, file_options: Any = None
) -> ConfusionMatrix:
    if isinstance(counts, ConfusionMatrix):
        return counts.plain
    if rows not in ("actual", "predicted"):
        raise InputError(
            f"Say what the rows of this matrix are, with {option('rows', 'actual')} or "
            f"{option('rows', 'predicted')}: textbooks differ. scikit-learn's rows are actual, caret's predicted."
        )
    table, side, top = labelled_table(counts, file_options)
    table, side, top = _without_totals(table, side, top)
    _check_counts(table)
    listed = None if classes is None else settle.as_list(classes)
    if side is None or top is None:
        own = side or top or listed or list(range(len(table)))
        if table.shape != (len(own), len(own)):
            raise InputError(
                f"The matrix has {len(table)} rows and {table.shape[1]} columns, for {len(own)} classes. "
                "Give it one row and one column for each class, without totals."
            )
        side = top = own
    for labels in (side, top):
        if len(set(labels)) < len(labels) or None in labels:
            raise InputError(
                f"Each row and each column must have its own class, but they are {quoted(labels)}."
            )
    if not set(side) & set(top):
        raise InputError(
            f"The rows are {quoted(side)} and the columns {quoted(top)}. Name both for the same classes."
        )
    order = settle.ordered([*side, *top], listed and settle.as_labels(listed, side), side)
    row, column = table.nonzero()
    axes = positions(side, order)[row], positions(top, order)[column]
    actual, predicted = axes if rows == "actual" else axes[::-1]
    return ConfusionMatrix.from_cells(order, actual, predicted, table[row, column].astype(np.int64))


Labelled = tuple[Array, list[Any] | None, list[Any] | None]


def labelled_table(value: Any, file_options: Any = None) -> Labelled:
    """The numbers, and the labels down the side and along the top where there are any."""
    if isinstance(value, str) and re.fullmatch(
        r"[-+\d\s.,;\[\]e]*\d[-+\d\s.,;\[\]e]*", value[:500]
    ):
        lines = re.split(r"\]\s*,?\s*\[|[;\n]", value.strip())
        cells = [re.findall(r"[^\s,\[\]]+", line) for line in lines]
        return _from_records([record for record in cells if record], "the matrix", labelled=False)
    if isinstance(value, str) or hasattr(value, "__fspath__"):
        from offdiag.sources.files.grids import read_grid

        name, grid = read_grid(value, file_options)
        return _from_records(grid, name) if isinstance(grid, list) else labelled_table(grid)
    side, top = None, column_names(value)
    if is_a(value, "pandas", "DataFrame") and (top or list(value.index) != list(range(len(value)))):
        fresh = top and is_a(value.index, "pandas", "RangeIndex")
        side, top = None if fresh else settle.as_list(value.index), list(value.columns)
    elif isinstance(value, dict) and all(isinstance(inner, dict) for inner in value.values()):
        side, top = (
            settle.as_list(value),
            list(dict.fromkeys(k for inner in value.values() for k in inner)),
        )
        value = [[inner.get(key, 0) for key in top] for inner in value.values()]
    table = to_numbers(value, "The matrix").astype(float)
    if table.ndim != 2 or not table.size:
        raise InputError(f"The matrix must have rows and columns, but its shape is {table.shape}.")
    return table, side, top and settle.as_list(top)


def _number(cell: str) -> float | None:
    text = cell.strip()
    if re.fullmatch(r"[1-9]\d{0,2}([, \u00a0\u202f]\d{3})+", text):
        text = re.sub(r"\D", "", text)
    number = as_number(text.replace(",", "."))
    return None if number is None or isinstance(number, bool) else float(number)


def _from_records(records: list[list[str]], name: str, labelled: bool = True) -> Labelled:
    while records and all(len(record) > 1 and not record[-1].strip() for record in records):
        records = [record[:-1] for record in records]
    while len(records) > 1 and labelled and sum(bool(cell.strip()) for cell in records[0]) == 1:
        records = records[1:]  # A title, or the name of an axis.
    if not records or not records[-1]:
        raise InputError(f"{name} has no rows of counts.")
    first, width = records[0], len(records[-1])
    words_on_top = any(_number(cell) is None for cell in first)
    numbered = len(records) == width + 1 and first == [str(i) for i in range(width)]
    has_top = labelled and (
        len(first) == width - 1
        or numbered
        or (
            words_on_top
            and (_number(first[-1]) is None or not first[0].strip() or len(records) >= width)
        )
    )
    body = records[has_top:]
    corner = has_top and (len(first) < width or len(body) < width or not first[0].strip())
    has_side = (
        labelled and bool(body) and (corner or any(_number(record[0]) is None for record in body))
    )
    if not body or any(len(record) != width for record in body):
        raise InputError(f"The rows of {name} must each have the same number of counts.")
    values = [
        [_number(cell) if cell.strip() else 0 for cell in record[has_side:]] for record in body
    ]
    for record, numbers in zip(body, values, strict=True):
        if None in numbers:
            raise InputError(
                f"{name} has {record[has_side + numbers.index(None)]!r} where a count should be."
            )
    side = [record[0] for record in body] if has_side else []
    top = first[len(first) - width + has_side :] if has_top else []
    return np.array(values, float), *_spelled(side, top)


def _spelled(side: list[str], top: list[str]) -> tuple[list[Any] | None, list[Any] | None]:
    """Labels as a file's are read, without "Actual:" or "Predicted:" before them."""
    bare = [
        [_AXIS_WORD.sub("", cell.strip(), 1) for cell in cells] if side != top else cells
        for cells in (side, top)
    ]
    totals = [
        [cells[-1]] if cells and _TOTAL.fullmatch(cells[-1].strip()) else [] for cells in bare
    ]
    classes = [cells[: len(cells) - len(total)] for cells, total in zip(bare, totals, strict=True)]
    spelled = read_labels(
        classes, None, declared={cell for cells in classes for cell in cells} - {""}
    )
    return [*spelled[0], *totals[0]] or None, [*spelled[1], *totals[1]] or None


def _without_totals(table: Array, side: list[Label] | None, top: list[Label] | None) -> Labelled:
    for labels, along in ((side, "row"), (top, "column")):
        lines = table if along == "row" else table.T
        if labels and len(labels) > 1 and _TOTAL.fullmatch(str(labels[-1]).strip()):
            if np.allclose(lines[:-1].sum(axis=0), lines[-1], rtol=1e-12, atol=0):
                table = table[:-1] if along == "row" else table[:, :-1]
                side, top = (labels[:-1], top) if along == "row" else (side, labels[:-1])
            elif str(labels[-1]).strip().casefold() not in ("all", "support"):
                raise InputError(
                    f"The {along} {labels[-1]!r} is not the sum of the others. Correct the counts, or remove it."
                )
    sums_match = len(table) > 2 and all(
        (t[:-1].sum(axis=0) == t[-1]).all() for t in (table, table.T)
    )
    if side is None and top is None and sums_match and table[-1, -1]:
        raise InputError(
            "The last row and column of the matrix are the sums of the others. Leave totals out."
        )
    return table, side, top


def _check_counts(table: Array) -> None:
    if not (np.isfinite(table) & (table >= 0)).all():
        raise InputError(
            "The matrix has a count that is negative or missing. Each must be 0 or more."
        )
    if (table % 1 > 0).any():
        raise InputError(
            "The matrix holds shares or other fractions, not counts. How sure a result is depends on "
            "the number of rows, so give the counts."
        )
    if not 0 < table.sum() <= MOST_ROWS:
        raise InputError(
            f"The counts add up to {table.sum():g}. There must be between 1 and 2**53 rows."
        )
