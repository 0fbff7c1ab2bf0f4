"""The same awkward rows give the same result, or the same refusal, on every route."""

import math
import re

import numpy as np
import polars as pl
import pytest

import offdiag as od
from offdiag.io import files
from offdiag.io.formats.stored import PEEKED_ROWS
from offdiag.io.lazy import scan

ROLES = {"label": "actual", "pred": "predicted", "prob": "probabilities"}
HEAVY = ["duckdb"]
ROUTES = ["arrays", "lists", "pandas", "polars", "lazy", "csv", "parquet", "jsonl"]
ROUTES += ["large csv", "large parquet"]


@pytest.fixture(params=[*ROUTES, *(pytest.param(name, marks=pytest.mark.heavy) for name in HEAVY)])
def route(request):
    return request.param


@pytest.fixture
def evaluate(route, tmp_path, monkeypatch):
    if route.startswith("large"):
        monkeypatch.setattr(files, "WHOLE_ROWS", 1)
        monkeypatch.setattr(files, "MOST_HELD_BYTES", 0)

    def by_route(columns, **options):
        frame, kind = pl.DataFrame(columns), route.split()[-1]
        if route == "arrays":
            arrays = {ROLES[name]: frame[name].to_numpy() for name in ROLES if name in frame}
            by = {"by": frame[options["by"]].to_numpy()} if "by" in options else {}
            return od.evaluate(**arrays, **options | by)
        if kind in ("csv", "parquet", "jsonl"):
            data = tmp_path / f"p.{kind}"
            getattr(frame, f"write_{kind.replace('jsonl', 'ndjson')}")(data)
        elif route == "duckdb":
            import duckdb

            data = duckdb.connect().from_arrow(frame.to_arrow())
        else:
            held = {"lists": frame.to_dicts, "pandas": frame.to_pandas, "lazy": frame.lazy}
            data = held.get(route, frame.clone)()
        return od.evaluate(data=data, **options)

    return by_route


def table(*rows):
    return {"label": [row[0] for row in rows], "pred": [row[1] for row in rows]}


def with_sums(rows, parts=1):
    part = [(row % 2, int(row % 3 == 0)) for row in range(rows)]
    return table(*[*part, tuple(map(sum, zip(*part, strict=True)))] * parts)


PETS = [("cat", "cat"), ("dog", "cat"), ("dog", "dog")]
YES_NO = [("yes", "Yes"), ("yes", "yes"), ("no", " no"), ("no", "no"), ("no", "yes")]
TWINS = table(("cat", "cat"), ("Cat", "cat"))
NAMIBIA = table(("EU", "NA"), ("EU", "EU"), ("US", "US"))
READ = {
    "case and spaces": (table(*YES_NO), {}, {"no": [2, 1], "yes": [0, 2]}),
    "each side its own case": (table(("A1", "a1"), ("B1", "a1")), {}, {"A1": [1, 0], "B1": [1, 0]}),
    "case minded": (table(("no", "No")), {"match_case": True}, {"No": [0, 0], "no": [1, 0]}),
    "case ignored": (TWINS, {"ignore_case": True}, {"Cat": [2]}),
    "both cases listed": (TWINS, {"classes": ["Cat", "cat"]}, {"Cat": [0, 1], "cat": [0, 1]}),
    "letters": (table(("a", "A"), ("A", "A")), {}, {"A": [1, 0], "a": [1, 0]}),
    "composition": (table(("é", "e\u0301"), ("x", "x\u00a0")), {}, {"x": [1, 0], "é": [0, 1]}),
    "listed decomposed": (table(("é", "é")), {"classes": ["e\u0301"]}, {"é": [1]}),
    "padded options": (
        table((" lo", " hi"), (" hi", "hi")),
        {"classes": [" lo", " hi"], "positive": " hi"},
        {"lo": [0, 1], "hi": [0, 1]},
    ),
    "numbers as text": (table(("1", "1.0"), ("0", "0.0")), {}, {"0": [1, 0], "1": [0, 1]}),
    "leading zeros": (table(("007", "7"), ("7", "7")), {}, {"007": [0, 1], "7": [0, 1]}),
    "NA listed": (
        NAMIBIA,
        {"classes": ["EU", "NA", "US"]},
        {"EU": [1, 1, 0], "NA": [0, 0, 0], "US": [0, 0, 1]},
    ),
    "None": (table(("None", "x"), ("x", "x")), {}, {"None": [0, 1], "x": [0, 1]}),
    "a class named total": (
        table(*[("date", "date"), ("total", "total")] * 20),
        {},
        {"date": [20, 0], "total": [0, 20]},
    ),
    "a large label": (table(*[(1, 1)] * 9, (99, 99)), {}, {"1": [9, 0], "99": [0, 1]}),
    "sums listed": (
        table(*[(1, 1)] * 9, (9, 9)),
        {"classes": [1, 9]},
        {"1": [9, 0], "9": [0, 1]},
    ),
}
REFUSED = {
    "both cases": (TWINS, "differ only in letter case"),
    "blank": (table(*PETS, ("cat", " ")), "predicted label is missing in 1 row"),
    "spreadsheet error": (table(*PETS, ("#N/A", "cat")), "actual label is missing in 1 row"),
    "NA on one side": (NAMIBIA, "predicted label is missing in 1 row"),
    "nothing shared": (table(*[("a", "x"), ("b", "y")] * 5), "No label is on both sides"),
    "words and digits": (table(("cat", "0"), ("dog", "1")), "mix numbers and text"),
    "Total": (table(*PETS, ("Total", "Total")), "last row"),
    "Total, far down": (table(*PETS * PEEKED_ROWS, ("Total", "Total")), "last row"),
    "subtotals": (table(*[*PETS * 10, ("Total", "Total")] * 3), "last row"),
    "sums": (with_sums(30), "last row"),
    "sums, far down": (with_sums(PEEKED_ROWS + 2), "last row"),
    "sums of each part": (with_sums(30, parts=2), "last row"),
    "counts": (table(*[(0, 1), (1, 1)] * 10, (20, 20)), "last row"),
}


