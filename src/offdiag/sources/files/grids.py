"""A small file of numbers with labels around them: a saved matrix, or costs."""

from typing import Any

from offdiag.errors import InputError
from offdiag.sources.files.delimited import find_separator, first_lines, records
from offdiag.sources.files.formats import reader_for
from offdiag.sources.files.json_files import parse, read_json
from offdiag.sources.files.origin import FileOptions, origins
from offdiag.sources.files.packed import load_arrays, read_numpy, read_workbook, sheet_records


def read_grid(path: Any, options: FileOptions | None) -> tuple[str, Any]:
    """The file's name, and its cells as a list of text records, or as an array or a mapping."""
    found = origins(path, options or FileOptions())
    if len(found) > 1:
        raise InputError(f"{path} matches {len(found)} files. Name one.")
    origin = found[0]
    reader = reader_for(origin)
    if reader is read_numpy:
        arrays = list(load_arrays(origin).values())
        if len(arrays) != 1:
            raise InputError(f"{origin.name} must hold one array, not {len(arrays)}.")
        return origin.name, arrays[0]
    if reader is read_json:
        content = parse(origin.whole_text(), origin.name)
        return origin.name, content if isinstance(content, dict) else tuple(
            content if isinstance(content, list) else []
        )
    if reader is read_workbook:
        return origin.name, sheet_records(origin)
    lines = first_lines(origin)
    separator = find_separator(origin, lines)
    cells = [
        record
        for _, record in records(origin, separator)
        if not record[0].startswith(("sep=", "```"))
    ]
    if all(len(record) == 1 for record in cells):  # Spaces alone, as NumPy and R print.
        cells = [record[0].replace("[", " ").replace("]", " ").split() for record in cells]
    return origin.name, cells
