"""How far a workbook's sheets reach. Its reader holds every cell up to the last, empty or not."""

import io
import re
import zipfile
from collections.abc import Iterator
from functools import reduce
from math import prod
from pathlib import Path

from offdiag.errors import InputError

MOST_EMPTY_CELLS = 1 << 24  # The reader takes 32 bytes for each.

_FILLED_CELL = re.compile(rb"""\sr=["']([A-Za-z]{1,9})(\d{1,12})["'][^<>]*(?<!/)>""")
# From column AA or row 1,000,000. A pattern that starts with plain text is quicker to look for.
_FAR_CELL = re.compile(rb"""r=["'][A-Za-z](?<=\sr=..)(?:[A-Za-z]|\d{7})""")
_ODS_TAG = re.compile(rb"<table:(table|table-row|table-cell|covered-table-cell)(\s[^<>]*|/?)>")
_ODS_REPEATS = re.compile(rb"""number-(?:rows|columns)-repeated=["'](\d{1,12})""")


def check_extents(name: str, source: Path | bytes) -> None:
    """Refuse a zipped workbook with a stray cell far from its table."""
    with zipfile.ZipFile(io.BytesIO(source) if isinstance(source, bytes) else source) as archive:
        for member in archive.infolist():
            if member.filename == "content.xml":
                rows, columns = _ods_extent(_pieces(archive, member))
            elif "sheets/" in member.filename.lower():
                is_far = any(map(_FAR_CELL.search, _pieces(archive, member)))
                rows, columns = _xlsx_extent(_pieces(archive, member)) if is_far else (0, 0)
            else:
                continue
            # A filled cell takes some 20 bytes of XML, so a sheet that is in use is never refused.
            if rows * columns > max(MOST_EMPTY_CELLS, member.file_size):
                raise InputError(
                    f"A sheet of {name} reaches to row {rows:,} and column {columns:,}, and is "
                    "mostly empty, which is past the limit. Delete the stray cells, or save the "
                    "table as CSV."
                )


def _pieces(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Iterator[bytes]:
    """The XML in pieces that end between tags."""
    with archive.open(member) as stream:
        rest = b""
        while more := stream.read(1 << 22):
            piece, end, rest = (rest[-(1 << 22) :] + more).rpartition(b">")
            yield piece + end


def _xlsx_extent(pieces: Iterator[bytes]) -> tuple[int, int]:
    rows = columns = 0
    for cells in map(_FILLED_CELL.findall, pieces):
        rows = max([rows, *(int(row) for _, row in cells)])
        columns = max([columns, *map(_column_number, {letters for letters, _ in cells})])
    return rows, columns


def _column_number(letters: bytes) -> int:
    return reduce(lambda number, letter: 26 * number + letter - ord("A") + 1, letters.upper(), 0)


def _ods_extent(pieces: Iterator[bytes]) -> tuple[int, int]:
    """That of the largest sheet. OpenDocument gives no addresses, but repeats rows and cells."""
    extents, row, column = [(0, 0)], 0, 0
    for tag, attributes in (found for piece in pieces for found in _ODS_TAG.findall(piece)):
        times = int(repeats[1]) if (repeats := _ODS_REPEATS.search(attributes)) else 1
        if tag == b"table":
            extents, row = [max(extents, key=prod), (0, 0)], 0
        elif tag == b"table-row":
            row, column = row + times, 0
        else:
            column += times
            if b"value" in attributes:
                extents[-1] = row, max(column, extents[-1][1])
    return max(extents, key=prod)