@pytest.mark.parametrize("case", READ)
def test_rows_that_are_read(case, evaluate):
    columns, options, expected = READ[case]
    matrix = evaluate(columns, **options).matrix
    labels = [str(label) for label in matrix.labels]
    counts = dict(zip(labels, matrix.tolist(), strict=True))
    order = [labels.index(label) for label in expected]
    assert {label: [row[at] for at in order] for label, row in counts.items()} == expected


@pytest.mark.parametrize("case", REFUSED)
def test_rows_that_are_refused(case, evaluate):
    columns, cause = REFUSED[case]
    with pytest.raises(od.InputError, match=re.escape(cause)):
        evaluate(columns)


@pytest.mark.parametrize("column", ["id", "fold"])
@pytest.mark.parametrize("rows", [8, PEEKED_ROWS + 2])
def test_total_in_another_column(column, rows, evaluate, route):
    if route == "arrays" or (route, column) == ("large parquet", "fold"):
        return  # They have no other column, or read none that is not needed.
    labels = table(*[(0, 1), (1, 1)] * (rows // 2), (1, 1))
    with pytest.raises(od.InputError, match="last row"):
        evaluate({column: [*map(str, range(rows)), "Total"]} | labels)
    assert (
        evaluate({column: [*map(str, range(rows)), "Total"]} | labels, classes=[0, 1]).rows
        == rows + 1
    )
    assert (
        evaluate({column: [*(f"w{at}" for at in range(rows)), "total"]} | labels).rows == rows + 1
    )


@pytest.mark.parametrize(
    ("weight", "cause"), [(-1.0, "negative"), (None, "missing"), (0.5, "not counts")]
)
def test_faulty_weights_that_a_sum_would_hide(weight, cause, evaluate, route):
    weights = [3.0, weight, weight]
    with pytest.raises(od.InputError, match=f"{cause}.* in 2 rows"):
        evaluate(
            table(*[(1, 1)] * 3) | {"w": weights},
            weights=weights if route == "arrays" else "w",
            weights_are="counts",
        )


def test_spaces_around_a_segment(evaluate):
    ev = evaluate(table(*PETS) | {"site": ["east", " east ", "west"]}, by="site")
    assert {s["value"]: s["rows"] for s in ev.to_dict()["segments"]} == {"east": 2, "west": 1}


def test_half_precision(evaluate, route):
    if route not in ("arrays", "pandas", "polars", "lazy", "parquet", "large parquet"):
        return  # The others have no such type.
    ev = evaluate({"label": [1, 0], "prob": np.array([0, 0.5], np.float16)})
    in_arrays = od.evaluate([1, 0], probabilities=np.array([0, 0.5], np.float16))
    assert ev.log_loss.value == pytest.approx(in_arrays.log_loss.value)
    assert ev.log_loss.value > math.log(2)


@pytest.mark.parametrize("last", [0, -1], ids=["repeated", "distinct"])
def test_the_note_on_an_id_that_repeats_far_down(last, evaluate, route):
    rows = PETS * PEEKED_ROWS
    ev = evaluate(table(*rows) | {"id": [*range(len(rows) - 1), last]})
    expected = last == 0 and route != "arrays"
    assert ("'id' repeats" in str(ev.to_dict()["input"]["notes"])) == expected


def test_too_many_ids_to_check_are_mentioned(monkeypatch):
    monkeypatch.setattr(scan, "IDS_AT_ONCE", 2)
    ev = od.evaluate(data=pl.LazyFrame(table(*PETS) | {"id": [1, 2, 3]}))
    assert "not checked for repeats" in str(ev.to_dict()["input"]["notes"])


def test_two_cases_in_different_batches_are_refused():
    accumulator = od.Accumulator()
    accumulator.update(["no"], ["Yes"])
    accumulator.update(["yes"], ["yes"])
    with pytest.raises(od.InputError, match="letter case"):
        accumulator.evaluate()


def test_one_batch_says_nothing_about_the_labels():
    accumulator = od.Accumulator()
    accumulator.update(["a", "total"], ["A", "NA"])
    accumulator.update(["A", "NA", "total"], ["A", " NA", "total"])
    assert accumulator.evaluate().accuracy.value == 3 / 5
