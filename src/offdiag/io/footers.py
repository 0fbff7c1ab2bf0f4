"""Refuse a file's last row of totals by what only a file has: an end, and other columns."""

from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from offdiag.core.labels import as_number
from offdiag.errors import InputError
from offdiag.io.cells import unnamed
from offdiag.io.formats.text_files import Delimited
from offdiag.io.table import Table, chosen, unchanged
from offdiag.validate.totals import FEWEST_SUMMED, is_summary
from offdiag.wording import quoted

MOST_FOOTERS = 3


def checked_batches(
    table: Table, columns: Sequence[str], labels: Sequence[str]
) -> Iterator[pl.DataFrame]:
    """Each of several files ends a batch, so the end of every batch is looked at."""
    first = table.columns[:1] if isinstance(table, Delimited) else []  # It is parsed anyway.
    done = 0
    for batch in unchanged(table, table.batches(list(dict.fromkeys([*columns, *first])))):
        done += len(batch)
        rows = batch.tail(MOST_FOOTERS).to_dicts()
        for row, cells in enumerate(rows, done - len(rows)):
            in_batch = batch.head(row - (done - len(batch)))
            if _is_footer(cells, table.head.head(row), in_batch, labels):
                raise InputError(
                    f"The row with {quoted(filter(None, cells.values()), 3)} at {table.place(row)} "
                    "looks like a spreadsheet's last row, not like data. Remove it; or if it is "
                    "data, move it up."
                )
        yield chosen(batch, columns)


def _is_footer(
    cells: dict[str, Any], above: pl.DataFrame, in_batch: pl.DataFrame, labels: Sequence[str]
) -> bool:
    """A new word such as Total among numbers, or beside a number that could be no label."""
    words = [name for name, cell in cells.items() if isinstance(cell, str) and is_summary(cell)]
    words = [name for name in words if cells[name] not in above[name].to_list()]
    own = {
        name: _number(cells[name])
        for name in labels
        if name not in words and cells[name] is not None
    }
    numbers = {name: number for name, number in own.items() if number is not None}
    if not numbers or len(numbers) < len(own) or above.is_empty():
        return False
    if not words:  # The sums of just one of several files.
        return len(in_batch) >= FEWEST_SUMMED and all(
            _is_sum(n, in_batch[name]) for name, n in numbers.items()
        )
    if any(_numbers(above[name]) is not None for name in words):
        return True
    earlier = {name: _numbers(above[name]) for name in numbers}
    return any(
        seen is None
        or (numbers[name] not in seen and (numbers[name] > max(seen) or numbers[name] % 1))
        for name, seen in earlier.items()
    )


def _is_sum(number: float, column: pl.Series) -> bool:
    if number < FEWEST_SUMMED or not (column.dtype.is_numeric() or column.dtype == pl.String):
        return False
    if unnamed(column).tail(1000).cast(pl.Float64, strict=False).sum() > number:
        return False  # The usual case, without reading the whole column as numbers.
    seen = unnamed(column).cast(pl.Float64, strict=False).to_numpy()
    return bool(seen.sum() == number > seen.max())


def _numbers(column: pl.Series) -> list[float] | None:
    """The column's values, if it has some and all are numbers."""
    cells = [cell for cell in column if cell is not None]
    found = {cell: _number(cell) for cell in set(map(str, cells))}
    known = [number for cell in cells if (number := found[str(cell)]) is not None]
    return known if 0 < len(known) == len(cells) else None


def _number(cell: Any) -> float | None:
    return as_number(str(cell).strip().replace(",", ".").removesuffix("%"))
