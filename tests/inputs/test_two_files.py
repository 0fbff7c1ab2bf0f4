import json

import numpy as np
import pandas as pd
import pytest
from inputs.reading import cells, names_of, outcomes, pairs, refusal

import offdiag as od

TRUTH = "id,label\nq,oak\nr,elm\ns,elm\n"
EXPECTED = pairs(["oak", "elm", "elm"], ["oak", "oak", "elm"])


@pytest.fixture
def files(write):
    return lambda data, truth=TRUTH: {"data": write(data), "truth": write(truth, "t.csv")}


@pytest.mark.parametrize(
    "submission",
    [
        "id,label\ns,elm\nq,oak\nr,oak\n",
        "Image ID,answer\ns ,elm\nq,oak\nr,oak\n",
        "id,oak,elm\ns,0.1,0.9\nq,0.8,0.2\nr,0.6,0.4\n",
        "id,p_elm\ns,0.9\nq,0.2\nr,0.4\n",
        "prediction\noak\noak\nelm\n",
    ],
)
def test_joined_on_the_id_or_else_by_position(submission, files):
    assert cells(od.evaluate(**files(submission))) == EXPECTED


def test_a_mapping_from_id_to_label(write):
    data = write(json.dumps({"s": "elm", "q": "oak", "r": "oak"}), "p.json")
    assert cells(od.evaluate(data=data, truth=write(TRUTH))) == EXPECTED


def test_ids_meet_across_types(write):
    pd.DataFrame({"id": [9.0, 10.0, 8.0], "label": ["oak", "elm", "elm"]}).to_excel("t.xlsx")
    data = write("id,pred\n8,elm\n9,oak\n10,oak\n")
    assert cells(od.evaluate(data=data, truth="t.xlsx")) == EXPECTED


def test_the_id_that_both_files_have_is_preferred(files):
    data = "id,filename,pred\n0,s,elm\n1,q,oak\n2,r,oak\n"
    assert cells(od.evaluate(**files(data, TRUTH.replace("id", "filename")))) == EXPECTED


def test_other_columns_follow_the_join(files):
    given = files("id,pred\ns,elm\nr,oak\n", "id,label,w,text\nr,elm,3,odd\ns,elm,1,fine\n")
    ev = od.evaluate(**given, weights="w")
    assert (ev.accuracy.value, ev.errors().ids, ev.errors()["text"]) == (0.25, ["r"], ["odd"])


@pytest.mark.parametrize(
    ("submission", "cause"),
    [
        ("id,label\ns,elm\nq,oak\n", "p.csv lacks 'r' (1 row, first at line 3 of t.csv)"),
        ("id,label\ns,elm\nq,oak\nx,oak\n", "t.csv lacks 'x'"),
        ("id,label\ns,elm\nq,oak\ns,oak\n", "repeated in 1 row, first at line 4 of p.csv: 's'"),
        ("id,label\ns,elm\n,oak\nr,oak\n", "missing in 1 row, first at line 3"),
        ("pred\noak\nelm\n", "2 rows and t.csv has 3"),
        ("id,label\n", "no rows"),
    ],
)
def test_rows_that_do_not_pair_are_refused(submission, cause, files):
    assert cause in refusal(**files(submission))


def test_a_padded_id_is_another_id(files):
    assert "same ids" in refusal(**files("id,pred\n07,a\n8,a\n", "id,label\n7,a\n8,a\n"))


@pytest.mark.parametrize(
    ("own", "theirs", "ids"), [("tree", "tree", "tree"), ("tree", "id", "tree,id")]
)
def test_an_unknown_key_in_another_order_is_not_overruled(own, theirs, ids, files):
    given = files(f"{own},pred\ns,elm\nq,oak\nr,oak\n", TRUTH.replace("id", theirs))
    assert f"ids={ids!r}" in refusal(**given)
    assert cells(od.evaluate(**given, ids=ids)) == EXPECTED


def test_unnamed_indexes(files):
    truth = ",label\n{},oak\n{},elm\n{},elm\n"
    shuffled, fresh = ",pred\n2,elm\n0,oak\n1,oak\n", ",pred\n0,oak\n1,oak\n2,elm\n"
    assert cells(od.evaluate(**files(fresh, truth.format(70, 5, 31)))) == EXPECTED
    assert "ids=1" in refusal(**files(shuffled, truth.format(0, 1, 2)))
    assert cells(od.evaluate(**files(shuffled, truth.format(0, 1, 2)), ids=1)) == EXPECTED


