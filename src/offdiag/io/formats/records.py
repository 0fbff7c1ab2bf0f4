"""A text file as records of cells, with its header found below any title."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import dropwhile
from typing import IO, Any

from offdiag.core.labels import as_number
from offdiag.errors import InputError
from offdiag.io.origin import Origin
from offdiag.validate.vocabulary import roles_of, squeezed

MOST_TITLE_ROWS = 30
_ALSO_LABELS = {"", "true", "y", "real"}


def named_header(records: Sequence[Sequence[str]], expected: Sequence[Any]) -> int | None:
    """The position of the first record that names two kinds of column."""
    typed = [part for name in expected for part in str(name).split(",") if not part.isdigit()]
    wanted = {squeezed(part) for part in typed}

    @cache
    def kinds(cell: str) -> Iterable[str]:
        name = squeezed(cell) if len(cell) < 100 else ""
        if name in _ALSO_LABELS or name.isdigit():
            return ()
        return [f"={name}"] if name in wanted else roles_of(name)

    widths_with_a_name: dict[int, int] = {}
    for position, record in enumerate(records[:MOST_TITLE_ROWS]):
        known = {kind for cell in record[:200] for kind in kinds(cell)}
        width = sum(bool(cell.strip()) for cell in record)
        if len(known) >= 2:
            # Below a header with one known name, such words are data, unless the user typed them.
            typed_here = len(known & {f"={name}" for name in wanted}) == len(wanted) > 0
            return position if typed_here else widths_with_a_name.get(width, position)
        if known and not record[0].startswith("#"):
            widths_with_a_name.setdefault(width, position)
    return None


def completed(header: list[str], body: Sequence[list[str]], quoted: bool) -> list[str]:
    """The header with an empty name for a column that every row has and that it leaves out.

    `quoted` is whether the rows start with a quote, as R's names of rows do.
    """
    beyond = {tuple(record[len(header) :]) for record in body}
    if len(beyond) == 1 and not any(empty := next(iter(beyond))):  # Trailing separators.
        return [*header, *empty]
    names = [record[0] for record in body]
    if set(map(len, beyond)) != {1} or len(set(names)) < len(names):
        return header
    # Without a sign of an index, the extra field could as well be the last, or a split cell.
    roles = roles_of(header[0]).keys()
    counted = len(names) > 2 and names == [str(row + 1) for row in range(len(names))]
    as_r_quotes = quoted and ("ids" not in roles or "".join(names).isdigit())
    too_many_for_labels = len(names) >= 20 and roles & {"actual", "predicted"}
    return ["", *header] if counted or as_r_quotes or too_many_for_labels else header


def looks_like_data(header: Sequence[str], body: Sequence[Sequence[str]]) -> bool:
    """Whether a header has no known name, and most of its cells are such as those below them."""
    if any(map(roles_of, header)):
        return False
    columns = list(zip(*(record for record in body if record != header), strict=False))
    labels = {cell for below in filter(_holds_words, columns) for cell in below}
    alike = [
        bool(cell)
        and (
            cell in (labels if _holds_words(below) else below)
            or isinstance(as_number(cell[:100]), float)
        )
        for cell, below in zip(header, columns, strict=False)
    ]
    return 2 * sum(alike) > len(header)


def _holds_words(column: Sequence[str]) -> bool:
    return as_number(column[0][:100].replace(",", ".")) is None


def find_header(records: Sequence[Sequence[str]], expected: Sequence[Any]) -> int:
    """The position of the header among the first records, none of them blank."""
    if (named := named_header(records, expected)) is not None:
        return named
    filled = [sum(bool(cell.strip()) for cell in record) for record in records]
    usual = max(Counter(reversed(filled)).most_common(1)[0][0], 1)
    # A header may leave an index column unnamed, but has more than a title's one cell.
    least = usual if usual <= 2 else usual - 1
    for position, record in enumerate(records[:MOST_TITLE_ROWS]):
        if filled[position] >= least or (len(record) == 2 and not record[0].strip()):
            return position
    return 0


SEPARATORS = "\t;,|"
SAMPLED_LINES = 100
LONGEST_ROW = 1 << 24  # Characters: room for a long book, or a picture as text, in a cell.

Record = tuple[int, list[str]]
"""The line on which a record starts, and its cells."""


def _too_long(origin: Origin, line: int) -> InputError:
    return InputError(
        f"The row at line {line} of {origin.name} is longer than the limit of "
        f"{LONGEST_ROW >> 20} MiB. Look for a quote that is not closed, or leave out the column "
        "with the long cells."
    )


def first_lines(origin: Origin) -> list[str]:
    """Those that are not blank; fewer if they are long, and the last may be cut short."""
    lines: list[str] = []
    room = LONGEST_ROW
    with origin.text() as text:
        while room > 0 and len(lines) < SAMPLED_LINES and (line := text.readline(room)):
            if line.strip():
                lines.append(line)
                room -= len(line)
    if not lines:
        raise InputError(f"{origin.name} is empty: it has no header and no rows.")
    return lines


def header_line(origin: Origin, lines: list[str]) -> str | None:
    """The line that names columns, whichever of the separators it has."""
    split = [re.split(f"[{SEPARATORS}]", line[:5000]) for line in lines[:MOST_TITLE_ROWS]]
    at = named_header(split, origin.options.expected)
    return None if at is None else lines[at]


def find_separator(origin: Origin, lines: list[str]) -> str:
    if declared := re.match(r'"?sep=([^"\n])', lines[0], re.IGNORECASE):
        return declared[1]
    # A header has no decimal commas or free text, so it shows the separator best.
    header = header_line(origin, lines)
    below_title = dropwhile(set(SEPARATORS).isdisjoint, lines[-10:])
    sample = [header] if header else [line for line in below_title if not is_markup(line)]
    sniffer = csv.Sniffer()
    sniffer.preferred = list(SEPARATORS)
    with suppress(csv.Error):
        return sniffer.sniff("".join(line[:2000] for line in sample), SEPARATORS).delimiter
    return "\t" if origin.suffix == ".tsv" else ","


def is_markup(text: str) -> bool:
    """Excel's line that declares the separator, or the fence around text that was pasted."""
    return text[:4].lower().startswith(("sep=", "```"))


def records(origin: Origin, separator: str) -> Iterator[Record]:
    """Each record that is not blank."""
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_ROW))
    line, room = 1, LONGEST_ROW

    def lines(text: IO[str]) -> Iterator[str]:
        nonlocal room
        while piece := text.readline(room + 1):
            if (room := room - len(piece)) < 0:
                raise _too_long(origin, line)
            yield piece

    with origin.text() as text:
        reader = csv.reader(lines(text), delimiter=separator, skipinitialspace=True, strict=True)
        try:
            for cells in reader:
                if "".join(cells).strip():
                    yield line, cells
                line, room = reader.line_num + 1, LONGEST_ROW
        except csv.Error as error:
            raise InputError(
                f"Cannot read line {line} of {origin.name}: {error}. A cell that holds a quote "
                'must be in quotes itself, with the inner one doubled ("").'
            ) from None


def small_table(origin: Origin) -> list[list[str]]:
    """Every record of a file such as a saved matrix, without markup."""
    rows = records(origin, find_separator(origin, first_lines(origin)))
    return [cells for _, cells in rows if not is_markup(cells[0]) and not is_rule(cells)]


def is_rule(cells: list[str]) -> bool:
    """The dashes under the header of a Markdown table."""
    return "--" in (text := "".join(cells)) and not text.strip("-:+ ")
