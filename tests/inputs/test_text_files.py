import csv
import gzip
import io
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from inputs.reading import cells, outcomes, pairs, refusal

import offdiag as od
from offdiag.io.formats import text_files

CLEAN = "id,actual,predicted\n1,rosé,rosé\n2,red,rosé\n3,red,red\n4,rosé,rosé\n"
EXPECTED = pairs(["rosé", "red", "red", "rosé"], ["rosé", "rosé", "red", "rosé"])
SAVED = {
    "clean": CLEAN,
    "Windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", "  "),
    "np.savetxt": "# " + CLEAN.replace(",", " "),
    "pasted": f"```csv\n{CLEAN}```\n",
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "title": "Tasting, round 3\n\nBy the second model,,\n" + CLEAN,
    "empty rows": CLEAN.replace("\n2", "\n\n,,\n  ,  ,   \n2") + ",,\n\n",
    "padded": CLEAN.replace(",", " , ").replace("actual", "ACTUAL"),
    "quoted": "".join('"' + line.replace(",", '", "') + '"\n' for line in CLEAN.split()),
    "unnamed index": CLEAN.replace("id", ""),
    "R's row names": CLEAN.replace("id,", ""),
    "trailing separators": CLEAN.replace("\n", ",\n").replace("predicted,", "predicted"),
    "joined end to end": CLEAN.replace("3,", "id,actual,predicted\n3,"),
    "decomposed": CLEAN.replace("é", "e\u0301", 2),
    "invisible characters": CLEAN.replace("red\n", "red\u200b\u00a0\n"),
    "Markdown": "|id|actual|predicted|\n|--|:--|--|\n"
    + "".join(f"| {line.replace(',', ' | ')} |\n" for line in CLEAN.split()[1:]),
}


@pytest.fixture(params=["whole", "in batches", "by the csv module"], autouse=True)
def way(request, monkeypatch):
    """A file is read in one of three ways, which must agree."""

    def irregular(*_):
        raise text_files._Irregular

    if request.param == "in batches":
        monkeypatch.setattr(text_files, "WHOLE_BYTES", 0)
    if request.param == "by the csv module":
        monkeypatch.setattr(text_files.Delimited, "_regular_batches", irregular)


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_a_file_as_people_save_it(text, write):
    assert cells(od.evaluate(data=write(text))) == EXPECTED


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_other_encodings(encoding, write):
    assert cells(od.evaluate(data=write(CLEAN, encoding=encoding))) == EXPECTED


@given(st.text("éñü€–’×µÄß−猫дa1", min_size=1), st.sampled_from(["utf-8", "utf-16", "cp1252"]))
def test_no_label_leads_to_the_wrong_encoding(tmp_path_factory, word, encoding):
    label = "x" + "x".join(word).encode(encoding, "ignore").decode(encoding)
    content = f"actual,predicted\n{label} ,{label}\n".encode(encoding)
    (path := tmp_path_factory.mktemp("csv") / "p.csv").write_bytes(content)
    assert od.confusion_matrix(data=path).labels == (label.replace("−", "-"),)


def test_utf_16_without_its_mark_must_be_named(write):
    assert "encoding=" in refusal(data=write(CLEAN, encoding="utf-16-le"))
    assert cells(od.evaluate(data="p.csv", encoding="utf-16-le")) == EXPECTED


def test_an_encoding_may_be_named(write):
    path = write(CLEAN.replace("rosé", "розе"), encoding="koi8-r")
    assert od.evaluate(data=path, encoding="koi8-r").matrix["розе", "розе"] == 2


def test_gzip_and_standard_input(cli, write, monkeypatch):
    packed = gzip.compress(CLEAN.encode())
    assert cells(od.evaluate(data=write(packed, "p.csv.gz"))) == EXPECTED
    for content in (packed, CLEAN.encode()):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
        assert cli("report", "-", "--format", "json").json["metrics"]["accuracy"]["value"] == 0.75


def test_several_files_are_one_set_matched_by_name(write):
    write("actual,predicted\na,b\n", "part1.csv")
    write("Predicted;Actual\na;b\n;b\n", "part2.csv")
    assert "line 3 of part2.csv" in refusal(data="part*.csv")
    assert cells(od.evaluate(data="part*.csv", missing="drop")) == pairs("ab", "ba")
    assert "twice" in refusal(data=["part1.csv", "part?.csv"])


