"""Whether decisions are the user's or a default, on every route."""

import numpy as np
import polars as pl
import pytest
from conclusions.populations import class_risks, codes, risks
from scipy.special import expit, softmax

import offdiag as od

ODDS, ACTUAL = risks(np.random.default_rng(0), 12_000)
FRAME = pl.DataFrame({"actual": ACTUAL, "probability": expit(ODDS)})


def accumulated(keep="scores"):
    accumulator = od.Accumulator(keep=keep)
    for rows in np.array_split(np.arange(len(ODDS)), 3):
        accumulator.update(ACTUAL[rows], logits=ODDS[rows])
    return accumulator.evaluate()


def from_file(folder):
    FRAME.write_csv(folder / "p.csv")
    return od.evaluate(data=folder / "p.csv")


def merged(folder):
    for at, part in enumerate(FRAME.iter_slices(6000)):
        od.evaluate(data=part).save(folder / f"{at}.json")
    return od.load(folder / "*.json")


ROUTES = {
    "arrays": lambda folder: od.evaluate(ACTUAL, logits=ODDS),
    "two columns": lambda folder: od.evaluate(ACTUAL, logits=np.column_stack([0 * ODDS, ODDS])),
    "frame": lambda folder: od.evaluate(data=FRAME),
    "engine": lambda folder: od.evaluate(data=FRAME.lazy()),
    "file": from_file,
    "batches": lambda folder: accumulated(),
    "merged": merged,
    "reopened": lambda f: od.load(od.evaluate(data=FRAME).save(f / "r.json")).with_costs({"fn": 9}),
}


@pytest.mark.parametrize("route", ROUTES)
def test_a_report_leads_with_the_ranking_and_says_once_that_nothing_was_chosen(route, tmp_path):
    ev = ROUTES[route](tmp_path)
    text = ev.to_text(100)
    assert text.split("\n\n")[1].startswith("ROC AUC 0.")
    assert text.count("No threshold was chosen") == 1
    assert codes(ev) == {"no_threshold"}


@pytest.mark.parametrize(
    "options", [{"threshold": 0.5}, {"predicted": (ODDS >= 0).astype(int)}], ids=str
)
def test_the_users_decisions_are_judged_as_decisions(options):
    ev = od.evaluate(ACTUAL, probabilities=expit(ODDS), **options)
    assert "accuracy_flatters" in codes(ev) and "no_threshold" not in codes(ev)
    assert od.compare(ev, ev).to_dict()["decided_by"] == "accuracy"


def test_a_metric_that_is_named_decides():
    ev = od.evaluate(ACTUAL, logits=ODDS)
    assert od.compare(ev, ev).to_dict()["decided_by"] == "roc_auc"
    assert od.compare(ev, ev, metric="f1").to_dict()["decided_by"] == "f1"


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize(("offsets", "lead"), [([0, 0, 0], "Accuracy"), ([0, -4, -4], "ROC AUC")])
def test_the_argmax_leads_unless_it_misleads(offsets, lead, lazy):
    logits, actual = class_risks(np.random.default_rng(0), 3000, offsets)
    frame = pl.DataFrame(softmax(logits, axis=1), ["p_0", "p_1", "p_2"]).with_columns(actual=actual)
    ev = od.evaluate(data=frame.lazy() if lazy else frame)
    assert ev.to_text(100).split("\n\n")[1].startswith(lead)
    assert not codes(ev, "warning")


def test_noise_is_still_called_noise():
    ev = od.evaluate(ACTUAL, probabilities=np.full(len(ACTUAL), ACTUAL.mean()))
    assert codes(ev, "warning") == {"no_better_than_baseline"}


def test_counts_of_a_default_cut_get_a_note_and_no_warning():
    accumulator = od.Accumulator()
    accumulator.update([0] * 90 + [1] * 10, probabilities=[0.05] * 90 + [0.4] * 10)
    ev = accumulator.evaluate()
    assert [finding.code for finding in ev.findings] == ["no_threshold"]
    assert "keep='scores'" in ev.findings[0].message and "Accuracy 90.0%" in ev.to_html()


def test_a_named_label_of_a_set_stands_against_the_rest():
    actual, scores = [[1, 0], [1, 1], [0, 1]], [[0.9, 0.2], [0.4, 0.35], [0.1, 0.8]]
    ev = od.evaluate(actual, probabilities=scores, multilabel=True)
    assert ev.at_threshold(0.3, positive=1).matrix.tolist() == [[1, 0], [0, 2]]


def test_past_a_hundred_segments_lower_risks_are_still_no_weakness():
    rng, site = np.random.default_rng(0), np.arange(24000) % 120
    odds = rng.normal(np.where(site < 20, -1.5, 1))
    ev = od.evaluate(rng.logistic(size=len(site)) < odds, logits=odds).by(site_id=site)
    assert not any(segment["weak"] for segment in ev.segments)
