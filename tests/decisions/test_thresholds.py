import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import ndtr

import offdiag as od

COSTS = {"fp": 1, "fn": 4}


def sample(seed, rows=60, digits=1):
    rng = np.random.default_rng(seed)
    actual = np.append([True, False], rng.random(rows - 2) < 0.3)
    return actual, rng.normal(1.5 * actual).round(digits)


def by_brute_force(actual, scores, weights=1):
    """TP, FP and FN at every threshold, from flagging nothing on."""
    flags = [scores >= threshold for threshold in (np.inf, *np.unique(scores))]
    return np.array(
        [[np.sum(weights * m) for m in (f & actual, f & ~actual, ~f & actual)] for f in flags]
    ).T


@given(st.integers(0, 10_000), st.booleans(), st.sampled_from([np.float32, np.float64]))
def test_the_cheapest_threshold(seed, weighted, dtype):
    actual, scores = sample(seed)
    weights = np.random.default_rng(seed).uniform(0.1, 3, 60) if weighted else np.ones(60)
    scores = scores.astype(dtype)
    _, fp, fn = by_brute_force(actual, scores, weights)
    ev = od.evaluate(actual, scores=scores, weights=weights if weighted else None)
    chosen = ev.choose_threshold(costs=COSTS)
    assert chosen.cost.value == pytest.approx((fp + 4 * fn).min() / weights.sum())
    assert chosen.near_best[0] <= chosen.threshold <= chosen.near_best[1]
    printed = float(re.search(r"at least (\S+)\.", str(chosen))[1])
    for threshold in (chosen.threshold, printed):
        assert (
            od.evaluate(actual, scores >= threshold, weights=weights).matrix.tolist()
            == chosen.matrix.tolist()
        )


@given(st.integers(0, 10_000))
def test_metrics_and_limits(seed):
    actual, scores = sample(seed)
    tp, fp, fn = by_brute_force(actual, scores)
    choose = od.evaluate(actual, scores=scores).choose_threshold
    f1, recall = 2 * tp / (2 * tp + fp + fn), tp / (tp + fn)
    assert choose(maximize="f1").metric("f1").value == pytest.approx(f1.max())
    assert choose(require="recall>=0.9").metric("fp") == fp[recall >= 0.9].min()
    assert choose(require="fpr<=10%").metric("tp") == tp[fp / np.sum(~actual) <= 0.1].max()
    assert choose(require="alerts<=12").metric("tp") == tp[tp + fp <= 12].max()
    within = choose(maximize="f1", require=["recall>=0.8"])
    assert within.metric("f1").value == pytest.approx(f1[recall >= 0.8].max())


def test_flagging_nothing_can_be_best():
    ev = od.evaluate([0, 0, 1, 0], probabilities=[1.0, 0.8, 0.1, 0.3]).choose_threshold(
        costs={"fp": 9, "fn": 1}
    )
    assert ev.threshold > 1
    assert ev.matrix.tolist() == [[3, 0], [1, 0]]


def test_cross_fitting_removes_the_flattery():
    found = []
    for seed in range(200):
        actual, scores = sample(seed, rows=100, digits=9)
        chosen = od.evaluate(actual, scores=scores).choose_threshold(costs=COSTS)
        true = 0.7 * ndtr(-chosen.threshold) + 0.3 * 4 * ndtr(chosen.threshold - 1.5)
        found.append([chosen.cost.value - true, chosen.held_out.cost.value - true])
    in_sample, held_out = np.mean(found, axis=0)
    assert in_sample < -0.05
    assert abs(held_out) < 0.02


@pytest.mark.parametrize("limit", ["fpr<=0.1", "recall>=0.8"])
def test_a_confident_limit_is_broken_in_at_most_5_percent_of_samples(limit):
    broken = []
    for seed in range(300):
        actual, scores = sample(seed, 150, 9)
        ev = od.evaluate(actual, scores=scores)
        at = np.array(
            [ev.choose_threshold(require=limit, confident=c).threshold for c in (True, False)]
        )
        broken.append(ndtr(-at) > 0.1 if "fpr" in limit else ndtr(1.5 - at) < 0.8)
    confident, plain = np.mean(broken, axis=0)
    assert confident <= 0.05
    assert plain > 0.25


def test_five_percent_at_95_needs_59_rows():
    def choose(negatives):
        ev = od.evaluate([0] * negatives + [1] * 5, scores=np.arange(negatives + 5.0))
        return ev.choose_threshold(require="fpr<=0.05", confident=True)

    assert choose(59).metric("fp") == 0
    with pytest.raises(od.InputError, match="takes 59 negative rows"):
        choose(58)


def test_counted_rows_are_cross_fitted_one_by_one():
    ev = od.evaluate(
        [0, 0, 1, 1], scores=[1.0, 2, 1, 2], weights=[90, 10, 20, 80], weights_are="counts"
    )
    chosen = ev.choose_threshold(maximize="accuracy")
    assert chosen.held_out.matrix.tolist() == chosen.matrix.tolist() == [[90, 10], [20, 80]]


def test_one_class_of_many_against_the_rest():
    probabilities = [[0.6, 0.3, 0.1], [0.5, 0.4, 0.1], [0.1, 0.2, 0.7], [0.2, 0.7, 0.1]]
    ev = od.evaluate([0, 1, 2, 1], probabilities=probabilities, names=["ash", "elm", "oak"])
    chosen = ev.choose_threshold(maximize="f1", positive="elm")
    assert (chosen.threshold, chosen.recall["elm"], chosen.matrix["not elm", "elm"]) == (0.4, 1, 0)


