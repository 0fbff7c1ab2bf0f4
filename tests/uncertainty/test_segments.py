from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import offdiag as od
from offdiag.analysis.segments import segmentations


def weak(ev):
    return next((f.message for f in ev.findings if f.code == "weak_segment"), None)


@pytest.mark.parametrize("segments", [3, 150])
@pytest.mark.parametrize("weighted", [False, True])
def test_each_segment_equals_its_rows_alone(segments, weighted):
    rng = np.random.default_rng(0)
    actual, predicted = rng.integers(0, 2, (2, 3000))
    site, weights = rng.integers(0, segments, 3000), rng.random(3000) if weighted else None
    found = od.evaluate(actual, predicted, weights=weights).by(site_id=site).segments
    leads = [s["metrics"]["accuracy"]["value"] - s["expected_accuracy"] for s in found]
    assert (len(found), leads) == (segments, pytest.approx(sorted(leads), abs=1e-9))
    for segment in found[:3]:
        own = site == segment["value"]
        mass = np.ones(3000) if weights is None else weights
        assert segment["rows"] == own.sum()
        assert segment["metrics"]["accuracy"]["value"] == pytest.approx(
            np.average((actual == predicted)[own], weights=mass[own])
        )
        recall = np.average(predicted[own & (actual == 1)], weights=mass[own & (actual == 1)])
        assert segment["classes"][-1]["metrics"]["recall"]["value"] == pytest.approx(recall)


def test_measurements_are_cut_into_ranges():
    age = np.append(np.arange(1.0, 101), np.nan)
    ev = od.evaluate([1] * 101, [1] * 101)
    assert {s["value"]: s["rows"] for s in ev.by(age).segments} == {
        "up to 20": 20,
        "over 20 to 40": 20,
        "over 40 to 60": 20,
        "over 60 to 80": 20,
        "over 80": 20,
        None: 1,
    }
    assert [s["rows"] for s in ev.by(age, bins=[18, 65]).segments] == [18, 47, 35, 1]


def test_segments_follow_rows_that_were_left_out():
    ev = od.evaluate([9, 0, 1, 1], [0, 0, 0, 1], ignore=9).by(list("aabb"))
    assert [(s["value"], s["rows"]) for s in ev.segments] == [("b", 2), ("a", 1)]


def test_a_planted_weak_segment_is_named_among_many():
    rng = np.random.default_rng(0)
    actual, shop = rng.integers(0, 3, 50_000), rng.integers(0, 1000, 50_000)
    wrong = rng.random(50_000) < np.where(shop == 77, 0.6, 0.1)
    message = weak(od.evaluate(actual, (actual + wrong) % 3).by(shop_id=shop))
    assert message.startswith("Clearly worse for shop_id = 77 (accuracy")
    assert ";" not in message


@pytest.mark.parametrize(("segments", "cluster_size"), [(2, 1), (200, 1), (4, 10)])
def test_equal_segments_raise_few_false_alarms(segments, cluster_size):
    rng, alarms, cluster = np.random.default_rng(0), [], np.arange(2000) // cluster_size
    for _ in range(150):
        actual, site = rng.integers(0, 2, 2000), rng.integers(0, segments, 2000)[cluster]
        wrong = rng.random(2000) < rng.beta(0.5, 3, 2000)[cluster]
        ev = od.evaluate(actual, actual ^ wrong, cluster=cluster if cluster_size > 1 else None)
        alarms.append(weak(ev.by(site_id=site)) is not None)
    assert np.mean(alarms) <= 0.05


@pytest.mark.parametrize(
    "table", [[[9, 11], [100, 900]], [[4, 1], [500, 9500]], [[60, 40], [40, 60]]]
)
def test_p_values_stay_near_fishers_exact_test(table):
    wrong, site = np.repeat([1, 0, 1, 0], np.ravel(table)), np.repeat([0, 0, 1, 1], np.ravel(table))
    by = segmentations(od.evaluate(np.zeros_like(wrong), wrong).by(site)._dataset)[0]
    exact = 2 * stats.fisher_exact(table, "greater").pvalue
    assert 0.9 * exact < by.p_values("accuracy", None)[0] < 2 * exact


def test_gaps_on_the_command_line(cli):
    rows = "1,1,f,x\n" * 18 + "1,0,f,x\n" * 2 + "1,1,m,x\n" * 10 + "1,0,m,x\n" * 10
    Path("p.csv").write_text("actual,predicted,sex,site\n" + rows + "0,0,f,y\n0,0,m,y\n" * 10)
    report = cli("report", "p.csv", "--by", "sex,site").out
    assert "The clearest gap in recall is 40.0 points" in report
    assert "By site" in report


def test_uneven_weights_raise_few_false_alarms():
    rng, alarms = np.random.default_rng(0), []
    for _ in range(60):
        actual, wrong = rng.integers(0, 2, 4000), rng.random(4000) < 0.15
        ev = od.evaluate(actual, actual ^ wrong, weights=rng.lognormal(0, 1.5, 4000))
        alarms.append(weak(ev.by(site_id=rng.integers(0, 200, 4000))) is not None)
    assert np.mean(alarms) <= 0.05


def test_plain_scores_can_have_a_weak_segment():
    actual, site = np.arange(400) % 2, np.arange(400) // 100
    scores = np.random.default_rng(0).normal(2.0 * actual * (site != 2))
    assert weak(od.evaluate(actual, scores=scores).by(site=site)).startswith(
        "Clearly worse for site = 2"
    )


def test_a_series_in_another_order_is_refused():
    frame = pd.DataFrame({"y": [0, 1, 1], "site": list("abb")}, index=[7, 5, 6])
    with pytest.raises(od.InputError, match="another order"):
        od.evaluate(frame.y, frame.y).by(frame.site.sort_index())
    assert len(od.evaluate(frame.y, frame.y).by(frame.site, frame.site).segments) == 4


def test_a_segments_macro_average_covers_its_own_classes():
    from sklearn.metrics import f1_score

    rng = np.random.default_rng(0)
    actual = np.append(rng.integers(0, 2, 500), rng.integers(0, 8, 500))
    predicted = np.where(rng.random(1000) < 0.9, actual, rng.integers(0, 8, 1000))
    segments = od.evaluate(actual, predicted).by(np.arange(1000) // 500).segments
    macro = next(s for s in segments if s["value"] == 0)["metrics"]["macro_f1"]
    expected = f1_score(actual[:500], predicted[:500], labels=[0, 1], average="macro")
    assert macro["value"] == pytest.approx(expected)
    assert macro["high"] - macro["low"] < 0.06


def test_a_gap_rests_on_large_groups_and_quotes_the_table():
    groups = {"large": (2000, 900), "also large": (2000, 500), "small": (32, 0)}
    predicted = np.concatenate([np.arange(rows) < alarms for rows, alarms in groups.values()])
    names = np.repeat(list(groups), [rows for rows, _ in groups.values()])
    ev = od.evaluate([False] * 4032 + [True] * 4032, [*predicted] + [True] * 4032).by([*names] * 2)
    text = " ".join(ev.to_text(200).split())
    assert "gap in FPR is 20.0 points" in text
    assert "25.0% for also large, against 45.0% for large" in text
    assert "large (weak: FPR) 4,000" in text and "0.450" in text
    assert "gap in recall" not in text
