"""Excel and OpenDocument workbooks."""

import logging
from typing import Any, NamedTuple

import polars as pl

from offdiag.errors import InputError, option
from offdiag.sources.files.archives import checked_source, intact
from offdiag.sources.files.extents import check_extents
from offdiag.sources.files.forks import check_not_forked
from offdiag.sources.files.header import find_header, named_header
from offdiag.sources.files.origin import Origin
from offdiag.sources.files.table import FrameTable, Table, distinct_names, numbered_names
from offdiag.wording import quoted

SAMPLED_ROWS = 200

# Without a handler, its remark on each empty column goes to standard error.
logging.getLogger("fastexcel").addHandler(logging.NullHandler())


class Sheet(NamedTuple):
    name: str
    rows: dict[int, list[str]]
    """Those that are not blank, as text, by their position from 0."""


def sheet_records(origin: Origin) -> list[list[str]]:
    return list(_chosen_sheet(origin, _open(origin), None).rows.values())


def read_workbook(origin: Origin) -> Table:
    book = _open(origin)
    sheet = _chosen_sheet(origin, book, SAMPLED_ROWS)
    top, headed = list(sheet.rows.values()), origin.options.header is not False
    at = find_header(top, origin.options.expected) if headed else 0
    start = list(sheet.rows)[at] + headed
    # Read again with its types, since as text a number loses digits.
    frame = _cells(origin, book, sheet.name, skip_rows=start, schema_sample_rows=None)
    if frame.is_empty():
        raise InputError(f"{origin.name} has no rows of data.")
    filled = pl.any_horizontal(pl.all().cast(pl.String).str.strip_chars().fill_null("") != "")
    kept = frame.select(filled).to_series()
    frame, numbers = frame.filter(kept), kept.arg_true() + start + 1
    frame.columns = distinct_names(top[at]) if headed else numbered_names(frame.width)
    table = FrameTable(origin, frame, lambda row: f"row {numbers[row]}")
    table.notes = (f"sheet {sheet.name!r}",) if len(book.sheet_names) > 1 else ()
    return table


def _open(origin: Origin) -> Any:
    import fastexcel

    check_not_forked()
    with intact(origin, fastexcel.FastExcelError):
        source = checked_source(origin)
        if origin.head(2) == b"PK":
            check_extents(origin.name, source)
        return fastexcel.read_excel(source)


def _cells(origin: Origin, book: Any, name: str, **options: Any) -> pl.DataFrame:
    from fastexcel import FastExcelError

    with intact(origin, FastExcelError):
        sheet = book.load_sheet(name, header_row=None, **options)
        return pl.DataFrame(sheet.to_polars() if sheet.height else None)


def _chosen_sheet(origin: Origin, book: Any, rows: int | None) -> Sheet:
    """The one that was asked for, or else the only one with known column names or with data."""
    sheets = []
    for name in _candidates(origin, book.sheet_names):
        frame = _cells(origin, book, name, skip_rows=0, n_rows=rows, dtypes="string")
        text = ([cell or "" for cell in row] for row in frame.rows())
        if filled := {at: row for at, row in enumerate(text) if "".join(row).strip()}:
            sheets.append(Sheet(name, filled))
    if not sheets:
        raise InputError(f"{origin.name} has no rows of data.")
    expected = origin.options.expected
    headed = [s for s in sheets if named_header(list(s.rows.values()), expected) is not None]
    if len(likely := headed or sheets) > 1:
        raise InputError(
            f"{origin.name} has data in the sheets {quoted(sheet.name for sheet in likely)}. "
            f"Choose one, as in {option('sheet', likely[0].name)}."
        )
    return likely[0]


def _candidates(origin: Origin, names: list[str]) -> list[str]:
    if (wanted := origin.options.sheet) is None:
        return names
    by_key = {str(at + 1): name for at, name in enumerate(names)}
    by_key |= {name.casefold(): name for name in names}
    if str(wanted).casefold() not in by_key:
        raise InputError(
            f"{origin.name} has no sheet {wanted!r}. Choose from {quoted(names)}, by name or by "
            "position from 1."
        )
    return [by_key[str(wanted).casefold()]]
