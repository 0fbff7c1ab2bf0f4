"""Matrices whose results are published, or can be worked out by hand."""

import math

import pytest

import offdiag as od


def detector(counts):
    return od.from_matrix(counts, rows="actual", classes=["not 5", "5"], positive="5")


def codes(ev):
    return {finding.code for finding in ev.findings}


@pytest.mark.parametrize(("counts", "rows"), [("3 2; 1 4", "actual"), ("3 1; 2 4", "predicted")])
def test_ten_animals(counts, rows):
    ev = od.from_matrix(counts, rows=rows, classes=["yes", "no"])
    assert [ev.metric(name, "yes") for name in ("tp", "tn", "fn", "fp")] == [3, 4, 2, 1]
    assert (ev.positive, ev.accuracy, ev.error_rate) == ("yes", 0.7, 0.3)


def test_the_five_detector():
    ev = detector([[53892, 687], [1891, 3530]])
    assert ev.precision["5"] == 3530 / (3530 + 687)
    assert ev.recall["5"] == 3530 / (3530 + 1891)
    assert ev.f1["5"].value == pytest.approx(2 * 3530 / (2 * 3530 + 687 + 1891))
    assert ev.metric("f2").value == pytest.approx(5 * 3530 / (5 * 3530 + 687 + 4 * 1891))
    assert ev.baseline_accuracy == 54579 / 60000
    assert "no_better_than_baseline" not in codes(ev)


def test_the_perfect_detector():
    ev = detector([[54579, 0], [0, 5421]])
    assert (ev.accuracy, ev.kappa, ev.mcc, ev.confusions(), ev.findings) == (1, 1, 1, [], [])
    assert ev.kappa.low < 1 == ev.kappa.high


def test_the_detector_that_never_says_five():
    ev = detector([[54579, 0], [5421, 0]])
    assert f"{ev.accuracy:.0%}" == "91%"
    assert math.isnan(ev.precision["5"].value)
    assert "never predicted" in ev.precision["5"].reason
    assert (ev.f1["5"], ev.macro_precision) == (0, 54579 / 60000 / 2)
    assert codes(ev) == {"no_better_than_baseline", "never_predicted", "accuracy_flatters"}


def test_margins_whose_product_overflows():
    ev = od.from_matrix([[3e9, 1e9], [1e9, 3e9]], rows="actual")
    assert (ev.kappa.value, ev.mcc.value) == pytest.approx((0.5, 0.5))


def test_an_estimate_acts_as_its_value():
    accuracy = od.from_matrix("3 2; 1 4", rows="actual").accuracy
    assert (float(accuracy), f"{accuracy:.1%}", round(accuracy, 1)) == (0.7, "70.0%", 0.7)
    assert accuracy >= 0.7 > accuracy - 0.1
    assert 1 - accuracy == pytest.approx(0.3)
    assert repr(accuracy) == "0.700 (0.397 to 0.892)"


def test_an_undefined_value_passes_no_comparison():
    precision = detector([[5, 0], [5, 0]]).precision["5"]
    assert not (precision >= 0 or precision <= 1 or precision)


def test_a_misspelt_metric_gets_a_suggestion():
    ev = detector([[5, 1], [1, 5]])
    with pytest.raises(od.InputError, match="'macro_f1'"):
        ev.metric("macro_fl")
    with pytest.raises(AttributeError, match="'accuracy'"):
        _ = ev.acuracy