def test_a_name_with_brackets_is_no_pattern(write):
    assert cells(od.evaluate(data=write(CLEAN, "run[1].csv"))) == EXPECTED


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ("1.0,1\n0.0,1", {(1, 1): 1, (0, 1): 1}),
        ("1,TRUE\n0,true", {(1, 1): 1, (0, 1): 1}),
        ("2,tensor(2)\n[4],\"tensor([6], device='cuda:0')\"", {(2, 2): 1, (4, 6): 1}),
        ("np.int64(2),2.000e+00", {(2, 2): 1}),
        ("b'oak',['oak']", {("oak", "oak"): 1}),
        ("None,Low\nLow,None", {("None", "Low"): 1, ("Low", "None"): 1}),
        ("NA,NA\nEU,NA", {("NA", "NA"): 1, ("EU", "NA"): 1}),
        (
            "05,5\n5,5\n2.5,2.50\n2.50,2.50",
            pairs(["05", "5", "2.5", "2.50"], ["5", "5", "2.50", "2.50"]),
        ),
        ("Oak,oak \nElm, OAK", {("Oak", "Oak"): 1, ("Elm", "Oak"): 1}),
        ("+1,1\n-1,−1", {(1, 1): 1, (-1, -1): 1}),
        ('"[0,5]","(5,9]"\n"(5,9]","(5,9]"', pairs(["[0,5]", "(5,9]"], ["(5,9]", "(5,9]"])),
        ("x,x\nX,x", {("x", "x"): 1, ("X", "x"): 1}),
    ],
)
def test_which_spellings_are_one_label(rows, expected, write):
    assert cells(od.evaluate(data=write(f"actual,predicted\n{rows}\n"))) == expected


def test_words_in_two_cases_need_a_flag(cli, write):
    write("actual,predicted\nMs,Ms\nMS,Ms\n")
    assert "--ignore-case" in cli("report", "p.csv").err
    for flag, labels in ("--ignore-case", ["MS"]), ("--match-case", ["MS", "Ms"]):
        assert cli("report", "p.csv", flag, "--format", "json").json["labels"] == labels


def test_an_empty_prediction(cli, write):
    write("actual,predicted\noak,oak\n\nelm,\nelm,oak\n")
    assert "line 4" in (message := cli("report", "p.csv").err) and "--missing" in message
    for how, accuracy in ("drop", 1 / 2), ("wrong", 1 / 3):
        report = cli("report", "p.csv", "--missing", how, "--format", "json").json
        assert report["metrics"]["accuracy"]["value"] == pytest.approx(accuracy)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("actual,predicted\n1,0\n0,0\nNA,1\n", "missing in 1 row, at line 4"),
        ("text,actual,predicted\nok,a,a\nwell, no,a,b\n", "4 fields at line 3"),
        ("text,actual,predicted,note\nok,a,a,\nb,a,x\n", "3 fields at line 3"),
        ('text,actual,predicted\n"two\nlines",a,a\nok,a,\n', "line 4"),
        ('text,actual,predicted\nok,a,a\n"open,a,b\nok,a,a\n', "line 3"),
        ("actual,predicted\n1,1\n0,1\nTotal,2\n", "last row"),
        ("actual,predicted\n0,no\n1,yes\n", "names="),
        ("actual,predicted\n" + "pos,good\nneg,bad\n" * 4, "No label is on both sides"),
        ("actual,actual,predicted\na,b,a\n", "could each be"),
        ('text\tactual\tpredicted\n"Hi\ta\ta\nyou"\tb\ta\n', "line 2 of p.csv joins"),
        ("actual,predicted\na,b\nPredicted,Actual\na,b\n", "second header"),
        ('actual,predicted\n0,"[0,2]"\n1,"[1,0]"\n', "top classes"),
        ("actual,predicted\na;b,a\nb,a\n", "multilabel=True"),
        ("actual,predicted\na,\"['a', 'b']\"\n", "multilabel=True"),
        ("oak,elm\noak,oak\nelm,elm\n", "looks like data"),
        ("text,actual,predicted\nok,a,a\na,b\n,\n", "2 fields at line 3"),
        ("actual,predicted\n", "p.csv has no rows"),
        ("\n", "p.csv is empty"),
    ],
)
def test_faults_are_named_with_their_line(text, cause, write):
    assert cause in refusal(data=write(text))


def test_without_a_header_columns_go_by_position(cli, write):
    write("2,1,0.9\n1,1,0.2\n")
    assert "--no-header" in cli("report", "p.csv").err
    flags = "--no-header", "--actual", 2, "--predicted", 1, "--format", "json"
    assert cli("report", "p.csv", *flags).json["matrix"]["cells"] == [[0, 0, 1], [0, 1, 1]]