@pytest.mark.parametrize(
    ("goal", "words"),
    [
        ({}, "Say what a good threshold is"),
        ({"require": "precision>=0.99"}, "the nearest precision is 0.667"),
        ({"require": ["recall>=1", "fpr<=0"]}, "together"),
        ({"require": "precision>=0.5", "confident": True}, "false positives or misses"),
        ({"require": "recall[0]>=0.5"}, "not about the positive class"),
        ({"maximize": "roc_auc"}, "does not depend on the threshold"),
        ({"maximize": "fpr"}, "not better"),
        ({"costs": {("cat", 1): 3}}, "no class 'cat'"),
    ],
)
def test_refusals(goal, words):
    with pytest.raises(od.InputError, match=words):
        od.evaluate([0, 1, 1, 0], scores=[9.0, 8, 7, 1]).choose_threshold(**goal)


def test_a_face_lock_that_opens_at_80_percent(cli):
    Path("p.csv").write_text("actual,probability\n1,0.9\n1,0.8\n1,0.55\n0,0.75\n0,0.2\n")
    report = " ".join(cli("report", "p.csv", "--threshold", "80%").out.split())
    assert "Type I errors go from 1 to 0 and Type II errors from 0 to 1" in report
    chosen = cli("threshold", "p.csv", "--cost", "fp=10,fn=1", "--format", "json").json
    assert (chosen["threshold"], chosen["metrics"]["cost"]["value"]) == (0.8, 0.2)
    assert chosen["held_out"]["metrics"]["cost"]["value"] >= 0.2


@given(st.integers(0, 10_000))
def test_a_limit_leaves_the_other_error_to_be_made_rare(seed):
    actual, scores = sample(seed)
    tp, fp, fn = by_brute_force(actual, scores)
    tn, choose = np.sum(~actual) - fp, od.evaluate(actual, scores=scores).choose_threshold
    assert choose(require="precision>=0.01").metric("recall") == 1
    if (cleared := (tn >= 0.9 * (tn + fn) - 1e-9) & (tn > 0)).any():
        assert choose(require="npv>=0.9").metric("fp") == fp[cleared].min()
    both = choose(require=["recall>=0.5", "fpr<=1"])
    assert both.metric("fp") + both.metric("fn") == (fp + fn)[tp >= fn].min()


def test_each_label_can_have_its_own_threshold():
    ev = od.evaluate([[1, 0], [0, 1]], probabilities=[[0.3, 0.6], [0.1, 0.9]], multilabel=True)
    assert (ev.subset_accuracy, ev.at_threshold({0: 0.2, 1: 0.8}).subset_accuracy) == (0.5, 1)
    with pytest.raises(od.InputError, match="one for each label"):
        ev.at_threshold(np.array([0.2, 0.8]))


def test_a_chosen_threshold_is_remembered_as_such():
    actual, scores = sample(0)
    chosen = od.evaluate(actual, scores=scores).choose_threshold(costs=COSTS)
    assert "held out" in chosen.to_text(40)
    assert "chosen on these rows" in chosen.at_prevalence(0.01).to_text(200)
    assert "chosen on" not in chosen.at_threshold(1).to_text(200)


def test_a_confident_limit_counts_clusters_not_rows():
    def choose(negatives):
        actual, scores = (
            np.repeat([0] * negatives + [1] * 5, 3),
            np.repeat(np.arange(negatives + 5.0), 3),
        )
        ev = od.evaluate(actual, scores=scores, cluster=scores.astype(int))
        return ev.choose_threshold(require="fpr<=0.05", confident=True)

    assert choose(59).metric("fp") == 0
    with pytest.raises(od.InputError, match="takes 59 negative clusters"):
        choose(58)


def test_copies_in_a_cluster_do_not_flatter_the_held_out_result():
    actual, scores = (np.repeat(part, 10) for part in sample(0, digits=9))
    apart, together = (
        od.evaluate(actual, scores=scores, cluster=cluster).choose_threshold(costs=COSTS)
        for cluster in (None, np.arange(600) // 10)
    )
    assert apart.held_out.cost.value == pytest.approx(apart.cost.value)
    assert together.held_out.cost > together.cost + 0.01


def balanced_sample(rows):
    actual = np.arange(rows) % 2
    return od.evaluate(actual, scores=np.random.default_rng(0).normal(2.5 * actual))


def test_a_precision_that_the_negatives_cannot_support_is_refused():
    with pytest.raises(od.InputError, match=r"1,000 negative rows cannot support.*takes about"):
        balanced_sample(2000).at_prevalence(0.001).choose_threshold(require="precision>=0.5")
    chosen = balanced_sample(100_000).at_prevalence(0.001).choose_threshold(require="ppv>=0.5")
    assert chosen.precision[1] >= 0.5


@pytest.mark.parametrize("limit", ["precision>=0.9", "recall>=0.9", "fpr<=0.05"])
def test_the_report_says_whether_held_out_rows_break_the_limit(limit):
    rng, actual, broken = np.random.default_rng(0), np.arange(300) % 2, []
    for _ in range(25):
        ev = od.evaluate(actual, scores=rng.normal(2.0 * actual)).choose_threshold(require=limit)
        broken.append(not ev.held_out.check(limit))
        assert ("limit_not_held" in [finding.code for finding in ev.findings]) == broken[-1]
    assert 0 < sum(broken) < 25
