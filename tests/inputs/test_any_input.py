"""Whatever is handed over, the outcome is a result or an InputError."""

import os
import random

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import offdiag as od

TRIES = int(os.environ.get("OFFDIAG_TRIES", 150))
PIECES = [
    *",;\t|\n\r \"'[](){}:=.-%#\0é*",
    *("", "0", "1", "07", "0.5", "1e999", "9" * 30, "nan", "NA", "None", "true", "²", "Total"),
    *("actual", "pred", "id", "p_1", "name", "sep=", "```", "tensor(", "fp", "null", "\\ud800"),
]


def mutated(text, chance):
    for _ in range(chance.choice([1, 1, 2, 4])):
        at = chance.randrange(len(text) + 1)
        text = text[:at] + chance.choice(PIECES) + text[at + chance.choice([0, 0, 1, 3, 12, 99]) :]
    return text


def results(attempt):
    """The share of attempts that gave a result, so that a test cannot pass on refusals alone."""
    passed = 0
    for seed in range(TRIES):
        try:
            passed += attempt(random.Random(seed)) is not None
        except od.InputError as error:
            assert len(str(error)) < 3000
    return passed / TRIES


def report(path, **options):
    return list(od.evaluate(data=path, **options).errors())


def sets(path):
    return report(path, multilabel=True)


def joined(path):
    return report(path, truth="t.csv")


def matrix(source):
    return od.from_matrix(source, rows="actual")


def costs(source):
    return od.evaluate([0, 1], [1, 0], costs=source)


def names(path):
    return od.evaluate([0, 1], [1, 0], names=path)


@pytest.mark.parametrize(
    ("read", "name", "text", "least_percent"),
    [
        (report, "p.csv", "Title\n\nid,actual,pred,p_1\n1,0,0,0.2\n2,1,tensor(0),0.4\n", 14),
        (report, "p.tsv", "label\tprobs\n0\t[0.5, 0.5]\n1\t[0.1 0.9]\n", 5),
        (report, "p.tsv", "label\tprobs\na\t{'a': 0.5, 'b': 0.5}\nb\t{'b': 1, 'a': 0}\n", 3),
        (report, "p.json", '{"label": [0, 1, 1], "probs": [[1, 0], [0.5, 0.5], [0, 1]]}', 1),
        (
            report,
            "p.jsonl",
            '{"label": "a", "pred": "a"}\n{"label": "b", "pred": "a", "x": [1]}',
            3,
        ),
        (sets, "p.tsv", "labels\tpreds\n['a', 'b']\ta;b\n[]\tb\n", 20),
        (sets, "p.tsv", "labels\tpreds\n[0, 1, 1]\t[1, 0, 0]\n[0, 0, 1]\t[1, 0, 1]\n", 6),
        (joined, "p.csv", "id,pred,p_1\n2,0,0.1\n1,1,0.7\n3,1,0.9\n", 6),
        (joined, "p.txt", "0\n1\n1\n", 20),
        (joined, "p.json", '{"2": 0, "1": 1, "3": 1}', 1),
        (matrix, "m.csv", "actual,a,b,Total\na,9,1,10\nb,2,8,10\n", 9),
        (matrix, "m.json", '{"a": {"a": 9, "b": 1}, "b": {"b": 8}}', 4),
        (matrix, None, "[[9, 1], [2, 8]]", 4),
        (costs, "c.csv", ";0;1\n0;0;2,5\n1;10;0\n", 3),
        (costs, None, "fp=1,fn=10.5", 3),
        (names, "n.csv", "id,name\n0,fox\n1,owl\n", 35),
        (names, "n.txt", "0 fox\n1 owl\n", 45),
        (names, "n.json", '{"0": ["n01", "fox"], "1": "owl"}', 7),
    ],
)
def test_damaged_text(read, name, text, least_percent, write):
    write("id,label\n1,0\n2,1\n3,1\n", "t.csv")

    def attempt(chance):
        damaged = mutated(text, chance)
        return read(write(damaged, name) if name else damaged)

    assert read(write(text, name) if name else text) is not None
    assert 100 * results(attempt) >= least_percent


VALUES = [[0, 1], [0, 1, 2], [0.2, 0.8], ["a", "b"], [True, None], [-1, np.nan, np.inf, 1, "a"]]
OPTIONS = {
    "multilabel": [True, False],
    "missing": ["drop", "wrong"],
    "ignore": [0, "a", [], [None]],
    "classes": [[0, 1], [2, 1, 0], ["b", "a"], []],
    "names": [["x", "y"], {0: "x"}, []],
    "positive": [1, "a"],
}


def any_container(chance):
    pool = chance.choice(VALUES)
    shape = chance.choice([(3,), (3,), (3,), (3, 1), (3, 2), (3, 3), (3, 2, 2), (0,), (3, 0), (2,)])
    cells = np.array(chance.choices(pool, k=np.prod(shape)), object).reshape(shape).tolist()
    if len(shape) == 2 and chance.random() < 0.3:
        cells = [chance.choice([set, list])(row[: chance.randint(0, 3)]) for row in cells]
    make = chance.choice([list, list, np.array, pd.Series, pd.DataFrame, pl.Series, pa.array])
    try:
        return make(cells)
    except (ValueError, TypeError):
        return cells


@pytest.mark.filterwarnings("ignore:Constructing a DataFrame")
@pytest.mark.parametrize("role", ["predicted", "probabilities", "logits", "weights", "ids"])
@pytest.mark.parametrize("as_frame", [False, True])
def test_odd_containers(role, as_frame):
    def attempt(chance):
        sound = {
            "actual": [0, 1, 1],
            role: [2, 1, 0] if role in ("predicted", "ids") else [0.2, 0.8, 1],
        }
        columns = {
            key: any_container(chance) if chance.random() < 0.5 else sound[key] for key in sound
        }
        if role in ("weights", "ids") or chance.random() < 0.3:
            columns["predicted"] = columns["actual"]
        options = {key: chance.choice(OPTIONS[key]) for key in OPTIONS if chance.random() < 0.15}
        if as_frame:
            return od.evaluate(data=columns, **{key: key for key in columns}, **options)
        return od.evaluate(**columns, **options)

    assert results(attempt) > 0.15
