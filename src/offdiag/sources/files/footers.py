"""Refuse a spreadsheet's last row of totals, whose word may stand in any column."""

from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from offdiag.errors import InputError
from offdiag.sources.files.delimited import Delimited
from offdiag.sources.files.table import Table, chosen
from offdiag.sources.plausibility import is_summary
from offdiag.tally.labels import as_number

MOST_FOOTERS = 3


def checked_batches(
    table: Table, columns: Sequence[str], labels: Sequence[str]
) -> Iterator[pl.DataFrame]:
    """Each of several files ends a batch, so the end of every batch is looked at."""
    first = table.columns[:1] if isinstance(table, Delimited) else []  # It is parsed anyway.
    done = 0
    for batch in table.batches(list(dict.fromkeys([*columns, *first]))):
        done += len(batch)
        rows = batch.tail(MOST_FOOTERS).to_dicts()
        for row, cells in enumerate(rows, done - len(rows)):
            if word := _footer_word(cells, table.head.head(row), labels):
                raise InputError(
                    f"The row with {word!r} at {table.place(row)} looks like a spreadsheet's last "
                    "row, not like data. Remove it."
                )
        yield chosen(batch, columns)


def _footer_word(cells: dict[str, Any], above: pl.DataFrame, labels: Sequence[str]) -> str | None:
    """The word counts if it stands among numbers, or beside a number that is no row's label."""
    for name, word in cells.items():
        if name in labels or not isinstance(word, str) or not is_summary(word):
            continue
        others = _texts(above[name])
        own = {label: str(cells[label]) for label in labels if cells[label] is not None}
        if word in others or not own or not all(map(_is_number, own.values())):
            continue
        among_numbers = others and all(map(_is_number, others))
        if among_numbers or any(text not in _texts(above[label]) for label, text in own.items()):
            return word
    return None


def _texts(column: pl.Series) -> set[str]:
    return {str(cell) for cell in column if cell is not None}


def _is_number(text: str) -> bool:
    return as_number(text.strip().replace(",", ".")) is not None
