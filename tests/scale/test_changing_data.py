"""Data that changes between two reads is refused, never mixed."""

import polars as pl
import pytest
from scale.tables import CLASSES, SMALL, P

import offdiag as od
from offdiag.io.formats.stored import FrameTable
from offdiag.io.lazy.engines import EngineScan

SAID = {"actual": "animal", "predicted": "said"}
ALL_RIGHT = SMALL.with_columns(said="animal")


@pytest.mark.parametrize("size", ["held", "streamed"])
def test_a_file_rewritten_during_the_read(size, tmp_path, monkeypatch, request):
    if size == "streamed":
        request.getfixturevalue("streamed")
    path, batches = tmp_path / "p.parquet", FrameTable.batches
    SMALL.write_parquet(path)

    def interrupted(table, columns):
        for batch in batches(table, columns, 400):
            yield batch
            ALL_RIGHT.write_parquet(path)

    monkeypatch.setattr(FrameTable, "batches", interrupted)
    with pytest.raises(od.InputError, match="has changed"):
        od.evaluate(data=path, **SAID)


@pytest.fixture(params=["polars", pytest.param("duckdb", marks=pytest.mark.heavy)])
def live(request, tmp_path):
    """A table, and a function that replaces its rows."""
    if request.param == "polars":
        SMALL.write_csv(path := tmp_path / "p.csv")
        return pl.scan_csv(path), lambda frame: frame.write_csv(path)
    import duckdb

    database = duckdb.connect()
    database.from_arrow(SMALL.to_arrow()).create("t")

    def update(frame):
        database.execute("DELETE FROM t")
        database.from_arrow(frame.to_arrow()).insert_into("t")

    return database.table("t"), update


@pytest.mark.parametrize(
    ("options", "changed", "later"),
    [
        (SAID, ALL_RIGHT, lambda ev: ev.by("site")),
        (SAID, SMALL.with_columns(said=pl.lit("ant")), lambda ev: ev.errors().to_dict()),
        (SAID, ALL_RIGHT, lambda ev: od.compare(ev, ev)),
        (P, SMALL.with_columns(p="q"), lambda ev: ev.by("site")),
        (SAID | {"weights": "w"}, SMALL.with_columns(w="p"), lambda ev: ev.by("site")),
    ],
    ids=["labels", "errors", "compare", "scores", "weights"],
)
def test_a_table_updated_before_a_later_question(live, options, changed, later):
    data, update = live
    ev = od.evaluate(data=data, **options)
    later(ev)
    update(changed)
    with pytest.raises(od.InputError, match="other rows"):
        later(ev)


def test_a_table_updated_between_the_scans_of_one_report(live, monkeypatch):
    (data, update), grouped = live, EngineScan.grouped

    def then_updated(*arguments):
        groups = grouped(*arguments)
        update(SMALL.with_columns(pl.col("animal").reverse()))
        return groups

    monkeypatch.setattr(EngineScan, "grouped", then_updated)
    with pytest.raises(od.InputError, match="other rows"):
        od.evaluate("animal", False, probabilities=[f"p_{c}" for c in CLASSES], data=data)