def test_one_label_a_line_with_names(cli, write):
    write("1\n3\n3\n", "true.txt"), write("1\r\n3\r\n1", "pred.txt")
    write("ant\nbee\nfly\nmoth\n", "names.txt")
    run = cli(
        "report", "pred.txt", "--truth", "true.txt", "--names", "names.txt", "--format", "json"
    )
    assert [(c["name"], c["tp"], c["fn"]) for c in run.json["classes"]] == [
        ("bee", 1, 0),
        ("moth", 1, 1),
    ]


def test_a_blank_line_in_a_list_is_a_missing_label(write):
    given = {"data": write("a, b\n\nc\n", "p.txt"), "truth": write("a, b\nc\nc\n", "t.txt")}
    assert "line 2 of p.txt" in refusal(**given)


@pytest.mark.parametrize("name", ["p.npy", "p.txt", "p.csv"])
@pytest.mark.parametrize("output", [[0, 1, 0], [[0.7, 0.2, 0.1], [0.1, 0.8, 0.1], [0.5, 0.1, 0.4]]])
def test_arrays_as_numpy_saves_them(name, output, write):
    np.save("t.npy", np.array([0, 1, 2], ">u2"))
    separator = "," if name == "p.csv" else " "
    np.save(name, output) if name == "p.npy" else np.savetxt(name, output, delimiter=separator)
    ev = od.evaluate(data=name, truth="t.npy", header=False)
    assert cells(ev) == pairs([0, 1, 2], [0, 1, 0])


@pytest.mark.parametrize(
    "data",
    [",flu,cold\n0,1,1\n1,0,1\n", "flu,cold\n0.9,0.8\n0.1,0.7\n", "p_flu,p_cold\n1,1\n0,1\n"],
)
def test_a_column_for_each_label(data, files):
    ev = od.evaluate(**files(data, "cold,flu\n1,1\n0,1\n"), multilabel=True)
    assert outcomes(ev) == {"cold": (1, 1, 0), "flu": (1, 0, 1)}


NAMES = {
    "list.txt": "red fox\nowl, barn\n",
    "numbered.txt": "1 owl, barn\n0 red fox\n",
    "printed.txt": "{0: 'red fox',\n 1: 'owl, barn'}\n",
    "table.csv": 'id,name\n1,"owl, barn"\n0,red fox\n',
    "reversed.csv": "name;class_id\nowl, barn;1\nred\u00a0fox;0\n",
    "label.tsv": "label\tid\nowl, barn\t1\nred fox\t0\n",
    "titled.csv": "# Exported on Monday\n\nid;name\n1;owl, barn\n0;red fox\n",
    "bare.csv": "1;owl, barn\n0;red fox\n",
    "list.json": '["red fox", "owl, barn"]',
    "mapping.json": '{"1": "owl, barn", "0": "red fox"}',
    "inverse.json": '{"owl, barn": 1, "red fox": 0}',
    "coco.json": '{"categories": [{"id": 1, "name": "owl, barn"}, {"id": 0, "name": "red fox"}]}',
    "config.json": '{"id2label": {"1": "owl, barn", "0": "red fox"}, "layers": 2}',
}


@pytest.mark.parametrize("name", NAMES)
def test_names_from_a_file(name, write):
    ev = od.evaluate([0, 1], [0, 1], names=write(NAMES[name], name))
    assert names_of(ev) == {0: "red fox", 1: "owl, barn"}


@pytest.mark.parametrize(
    ("text", "name", "cause"),
    [
        ("fox\n\nowl\n", "n.txt", "empty line"),
        ("id,name\n0,fox\n0,owl\n", "n.csv", "two names"),
        ("id,name\n0,\n1,\n", "n.csv", "no names"),
        ("id,name\n0,fox\n1,owl, barn\n", "n.csv", "2 fields"),
        ('{"7": "fox"}', "n.json", "the labels are 0 and 1"),
    ],
)
def test_unclear_names_are_refused(text, name, cause, write):
    assert cause in refusal([0, 1], [0, 1], names=write(text, name))


def test_names_let_numbers_meet_words(write):
    ev = od.evaluate(data=write("label,pred\n0,fox\n1,fox\n"), names=["fox", "owl"])
    assert cells(ev) == pairs([0, 1], [0, 0])
