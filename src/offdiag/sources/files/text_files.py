"""Text files: tables with any separator, and lists of one label a line."""

from collections import Counter
from pathlib import Path

import polars as pl

from offdiag.errors import InputError, option
from offdiag.sources.files.delimited import Delimited
from offdiag.sources.files.header import named_header
from offdiag.sources.files.origin import Origin
from offdiag.sources.files.records import (
    SEPARATORS,
    find_separator,
    first_lines,
    header_line,
)
from offdiag.sources.files.table import FrameTable, Table
from offdiag.sources.spelling import tidied
from offdiag.sources.vocabulary import roles_of
from offdiag.tally.labels import as_number
from offdiag.wording import shortened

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
