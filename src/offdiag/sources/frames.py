"""Predictions in a data frame that is in memory, or in a dict of columns."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from offdiag.errors import InputError, option
from offdiag.sources import columns as naming
from offdiag.sources.coding import code, plain
from offdiag.sources.columns import Choice
from offdiag.sources.containers import check_alignment, is_a, settle, shape_of, to_array
from offdiag.sources.found import check_found
from offdiag.sources.inputs import Checked, Inputs, Options
from offdiag.types import Array, Label


class FrameDetails:
    """A snapshot of a frame's columns."""

    def __init__(self, columns: Mapping[Any, Any]) -> None:
        self._columns = {str(name): _snapshot(column) for name, column in columns.items()}
        self.columns = [name for name in self._columns if not naming.is_index(name)]

    def column(self, name: str) -> Any:
        return self._columns[name]

    def records(self, rows: Array, names: list[str]) -> list[dict[str, Any]]:
        picked = {name: _picked(self._columns[name], rows) for name in names}
        return [{name: values[i] for name, values in picked.items()} for i in range(len(rows))]


def _snapshot(column: Any) -> Any:
    if is_a(column, "pandas", "Series"):
        return column.copy()
    if is_a(column, "polars", "Series") or is_a(column, "pyarrow", "Array", "ChunkedArray"):
        return column
    return list(column) if isinstance(column, list | tuple) else np.array(to_array(column))


def _picked(column: Any, rows: Array) -> list[Any]:
    if isinstance(column, list):
        return [column[row] for row in rows]
    taken = (
        column.gather(rows)
        if is_a(column, "polars", "Series")
        else column[rows]
        if isinstance(column, np.ndarray)
        else column.take(rows)
    )
    return list(
        taken.to_pylist()
        if hasattr(taken, "to_pylist")
        else taken.to_list()
        if hasattr(taken, "to_list")
        else taken.tolist()
    )


def columns_of(data: Any) -> dict[Any, Any]:
    """A frame's columns by name, each in its own library's container."""
    if isinstance(data, Mapping):
        return dict(data)
    if isinstance(data, list) and data and all(isinstance(row, Mapping) for row in data):
        return {
            key: [row.get(key) for row in data]
            for key in dict.fromkeys(k for row in data for k in row)
        }
    if isinstance(data, np.ndarray):
        names = data.dtype.names
    else:
        names = getattr(data, "column_names", getattr(data, "columns", None))
    if names is None:
        raise InputError(
            f"data must be a data frame, a dict of columns or a path, not {type(data).__name__}."
        )
    if len(set(names)) < len(names):
        raise InputError("data has several columns of one name. Rename them.")
    return {name: data[name] for name in names}


def read_frame(data: Any, given: Choice, arrays: Mapping[str, Any], options: Options) -> Checked:
    """`given` names columns; `arrays` are those roles that were passed as data of their own."""
    own = columns_of(data)
    loose = {f"({role})": value for role, value in arrays.items()}
    columns = own | loose
    given = replace(given, **{role: [f"({role})"] for role in arrays})  # type: ignore[arg-type]
    if options.multilabel:
        given = naming.label_families(given, list(columns))

    def labels_in(name: Any) -> list[Label]:
        column = settle(columns[name], str(name))
        if len(shape_of(column)) > 1 or options.multilabel or not shape_of(column)[0]:
            return []
        return [label for label in code(column).values if label is not None]

    choice = naming.choose(given, list(columns), "the data", labels_in)
    if not choice.ids:
        free = [name for name in own if name not in choice.columns]
        choice = replace(choice, ids=naming.find_role("ids", free, "the data"))
    check_alignment({str(name): columns[name] for name in choice.columns})

    def one(role: str, names: Sequence[Any]) -> Any:
        if len(names) > 1 and role in ("weights", "ids", "cluster"):
            raise InputError(f"{option(role)} takes one column, not {len(names)}.")
        if len(names) > 1:
            return {name: columns[name] for name in names}
        return columns[names[0]] if names else None

    roles = ("actual", "predicted", "scores", "weights", "ids", "cluster")
    inputs = Inputs(
        **{role: one(role, getattr(choice, role)) for role in roles},
        kind=choice.kind,
        by={str(name): columns[name] for name in choice.by},
        details=FrameDetails(own),
    )
    if len(choice.scores) == 1 and choice.scores[0] in own:
        scores = settle(inputs.scores, choice.kind)
        names = [plain(choice.scores[0])] if len(shape_of(scores)) == 1 else None
        inputs = replace(inputs, scores=scores, score_names=names)
    return check_found(inputs, options, given, choice, None)
