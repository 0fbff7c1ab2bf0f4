"""A small file of numbers with labels around them: a saved matrix, or costs."""

from typing import Any

from offdiag.errors import InputError
from offdiag.io.formats.json_files import parse, read_json
from offdiag.io.formats.numpy_files import load_arrays, read_numpy
from offdiag.io.formats.readers import reader_for
from offdiag.io.formats.records import small_table
from offdiag.io.formats.text_files import read_text
from offdiag.io.formats.workbooks import read_workbook, sheet_records
from offdiag.io.matrices import Labelled, from_records
from offdiag.io.origin import FileOptions, origins
from offdiag.validate.forks import check_not_forked


def read_grid(path: Any, options: FileOptions | None) -> Labelled | Any:
    """A file of text as a labelled table; any other as the container that it holds."""
    origin, *more = origins(path, options or FileOptions())
    if more:
        raise InputError(f"{path} matches {len(more) + 1} files. Name one.")
    reader = reader_for(origin)
    if reader is read_workbook:
        return from_records(sheet_records(origin), origin.name)
    if reader is read_text:
        records = small_table(origin)
        if all(len(record) == 1 for record in records):  # Spaces alone, as NumPy and R print.
            records = [cell.replace("[", " ").replace("]", " ").split() for (cell,) in records]
        return from_records(records, origin.name)
    if reader is read_json:
        return parse(origin.whole_text(), origin.name)
    if reader is not read_numpy:
        check_not_forked()
        table = reader(origin)
        return table.read(table.columns)
    if len(arrays := load_arrays(origin)) != 1:
        raise InputError(f"{origin.name} must hold one array, not {len(arrays)}.")
    return next(iter(arrays.values()))
