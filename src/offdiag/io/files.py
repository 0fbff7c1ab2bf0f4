"""Files as a table: held in memory if they are small, and counted in batches if not."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence, Sized
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import polars as pl

from offdiag.core.labels import as_number
from offdiag.errors import InputError, option
from offdiag.io import cells
from offdiag.io import columns as naming
from offdiag.io.cells import all_labels_in, as_inputs, labels_in, unnamed
from offdiag.io.columns import Choice
from offdiag.io.formats.readers import open_table
from offdiag.io.formats.stored import Table, chosen, named_columns, readable, stacked, unchanged
from offdiag.io.formats.text_files import Delimited
from offdiag.io.join import read_with_truth
from offdiag.io.lazy.scan import IDS_AT_ONCE, POSITION, ROWS, Field, Frame, Query, Scan, nw
from offdiag.io.origin import SMALL_BYTES, FileOptions
from offdiag.io.reader import check_found
from offdiag.types import Array
from offdiag.validate.forks import check_not_forked
from offdiag.validate.inputs import Checked, Options
from offdiag.validate.totals import FEWEST_SUMMED, is_summary
from offdiag.wording import quoted, shortened

if TYPE_CHECKING:
    from offdiag.io.lazy.plan import Plan


WHOLE_ROWS = 1 << 19


def read_predictions(
    paths: Any, truth: Any, given: Choice, options: Options, file_options: FileOptions
) -> "Checked | Plan":
    """The rows of a file that is small enough to hold, or else the plan for counting them."""
    file_options = replace(file_options, expected=given.columns)
    table = open_table(paths, file_options)
    if truth is not None:
        return read_with_truth(table, open_table(truth, file_options), given, options)
    if table.bare and len(table.origins) == 2:
        first, second = (origin.name for origin in table.origins)
        raise InputError(
            f"If {first} holds the true labels, pass {option('truth', first)} with {second} "
            "alone, or the other way round. Several files are read as one set, and these have "
            "one column each."
        )
    head = table.head
    if options.multilabel:
        given = naming.label_families(given, table.columns)
    choice = naming.choose(
        given,
        table.columns,
        table.name,
        lambda name: labels_in(head[name]),
        partial(all_labels_in, table),
    )
    choice = _with_found_id(choice, table)
    columns = columns_to_keep(table, choice.columns)
    labels = [*choice.actual, *choice.predicted] if options.classes is None else []
    batches = checked_batches(table, columns, labels)
    held, rows = [], 0
    for batch in with_progress(batches, table.name):
        held.append(batch)
        rows += len(batch)
        if rows >= WHOLE_ROWS:
            from offdiag.io.lazy.plan import Plan
            from offdiag.io.lazy.reading import obstacle

            scan = FileScan(table, partial(_whole, table), (columns, _resumed(held, batches)))
            plan = Plan(scan, given, choice, options)
            # Groups lose nothing of labels. Other columns are held for as long as they fit.
            worth_holding = (choice.scores or given.ids or choice.cluster) and scan.fits(
                choice, rows
            )
            if not (worth_holding or (choice.scores and choice.cluster) or obstacle(plan)):
                return plan
    return _whole(table, given, choice, options, _resumed(held, batches))


def _resumed(held: list[pl.DataFrame], rest: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Each held batch is let go as it is passed on."""
    while held:
        yield held.pop(0)
    yield from rest


def _whole(
    table: Table,
    given: Choice,
    choice: Choice,
    options: Options,
    batches: Iterable[pl.DataFrame] | None = None,
) -> Checked:
    batches = batches or with_progress(unchanged(table, table.batches(choice.columns)), table.name)
    frame = stacked(batches, table.name)
    inputs = as_inputs(
        choice, lambda _, name: (frame[name], table.place), options.multilabel, table.likely_mark
    )
    inputs = replace(inputs, place=table.place, details=FileDetails(table, frame))
    return check_found(inputs, options, given, choice, table.name, table.notes)


def _with_found_id(choice: Choice, table: Table) -> Choice:
    if choice.ids:
        return choice
    free = [name for name in table.columns if name not in choice.columns]
    return replace(choice, ids=naming.find_role("ids", free, table.name))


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


KEPT_BYTES = SMALL_BYTES


def columns_to_keep(table: Table, needed: list[str]) -> list[str]:
    """Every column of a small file, so that the result does not depend on the file afterwards."""
    small = sum(origin.size for origin in table.origins) <= KEPT_BYTES
    return table.columns if small else needed


class FileDetails:
    """Columns that were kept are given from memory; the rest are read again when asked for."""

    def __init__(
        self, table: Table, kept: pl.DataFrame | None = None, order: Array | None = None
    ) -> None:
        self.table, self._kept, self._order = table, kept, order
        self.columns = [] if table.bare else named_columns(table)

    def check_unchanged(self) -> None:
        check_not_forked()
        for origin in self.table.origins:
            origin.check_unchanged()

    def frame(self, names: list[str]) -> pl.DataFrame:
        check_not_forked()
        if self._kept is not None and set(names) <= set(self._kept.columns):
            frame = chosen(self._kept, names)
        else:
            self.check_unchanged()
            frame = self.table.read(names)
            self.check_unchanged()
        return frame if self._order is None else frame[self._order]

    def column(self, name: str) -> pl.Series:
        return self.frame([name]).to_series()

    def records(self, rows: Array, names: list[str]) -> list[dict[str, Any]]:
        return self.frame(names)[rows].to_dicts() if names else [{} for _ in rows]


class JoinedDetails:
    """The columns of the predictions' file, then those that only the truth's file has."""

    def __init__(self, *parts: FileDetails) -> None:
        self._owner = {name: part for part in reversed(parts) for name in part.columns}
        self.columns = list(dict.fromkeys(name for part in parts for name in part.columns))

    def column(self, name: str) -> pl.Series:
        return self._owner[name].column(name)

    def records(self, rows: Array, names: list[str]) -> list[dict[str, Any]]:
        columns = [self._owner[name].records(rows, [name]) for name in names]
        return [
            {key: cell for column in columns for key, cell in column[i].items()}
            for i in range(len(rows))
        ]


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


Batch = TypeVar("Batch", bound=Sized)

PATIENCE, REFRESH = 1.0, 0.2  # Seconds.
_CLEAR = "\r\x1b[K"


def with_progress(batches: Iterable[Batch], name: str) -> Iterator[Batch]:
    """One line that rewrites itself, and is gone when the reading ends in any way."""
    watched = sys.stderr is not None and sys.stderr.isatty()
    start = time.monotonic()
    rows, due, shown = 0, start + PATIENCE, False
    try:
        for batch in batches:
            rows += len(batch)
            if watched and (now := time.monotonic()) >= due:
                plain = shortened("".join(filter(str.isprintable, name)), 30)
                line = f"{_CLEAR}Reading {plain}: {rows:,} rows in {now - start:.0f} s"
                due, shown = now + REFRESH, True
                print(line, end="", file=sys.stderr, flush=True)
            yield batch
    finally:
        if shown:
            print(_CLEAR, end="", file=sys.stderr, flush=True)
