"""CSV, TSV and one label a line. Every cell is read as text, so that 007 stays 007."""

import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

import polars as pl

from offdiag.errors import InputError, option
from offdiag.sources.columns import NAMES, has_role
from offdiag.sources.files.header import MOST_TITLE_ROWS, find_header, known_names
from offdiag.sources.files.origin import Origin
from offdiag.sources.files.table import BATCH_ROWS, FrameTable, Table, distinct_names
from offdiag.tally.labels import as_number
from offdiag.wording import counted

SEPARATORS = "\t;,|"
SAMPLED_LINES = 100
SMALL_BYTES = 1 << 16  # The csv module reads this much before Polars' threads have started.

Record = tuple[int, list[str]]


def read_text(origin: Origin) -> Table:
    lines = first_lines(origin)
    several = known_names(re.split(f"[{SEPARATORS}]", lines[0]), origin.options.expected) >= 2
    plain_list = origin.suffix == ".txt" and not several and not origin.options.expected
    separator = "\t" if plain_list else find_separator(origin, lines)
    if all(separator not in line for line in lines):
        return _one_a_line(origin)
    return Delimited(origin, separator)


def first_lines(origin: Origin) -> list[str]:
    with origin.text() as text:
        lines = list(islice(filter(str.strip, text), SAMPLED_LINES))
    if not lines:
        raise InputError(f"{origin.name} is empty: it has no header and no rows.")
    return lines


def find_separator(origin: Origin, lines: list[str]) -> str:
    if declared := re.match(r'"?sep=(.)', lines[0], re.IGNORECASE):
        return declared[1]
    # A header has no decimal commas or free text, so it shows the separator best.
    top = lines[:MOST_TITLE_ROWS]
    known = [
        known_names(re.split(f"[{SEPARATORS}]", line[:5000]), origin.options.expected)
        for line in top
    ]
    sample = [top[known.index(max(known))]] if max(known) >= 2 else lines[-10:]
    sniffer = csv.Sniffer()
    sniffer.preferred = list(SEPARATORS)
    with suppress(csv.Error):
        return sniffer.sniff("".join(line[:2000] for line in sample), SEPARATORS).delimiter
    return "\t" if origin.suffix == ".tsv" else ","


def records(origin: Origin, separator: str) -> Iterator[Record]:
    """Each record that is not blank, with the line on which it starts."""
    csv.field_size_limit(max(csv.field_size_limit(), 1 << 28))
    with origin.text() as text:
        reader = csv.reader(text, delimiter=separator, skipinitialspace=True, strict=True)
        line = 1
        try:
            for cells in reader:
                if "".join(cells).strip():
                    yield line, cells
                line = reader.line_num + 1
        except csv.Error as error:
            raise InputError(
                f"Cannot read line {line} of {origin.name}: {error}. A cell that holds a quote "
                'must be in quotes itself, with the inner one doubled ("").'
            ) from None


