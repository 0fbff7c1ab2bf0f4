"""The order of a saved categorical, which Polars reads only from its own files."""

from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from typing import IO, Any

import polars as pl

from offdiag.errors import option
from offdiag.sources.files.archives import intact
from offdiag.sources.files.origin import Origin
from offdiag.sources.files.table import FrameTable, Table, readable
from offdiag.wording import quoted


def with_orders(
    origin: Origin, scan: pl.LazyFrame, first_batch: Callable[[IO[bytes]], Any]
) -> Table:
    """pyarrow, which wrote such a file, is loaded only if a column is categorical."""
    with readable(origin.name):
        names = [name for name, kind in scan.collect_schema().items() if kind == pl.Categorical]
    if not names:
        return FrameTable(origin, scan)
    if not find_spec("pyarrow"):
        table = FrameTable(origin, scan)
        table.notes = (
            f"any order of {quoted(names, 4)} not read; install pyarrow or pass "
            f"{option('classes')}",
        )
        return table
    with intact(origin, import_module("pyarrow").ArrowException), origin.binary() as stream:
        batch = first_batch(stream)
    orders = {
        name: pl.Enum(column.dictionary.to_pylist())
        for name, column in (zip(batch.column_names, batch.columns, strict=True) if batch else ())
        if name in names and getattr(column.type, "ordered", False)
    }
    return FrameTable(origin, scan.cast(dict(orders)))


def parquet_batch(stream: IO[bytes]) -> Any:
    file = import_module("pyarrow.parquet").ParquetFile(stream, pre_buffer=False)
    return next(file.iter_batches(1, use_threads=False), None)


def arrow_batch(stream: IO[bytes]) -> Any:
    ipc, is_file = import_module("pyarrow.ipc"), stream.read(6) == b"ARROW1"
    stream.seek(0)
    if not is_file:
        return next(iter(ipc.open_stream(stream)), None)
    file = ipc.open_file(stream)
    return file.get_batch(0) if file.num_record_batches else None
