"""No output replaces a file that was read."""

import os
from pathlib import Path

import pytest

import offdiag as od
from offdiag.cli.main import main

ROWS = "id,actual,predicted,p\n" + "".join(
    f"{{0}}{at},{at % 2},{at % 3 % 2},0.{at % 2 * 5 + at % 5}\n" for at in range(40)
)
FILES = {
    "g1.csv": ROWS.format("a"),
    "g2.csv": ROWS.format("b"),
    "rival.csv": ROWS.format("a"),
    "names.txt": "cat\ndog\n",
    "costs.csv": ",0,1\n0,0,1\n1,5,0\n",
    "counts.csv": "3,2\n1,4\n",
    "run/metrics.csv": "epoch,loss,val_loss\n0,1,1\n1,0.5,0.6\n",
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("run").mkdir()
    for name, text in FILES.items():
        Path(name).write_text(text)
    Path("link.csv").symlink_to("g1.csv")
    os.link("g1.csv", "hard.csv")
    yield tmp_path
    assert {name: (tmp_path / name).read_text() for name in FILES} == FILES


@pytest.mark.parametrize(
    "command",
    [
        "report g?.csv -o g2.csv",
        "report g?.csv -o link.csv",
        "errors g?.csv -o run/../g1.csv",
        "report g1.csv --names n*.txt -o names.txt",
        "report g1.csv --truth riv*.csv -o rival.csv",
        "compare g1.csv riv*.csv -o rival.csv",
        "check g1.csv --against riv*.csv -o rival.csv",
        "matrix cou*.csv --rows actual -o counts.csv",
        "history run -o run/metrics.csv",
    ],
)
def test_the_command_refuses_and_writes_nothing(command, capsys):
    *arguments, output = command.split()
    assert main([*arguments, "other.md", "-o", output]) == 2
    assert "would be overwritten" in capsys.readouterr().err
    assert not Path("other.md").exists()


def test_a_file_on_standard_input_is_an_input(monkeypatch, capsys):
    with open("g1.csv") as file:
        monkeypatch.setattr("sys.stdin", file)
        assert main(["report", "-", "-o", "g1.csv"]) == 2
    assert "would be overwritten" in capsys.readouterr().err


def first(**options):
    return od.evaluate(data="g1.csv", probabilities="p", **options)


def rival():
    return od.evaluate(data="rival.csv", probabilities="p")


def with_a_test():
    history = od.read_history("run")
    history.test = first()
    return history


def accumulated():
    accumulator = od.Accumulator(names="names.txt")
    accumulator.update([0, 1], [0, 1])
    return accumulator.evaluate()


@pytest.mark.parametrize(
    ("result", "path"),
    [
        (first, "g1.csv"),
        (first, "link.csv"),
        (first, "hard.csv"),
        (lambda: od.evaluate(data="g?.csv"), "g2.csv"),
        (lambda: first().at_threshold(0.3).with_metrics("mcc"), "g1.csv"),
        (lambda: first(names="names.txt"), "names.txt"),
        (lambda: first().with_costs("costs.csv"), "costs.csv"),
        (lambda: first().choose_threshold(costs="costs.csv"), "costs.csv"),
        (lambda: first().choose_threshold(maximize="f1").held_out, "g1.csv"),
        (lambda: first().errors(), "g1.csv"),
        (lambda: first().label_errors(), "g1.csv"),
        (lambda: first().check(against=rival()), "rival.csv"),
        (lambda: od.compare({"a": first(), "b": rival()}), "rival.csv"),
        (lambda: od.compare(first(), rival()).fixed_rows(), "rival.csv"),
        (lambda: od.compare(first(), rival()).broken_rows(), "g1.csv"),
        (lambda: od.compare(first(), rival(), names="ab").pairs["a", "b"], "g1.csv"),
        (lambda: od.check_held_out(first(), trained_on=rival()), "rival.csv"),
        (lambda: od.from_matrix("counts.csv", "actual"), "counts.csv"),
        (accumulated, "names.txt"),
        (with_a_test, "run/metrics.csv"),
        (with_a_test, "g1.csv"),
    ],
)
def test_save_refuses_wherever_we_are_by_then(result, path, folder, monkeypatch):
    made = result()
    monkeypatch.chdir("run")
    with pytest.raises(od.InputError, match="would be overwritten"):
        made.save(folder / path)
    for _ in range(2):  # An earlier output is no input.
        made.save(Path(path).name + ".md")


def test_a_saved_result_may_replace_only_itself():
    first().save("a.json")
    od.evaluate(data="g2.csv", probabilities="p").save("b.json")
    before = od.load("a.json").to_dict()
    od.load("a.json").save("a.json")
    for changed in (
        od.load("?.json"),
        od.load("a.json").at_prevalence(0.1),
        od.load("a.json").check("accuracy>0"),
    ):
        with pytest.raises(od.InputError, match="would be overwritten"):
            changed.save("a.json")
    assert od.load("a.json").to_dict() == before
    rival().save("a.json")  # A new baseline.