class Delimited(Table):
    """Polars reads the rows while they are regular; from the first that is not, `csv` does."""

    def __init__(self, origin: Origin, separator: str) -> None:
        self.name, self.origins = origin.name, [origin]
        self._origin, self._separator = origin, separator
        top = list(islice(records(origin, separator), SAMPLED_LINES))
        top = [record for record in top if not re.match(r"sep=|```", record[1][0], re.IGNORECASE)]
        if not top:
            raise InputError(f"{origin.name} is empty: it has no header and no rows.")
        self._header: list[str] = []
        if origin.options.header is False:
            self._first_line, names = top[0][0], [str(i + 1) for i in range(len(top[0][1]))]
        else:
            at = find_header([cells for _, cells in top], origin.options.expected)
            line, self._header = top[at]
            self._first_line, names = line + 1, list(self._header)
            below = [cells[len(names) :] for _, cells in top[at + 1 :]]
            if below and all(extra == below[0] and not any(extra) for extra in below):
                names += below[0]  # Every row ends with a separator that the header lacks.
            self.notes = (f"header on line {line}",) if at else ()
        self.columns = distinct_names(names)
        if not origin.encoding.startswith("utf"):
            self.notes += (f"read as {origin.encoding}",)

    def batches(self, columns: Sequence[str], rows: int = BATCH_ROWS) -> Iterator[pl.DataFrame]:
        done = 0
        origin = self._origin
        if origin.encoding == "utf-8" and origin.stamp[0] > SMALL_BYTES:
            with suppress(pl.exceptions.PolarsError, OSError, _Irregular):
                for batch in self._regular_batches(rows):
                    done += len(batch)
                    yield batch[list(columns)]
                return
        rest = (cells for _, cells in islice(self._data(), done, None))
        wanted = {name: self.columns.index(name) for name in columns}
        while chunk := list(islice(rest, min(rows, 1 << 16))):
            cells = {name: [record[at] or None for record in chunk] for name, at in wanted.items()}
            yield pl.DataFrame(cells, dict.fromkeys(columns, pl.String))

    def place(self, row: int) -> str:
        return f"line {next(islice(self._data(), row, None))[0]} of {self.name}"

    def _regular_batches(self, rows: int) -> Iterator[pl.DataFrame]:
        origin = self._origin
        if re.search(rb'\r[^\n]|[,;\t|] +"', origin.head(SMALL_BYTES)):
            raise _Irregular
        # All columns are parsed: given only some, Polars passes long rows and merges misquoted ones.
        scan = pl.scan_csv(
            origin.content if origin.path is None else origin.path,
            has_header=False,
            separator=self._separator,
            skip_lines=self._first_line - 1,
            schema=dict.fromkeys(self.columns, pl.String),
            glob=False,
        )
        for batch in scan.collect_batches(chunk_size=rows):
            last = batch.to_series(-1)
            if last.has_nulls():
                batch = batch.filter(~pl.all_horizontal(pl.all().is_null()))
                last = batch.to_series(-1)
            # A short row ends in nulls, and a blank row or a second header shows in its last cell.
            odd = {"", " ", *self._header[-1:]}
            if last.has_nulls() or any((last == cell).any() for cell in odd):
                raise _Irregular
            yield batch

    def _data(self) -> Iterator[Record]:
        width = len(self.columns)
        for line, cells in records(self._origin, self._separator):
            if line < self._first_line or cells == ["```"]:
                continue
            if self._header and cells[-1] == self._header[-1] and self._is_header(cells):
                continue
            if len(cells) != width:
                cause = (
                    f"A cell that holds {self._separator!r} must be in quotes."
                    if len(cells) > width
                    else "Complete or remove the row."
                )
                raise InputError(
                    f"There are {counted(len(cells), 'field')} at line {line} of {self.name}, "
                    f"but {width} columns. {cause}"
                )
            yield line, cells

    def _is_header(self, cells: list[str]) -> bool:
        """Files that were joined end to end repeat it."""
        return [cells[0].removeprefix("\ufeff"), *cells[1:]] == self._header


class _Irregular(Exception):
    """The rest of the file needs the csv module, which can tell what is wrong and where."""


def _one_a_line(origin: Origin) -> Table:
    lines = re.split(r"\r\n?|\n", origin.whole_text().rstrip())
    cells = pl.Series(lines).str.strip_chars().str.replace(r'^"(.*)"$', "$1")
    skipped = int((cells != "").arg_max() or 0)
    has_header = _starts_with_header(origin, cells[skipped:])
    name = cells[skipped] if has_header else Path(origin.name).stem
    skipped += has_header
    table = FrameTable(
        origin, cells[skipped:].to_frame(name).lazy(), lambda row: f"line {row + skipped + 1}"
    )
    table.bare = not has_header
    return table


def _starts_with_header(origin: Origin, cells: pl.Series) -> bool:
    if origin.options.header is not None:
        return origin.options.header
    first, rest = cells[0], cells[1:]
    if first == "0" and origin.suffix == ".csv":
        raise InputError(
            f"The first line of {origin.name} is 0, which is a label or the header that pandas writes. "
            f"Pass {option('header', False)} or {option('header', True)}."
        )
    if as_number(first) is not None or (rest == first).any():
        return False
    numbers_follow = all(as_number(cell) is not None for cell in rest[:SAMPLED_LINES])
    return (
        origin.suffix in (".csv", ".tsv")
        or numbers_follow
        or any(has_role(first, role) for role in NAMES)
    )
