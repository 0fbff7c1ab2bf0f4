"""Each way of holding a table, as a function from a Polars frame to `data=`."""

import sys
from itertools import count

import pytest

from offdiag.io import files
from offdiag.io.lazy import groups

LIGHT = ["parquet", "csv", "polars"]
HEAVY = ["duckdb", "ibis", "dask", "spark"]


@pytest.fixture(scope="session")
def spark():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        from pyspark.sql import SparkSession

        settings = {
            "spark.driver.bindAddress": "127.0.0.1",
            "spark.driver.host": "127.0.0.1",
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
            "spark.sql.shuffle.partitions": "2",
        }
        session = SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()
    yield session
    session.stop()


@pytest.fixture
def streamed(monkeypatch):
    """Every file counts as too large to hold, and is read in several batches."""
    monkeypatch.setattr(files, "WHOLE_ROWS", 1)
    monkeypatch.setattr(files, "MOST_HELD_BYTES", 0)
    batches = files.FileScan._batches

    def in_parts(scan, columns):
        return (part for batch in batches(scan, columns) for part in batch.iter_slices(2500))

    monkeypatch.setattr(files.FileScan, "_batches", in_parts)


@pytest.fixture
def small_budget(monkeypatch):
    """A few thousand distinct scores are already too many to keep."""
    monkeypatch.setattr(groups, "MOST_SCORES", 2000)
    monkeypatch.setattr(groups, "MOST_EXACT_GROUPS", 100)


@pytest.fixture(params=[*LIGHT, *(pytest.param(name, marks=pytest.mark.heavy) for name in HEAVY)])
def held(request, tmp_path, streamed):
    numbers = count()

    def as_file(frame):
        path = tmp_path / f"{next(numbers)}.{request.param}"
        getattr(frame, f"write_{request.param}")(path)
        return path

    def in_duckdb(frame):
        import duckdb

        return duckdb.connect().from_arrow(frame.to_arrow())

    def in_ibis(frame):
        import ibis

        return ibis.memtable(frame.to_arrow())

    def in_dask(frame):
        import dask.dataframe

        return dask.dataframe.from_pandas(frame.to_pandas(), npartitions=2)

    def in_spark(frame):
        return request.getfixturevalue("spark").createDataFrame(frame.to_arrow())

    engines = {"duckdb": in_duckdb, "ibis": in_ibis, "dask": in_dask, "spark": in_spark}
    return (engines | {"polars": lambda frame: frame.lazy()}).get(request.param, as_file)
