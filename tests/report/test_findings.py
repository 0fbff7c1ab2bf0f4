import numpy as np
import pytest
from scipy.special import expit

import offdiag as od


def codes(ev):
    return {finding.code for finding in ev.findings}


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ("90 10; 10 90", set()),
        ("50 50; 50 50", {"no_better_than_baseline"}),
        ("7 3; 4 6", {"near_baseline"}),
        ("900 0; 60 40", {"accuracy_flatters"}),
        ("90 5 0; 5 90 0; 5 5 0", {"never_predicted", "accuracy_flatters"}),
        ("90 5 1; 5 90 0; 0 0 0", {"never_actual"}),
        ("90 5 0; 5 90 0; 0 0 3", {"too_few_rows"}),
        ("200 0 0; 0 3 97; 0 95 5", {"labels_swapped", "near_baseline", "accuracy_flatters"}),
        ("90 10; 0 0", {"one_class", "never_actual"}),
    ],
)
def test_findings_of_a_matrix(counts, expected):
    assert codes(od.from_matrix(counts, rows="actual")) == expected


@pytest.mark.parametrize(("step", "word"), [(1, "next"), (-1, "previous")])
def test_labels_shifted_by_one(step, word):
    actual = np.repeat(np.arange(5), 20)
    messages = {f.code: f.message for f in od.evaluate(actual, actual + step).findings}
    assert word in messages["labels_shifted"]


def test_a_few_crossed_rows_are_no_swap():
    assert "labels_swapped" not in codes(od.from_matrix("50 0 0; 0 1 2; 0 2 1", rows="actual"))


@pytest.mark.parametrize(
    ("sharpness", "expected"),
    [(1, set()), (2.5, {"overconfident"}), (0.4, {"underconfident"})],
)
def test_confidence_findings(sharpness, expected):
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 2, 5000)
    ev = od.evaluate(rng.random(5000) < expit(logits), logits=sharpness * logits)
    assert codes(ev) == expected | {"no_threshold"}


def test_scores_of_the_other_class():
    assert "scores_reversed" in codes(od.evaluate([0, 1] * 20, scores=[0.9, 0.1] * 20))


def test_probabilities_that_are_too_high_throughout():
    rng = np.random.default_rng(0)
    stated = rng.uniform(0.25, 0.75, 5000)
    assert "probabilities_biased" in codes(
        od.evaluate(rng.random(5000) < stated - 0.2, probabilities=stated)
    )


@pytest.mark.parametrize(
    ("other", "alike"), [("spam.", True), ("ｓｐａｍ", True), ("spam+", False)]
)
def test_labels_that_look_like_one(other, alike):
    assert ("labels_alike" in codes(od.evaluate(["spam", other], ["spam", "spam"]))) == alike
