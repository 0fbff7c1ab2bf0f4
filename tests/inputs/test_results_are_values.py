"""A result does not change with the caller's arrays, and those are never modified."""

from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import offdiag as od

VIEWS = [np.asarray, lambda array: pd.Series(array, copy=False), pl.Series, pa.array]


def columns(dtype):
    random = np.random.default_rng(0)
    return {
        "actual": random.integers(2, size=40).astype(dtype),
        "predicted": random.integers(2, size=40).astype(dtype),
        "probabilities": random.random(40),
        "weights": random.random(40),
        "ids": np.arange(40),
        "cluster": (np.arange(40) // 2).astype(np.uint8),
    }


def everything(ev):
    return ev.to_dict(), list(ev.errors())


def assert_is_a_value(evaluate, arrays):
    expected = everything(evaluate({name: array.copy() for name, array in arrays.items()}))
    for array in arrays.values():
        array.flags.writeable = False  # Modifying an input now raises.
    ev = evaluate(arrays)
    for array in arrays.values():
        array.flags.writeable = True
        array[...] = 1
    assert everything(ev) == expected


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("dtype", [np.uint8, np.int64, bool, float])
def test_columns(view, dtype):
    def evaluate(arrays):
        return od.evaluate(**{role: view(array) for role, array in arrays.items()})

    assert_is_a_value(evaluate, columns(dtype))


@pytest.mark.parametrize(
    "frame", [dict, pl.DataFrame, pa.table, lambda arrays: pd.DataFrame(arrays, copy=False)]
)
def test_frames(frame):
    assert_is_a_value(lambda arrays: od.evaluate(data=frame(arrays)), columns(np.uint8))


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("multilabel", [None, True])
def test_tables(order, multilabel):
    random = np.random.default_rng(0)
    arrays = {"actual": np.eye(3, dtype=bool)[random.integers(3, size=30)]}
    arrays["logits"] = random.normal(size=(30, 3))
    arrays = {role: array.copy(order) for role, array in arrays.items()}
    assert_is_a_value(lambda arrays: od.evaluate(**arrays, multilabel=multilabel), arrays)


def test_a_small_file_may_go_afterwards(write):
    ev = od.evaluate(data=write("label,pred,text\na,a,fine\na,b,odd\n"))
    Path("p.csv").unlink()
    assert ev.errors()["text"] == ["odd"]
