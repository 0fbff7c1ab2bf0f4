"""Showing values that are passed themselves, and not named as columns of the data."""

import re

import numpy as np
import pandas as pd
import polars as pl
import pytest

import offdiag as od

TEXTS = ["alpha", "beta", "<gamma>"]
ACTUAL, PREDICTED = [9, 1, 1], [0, 1, 0]


def listed(html):
    """The fields of the mistakes that the page lists."""
    return re.findall(r"<p><small>(\w+)</small> (.*)\n", html)


@pytest.mark.parametrize(
    ("show", "name"),
    [
        (TEXTS, "value"),
        (np.array(TEXTS), "value"),
        (pd.Series(TEXTS, name="text"), "text"),
        (pl.Series("text", TEXTS), "text"),
        ({"text": TEXTS}, "text"),
        (pd.DataFrame({"text": TEXTS}), "text"),
        (pl.DataFrame({"text": TEXTS}), "text"),
    ],
)
def test_values_follow_their_rows(show, name):
    html = od.evaluate(ACTUAL, PREDICTED, ignore=9).to_html(show=show)
    assert listed(html) == [(name, "&lt;gamma&gt;")]


def test_a_list_as_long_as_the_rows_may_still_name_columns():
    ev = od.evaluate(data={"actual": [0, 1], "predicted": [0, 0], "a": ["p", "q"], "b": [3, 4]})
    assert listed(ev.to_html(show=["a", "b"])) == [("a", "q"), ("b", "4")]
    assert listed(ev.to_html(show=["a", "c"])) == [("value", "c")]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"show": TEXTS[:2]}, "2 values for 3 rows"),
        ({"show": {"text": TEXTS, "more": [1]}}, "1 value for 3 rows"),
        ({"show": set(TEXTS)}, "not a set"),
        ({"show": iter(TEXTS)}, "a value for each row"),
        ({"show": pd.Series(TEXTS, [7, 6, 5])}, "another order"),
        ({"show": pd.DataFrame({"text": TEXTS}, [7, 6, 5])}, "another order"),
        ({"images": pd.Series(TEXTS, [7, 6, 5])}, "another order"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(od.InputError, match=message):
        od.evaluate(pd.Series(ACTUAL, [5, 6, 7]), PREDICTED).to_html(**options)


def test_one_list_cannot_serve_two_orders_of_rows():
    old = od.evaluate(ACTUAL, PREDICTED, ids=[1, 2, 3])
    new = od.evaluate(ACTUAL[::-1], PREDICTED, ids=[3, 2, 1])
    with pytest.raises(od.InputError, match="different orders"):
        od.compare(old, new).to_html(show=TEXTS)


@pytest.mark.parametrize("text", ["1234.56", "0.00012345", "1234567.25", "20240131"])
def test_numbers_are_shown_unrounded(text):
    ev = od.evaluate(data={"actual": [0, 1], "predicted": [0, 0], "amount": [0, float(text)]})
    assert listed(ev.to_html(show="amount")) == [("amount", text)]
    assert text in str(ev.errors()).split()


def test_single_precision_gains_no_digits():
    html = od.evaluate([0, 1], [0, 0]).to_html(show=np.float32([0, 1234.56]))
    assert listed(html) == [("value", "1234.56")]


@pytest.mark.parametrize(
    ("ids", "shown"),
    [
        (["/home/me/cat/1.png", "/home/me/dog/1.png"], ["cat/1.png", "dog/1.png"]),
        (["/home/me/cat/1.png", "/home/me/dog/2.png"], ["1.png", "2.png"]),
        (["/posts/1/", "/posts/2/"], ["1/", "2/"]),
        (["C:\\me\\a\\1", "C:\\me\\b\\1"], ["a\\1", "b\\1"]),
        (["/a", "a"], ["/a", "a"]),
        (["/", "/a"], ["/", "a"]),
    ],
)
def test_ids_that_are_paths_keep_just_what_tells_them_apart(ids, shown):
    html = od.evaluate([0, 1], [1, 0], ids=ids).to_html(show=["p", "q"])
    assert re.findall(r"<small>id (.*?)</small>", html) == shown
