"""What `show` stands for: columns of the data by name, or the values themselves."""

from collections.abc import Mapping, Set
from typing import Any

from offdiag.analysis.evidence import Evidence
from offdiag.analysis.mistakes import other_columns
from offdiag.errors import InputError
from offdiag.sources.alignment import check_alignment
from offdiag.sources.containers import is_a
from offdiag.sources.frames import FrameDetails, columns_of
from offdiag.tally.rows import Details, Rows
from offdiag.wording import counted


def shown_columns(show: Any, evidence: Evidence, rows: Rows) -> tuple[Details | None, list[str]]:
    """The table to take values from, and which of its columns."""
    if isinstance(show, str | int):
        return rows.details, other_columns(evidence, rows, [show])
    length = rows.input_length or len(rows)
    if isinstance(show, Mapping) or hasattr(show, "columns") or hasattr(show, "column_names"):
        columns = columns_of(show)
    elif _are_names(show, rows.details.columns if rows.details else [], length):
        return rows.details, other_columns(evidence, rows, list(show))
    else:
        columns = {getattr(show, "name", None) or "value": show}
    for column in columns.values():
        if (size := _size(column)) != length:
            raise InputError(
                f"show has {counted(size, 'value')} for {counted(length, 'row')}. Give one for "
                "each row, in the same order, or the names of columns of the data."
            )
        check_alignment({"actual": rows.index, "show": column})
    arrays = {name: c if hasattr(c, "__array__") else list(c) for name, c in columns.items()}
    details = FrameDetails(arrays, length)
    return details, details.columns


def _are_names(show: Any, known: list[str], length: int) -> bool:
    if is_a(show, "pandas", "Series") or (size := _size(show)) > len(known):
        return False
    return size != length or all(isinstance(each, str) and each in known for each in show)


def _size(column: Any) -> int:
    try:
        if not isinstance(column, str | bytes | Set | Mapping):
            return len(column)
    except TypeError:
        pass
    raise InputError(
        f"show takes names of columns, or a value for each row, not a {type(column).__name__}."
    )
