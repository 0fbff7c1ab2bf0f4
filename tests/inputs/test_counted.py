from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pytest
from inputs.reading import cells, refusal

import offdiag as od

CELLS = {("elm", "elm"): 1200, ("elm", "oak"): 3, ("oak", "oak"): 40}
ROWS = pd.DataFrame(Counter(CELLS).elements(), columns=["actual", "predicted"])
CROSSTAB = pd.crosstab(ROWS["actual"], ROWS["predicted"], margins=True)


@pytest.mark.parametrize(
    "counts",
    [
        [[1200, 3], [0, 40]],
        "1200 3; 0 40",
        "1200,3;0,40",
        "1,200 3; 0 40",
        "[[1200    3]\n [   0   40]]",
        "array([[1200, 3], [0, 40]])",
    ],
)
def test_bare_counts_in_either_direction(counts):
    assert cells(od.from_matrix(counts, rows="actual", classes=["elm", "oak"])) == CELLS
    assert od.from_matrix(counts, rows="predicted").matrix.tolist() == [[1200, 0], [3, 40]]
    assert "rows='actual'" in refusal(counts, by_way_of=od.from_matrix)


@pytest.mark.parametrize(
    "counts",
    [
        CROSSTAB,
        CELLS,
        {"oak": {"oak": 40}, "elm": {"oak": 3, "elm": 1200}},
        pl.DataFrame({"actual": ["elm", "oak"], "oak": [3, 40], "elm": [1200, 0]}),
        pd.DataFrame([[1200, 3], [0, 40]], ["True elm", "True oak"], ["Pred elm", "Pred oak"]),
    ],
)
def test_labelled_counts(counts):
    assert cells(od.from_matrix(counts, rows="actual")) == CELLS


@pytest.mark.parametrize(
    "text",
    [
        ",oak,elm,Total\nelm,3,1200,1203\noak,40,0,40\nTotal,43,1200,1243\n",
        'Our results,,\n\n,elm,oak\nelm,"1,200",3\noak,,40\n',
        ";;elm;oak;\n;elm;1 200;3;\n;oak;0;40;\n",
        ",elm,oak\nelm\u200b,1200,3\noak\0,0,40\n",
        "elm\toak\n1200\t3\n0\t40\n",
        "     elm oak\nelm 1200   3\noak    0  40\n",
        ",Predicted: elm,Predicted: oak\nActual: elm,1200,3\nActual: oak,0,40\n",
        "| | elm | oak |\n|--|--|--|\n| elm | 1200 | 3 |\n| oak | 0 | 40 |\n",
        CROSSTAB.to_csv(),
        CROSSTAB.to_string(),
    ],
)
def test_a_saved_matrix(text, write):
    assert cells(od.from_matrix(write(text), rows="actual")) == CELLS


def test_a_matrix_in_other_formats(write):
    CROSSTAB.to_excel("m.xlsx"), np.save("m.npy", [[1200, 3], [0, 40]])
    for path in ("m.xlsx", "m.npy", write("[[1200, 3], [0, 40]]", "m.json")):
        assert cells(od.from_matrix(path, rows="actual", classes=["elm", "oak"])) == CELLS


def test_a_matrix_that_says_otherwise_is_not_transposed(write):
    for counts in CROSSTAB, write(CROSSTAB.to_csv()):
        assert "rows are the actual" in refusal(counts, "predicted", by_way_of=od.from_matrix)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (",a,b\na,0.9,0.1\nb,0.2,0.8\n", "shares"),
        (",a,b\na,90%,10%\nb,20%,80%\n", "'90%'"),
        (";a;b\na;2.000;1\nb;2;8\n", "decimals or thousands"),
        (",a,b,Total\na,9,1,11\nb,2,8,10\n", "not the sum"),
        ("9,1,10\n2,8,10\n11,9,20\n", "sums of the others"),
        (",a,b\nx,9,1\ny,2,8\n", "same classes"),
        (",a,a\na,9,1\nb,2,8\n", "its own class"),
        ("9,-1\n2,8\n", "negative"),
        ("9,1,3\n2,8,3\n", "2 by 3"),
        ("0,0\n0,0\n", "between 1 and"),
    ],
)
def test_what_is_not_a_matrix_of_counts(text, cause, write):
    assert cause in refusal(write(text), "actual", by_way_of=od.from_matrix)


SIDES = ["no", "no", "no", "yes"], ["no", "yes", "yes", "no"]


@pytest.mark.parametrize(
    "costs",
    [
        {"fp": 2, "fn": 10.5},
        "FP=2, fn=10.5",
        {("no", "yes"): 2, ("yes", "no"): 10.5},
        {"yes": {"no": 10.5}, "no": {"yes": 2}},
        pd.DataFrame([[0, 10.5], [2, 0]], ["yes", "no"], ["yes", "no"]),
        ";no;yes\nyes;10,5;0\nno;0;2\n",
        "predicted \\ actual,no,yes\nno,0,10.5\nyes,2,0\n",
    ],
)
def test_costs_attach_by_label(costs, write):
    costs = write(costs) if isinstance(costs, str) and "\n" in costs else costs
    assert od.evaluate(*SIDES, costs=costs).metric("cost").value == (2 + 2 + 10.5) / 4


@pytest.mark.parametrize(
    ("costs", "cause"),
    [
        ("fp=1,fp=2", "fp=1,fn=10"),
        ({"miss": 3}, "no outcome 'miss'"),
        ({"fp": np.nan}, "finite"),
        ({("no", "maybe"): 1}, "no class 'maybe'"),
        ([[0, 1], [5, 0]], "Label the rows"),
    ],
)
def test_unclear_costs_are_refused(costs, cause):
    assert cause in refusal(*SIDES, costs=costs)
