import numpy as np
import pytest

import offdiag as od
from offdiag.analysis.class_groups import class_groups, grouped_order


def planted(sizes, noise):
    """Predictions whose errors stay within hidden groups, but for a share of noise."""
    random = np.random.default_rng(0)
    groups = np.split(random.permutation(sum(sizes)), np.cumsum(sizes)[:-1])
    actual, predicted = [], []
    for group in groups:
        for label in group:
            wrong = random.choice(group[group != label], 24)
            wrong = np.where(random.random(24) < noise, random.integers(sum(sizes), size=24), wrong)
            actual += [label] * 80
            predicted += [*wrong, *[label] * 56]
    return actual, predicted, {frozenset(group.tolist()) for group in groups}


@pytest.mark.parametrize("noise", [0, 0.3])
@pytest.mark.parametrize(
    "sizes", [[10] * 20, [2] * 100, [4] * 50, [50] * 4, [3, 5, 8, 12, 20, 30, 50, 72], [4] * 3]
)
def test_planted_groups_come_back(sizes, noise):
    actual, predicted, groups = planted(sizes, noise)
    found = class_groups(od.confusion_matrix(actual, predicted)).groups
    assert set(map(frozenset, found)) == groups


@pytest.mark.parametrize("skew", [0.3, 50])
@pytest.mark.parametrize(("classes", "each"), [(12, 5), (20, 200), (200, 20), (1000, 10)])
def test_noise_has_no_groups(classes, each, skew):
    random = np.random.default_rng(classes)
    for _ in range(3):
        actual, guess = random.choice(
            classes, (2, classes * each), p=random.dirichlet([skew] * classes)
        )
        predicted = np.where(random.random(len(actual)) < 0.3, guess, actual)
        assert class_groups(od.confusion_matrix(actual, predicted)).groups == []


def test_the_scale_of_weights_does_not_matter():
    actual, predicted, groups = planted([5] * 8, 0.2)
    ev = od.evaluate(actual, predicted, weights=np.full(len(actual), 1e-4))
    assert set(map(frozenset, ev.to_dict()["groups"])) == groups


def test_the_terminal_names_the_groups():
    actual, predicted, groups = planted([4] * 4, 0)
    lines = od.evaluate(actual, predicted).to_text(100).splitlines()
    start = next(at for at, line in enumerate(lines) if "confused with each other" in line)
    named = (line.replace(" and", ",").split(",") for line in lines[start + 1 : start + 5])
    assert {frozenset(map(int, names)) for names in named} == groups


def test_groups_that_are_confused_become_neighbours():
    groups = [[0, 1], [2, 3], [4, 5], [6, 7]]
    order = grouped_order(groups, np.array([0, 2]), np.array([5, 7]), np.array([9, 9]), 9)
    assert [set(order[:4]), set(order[4:8]), order[8:]] == [{0, 1, 4, 5}, {2, 3, 6, 7}, [8]]
