"""A text file as records of cells, by the csv module, which can tell what is wrong and where."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import dropwhile
from typing import IO

from offdiag.errors import InputError
from offdiag.sources.files.header import MOST_TITLE_ROWS, named_header
from offdiag.sources.files.origin import Origin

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
