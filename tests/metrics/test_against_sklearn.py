"""The everyday metrics against scikit-learn."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from metrics.examples import assert_close, generators, label_pairs, quick, value
from scipy.special import expit
from sklearn import metrics as peer

from offdiag.core.ranking import Ranking
from offdiag.core.rows import Rows, Scores
from offdiag.metrics.registry import find_metric

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

PER_CLASS = {
    "precision": peer.precision_score,
    "recall": peer.recall_score,
    "f1": peer.f1_score,
    "f2": partial(peer.fbeta_score, beta=2),
    "f0.5": partial(peer.fbeta_score, beta=0.5),
}
COUNTED = {
    "accuracy": peer.accuracy_score,
    "error_rate": peer.zero_one_loss,
    "balanced_accuracy": peer.balanced_accuracy_score,
    "kappa": peer.cohen_kappa_score,
    "linear_kappa": partial(peer.cohen_kappa_score, weights="linear"),
    "quadratic_kappa": partial(peer.cohen_kappa_score, weights="quadratic"),
    "macro_iou": partial(peer.jaccard_score, average="macro"),
}
for name, score in PER_CLASS.items():
    COUNTED[name] = partial(score, average=None, zero_division=np.nan)
    for how in ("macro", "weighted", "micro"):
        COUNTED[f"{how}_{name}"] = partial(score, average=how, zero_division=0)


def some_weights(rng, rows):
    return rng.uniform(0.1, 3, rows) if rng.random() < 0.5 else None


@quick(60)
@given(label_pairs(), generators)
def test_count_metrics(rows, rng):
    weights = some_weights(rng, rows.shape[1])
    for name, score in COUNTED.items():
        assert_close(value(name, *rows, weights), score(*rows, sample_weight=weights), name)
    varies = min(len(set(side)) for side in rows) > 1
    expected = peer.matthews_corrcoef(*rows, sample_weight=weights) if varies else np.nan
    assert_close(value("mcc", *rows, weights), expected)


def test_f1_is_rounded_once_so_that_it_meets_a_requirement_that_it_equals():
    for hits in range(1, 50):
        found = value("f1", [1, 1], [1, 0], np.array([hits, 100 - 2 * hits]))[1]
        assert found == 2 * hits / 100


def test_mcc_survives_counts_whose_products_overflow_integers():
    cells = np.array([9, 1, 1, 9]) * 10**11
    assert_close(value("mcc", [0, 0, 1, 1], [0, 1, 0, 1], cells), 0.8)


@quick(60)
@given(generators, st.sampled_from([2, 7, 60, 90_000]), st.sampled_from([0, 1, 12]))
def test_areas(rng, rows, decimals):
    positive = np.append([True, False], rng.random(rows - 2) < 0.6)
    scores, weights = rng.normal(positive).round(decimals), some_weights(rng, rows)
    ranking = Ranking.of(scores, positive, weights)
    for name in ("roc_auc", "average_precision"):
        expected = getattr(peer, f"{name}_score")(positive, scores, sample_weight=weights)
        assert_close(find_metric(name)(ranking).value, expected, name)


@quick(40)
@given(generators, st.integers(2, 6))
def test_losses(rng, classes):
    labels, actual = tuple(range(classes)), rng.integers(classes, size=30)
    table = rng.dirichlet(np.ones(classes), 30)
    rows = Rows(labels, actual, scores=Scores("probabilities", table.T, labels))
    expected = {
        "log_loss": peer.log_loss(actual, table, labels=labels),
        "brier": peer.brier_score_loss(actual, table, labels=labels),
    }
    if classes > 2:
        expected["top_2_accuracy"] = peer.top_k_accuracy_score(actual, table, labels=labels)
    for name, mean in expected.items():
        assert_close(find_metric(name)(rows).mean(), mean, name)


@quick(20)
@given(generators)
def test_losses_of_one_column_of_logits(rng):
    actual, logits = rng.integers(2, size=40), rng.normal(0, 3, 40)
    rows = Rows((0, 1), actual, scores=Scores("logits", logits[None], (1,)))
    assert_close(find_metric("log_loss")(rows).mean(), peer.log_loss(actual, expit(logits)))
    assert_close(find_metric("brier")(rows).mean(), peer.brier_score_loss(actual, expit(logits)))
