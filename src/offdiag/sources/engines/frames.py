"""A PySpark or Dask DataFrame, a DuckDB relation, an Ibis table or a Polars LazyFrame."""

from __future__ import annotations

from typing import Any

import polars as pl

from offdiag.errors import InputError
from offdiag.sources.engines.scan import ROWS, Field, Frame, Query, Scan, nw
from offdiag.sources.files.table import PEEKED_ROWS


class EngineScan(Scan):
    def __init__(self, data: Any) -> None:
        self._data = data
        frame: Frame = nw.from_native(data)
        self.columns = list(data.columns) if frame.implementation.is_dask() else frame.columns
        if len(set(self.columns)) < len(self.columns):
            raise InputError("data has several columns of one name. Rename them.")
        self._plain = {name: f"column{at}" for at, name in enumerate(self.columns)}
        self._frame = _renamed(frame, self._plain)
        kinds = zip(self.columns, self._frame.collect_schema().dtypes(), strict=True)
        bulky = (nw.List, nw.Array, nw.Struct, nw.Binary, nw.Unknown)  # Embeddings and images.
        self._peek([name for name, kind in kinds if kind not in bulky] or self.columns)

    def first(self, column: str) -> pl.Series:
        if column not in self.head.columns:
            self._peek([*self.head.columns, column])
        return super().first(column)

    def grouped(self, query: Query, most: int) -> pl.DataFrame | None:
        table = _collected(query.grouped(self._fields(query)).head(most + 1))
        return table if len(table) <= most else None

    def top(self, query: Query, by: str, count: int) -> pl.DataFrame:
        return _collected(query.prepared(self._fields(query)).top_k(count, by=by))

    def head_fields(self, query: Query) -> Frame:
        columns = self._columns(query)  # First, since it may add to the head.
        frame: Frame = nw.from_native(self._head.lazy())
        return frame.select(**columns)

    def repeats(self, column: str) -> tuple[int, list[Any]]:
        query = Query({"id": Field(column)}, keys=["id"])
        repeated = query.grouped(self._fields(query)).filter(nw.col(ROWS) > 1)
        if not len(some := _collected(repeated.head(3))):
            return 0, []
        return int(_collected(repeated.select((nw.col(ROWS) - 1).sum())).item()), list(some["id"])

    def is_same(self, other: Scan) -> bool:
        return isinstance(other, EngineScan) and other._data is self._data

    def _peek(self, columns: list[str]) -> None:
        self._head = _first_rows(self._frame.select(self._plain[name] for name in columns))
        if not len(self._head):
            raise InputError("There are no rows to evaluate: data is empty.")
        self.head = self._head.rename(dict(zip(self._head.columns, columns, strict=True)))

    def _fields(self, query: Query) -> Frame:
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


def _renamed(frame: Frame, names: dict[str, str]) -> Frame:
    """By position on Spark and DuckDB, which read a dot or a star in a name as syntax."""
    native, engine = frame.to_native(), frame.implementation
    if engine.is_duckdb():
        native = native.project(", ".join(f"#{i} AS {n}" for i, n in enumerate(names.values(), 1)))
    elif engine.is_spark_like():
        native = _vectors_as_lists(native.toDF(*names.values()))
    else:
        return frame.rename(names)
    renamed: Frame = nw.from_native(native)
    return renamed


def _vectors_as_lists(frame: Any) -> Any:
    """MLlib's models give their probabilities as vectors, which SQL cannot index."""
    for name in [name for name, kind in frame.dtypes if kind == "vector"]:
        from pyspark.ml.functions import vector_to_array

        frame = frame.withColumn(name, vector_to_array(frame[name]))
    return frame


def _first_rows(frame: Frame) -> pl.DataFrame:
    if frame.implementation.is_dask():  # Its head would compute every partition.
        first = _collected(nw.from_native(frame.to_native().partitions[0]).head(PEEKED_ROWS))
        if len(first):
            return first
    return _collected(frame.head(PEEKED_ROWS))


def _collected(frame: Frame) -> pl.DataFrame:
    streaming = {"engine": "streaming"} if frame.implementation.is_polars() else {}
    table: pl.DataFrame = frame.collect(backend="polars", **streaming).to_native()
    return table
