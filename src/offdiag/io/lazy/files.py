"""Large files, in memory that does not grow with the rows: equal rows are counted as they pass."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from typing import Any

import numpy as np
import polars as pl

from offdiag.errors import InputError
from offdiag.io import cells
from offdiag.io.columns import Choice
from offdiag.io.details import FileDetails
from offdiag.io.lazy.progress import with_progress
from offdiag.io.lazy.scan import IDS_AT_ONCE, POSITION, ROWS, Field, Frame, Query, Scan, nw
from offdiag.io.table import Table, chosen, readable, stacked, unchanged
from offdiag.validate.inputs import Checked, Options

MOST_HELD_BYTES = 1 << 28
MOST_WAITING = 1 << 21

Batches = Iterator[pl.DataFrame]


class FileScan(Scan):
    """`begun` is a reading of the chosen columns that the first query can take over."""

    name: str

    def __init__(
        self,
        table: Table,
        read_whole: Callable[[Choice, Choice, Options], Checked],
        begun: tuple[list[str], Batches] | None = None,
    ) -> None:
        self.name, self.notes, self.columns = table.name, table.notes, table.columns
        self.head, self._table, self._read_whole, self._begun = table.head, table, read_whole, begun
        self._details = FileDetails(table)
        self._marks: dict[str, str] = {}

    def grouped(self, query: Query, most: int) -> pl.DataFrame | None:
        def regrouped(parts: list[pl.LazyFrame]) -> pl.DataFrame:
            totals = [getattr(pl.col(name), how)() for name, how in query.totals.items()]
            together = pl.concat(parts, how="vertical_relaxed").group_by(query.keys)
            with readable(self.name):
                return together.agg(*totals, pl.col(ROWS).sum()).collect(engine="streaming")

        parts: list[pl.LazyFrame] = []
        groups = waiting = 0
        with closing(self._frames(query)) as frames:
            for frame in frames:
                rows = _prepared(frame, query).select(*query.keys, *query.totals)
                parts.append(rows.with_columns(pl.lit(1, pl.Int64).alias(ROWS)))
                # Rows wait until they outnumber the groups, so that few are hashed many times.
                if (waiting := waiting + len(frame)) >= min(4 * groups, MOST_WAITING):
                    table = regrouped(parts)
                    parts, groups, waiting = [table.lazy()], len(table), 0
                    if groups > most:
                        return None
        return table if len(table := regrouped(parts)) <= most else None

    def top(self, query: Query, by: str, count: int) -> pl.DataFrame:
        best: list[pl.DataFrame] = []
        with closing(self._frames(query)) as frames:
            for frame in frames:
                found = _prepared(frame, query).top_k(count, by=by).collect()
                best = [stacked([*best, found], self.name).top_k(count, by=by)]
        return best[0]

    def head_fields(self, query: Query) -> Frame:
        return nw.from_native(self._fields(self.head, query, 0).lazy())

    def repeats(self, column: str) -> tuple[int, list[Any]]:
        """Rising ids take one reading. Others are read a share at a time, told by their hash."""
        rows, rising, last = 0, True, None
        for batch in self._batches([column]):
            ids = cells.unnamed(batch.to_series()).cast(pl.Int64, strict=False).to_numpy()
            rising &= bool((np.diff(ids, prepend=ids[:1] - 1 if last is None else last) > 0).all())
            rows, last = rows + len(ids), ids[-1:] if len(ids) else last
        examples: list[str] = []
        count, shares = 0, -(-rows // IDS_AT_ONCE)
        for share in range(0 if rising else shares):
            texts = (cells.unnamed(b.to_series()).cast(pl.String) for b in self._batches([column]))
            own = pl.concat(text.filter(text.hash() % shares == share) for text in texts)
            again = own.filter(~own.is_first_distinct())
            count, examples = count + len(again), [*examples, *again.head(3)]
        return count, list(dict.fromkeys(examples))

    def is_same(self, other: Scan) -> bool:
        return isinstance(other, FileScan) and other._table.origins == self._table.origins

    def place(self, row: int) -> str:
        return self._table.place(row)

    def whole(self, given: Choice, choice: Choice, options: Options) -> Checked:
        self._details.check_unchanged()
        return self._read_whole(given, choice, options)

    def fits(self, choice: Choice, rows: int) -> bool:
        return (
            chosen(self.head, choice.columns).estimated_size() / len(self.head) * rows
            <= MOST_HELD_BYTES
        )

    def _batches(self, columns: list[str]) -> Batches:
        self._details.check_unchanged()
        begun, self._begun = self._begun, None
        usable = begun is not None and set(columns) <= set(begun[0])
        batches = begun[1] if begun and usable else self._table.batches(columns)
        batches = with_progress(unchanged(self._table, batches), self.name)
        return (chosen(batch, columns) for batch in batches)

    def _frames(self, query: Query) -> Generator[pl.DataFrame]:
        names = [field.column for name, field in query.fields.items() if name != POSITION]
        done = 0
        for batch in self._batches(list(dict.fromkeys(names))):
            yield self._fields(batch, query, done)
            done += len(batch)

    def _mark(self, part: pl.Series) -> str | None:
        """The decimal mark of the whole column, found when a part first needs one."""
        name, text = part.name, cells.unnamed(part)
        if name not in self._marks and text.dtype == pl.String and text.str.contains("[.,]").any():
            parts = (batch.to_series() for batch in self._table.batches([name]))
            told = cells.told_mark(cells.as_text(self.head[name].head(100)))
            self._marks[name] = told or cells.decimal_mark(
                parts, self.place, self._table.likely_mark
            )
        return self._marks.get(name)

    def _fields(self, batch: pl.DataFrame, query: Query, done: int) -> pl.DataFrame:
        def place(row: int) -> str:
            return self.place(done + row)

        listed = {field.column for field in query.fields.values() if field.item is not None}
        tables = {name: cells.number_table(batch[name], place)[0] for name in listed}
        for name, table in tables.items():
            if table.shape[1] != cells.number_table(self.head[name][:100], place)[0].shape[1]:
                raise InputError(f"The lists in column {name!r} change in length by {place(0)}.")

        def read(field: Field) -> Any:
            if field.item is not None:
                return tables[field.column][:, field.item].astype(float)
            column = batch[field.column]
            if not field.number:
                return column
            return cells.numbers(column, place, self._mark(column)).astype(float, copy=False)

        columns = {
            name: np.arange(done, done + len(batch)) if name == POSITION else read(field)
            for name, field in query.fields.items()
        }
        frame = pl.DataFrame(columns)
        return frame.fill_nan(None) if any(kind.is_float() for kind in frame.dtypes) else frame


def _prepared(fields: pl.DataFrame, query: Query) -> pl.LazyFrame:
    if not query.steps:  # Labels alone are counted without loading Narwhals.
        return fields.lazy()
    prepared: pl.LazyFrame = query.prepared(nw.from_native(fields.lazy())).to_native()
    return prepared
