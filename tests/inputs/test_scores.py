from itertools import permutations

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from inputs.reading import cells, pairs, refusal

import offdiag as od

TABLE = np.array([[0.7, 0.2, 0.1], [0.1, 0.8, 0.1], [0.5, 0.1, 0.4]])
DECIDED = pairs([0, 1, 2], [0, 1, 0])


def test_one_column_waits_for_the_positive_class():
    actual, scores = ["fraud", "ok", "fraud", "ok"], [0.9, 0.2, 0.8, 0.1]
    assert "positive='fraud'" in refusal(actual, scores=scores)
    assert od.evaluate(actual, scores=scores, positive="fraud").metric("roc_auc").value == 1


@pytest.mark.parametrize("order", list(permutations(range(3))))
@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table, dict])
def test_columns_are_matched_by_name(order, frame):
    actual = ["2", "9", "10"]
    ev = od.evaluate(actual, probabilities=frame({actual[i]: TABLE[:, i] for i in order}))
    assert cells(ev) == pairs(actual, ["2", "9", "2"])


def test_a_mapping_for_each_row_is_matched_by_name():
    ev = od.evaluate(["a", "b"], probabilities=[{"a": 0.9, "b": 0.1}, {"b": 0.8, "a": 0.2}])
    assert ev.accuracy.value == 1


def test_unnamed_columns_are_not_guessed_where_two_orders_are_likely():
    assert "classes=" in refusal(["2", "9", "10"], probabilities=TABLE)
    ev = od.evaluate(["2", "9", "10"], probabilities=TABLE, classes=["10", "2", "9"])
    assert cells(ev) == pairs(["2", "9", "10"], ["10", "2", "10"])


@pytest.mark.parametrize(
    "table",
    [TABLE.tolist(), list(TABLE), pd.Series(list(TABLE)), pl.Series(TABLE), pa.array(list(TABLE))],
)
def test_a_row_of_probabilities_in_each_item(table):
    assert cells(od.evaluate([0, 1, 2], probabilities=table)) == DECIDED


def test_predictions_win_over_scores():
    assert od.evaluate([0, 1, 2], [0, 1, 2], probabilities=TABLE).accuracy.value == 1


def test_numbers_are_not_told_by_their_range():
    assert od.evaluate([1, 0, 1, 0], logits=[0.3, 0.8, 3.0, -2.0]).accuracy.value == 0.75
    assert od.evaluate([1, 0], logits=[0.3, 0.8]).accuracy.value == 0.5


def test_bad_numbers_in_rows_that_are_left_out_do_no_harm():
    logits = [[2, 0], [np.inf, np.nan], [0, 2]]
    assert od.evaluate([0, -100, 1], logits=logits, ignore=-100).accuracy.value == 1


def test_rounded_probabilities_get_more_slack():
    assert od.evaluate([0], probabilities=[[0.33, 0.33, 0.33]]).accuracy.value == 1


@pytest.mark.parametrize(
    ("numbers", "cause"),
    [
        ({"probabilities": [0.1, 2.5]}, "between 0 and 1"),
        ({"probabilities": [[0.9, 0.9], [0.1, 0.9]]}, "add up to 1"),
        ({"probabilities": [0.1, np.nan]}, "NaN in 1 row, at row 1"),
        ({"probabilities": np.ma.array([0.1, 0.9], mask=[0, 1])}, "NaN in 1 row, at row 1"),
        ({"probabilities": ["low", "high"]}, "must be numbers"),
        ({"probabilities": np.zeros((2, 0))}, "shape"),
        ({"scores": [0, np.inf]}, "infinite"),
        ({"confidence": [0.6, 0.7]}, "needs predicted"),
        ({"probabilities": pd.DataFrame({0: [1, 0], 5: [0, 1]})}, "none is for 1"),
    ],
)
def test_bad_numbers_are_named(numbers, cause):
    assert cause in refusal([0, 1], **numbers)
