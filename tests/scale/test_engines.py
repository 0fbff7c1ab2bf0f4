"""What is peculiar to one engine: its names, its types and its categories."""

import warnings

import pandas as pd
import polars as pl
import pytest

import offdiag as od

heavy = pytest.mark.heavy
ORDER = ["cold", "warm", "hot"]


@pytest.fixture
def duckdb():
    import duckdb

    return duckdb.connect()


@pytest.fixture
def in_dask():
    import dask.dataframe

    with dask.config.set({"dataframe.convert-string": False}):
        yield lambda frame: dask.dataframe.from_pandas(frame, npartitions=2)


@pytest.fixture(params=["duckdb", "ibis"])
def in_sql(request, duckdb):
    import ibis

    return duckdb.from_df if request.param == "duckdb" else ibis.memtable


def graded(order):
    grades = {"label": [0, 1, 2, 2], "pred": [0, 1, 2, 0], "g": [2, 2, 1, 0]}
    return pd.DataFrame({k: pd.Categorical.from_codes(v, order, True) for k, v in grades.items()})


def assert_graded(data, order):
    ev, whole = (od.evaluate(data=each, by="g") for each in (data, graded(order)))
    assert ev.labels == whole.labels and ev.segments == whole.segments
    assert ev.metric("quadratic_kappa").value == pytest.approx(5 / 13)
    assert len(ev.errors()) == 1


@heavy
def test_columns_that_differ_only_in_case_are_refused_if_used(in_sql):
    data = in_sql(pd.DataFrame({"L": [0, 1, 1], "l": [1, 0, 0], "a": [0, 1, 1], "b": [0, 1, 0]}))
    for columns in [("L", "l"), ("l", "b"), ("a", "L")]:
        with pytest.raises(od.InputError, match="letter case"):
            od.evaluate(*columns, data=data)
    ev = od.evaluate("a", "b", data=data)
    assert len(ev.errors()) == 1
    with pytest.raises(od.InputError, match="letter case"):
        ev.by("l")


@heavy
@pytest.mark.parametrize("order", [ORDER, [3, 1, 2], pd.interval_range(8, 11)], ids=str)
def test_dask_keeps_the_order_of_categories(order, in_dask):
    assert_graded(in_dask(graded(order)), order)


@heavy
def test_dask_keeps_the_order_of_categories_in_parquet(tmp_path):
    import dask.dataframe

    graded(ORDER).to_parquet(tmp_path / "p.parquet")
    assert_graded(dask.dataframe.read_parquet(tmp_path / "p.parquet"), ORDER)


@heavy
def test_duckdb_keeps_the_order_of_an_enum(duckdb):
    assert_graded(duckdb.from_df(graded(ORDER)), ORDER)


def assert_one_error(data):
    ev = od.evaluate(data=data)
    assert ev.accuracy.value == 0.5 and len(ev.errors()) == 1 and str(ev.errors())


@heavy
def test_unused_columns_of_duckdb_may_hold_anything(duckdb):
    import ibis

    odd = "interval 1 month AS i, [interval 1 day] AS s, uuid() AS u, map{'a': 1} AS m"
    query = f"SELECT range AS label, 1 AS pred, {odd} FROM range(2)"
    assert_one_error(duckdb.sql(query))
    table = ibis.memtable({"label": [0, 1], "pred": [1, 1]})
    assert_one_error(table.mutate(i=table["pred"].as_interval("M")))
    left, right = (
        duckdb.sql(f"SELECT range AS k, {c} FROM range(2)") for c in ("k AS label", "1 AS pred")
    )
    joined = left.set_alias("a").join(right.set_alias("b"), "a.k = b.k")
    assert_one_error(joined)
    with pytest.raises(od.InputError, match="several columns"):
        od.evaluate(data=joined, by="k")


@heavy
def test_unused_columns_of_dask_may_hold_anything(in_dask):
    rows = [[0, 1, {"a": 1}, 1, 2], [1, 1, "x", 3, 4]]
    frame = pd.DataFrame(rows, columns=["label", "pred", "mixed", "k", "k"])
    assert_one_error(in_dask(frame))
    mixed = pd.DataFrame({"label": [0, 1, 1, 0], "pred": [0, 0, 0, 0], "m": [1, "a", 2, "b"]})
    assert len(od.evaluate(data=in_dask(mixed)).errors()) == 2
    with pytest.raises(od.InputError, match="mixes types"):
        od.evaluate("m", "pred", data=in_dask(mixed))


@heavy
def test_unused_columns_of_spark_may_hold_anything(spark):
    odd = "interval 1 year AS i, map('a', 1) AS m, NULL AS n, 1 AS k, 2 AS k"
    assert_one_error(spark.sql(f"SELECT id AS label, 1 AS pred, {odd} FROM range(2)"))


def test_ragged_lists_are_refused_by_name():
    data = pl.LazyFrame({"label": [0, 1], "probs": [[0.7, 0.3], [0.1, 0.8, 0.1]]})
    with pytest.raises(od.InputError, match="column 'probs'"):
        od.evaluate(data=data)


@heavy
def test_dask_is_read_without_a_warning(in_dask):
    with warnings.catch_warnings():
        warnings.simplefilter("error", FutureWarning)
        assert_one_error(in_dask(pd.DataFrame({"label": [0, 1], "pred": [1, 1]})))


@pytest.mark.parametrize("dtype, keys", [("Int64", ["0", "1"]), ("boolean", ["False", "True"])])
def test_nullable_labels_keep_their_spelling_in_the_drop_in(dtype, keys):
    from sklearn import metrics

    from offdiag import sklearn

    labels = pd.Series([0, 1, 1]).astype(dtype)
    for module, expected in ((sklearn, keys), (metrics, ["0.0", "1.0"])):
        assert list(module.classification_report(labels, labels, output_dict=True))[:2] == expected


@heavy
def test_columns_may_have_different_categories_and_gaps(in_dask, duckdb):
    label = pd.Categorical(["hot", "cold", "warm", None], ORDER, ordered=True)
    frame = pd.DataFrame({"label": label, "pred": pd.Categorical(["hot", "cold", "cold", "hot"])})
    for data in (in_dask(frame), duckdb.from_df(frame)):
        ev = od.evaluate(data=data, missing="drop")
        assert list(ev.labels) == ORDER and len(ev.errors()) == 1 and str(ev.errors())


def test_total_among_the_ids(held):
    rows = pl.DataFrame(
        {"id": ["1", "2", "3", "TOTAL:"], "label": [0, 1, 1, 1], "pred": [0, 1, 0, 1]}
    )
    with pytest.raises(od.InputError, match="last row"):
        od.evaluate(data=held(rows))
    assert od.evaluate(data=held(rows[:3])).rows == 3


@pytest.mark.heavy
def test_a_first_column_of_dask_may_mix_types():
    import dask
    import dask.dataframe
    import pandas as pd

    rows = pd.DataFrame({"note": ["a", 1, 2.5], "label": [0, 1, 1], "pred": [0, 1, 0]})
    with dask.config.set({"dataframe.convert-string": False}):
        assert od.evaluate(data=dask.dataframe.from_pandas(rows, npartitions=1)).rows == 3
