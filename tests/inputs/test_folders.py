"""Parquet as Spark and its table formats leave it."""

from pathlib import Path

import polars as pl
import pytest
from inputs.reading import cells, refusal

import offdiag as od


@pytest.fixture
def part(write):
    def part(name, **columns):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        pl.DataFrame(columns).write_parquet(name)
        return name

    return part


@pytest.mark.parametrize(
    ("log", "kind"),
    [
        ("_delta_log/0.json", "Delta"),
        ("metadata/v1.metadata.json", "Iceberg"),
        (".hoodie/x", "Hudi"),
    ],
)
def test_a_table_with_a_log_is_refused(log, kind, part):
    names = [part(f"t/day=1/{name}.parquet", label=[0], pred=[1]) for name in ("old", "new")]
    part(f"t/{log}", version=[0])
    for data in ("t", "t/day=1", "t/*/*.parquet", ".", names):
        assert kind in refusal(data=data)
    assert od.evaluate(data=names[1]).rows == 1


def test_folders_above_what_was_given_are_no_columns(part):
    names = [part(f"target=1/run/{name}.parquet", y=[0, 1], pred=[0, 1]) for name in "ab"]
    for data in (names[0], names, "target=1/run", "target=1", "target=1/*/*.parquet"):
        assert od.evaluate(data=data).accuracy.value == 1


def test_folders_below_it_are(part):
    names = [part(f"t/label={label}/0.parquet", pred=["cat"]) for label in ("cat", "dog")]
    for data in ("t", "t/label=*/*.parquet", names, ["t/label=cat", "t/label=dog"]):
        assert cells(od.evaluate(data=data)) == {("cat", "cat"): 1, ("dog", "cat"): 1}


def sparse(indices, values, size=3):
    return {"type": 0, "size": size, "indices": indices, "values": values}


DENSE = {"type": 1, "size": None, "indices": None, "values": [0.7, 0.2, 0.1]}


@pytest.mark.parametrize("first", [DENSE, sparse([0, 1], [0.7, 0.3])])
def test_sparse_vectors_keep_their_indices(first, part):
    vectors = [first, sparse([1, 2], [0.2, 0.8]), sparse([0, 1], [0.4, 0.6])]
    ev = od.evaluate(data=part("p.parquet", label=[0, 2, 1], probability=vectors))
    assert ev.accuracy.value == 1


@pytest.mark.parametrize(
    "vector",
    [
        sparse([3], [1.0]),
        sparse([1, 1], [0.5, 0.5]),
        sparse([0], [1.0], 4),
        sparse([0], [0.5, 0.5]),
    ],
)
def test_a_faulty_vector(vector, part):
    assert "row 2" in refusal(data=part("p.parquet", label=[0, 1], probability=[DENSE, vector]))
