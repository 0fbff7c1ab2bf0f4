"""Excel workbooks and NumPy arrays."""

import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
import polars as pl

from offdiag.errors import InputError, option
from offdiag.sources.containers import to_array
from offdiag.sources.files.header import find_header, known_names
from offdiag.sources.files.origin import Origin, check_unpacked
from offdiag.sources.files.table import FrameTable, Table, distinct_names
from offdiag.types import Array
from offdiag.wording import quoted

_ROW = "\0row"


def _source(origin: Origin) -> Path | IO[bytes]:
    """Something to open, once the size that it claims to unpack to has been checked."""
    source = origin.for_library()
    opened = io.BytesIO(source) if isinstance(source, bytes) else source
    if origin.head(2) == b"PK":
        with _intact(origin), zipfile.ZipFile(opened) as archive:
            check_unpacked(origin.name, sum(member.file_size for member in archive.infolist()))
    return io.BytesIO(source) if isinstance(source, bytes) else source


@contextmanager
def _intact(origin: Origin, *faults: type[Exception]) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (
        zipfile.BadZipFile,
        zlib.error,
        OSError,
        EOFError,
        ValueError,
        MemoryError,
        *faults,
    ) as error:
        if "pickle" in str(error) or "Python objects" in str(error):
            raise InputError(
                f"{origin.name} holds pickled objects, which can run code, or is not a NumPy file. "
                "Save numbers or text instead, as with array.astype(str)."
            ) from None
        raise InputError(
            f"Cannot read {origin.name}: {str(error).partition(chr(10))[0][:200]}"
        ) from None


def load_arrays(origin: Origin) -> dict[str, Array]:
    """The arrays of an .npz or the fields of a record array; one plain array has the name ''."""
    source = _source(origin)
    with _intact(origin):
        loaded = np.load(
            source, mmap_mode="r" if isinstance(source, Path) else None, allow_pickle=False
        )
        if not isinstance(loaded, np.ndarray):
            with loaded:
                return {name: np.asarray(loaded[name]) for name in loaded.files}
        return {
            name: np.array(loaded[name] if name else loaded) for name in loaded.dtype.names or [""]
        }


def read_numpy(origin: Origin) -> Table:
    arrays = load_arrays(origin)
    rows = max((len(array) for array in arrays.values() if array.ndim), default=0)
    if not rows:
        raise InputError(f"{origin.name} has no rows of data.")
    columns = {}
    for name, array in arrays.items():
        if array.shape[:1] == (rows,) and array.dtype.kind in "biufUS":
            array = to_array(array.astype(str) if array.dtype.kind == "S" else array)
            array = array.astype(np.float32) if array.dtype == np.float16 else array
            columns[name or Path(origin.name).stem] = pl.Series(
                array.ravel() if array.size == rows else array
            )
    table = FrameTable(origin, pl.DataFrame(columns).lazy(), lambda row: f"index {row}")
    table.bare = "" in arrays
    if other := [name for name in arrays if name and name not in columns]:
        table.notes = (f"{quoted(other)} not read, having another length",)
    return table


def sheet_records(origin: Origin) -> list[list[str]]:
    """Every row of the chosen sheet that is not blank, as text."""
    return _open_sheet(origin, None)[2]


def read_workbook(origin: Origin) -> Table:
    book, sheet, top, numbers = _open_sheet(origin, 200)
    headed = origin.options.header is not False
    at = find_header(top, origin.options.expected) if headed else 0
    start = numbers[at] + headed
    with _intact(origin, Exception):
        loaded = book.load_sheet(sheet, header_row=None, skip_rows=start, schema_sample_rows=None)
        frame = loaded.to_polars()
    header = top[at] if headed else [str(i + 1) for i in range(frame.width)]
    frame.columns = distinct_names(header + [""] * frame.width)[: frame.width]
    filled = pl.any_horizontal(pl.all().cast(pl.String).str.strip_chars().fill_null("") != "")
    kept = frame.select(filled).to_series() if len(frame) else pl.Series([], dtype=pl.Boolean)
    rows = kept.arg_true() + start + 1
    table = FrameTable(origin, frame.filter(kept).lazy(), lambda row: f"row {rows[row]}")
    table.notes = (f"sheet {sheet!r}",) if len(book.sheet_names) > 1 else ()
    return table


def _open_sheet(origin: Origin, rows: int | None) -> tuple[Any, str, list[list[str]], list[int]]:
    import fastexcel

    source, wanted = _source(origin), origin.options.sheet
    with _intact(origin, fastexcel.FastExcelError):
        book = fastexcel.read_excel(source if isinstance(source, Path) else source.read())
        names = book.sheet_names
        if wanted is not None:
            keys = {str(i + 1): name for i, name in enumerate(names)} | {
                n.casefold(): n for n in names
            }
            if str(wanted).casefold() not in keys:
                raise InputError(
                    f"{origin.name} has no sheet {wanted!r}. Its sheets are {quoted(names)}."
                )
            names = [keys[str(wanted).casefold()]]
        tops = {}
        for name in names:
            sheet = book.load_sheet(
                name, header_row=None, skip_rows=0, n_rows=rows, dtypes="string"
            )
            cells = (
                [[cell or "" for cell in row] for row in sheet.to_polars().rows()]
                if sheet.height
                else []
            )
            if filled := {number: row for number, row in enumerate(cells) if "".join(row).strip()}:
                tops[name] = filled
    if not tops:
        raise InputError(f"{origin.name} has no rows of data.")
    likely = [
        n
        for n, top in tops.items()
        if any(known_names(row, origin.options.expected) >= 2 for row in top.values())
    ]
    if len(likely := likely or list(tops)) > 1:
        raise InputError(
            f"{origin.name} has data in the sheets {quoted(likely)}. Choose one, as in {option('sheet', likely[0])}."
        )
    return book, likely[0], list(tops[likely[0]].values()), list(tops[likely[0]])
