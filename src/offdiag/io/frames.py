"""Predictions in a data frame that is in memory, or in a dict of columns."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from offdiag.errors import InputError
from offdiag.io.columns import (
    ROLES,
    Choice,
    check_one_column,
    choose,
    find_role,
    is_index,
    label_families,
)
from offdiag.io.reader import check_found
from offdiag.types import Array, Label
from offdiag.validate.coding import code, plain
from offdiag.validate.containers import (
    check_alignment,
    check_polars_runs,
    column_names,
    is_a,
    settle,
    shape_of,
    to_array,
)
from offdiag.validate.forks import check_not_forked
from offdiag.validate.inputs import Checked, Inputs, Options
from offdiag.validate.labels import labels_of
from offdiag.validate.shapes import holds_lists, settled_actual

SOURCE = "the data"
_REPEATED = object()
"""Stands for a column whose name another has too. It may be there, but not be used."""


class FrameDetails:
    """A snapshot of a frame's columns."""

    def __init__(self, columns: Mapping[Any, Any], rows: int) -> None:
        self._columns = {
            str(name): _snapshot(column)
            for name, column in columns.items()
            if _length(column) == rows and not is_index(name)
        }
        self.columns = list(self._columns)

    def column(self, name: str) -> Any:
        return self._columns[name]

    def records(self, rows: Array, names: list[str]) -> list[dict[str, Any]]:
        picked = {name: _picked(self._columns[name], rows) for name in names}
        return [{name: values[i] for name, values in picked.items()} for i in range(len(rows))]


def _length(column: Any) -> int | None:
    """None for what a dict holds beside its columns, such as the name of the run."""
    if isinstance(column, list | tuple) or is_a(column, "pyarrow", "Array", "ChunkedArray"):
        return len(column)
    return next(iter(getattr(column, "shape", ())), None)


def _snapshot(column: Any) -> Any:
    """Numbers may lie in an array that the caller can overwrite; Arrow's text cannot."""
    if is_a(column, "pandas", "Series"):
        return column.copy()
    if is_a(column, "polars", "Series"):
        check_not_forked()
        return column[np.arange(len(column))] if column.dtype.is_numeric() else column.clone()
    if is_a(column, "pyarrow", "Array", "ChunkedArray"):
        return column if "string" in str(column.type) else column.take(np.arange(len(column)))
    return list(column) if isinstance(column, list | tuple) else np.array(to_array(column))


def _picked(column: Any, rows: Array) -> list[Any]:
    if isinstance(column, list):
        return [column[row] for row in rows]
    if is_a(column, "polars", "Series"):
        check_not_forked()
        return list(column.alias("").gather(rows).to_list())
    if is_a(column, "pyarrow", "Array", "ChunkedArray"):
        return list(column.take(rows).to_pylist())
    return list(column.take(rows, axis=0).tolist())


def columns_of(data: Any) -> dict[Any, Any]:
    """A frame's columns by name, each in its own library's container."""
    return {name: column for name, column in _named(data) if column is not _REPEATED}


def _named(data: Any) -> list[tuple[Any, Any]]:
    if isinstance(data, Mapping):
        return list(data.items())
    if isinstance(data, list) and data and all(isinstance(row, Mapping) for row in data):
        keys = dict.fromkeys(key for row in data for key in row)
        return [(key, [row.get(key) for row in data]) for key in keys]
    if is_a(data, "pandas", "DataFrame"):  # An index with a name is a column too.
        levels = [name for name in data.index.names if name is not None and name not in data]
        if levels:
            data = data.assign(**{str(name): data.index.get_level_values(name) for name in levels})
    if isinstance(data, np.ndarray):
        names = data.dtype.names
    else:
        names = getattr(data, "column_names", getattr(data, "columns", None))
    if names is None:
        raise InputError(
            f"data must be a data frame, a dict of columns or a path, not {type(data).__name__}."
        )
    times = Counter(names)
    return [(name, data[name] if times[name] == 1 else _REPEATED) for name in names]


def read_frame(data: Any, given: Choice, arrays: Mapping[str, Any], options: Options) -> Checked:
    """`given` names columns; `arrays` are those roles that were passed as data of their own."""
    check_polars_runs(data)
    named = _named(data)
    own = {name: column for name, column in named if column is not _REPEATED}
    columns = own | {f"({role})": value for role, value in arrays.items()}
    loose: dict[str, Any] = {role: [f"({role})"] for role in arrays}
    headers = [*(name for name, _ in named), *(f"({role})" for role in arrays)]

    def column(name: Any) -> Any:
        if name not in columns:
            raise InputError(f"data has several columns named {name!r}. Rename one.")
        return columns[name]

    def labels_in(name: Any) -> list[Label]:
        return _labels_in(column(name), name)

    given = replace(given, **loose)
    if options.multilabel:
        given = label_families(given, headers)
    choice = choose(given, headers, SOURCE, labels_in, all_labels_in=labels_in)
    if not choice.ids:
        free = [name for name in own if name not in choice.columns and _length(own[name])]
        choice = replace(choice, ids=find_role("ids", free, SOURCE))
    check_alignment(
        {f"data[{n!r}]" if n in own else str(n).strip("()"): column(n) for n in choice.columns}
    )
    inputs = Inputs(
        **{role: _of_role(role, getattr(choice, role), columns) for role in ROLES if role != "by"},
        kind=choice.kind,
        by={str(name): columns[name] for name in choice.by},
    )
    rows = shape_of(settled_actual(inputs, options.multilabel))[0]
    inputs = replace(inputs, details=FrameDetails(own, rows))
    if len(choice.scores) == 1 and choice.scores[0] in own:
        scores = settle(inputs.scores, choice.kind, rows)
        names = [plain(choice.scores[0])] if len(shape_of(scores)) == 1 else None
        inputs = replace(inputs, scores=scores, score_names=names or column_names(inputs.scores))
    return check_found(inputs, options, given, choice, None)


def _labels_in(given: Any, name: Any) -> list[Label]:
    column = settle(given, str(name))
    if len(shape_of(column)) > 1 or holds_lists(column):
        return []
    return labels_of(code(column))


def _of_role(role: str, names: Sequence[Any], columns: Mapping[Any, Any]) -> Any:
    check_one_column(role, names)
    if len(names) > 1:
        return {name: to_array(settle(columns[name], str(name))) for name in names}
    return columns[names[0]] if names else None
