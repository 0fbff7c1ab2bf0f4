"""A PySpark or Dask DataFrame, a DuckDB relation, an Ibis table or a Polars LazyFrame."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import polars as pl

from offdiag.errors import InputError
from offdiag.sources.engines import natives
from offdiag.sources.engines.scan import ROWS, Field, Frame, Query, Scan, nw
from offdiag.sources.files.forks import check_not_forked
from offdiag.sources.files.table import PEEKED_ROWS


class EngineScan(Scan):
    """Only the columns that are used are read, so the others may hold anything."""

    def __init__(self, data: Any) -> None:
        check_not_forked()
        self._data, self.columns = data, natives.column_names(data)
        plain = [f"column{at}" for at in range(len(self.columns))]
        unclear = natives.unclear_names(data, self.columns)
        self._plain = {n: p for n, p in zip(self.columns, plain, strict=True) if n not in unclear}
        self._frame = natives.as_frame(data, plain)
        self._head = self.head = pl.DataFrame()
        self._peeked: list[str] = []

    @property
    def shown(self) -> list[str]:
        return list(self._plain)

    def peek(self, columns: Sequence[str]) -> None:
        if set(columns) <= set(self._peeked):
            return
        check_not_forked()
        for name in columns:
            if name not in self._plain:
                raise InputError(
                    f"data has several columns named {name!r}, or so named but for letter case, "
                    "which the engine cannot tell apart. Rename them before they reach it."
                )
        names = list(dict.fromkeys([*self._peeked, *columns]))
        chosen = self._frame.select(self._plain[name] for name in names)
        self._head = natives.first_rows(chosen, PEEKED_ROWS)
        if not len(self._head):
            raise InputError("There are no rows to evaluate: data is empty.")
        self.head = self._head.rename(dict(zip(self._head.columns, map(str, names), strict=True)))
        self._peeked = names

    def in_order(self, column: str, values: pl.Series) -> Any:
        order = natives.categories(self._frame, self._plain[column])
        return values if order is None else natives.categorical(values, order)

    def grouped(self, query: Query, most: int) -> pl.DataFrame | None:
        table = natives.collected(query.grouped(self._fields(query)).head(most + 1))
        return table if len(table) <= most else None

    def top(self, query: Query, by: str, count: int) -> pl.DataFrame:
        rows = query.prepared(natives.comparable(self._fields(query))).top_k(count, by=by)
        return natives.collected(rows, mixed_as_text=True)

    def head_fields(self, query: Query) -> Frame:
        self.peek([field.column for field in query.fields.values()])
        frame: Frame = nw.from_native(self._head.lazy())
        return frame.select(**self._columns(query))

    def repeats(self, column: str) -> tuple[int, list[Any]]:
        query = Query({"id": Field(column)}, keys=["id"])
        repeated = query.grouped(self._fields(query)).filter(nw.col(ROWS) > 1)
        if not len(some := natives.collected(repeated.head(3))):
            return 0, []
        rows = natives.collected(repeated.select((nw.col(ROWS) - 1).sum())).item()
        return int(rows), list(some["id"])

    def is_same(self, other: Scan) -> bool:
        return isinstance(other, EngineScan) and other._data is self._data

    def _fields(self, query: Query) -> Frame:
        check_not_forked()
        return self._frame.select(**self._columns(query))

    def _columns(self, query: Query) -> dict[str, nw.Expr]:
        return {name: self._read(field) for name, field in query.fields.items()}

    def _read(self, field: Field) -> nw.Expr:
        column = nw.col(self._plain[field.column])
        if not field.number:
            return column
        sample = self.first(field.column)
        if field.item is not None and isinstance(sample.dtype, pl.List | pl.Array):
            if isinstance(sample.dtype, pl.Array):
                column = column.cast(nw.List(nw.Float64))
            whole = column.list.len() == len(sample.drop_nulls()[0])  # Others count as missing.
            return nw.when(whole).then(column).list.get(field.item).cast(nw.Float64)
        if not (sample.dtype.is_numeric() or sample.dtype in (pl.Boolean, pl.Null)):
            raise InputError(
                f"Column {field.column!r} must hold numbers, not {sample.dtype}. Cast it first."
            )
        return column.cast(nw.Float64)
