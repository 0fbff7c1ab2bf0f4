"""Large files and every engine give what the same columns give in memory."""

import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scale.tables import CLASSES, LARGE, SMALL, assert_same
from sklearn import metrics

import offdiag as od


def test_labels_with_gaps_and_odd_column_names(held):
    names = {"animal": "a.b `c`", "said": "*", "site": '^s"$'}
    table = SMALL.select(
        pl.when(pl.col("key") % 50 > 0).then("said"),
        "animal",
        pl.when(pl.col("w") < 3).then("site"),
    )
    options = {"by": names["site"], "missing": "wrong", "ignore": "ant"}
    ours = od.evaluate(names["animal"], "*", data=held(table.rename(names)), **options)
    columns = {names[name]: column for name, column in table.to_dict(as_series=False).items()}
    theirs = od.evaluate(names["animal"], "*", data=columns, **options)
    assert_same(ours, theirs)
    assert ours.to_dict()["input"]["ignored"] == (SMALL["animal"] == "ant").sum()
    assert ours.errors().to_dict()["count"] == len(ours.errors()) == len(theirs.errors())


def test_one_score_with_weights_segments_and_nan(held):
    table = SMALL.with_columns(p=pl.when(pl.col("key") > 9).then("p").otherwise(np.nan))
    options = {"weights": "w", "by": ["site", "age"], "missing": "drop", "threshold": 0.3}
    ours, theirs = (
        od.evaluate("truth", predicted=False, probabilities="p", data=data, **options)
        for data in (held(table), table)
    )
    assert_same(ours, theirs)
    assert ours.rows == 590 and ours.roc_auc.bound is None


@pytest.mark.parametrize("kind, word", [("probabilities", "p"), ("logits", "logit")])
def test_a_score_for_each_class(held, kind, word):
    options = {kind: [f"{word}_{name}" for name in CLASSES], "weights": "w", "by": "site"}
    options["predicted"] = kind == "logits" and "said"
    ours, theirs = (od.evaluate("animal", data=data, **options) for data in (held(SMALL), SMALL))
    assert_same(ours, theirs, ["value"])
    assert ours.log_loss.high == pytest.approx(theirs.log_loss.high)
    assert ours.errors(limit=5)["key"] in (
        expected := theirs.errors(limit=5)["key"],
        list(map(str, expected)),
    )
    if kind == "logits":
        assert_same(*(ev.at_threshold(-0.5, positive="bee") for ev in (ours, theirs)))


def test_past_the_budget_areas_are_bounded_and_matrices_exact(held, small_budget):
    ev = od.evaluate("truth", probabilities="p", predicted=False, data=held(LARGE), ids="key")
    actual, scores = LARGE["truth"].to_numpy(), LARGE["p"].to_numpy()
    for found, exact in (
        (ev.roc_auc, metrics.roc_auc_score(actual, scores)),
        (ev.average_precision, metrics.average_precision_score(actual, scores)),
    ):
        assert abs(found.value - exact) <= found.bound < 0.01
    assert ev.log_loss.value == pytest.approx(metrics.log_loss(actual, scores), abs=1e-4)
    cheapest = ev.choose_threshold(costs={"fp": 1, "fn": 3})
    for each in (ev, ev.at_threshold(0.4321), cheapest):
        expected = metrics.confusion_matrix(actual, scores >= each.threshold)
        assert each.matrix.tolist() == expected.tolist()
    wrong = LARGE.filter((pl.col("p") >= cheapest.threshold) != (pl.col("truth") == 1))
    sure = pl.when(pl.col("truth") == 1).then(1 - pl.col("p")).otherwise("p")
    errors = cheapest.errors()
    assert errors.to_dict()["count"] == len(wrong) > len(errors) == 1000
    assert list(map(int, errors.ids)) == wrong.sort(sure, descending=True)["key"][:1000].to_list()


def test_two_columns_are_compared_in_pairs(held):
    ours, theirs = (
        od.compare(
            *(od.evaluate("truth", probabilities=n, predicted=False, data=data) for n in "qp")
        )
        for data in (held(SMALL), SMALL)
    )
    assert (ours.fixed, ours.broken) == (theirs.fixed, theirs.broken)
    for name, change in theirs.differences.items():
        found = ours.differences[name]
        assert (found.value, found.low, found.p) == pytest.approx(
            (change.value, change.low, change.p)
        )


def _with(column, value):
    return SMALL.with_columns(
        pl.when(pl.col("key") > 2).then(column).otherwise(value).alias(column)
    )


@pytest.mark.parametrize(
    "table, options",
    [
        (_with("guess", None), {"predicted": "guess"}),
        (_with("p", np.nan), {"probabilities": "p"}),
        (_with("p", 1.5), {"probabilities": "p"}),
        (_with("margin", np.inf), {"logits": "margin"}),
        (_with("w", -0.001), {"predicted": "guess", "weights": "w"}),
        (_with("p_ant", 0.0), {"actual": "animal", "probabilities": ["p_ant", "p_bee", "p_cat"]}),
        (SMALL, {"predicted": "guess", "weights": "w", "weights_are": "counts"}),
    ],
    ids=["missing", "NaN", "above 1", "infinite", "negative weight", "sum", "fractional counts"],
)
def test_refusals_name_the_same_fault_and_count(held, table, options):
    def refusal(data):
        with pytest.raises(od.InputError) as caught:
            od.evaluate(**{"actual": "truth", "predicted": False} | options, data=data)
        return str(caught.value)

    data = held(table)
    ours, theirs = refusal(data), refusal(table)
    fault = re.compile(r"(.*?)(such as .*? )?(in \d+ rows), first at")
    assert fault.match(ours).group(1, 3) == fault.match(theirs).group(1, 3)
    if isinstance(data, Path):
        row = int(re.search(r"first at row (\d+)", theirs)[1])
        assert (f"line {row + 2} " if data.suffix == ".csv" else f"row {row + 1} ") in ours


def test_repeated_ids_are_refused(held):
    with pytest.raises(od.InputError, match=r"An id \('?7'?\) is repeated in 3 rows"):
        od.evaluate("truth", "guess", ids="key", data=held(_with("key", 7)))


def test_narrow_scores_and_true_or_false_labels(held):
    table = SMALL.select(pl.col("truth") == 1, pl.col("p").round(1).cast(pl.Float32))
    ours, theirs = (
        od.evaluate("truth", probabilities="p", threshold=0.7, data=data)
        for data in (held(table), table)
    )
    assert ours.matrix.tolist() == theirs.matrix.tolist()
    assert ours.roc_auc.value == pytest.approx(theirs.roc_auc.value)
    assert len(ours.errors(actual=True)) == len(theirs.errors(actual=True))


def test_confidence_and_a_later_breakdown(held):
    table = SMALL.select("animal", "said", "site", sure=pl.max_horizontal("^p_.*$"))
    ours, theirs = (
        od.evaluate("animal", "said", confidence="sure", data=data).by("site")
        for data in (held(table), table)
    )
    assert_same(ours, theirs)
    cell = {"actual": "ant", "predicted": "cat"}
    assert ours.errors(**cell)["confidence"] == pytest.approx(theirs.errors(**cell)["confidence"])
