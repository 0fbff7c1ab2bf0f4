"""CSV, TSV and lists of labels. Every cell is read as text, so that 007 stays 007."""

import io
import re
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import accumulate, islice
from pathlib import Path

import polars as pl

from offdiag.core.labels import as_number
from offdiag.errors import InputError, option
from offdiag.io.formats.records import (
    LONGEST_ROW,
    SAMPLED_LINES,
    SEPARATORS,
    Record,
    completed,
    find_header,
    find_separator,
    first_lines,
    header_line,
    is_markup,
    is_rule,
    looks_like_data,
    named_header,
    records,
)
from offdiag.io.origin import SMALL_BYTES, Origin
from offdiag.io.table import (
    BATCH_ROWS,
    PEEKED_ROWS,
    FrameTable,
    Table,
    chosen,
    distinct_names,
    numbered_names,
    stacked,
)
from offdiag.validate.spelling import tidied
from offdiag.validate.vocabulary import roles_of
from offdiag.wording import counted, shortened

MOST_COLUMNS = 100_000
WHOLE_BYTES = SMALL_BYTES
_HAS_TAB = pl.all().str.contains("\t", literal=True)


class _Irregular(Exception):
    """The rest of the file needs the csv module."""


class Delimited(Table):
    """Polars reads the rows while they are regular; from the first that is not, `csv` does."""

    def __init__(self, origin: Origin, separator: str) -> None:
        self.name, self.origins = origin.name, [origin]
        self._origin, self._separator = origin, separator
        top = list(islice(records(origin, separator), SAMPLED_LINES))
        top = [record for record in top if not is_markup(record[1][0])]
        if any(len(cells) > MOST_COLUMNS for _, cells in top):
            raise InputError(f"{self.name} has more than the limit of {MOST_COLUMNS:,} columns.")
        if not top:
            raise InputError(f"{origin.name} is empty: it has no header and no rows.")
        self._header: list[str] = []
        self.likely_mark = "," if separator == ";" else None
        self._small = origin.size <= WHOLE_BYTES
        if origin.options.header is False:
            self._first_line, self.columns = top[0][0], numbered_names(len(top[0][1]))
        else:
            self._read_header(top)
        if not origin.encoding.startswith("utf"):
            self.notes += (f"read as {origin.encoding}",)

    def _read_header(self, top: list[Record]) -> None:
        options = self._origin.options
        at = find_header([cells for _, cells in top], options.expected)
        (line, self._header), *body = top[at:]
        body = body[1:] if body and is_rule(body[0][1]) else body
        rows = [cells for _, cells in body]
        if options.header is None and looks_like_data(self._header, rows):
            raise InputError(
                f"Line {line} of {self.name} looks like data, not like the names of columns. Pass "
                f"{option('header', False)} if it is data, or {option('header', True)} if not."
            )
        self._first_line = body[0][0] if body else top[-1][0] + 1
        with self._origin.text() as text:
            quoted = next(islice(text, self._first_line - 1, None), "").startswith('"')
        comment_mark = self._separator == " " and self._header[0] == "#"  # As np.savetxt writes.
        self.columns = distinct_names(completed(self._header[comment_mark:], rows, quoted))
        self.notes = (f"header on line {line}",) if at else ()

    def batches(self, columns: Sequence[str], rows: int = BATCH_ROWS) -> Iterator[pl.DataFrame]:
        if self._small:
            return chosen(self._whole, columns).iter_slices(rows)
        return self._parsed(columns, rows)

    def place(self, row: int) -> str:
        return f"line {next(islice(self._data(), row, None))[0]} of {self.name}"

    @cached_property
    def _whole(self) -> pl.DataFrame:
        return stacked(self._parsed(self.columns, BATCH_ROWS), self.name)

    def _parsed(self, columns: Sequence[str], rows: int) -> Iterator[pl.DataFrame]:
        done = 0
        if self._origin.encoding == "utf-8":
            with suppress(pl.exceptions.PolarsError, OSError, _Irregular):
                for batch in self._regular_batches(rows):
                    done += len(batch)
                    yield chosen(batch, columns)
                return
        rest = islice(self._data(), done, None)
        at = {name: position for position, name in enumerate(self.columns)}
        while chunk := list(islice(rest, min(rows, 1 << 16))):
            cells = {name: [record[at[name]] or None for _, record in chunk] for name in columns}
            yield pl.DataFrame(cells, dict.fromkeys(columns, pl.String))

    def _regular_batches(self, rows: int) -> Iterator[pl.DataFrame]:
        origin = self._origin
        if self._separator == " " or re.search(rb'\r[^\n]|[,;\t|] +"', origin.head(1 << 16)):
            raise _Irregular
        if origin.gzipped and not self._small and self._may_have_long_row:
            raise _Irregular
        # All columns are parsed: given only some, Polars passes long rows and joins misquoted ones.
        scan = pl.scan_csv(
            origin.unpacked or origin.path or origin.content,
            has_header=False,
            separator=self._separator,
            skip_lines=self._first_line - 1,
            schema={str(position): pl.String for position in range(len(self.columns))},
            glob=False,
        )
        parsed, doubtful = 0, False
        for batch in [scan.collect()] if self._small else _in_batches(scan, rows):
            parsed += len(batch)
            if batch.to_series(-1).has_nulls():
                batch = batch.filter(~pl.all_horizontal(pl.all().is_null()))
                doubtful |= batch.to_series(-1).has_nulls()
            if self._has_odd_rows(batch):
                raise _Irregular
            batch.columns = self.columns
            yield batch
        # Polars pads a short row, which then looks like one whose last cell is empty.
        if doubtful and self._separators_in_rows() != parsed * (len(self.columns) - 1):
            deque(self._data(), 0)

    def _has_odd_rows(self, batch: pl.DataFrame) -> bool:
        """Whether a row may be a second header, a fence, several rows, or nothing but spaces."""
        first, last = batch.to_series(0), batch.to_series(-1)
        if self._header and (last == self._header[-1]).any():
            return True
        if last.has_nulls() and (first == "```").any():
            return True
        if self._tabs_and_quotes and batch.select(pl.any_horizontal(_HAS_TAB).any()).item():
            return True
        if not first.has_nulls() and not (first < "!").any():  # Spaces sort first.
            return False
        text = pl.concat_str(pl.all(), ignore_nulls=True).str.strip_chars()
        return bool(batch.select((text == "").any()).item())

    @cached_property
    def _tabs_and_quotes(self) -> bool:
        """Looking through the bytes is far quicker than looking through the cells."""
        with self._origin.binary() as stream:
            chunks = iter(lambda: stream.read(1 << 20), b"")
            return self._separator == "\t" and any(b'"' in chunk for chunk in chunks)

    @cached_property
    def _may_have_long_row(self) -> bool:
        """Whether no row seems to end in some long stretch. Polars would hold a row of any size."""
        in_quotes = 0
        with self._origin.binary() as stream:
            while len(chunk := stream.read(LONGEST_ROW // 2)) == LONGEST_ROW // 2:
                quotes = (line.count(b'"') for line in io.BytesIO(chunk) if line.endswith(b"\n"))
                if all((in_quotes + so_far) % 2 for so_far in accumulate(quotes)):
                    return True
                in_quotes += chunk.count(b'"')
        return False

    def _separators_in_rows(self) -> int:
        count, in_quotes, separator = 0, 0, self._separator.encode()
        with self._origin.binary() as stream:
            for _ in range(self._first_line - 1):
                stream.readline()
            while chunk := stream.read(1 << 20):
                pieces = chunk.split(b'"')
                count += b"".join(pieces[in_quotes::2]).count(separator)
                in_quotes = (in_quotes + len(pieces) - 1) % 2
        return count

    def _data(self) -> Iterator[Record]:
        width, header_end = len(self.columns), self._header[-1] if self._header else None
        for record in records(self._origin, self._separator):
            line, cells = record
            if line < self._first_line or (cells[-1] == header_end and self._is_header(cells)):
                continue
            if self._separator == "\t" and _swallows_rows(cells):
                raise InputError(
                    f"A quote at line {line} of {self.name} joins several rows into one. A cell "
                    'that holds a quote must be in quotes itself, with the inner one doubled ("").'
                )
            if len(cells) == width:
                yield record
            elif cells != ["```"]:
                raise self._wrong_width(record)

    def _is_header(self, cells: list[str]) -> bool:
        """Files that were joined end to end repeat it."""
        return [cells[0].removeprefix("\ufeff"), *cells[1:]] == self._header

    def _wrong_width(self, record: Record) -> InputError:
        line, cells = record
        way_out = "Complete or remove the row."
        if len(cells) > len(self.columns):
            way_out = f"A cell that holds {self._separator!r} must be in quotes."
        return InputError(
            f"Found {counted(len(cells), 'field')} at line {line} of {self.name}, which has "
            f"{counted(len(self.columns), 'column')}. {way_out}"
        )


def _swallows_rows(cells: list[str]) -> bool:
    """TSV is often written without quoting, so that a quote in the text is taken to open a cell."""
    lines = "\t".join(cells).split("\n")
    return len(lines) > 1 and all(line.count("\t") == len(cells) - 1 for line in lines)


def _in_batches(scan: pl.LazyFrame, rows: int) -> Iterator[pl.DataFrame]:
    """Polars reads far ahead of a batch, which is wasted on a look at the first rows."""
    if rows <= PEEKED_ROWS:
        yield scan.head(rows).collect()
        scan = scan.slice(rows)
    yield from scan.collect_batches(chunk_size=rows)


ENOUGH_LINES = 20


def read_text(origin: Origin) -> Table:
    lines = first_lines(origin)
    # In a plain list, a comma is part of a label: "tench, Tinca tinca".
    plain = origin.suffix == ".txt" and not origin.options.expected
    one_name = roles_of(lines[0]) and set(SEPARATORS).isdisjoint(lines[0])
    one_column = (plain or one_name) and not header_line(origin, lines)
    separator = "\t" if one_column else find_separator(origin, lines)
    if separator in "".join(lines):
        return Delimited(origin, separator)
    if named_header([lines[0].split()], origin.options.expected) == 0 and not one_name:
        return Delimited(origin, " ")
    return _one_a_line(origin, lines)


def _one_a_line(origin: Origin, lines: list[str]) -> Table:
    """A blank line among the labels is a missing one."""
    text = origin.whole_text().rstrip()
    text = text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
    cells = pl.Series([text]).str.split("\n")[0]
    first, rest = tidied(lines[0]), lines[1:]
    skipped = text.count("\n", 0, text.find(lines[0].strip()))
    repeated = as_number(first) is None and (cells == cells[skipped]).sum() > 1
    has_header = origin.options.header
    if has_header is None:
        has_header = not repeated and _is_header(origin, first, rest)
    skipped += has_header
    frame = cells[skipped:].to_frame(first if has_header else Path(origin.name).stem)
    table = FrameTable(origin, frame, lambda row: f"line {row + skipped + 1}")
    table.bare = not has_header
    return table


def _is_header(origin: Origin, first: str, rest: list[str]) -> bool:
    unclear = InputError(
        f"The first line of {origin.name}, {shortened(first, 40)!r}, could be a label or a header. "
        f"Pass {option('header', False)} or {option('header', True)}."
    )
    if first == "0" and origin.suffix == ".csv":  # As pandas heads a series.
        raise unclear
    if as_number(first) is not None or first.startswith(("[", "(")):
        return False
    if roles_of(first) or (rest and all(as_number(tidied(cell)) is not None for cell in rest)):
        return True
    if origin.suffix not in (".csv", ".tsv"):
        return False
    # Where every label recurs, a word that stands only once is no label.
    if len(rest) < ENOUGH_LINES or min(Counter(map(tidied, rest)).values()) < 2:
        raise unclear
    return True
