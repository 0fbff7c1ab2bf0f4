import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import offdiag as od

LABELS = np.repeat(["ash", "elm", "oak"], [700, 200, 100])


def test_each_part_has_its_share_of_each_class():
    counts = [np.unique(LABELS[rows], return_counts=True)[1].tolist() for rows in od.split(LABELS)]
    assert counts == [[490, 140, 70], [70, 20, 10], [140, 40, 20]]


@given(st.sampled_from([0, 0.1, 0.25]), st.sampled_from([0, 0.15, 0.2]), st.integers(0, 99))
def test_the_parts_hold_each_row_once(validation, test, seed):
    parts = od.split(LABELS, validation, test, seed=seed)
    assert sorted(np.concatenate(parts)) == list(range(1000))
    assert (len(parts.validation), len(parts.test)) == (1000 * validation, 1000 * test)


def test_the_seed_alone_decides_the_test_rows():
    test = od.split(LABELS, seed=1).test.tolist()
    assert test == od.split(LABELS, validation=0.3, seed=1).test.tolist()
    assert test != od.split(LABELS, seed=2).test.tolist()


@pytest.mark.parametrize("clusters", [40, 300, 5000])
def test_a_cluster_is_never_divided(clusters):
    generator = np.random.default_rng(0)
    patient = generator.integers(0, clusters, 12_000)
    ill = (np.arange(clusters) % 4 == 0)[patient]
    parts = od.split(ill, cluster=patient)
    assert sum(len(set(patient[rows])) for rows in parts) == len(set(patient))
    assert [len(rows) / 12_000 for rows in parts] == pytest.approx([0.7, 0.1, 0.2], abs=0.02)
    assert [ill[rows].mean() for rows in parts] == pytest.approx([0.25] * 3, abs=0.03)
    assert set(od.split(ill, cluster=patient, seed=1).test) != set(parts.test)


@pytest.mark.parametrize(
    ("y", "options", "words"),
    [
        ([0, 1] * 9, {"validation": 0.5, "test": 0.5}, "less than 1"),
        ([0, 1] * 9, {"test": 20}, "shares"),
        ([0, 1] * 9, {"seed": None}, "seed"),
        ([0, 1] * 9 + [2], {}, "fewer than 3 rows of 2.*stratify=False"),
        ([0, 1, None] * 9, {}, "missing in 9 of the rows, first at row 2"),
        (np.eye(9), {}, "argmax"),
        ([0, 1] * 9, {"cluster": [1, 2]}, "each of the 18 rows"),
        ([0, 1] * 9, {"cluster": [1] * 9 + [2] * 9}, "2 clusters"),
    ],
)
def test_refusals(y, options, words):
    with pytest.raises(od.InputError, match=words):
        od.split(y, **options)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn.model_selection", None)
    with pytest.raises(od.InputError, match="pip install scikit-learn"):
        od.split(LABELS)


def evaluated(ids, **options):
    return od.evaluate([0, 1, 0, 1], probabilities=[0.1, 0.8, 0.6, 0.9], ids=ids, **options)


def test_rows_that_were_used_before_are_told():
    test = evaluated([5, 6, 7, 8])
    assert od.check_held_out(test, trained_on=np.arange(5), tuned_on=evaluated([9, 10, 11, 12]))
    result = od.check_held_out(test, trained_on=range(7), tuned_on=evaluated([8, 9, 10, 11]))
    assert not result
    assert [found.code for found in result.findings] == ["used_for_training", "used_for_tuning"]
    assert "2 of the test's 4 rows also served for training (5 and 6)" in str(result)


def test_a_shared_cluster_is_told():
    test = evaluated([1, 2, 3, 4], cluster=list("aabb"))
    result = od.check_held_out(test, trained_on=evaluated([5, 6, 7, 8], cluster=list("bbcc")))
    assert "1 of the test's 2 clusters" in result.findings[0].message


def test_a_threshold_chosen_on_the_test_rows_is_told():
    chosen = evaluated([1, 2, 3, 4]).choose_threshold(maximize="f1")
    assert od.check_held_out(chosen, trained_on=[9]).findings[0].code == "used_for_tuning"


@pytest.mark.parametrize(("ids", "words"), [(None, "no ids"), (list("1234"), "never match")])
def test_ids_that_cannot_be_compared_are_refused(ids, words):
    with pytest.raises(od.InputError, match=words):
        od.check_held_out(evaluated(ids), trained_on=[1, 2])


def test_clusters_in_another_order_than_the_labels_are_refused():
    y, patient = pd.Series([0, 1] * 50), pd.Series(np.arange(100) // 4)
    with pytest.raises(od.InputError, match="same index in another order"):
        od.split(y, cluster=patient[::-1])