@pytest.mark.parametrize("header", ["word,gold,pred", "word,gold,tagger"])
def test_words_in_the_data_are_not_taken_for_the_header(header, write):
    path = write(f"{header}\nthe,D,D\nid,target,score\n")
    assert cells(od.evaluate(predicted=3, data=path)) == pairs(["D", "target"], ["D", "score"])


def test_a_label_with_a_space_is_not_a_set(write):
    ev = od.evaluate(data=write("labels,preds\nNew York,Rome\n"), multilabel=True)
    assert outcomes(ev) == {"New York": (0, 0, 1), "Rome": (0, 1, 0)}


def test_a_position_is_not_the_name_of_a_class(write):
    message = refusal(1, probabilities=2, data=write("1,0.9\n2,0.2\n"), header=False)
    assert "positive=" in message


@pytest.mark.parametrize(
    "weights",
    [
        ("1250.5", "0.25"),
        ("1250,5", "0,25"),
        ("1,250.5", "0.25"),
        ("1.250,5", "0,25"),
        ("1\u00a0250,5", "25%"),
        ("tensor(1250.5, grad_fn=<Sum>)", "[2.5e-1]"),
    ],
)
def test_numbers_as_they_are_written(weights, write):
    path = write("actual;predicted;w\na;a;{}\na;b;{}\n".format(*weights))
    assert cells(od.evaluate(data=path, weights="w")) == {("a", "a"): 1250.5, ("a", "b"): 0.25}


@pytest.mark.parametrize("weights", [("2", "1,250"), ("0.5", "0,5"), ("2", "(3)"), ("2", "c. 3")])
def test_unclear_numbers_are_refused_with_their_line(weights, write):
    path = write("actual|predicted|w\na|a|{}\na|b|{}\n".format(*weights))
    assert f"{weights[1]!r} at line 3" in refusal(data=path, weights="w")


@pytest.mark.parametrize(
    "form",
    [
        "[{}, {}]",
        "[{} {}]",
        "({}, {})",
        "tensor([[{}, {}]], device='cuda:0')",
        "array([{}, {}], dtype=float32)",
        "[np.float32({}), np.float32({})]",
        "{{1: {1}, 0: {0}}}",
        "{{'1': {1}, '0': {0}}}",
    ],
)
def test_several_probabilities_in_one_cell(form, write):
    path = write(f"label\tprobs\n0\t{form.format(0.8, 0.2)}\n1\t{form.format(0.6, 0.4)}\n")
    ev = od.evaluate(data=path)
    assert cells(ev) == pairs([0, 1], [0, 0])
    assert ev.errors()["confidence"] == pytest.approx([0.6])


def test_a_list_of_another_length_is_refused(write):
    assert "line 3" in refusal(data=write("label\tprobs\n0\t[0.5, 0.5]\n1\t[0.2, 0.3, 0.5]\n"))


@pytest.mark.parametrize(
    "form", ["{};{}", "{}|{}", "{}, {}", "{} {}", "['{}', '{}']", "['{}' '{}']", "{{'{}', '{}'}}"]
)
def test_sets_of_labels_in_one_cell(form, write):
    rows = f"{form.format('a', 'b')}\t{form.format('b', 'c')}\n\ta\nc\t[]\n"
    ev = od.evaluate(data=write("labels\tpredictions\n" + rows), multilabel=True)
    assert outcomes(ev) == {"a": (0, 1, 1), "b": (1, 0, 0), "c": (0, 1, 1)}


def test_indicators_in_families_of_columns(write):
    path = write("true_a,true_b,pred_b,pred_a\n1,1,0,1\nno,yes,TRUE,1\n")
    assert outcomes(od.evaluate(data=path, multilabel=True)) == {"a": (1, 1, 0), "b": (1, 0, 1)}


LABEL = st.sampled_from(["oak", "red, dark", 'the "big" one', "a;b", "two\nlines", "é"])
NOTE = st.text('ab,;"\n ', max_size=5)


@given(st.lists(st.tuples(LABEL, LABEL, NOTE), min_size=1), st.sampled_from(",;\t|"))
def test_whatever_the_csv_module_writes_is_read_back(tmp_path_factory, rows, separator):
    path = tmp_path_factory.mktemp("csv") / "p.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=separator).writerows([("actual", "predicted", "note"), *rows])
    actual, predicted, _ = zip(*rows, strict=True)
    matrix = od.confusion_matrix(data=path, classes=sorted({*actual, *predicted}))
    assert cells(matrix) == pairs(actual, predicted)
