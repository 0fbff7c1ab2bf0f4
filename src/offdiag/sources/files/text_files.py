"""Text files: tables with any separator, and lists of one label a line."""

from pathlib import Path

import polars as pl

from offdiag.errors import InputError, option
from offdiag.sources.files.delimited import Delimited
from offdiag.sources.files.header import known_names
from offdiag.sources.files.origin import Origin
from offdiag.sources.files.records import (
    SAMPLED_LINES,
    SEPARATORS,
    find_separator,
    first_lines,
    header_line,
)
from offdiag.sources.files.table import FrameTable, Table
from offdiag.sources.vocabulary import roles_of
from offdiag.tally.labels import as_number


def read_text(origin: Origin) -> Table:
    lines = first_lines(origin)
    # In a plain list, a comma is part of a label: "tench, Tinca tinca".
    plain = origin.suffix == ".txt" and not origin.options.expected
    one_name = roles_of(lines[0]) and set(SEPARATORS).isdisjoint(lines[0])
    one_column = (plain or one_name) and not header_line(origin, lines)
    separator = "\t" if one_column else find_separator(origin, lines)
    if any(separator in line for line in lines):
        return Delimited(origin, separator)
    if known_names(lines[0].split(), origin.options.expected) >= 2 and not roles_of(lines[0]):
        return Delimited(origin, " ")
    return _one_a_line(origin)


def _one_a_line(origin: Origin) -> Table:
    text = origin.whole_text().rstrip().replace("\r\n", "\n").replace("\r", "\n")
    cells = pl.Series([text]).str.split("\n")[0].str.strip_chars()
    if '"' in text:
        cells = cells.str.replace(r'^"(.*)"$', "$1")
    skipped = int((cells != "").arg_max() or 0)
    has_header = _starts_with_header(origin, cells[skipped:])
    name = cells[skipped] if has_header else Path(origin.name).stem
    skipped += has_header
    frame = cells[skipped:].to_frame(name)
    table = FrameTable(origin, frame, lambda row: f"line {row + skipped + 1}")
    table.bare = not has_header
    return table


def _starts_with_header(origin: Origin, cells: pl.Series) -> bool:
    if origin.options.header is not None:
        return origin.options.header
    first, rest = cells[0], cells[1:]
    if first == "0" and origin.suffix == ".csv":
        raise InputError(
            f"The first line of {origin.name} is 0, which is a label or the header that pandas "
            f"writes. Pass {option('header', False)} or {option('header', True)}."
        )
    if as_number(first) is not None or (rest == first).any():
        return False
    numbers_follow = all(as_number(cell) is not None for cell in rest[:SAMPLED_LINES])
    table_like = origin.suffix in (".csv", ".tsv") and first[:1] not in "[("
    return table_like or (numbers_follow and len(rest) > 0) or bool(roles_of(first))
