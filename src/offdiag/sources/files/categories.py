"""The order of a saved categorical, which Polars reads only from its own files."""

from collections.abc import Callable, Iterator
from importlib import import_module
from importlib.util import find_spec
from itertools import islice
from typing import IO, Any

import polars as pl

from offdiag.errors import option
from offdiag.sources.files.archives import intact
from offdiag.sources.files.origin import Origin
from offdiag.sources.files.table import FrameTable, Table, readable
from offdiag.wording import quoted

Samples = Callable[[IO[bytes], list[str]], Iterator[Any]]
"""Gives an Arrow batch from each part of a file that may have categories of its own."""


def with_orders(origin: Origin, scan: pl.LazyFrame, samples: Samples) -> Table:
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
    found: dict[str, set[tuple[str, ...]]] = {name: set() for name in names}
    with intact(origin, import_module("pyarrow").ArrowException), origin.binary() as stream:
        for batch in samples(stream, names):
            for name in found.keys() & batch.column_names:
                if getattr(batch[name].type, "ordered", False):
                    found[name].add(tuple(batch[name].dictionary.to_pylist()))
    agreed = {name: orders.pop() for name, orders in found.items() if len(orders) == 1}
    return FrameTable(origin, scan.cast({name: pl.Enum(order) for name, order in agreed.items()}))


def parquet_samples(stream: IO[bytes], names: list[str]) -> Iterator[Any]:
    file = import_module("pyarrow.parquet").ParquetFile(stream, pre_buffer=False)
    for group in range(file.num_row_groups):
        yield from islice(file.iter_batches(1, [group], names, use_threads=False), 1)


def arrow_samples(stream: IO[bytes], _: list[str]) -> Iterator[Any]:
    ipc, is_file = import_module("pyarrow.ipc"), stream.read(6) == b"ARROW1"
    stream.seek(0)
    if not is_file:
        yield from ipc.open_stream(stream)
    elif (file := ipc.open_file(stream)).num_record_batches:
        yield file.get_batch(0)
