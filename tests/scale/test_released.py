"""Files that an earlier release saved open whole. `released/make.py` says what they hold."""

import json
from pathlib import Path

import pytest

import offdiag as od

FOLDER = Path(__file__).with_name("released")
KINDS = [
    *("scores", "segments", "clusters", "multi_label"),
    *("chosen_threshold", "folds", "accumulator"),
]


def assert_holds(opened, saved, where="report"):
    """Keys may have been added, but none changed or lost."""
    if isinstance(saved, dict):
        assert saved.keys() <= opened.keys(), where
        for key, value in saved.items():
            assert_holds(opened[key], value, f"{where}.{key}")
    elif isinstance(saved, list):
        assert len(opened) == len(saved), where
        for at, value in enumerate(saved):
            assert_holds(opened[at], value, f"{where}[{at}]")
    else:
        is_an_end = where.endswith((".low", ".high"))  # One that was clipped was written as 0.
        assert opened == saved and (is_an_end or type(opened) is type(saved)), where


@pytest.mark.parametrize("kind", KINDS)
def test_every_key_and_value_is_there_and_survives_saving(kind, tmp_path):
    path = FOLDER / f"{kind}.json"
    saved, ev = json.loads(path.read_bytes()), od.load(path)
    del saved["tally"]  # It is read only through the results that it gives.
    assert_holds(ev.to_dict(), saved)
    assert_holds(od.load(ev.save(tmp_path / "again.json")).to_dict(), saved)
    for name, estimate in saved["metrics"].items():
        assert ev.metric(name).to_dict() == estimate


@pytest.mark.parametrize("kind", KINDS)
def test_it_prints_and_makes_its_page_and_plot(kind, tmp_path):
    ev = od.load(FOLDER / f"{kind}.json")
    assert all("240 rows" in text for text in (str(ev), ev.to_markdown(), ev.to_html()))
    assert "roc_auc" in ev.to_csv()
    assert ev.save(tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_what_goes_beside_the_report_is_there():
    assert od.load(FOLDER / "accumulator.json").loss == pytest.approx(0.7)
    path = FOLDER / "chosen_threshold.json"
    saved, ev = json.loads(path.read_bytes()), od.load(path)
    assert list(ev.near_best) == saved["choice"]["near_best"]
    assert ev.held_out.accuracy.to_dict() == saved["held_out"]["metrics"]["accuracy"]
    assert "240 rows" in str(ev.held_out)
