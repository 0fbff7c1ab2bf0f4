"""The functions of scores and probabilities against scikit-learn, over all their options."""

from functools import partial, wraps

import numpy as np
import pytest
import sklearn.metrics
from hypothesis import given
from metrics.examples import generators, quick
from sklearn_drop_in.agreement import NAMINGS, assert_agree, assert_same, column, pick, some_weights

import offdiag.sklearn

AVERAGES = ["micro", "macro", "weighted", "samples", None]


def some_classes(rng, classes):
    """Labels, their sorted names and weights. Every class has a row that has weight."""
    rows, names = rng.integers(classes + 1, 25), sorted(pick(rng, *NAMINGS)[:classes])
    codes = np.append(np.arange(classes), rng.integers(classes, size=rows - classes))
    weights = some_weights(rng, rows)
    if weights is not None:
        weights[:classes] = [2] * classes
    return column(rng, [names[code] for code in codes]), names, weights


def some_scores(rng, *shape):
    scores = rng.normal(size=shape)
    return pick(rng, scores, scores.round(), scores.astype(np.float32), (3 * scores).astype(int))


def some_probabilities(rng, rows, classes):
    coarse = rng.multinomial(4, [1 / classes] * classes, rows) / 4
    return pick(rng, coarse, rng.dirichlet([1] * classes, rows))


@quick(150)
@given(generators)
def test_curves(rng):
    actual, names, weights = some_classes(rng, 2)
    weights = None if weights is None else np.round(np.multiply(weights, 4)) / 4  # Exact sums.
    arguments = actual, some_scores(rng, len(actual))
    options = {"sample_weight": weights, "pos_label": pick(rng, None, *names)}
    assert_agree("confusion_matrix_at_thresholds", *arguments, **options)
    for name in ("roc_curve", "precision_recall_curve", "det_curve"):
        assert_agree(name, *arguments, drop_intermediate=pick(rng, True, False), **options)


@quick(100)
@given(generators)
def test_areas_of_two_classes(rng):
    actual, names, weights = some_classes(rng, 2)
    arguments, options = (actual, some_scores(rng, len(actual))), {"sample_weight": weights}
    assert_agree("roc_auc_score", *arguments, max_fpr=pick(rng, None, 0.25, 0.7, 1), **options)
    assert_agree("average_precision_score", *arguments, pos_label=pick(rng, 1, *names), **options)


@quick(100)
@given(generators)
def test_areas_of_more_classes(rng):
    actual, names, weights = some_classes(rng, pick(rng, 3, 4))
    actual, table = np.ravel(actual), some_probabilities(rng, len(actual), len(names))
    options = {"sample_weight": weights, "average": pick(rng, *AVERAGES)}
    assert_agree("average_precision_score", actual, table, **options)
    options |= {"multi_class": pick(rng, "ovr", "ovo", "ovr", "raise")}
    assert_agree("roc_auc_score", actual, table, labels=pick(rng, None, names), **options)


@quick(60)
@given(generators)
def test_areas_of_label_sets(rng):
    rows = rng.integers(2, 10)
    arguments = rng.integers(2, size=(rows, 3)), some_scores(rng, rows, 3)
    options = {"sample_weight": some_weights(rng, rows), "average": pick(rng, *AVERAGES)}
    assert_agree("average_precision_score", *arguments, **options)
    assert_agree("roc_auc_score", *arguments, **options)


@quick(150)
@given(generators)
def test_probabilities(rng):
    actual, names, weights = some_classes(rng, pick(rng, 2, 2, 3, 5))
    table = some_probabilities(rng, len(actual), len(names))
    stated = pick(rng, table, table[:, 1] if len(names) == 2 else table.tolist())
    options = {"sample_weight": weights, "labels": pick(rng, None, names, names[::-1])}
    if rng.random() < 0.2:
        actual, options["labels"] = rng.integers(2, size=table.shape), None
    assert_agree("log_loss", actual, stated, normalize=pick(rng, True, False), **options)
    assert_agree("d2_log_loss_score", actual, stated, **options)
    if np.ndim(stated) == 2 or np.shape(actual)[1:] < (2,):
        options["pos_label"] = pick(rng, None, *names)
        assert_agree("d2_brier_score", actual, stated, **options)
        options["scale_by_half"] = pick(rng, "auto", True, False)
        assert_agree("brier_score_loss", actual, stated, **options)


@quick(150)
@given(generators)
def test_margins(rng):
    actual, names, weights = some_classes(rng, pick(rng, 2, 3, 4))
    labels = pick(rng, None, names)
    if len(names) == 2:
        scores = pick(rng, some_scores(rng, len(actual)), rng.integers(3, size=len(actual)) / 2)
    else:
        labels = pick(rng, labels, sorted([*names, names[-1] * 9 or 9]))
        scores = some_scores(rng, len(actual), len(labels or names))
    options = {"sample_weight": weights, "labels": labels}
    assert_agree("hinge_loss", actual, scores.astype(float), **options)
    options |= {"k": pick(rng, 1, 2, 3), "normalize": pick(rng, True, False)}
    assert_agree("top_k_accuracy_score", actual, scores, **options)


@quick(30)
@given(generators)
def test_area_under_points(rng):
    x, y = rng.normal(size=(2, pick(rng, 1, 2, 9, 2**17 + 1)))
    assert_agree("auc", pick(rng, x, np.sort(x), np.sort(x).round()[::-1]), y)


def test_many_rows_take_the_compiled_and_blocked_ways():
    rng = np.random.default_rng(0)
    actual, weights = rng.integers(2, size=600_000), rng.integers(3, size=600_000)
    stated = rng.random(len(actual)).round(5)
    for name in ("roc_auc_score", "roc_curve", "average_precision_score", "log_loss"):
        assert_agree(name, actual, stated)
        assert_agree(name, actual, stated, sample_weight=weights)


SWEPT = [
    ("accuracy_score", {"normalize": False}),
    ("balanced_accuracy_score", {"adjusted": True}),
    ("class_likelihood_ratios", {"replace_undefined_by": 1.0}),
    ("cohen_kappa_score", {"weights": "linear", "labels": [1, 0]}),
    ("confusion_matrix", {}),
    ("confusion_matrix", {"normalize": "pred", "labels": [1, 5, 0]}),
    ("f1_score", {"pos_label": 0}),
    ("fbeta_score", {"beta": 2, "average": "weighted"}),
    ("hamming_loss", {}),
    ("jaccard_score", {"average": "micro"}),
    ("matthews_corrcoef", {}),
    ("multilabel_confusion_matrix", {"labels": [7, 1]}),
    ("precision_recall_fscore_support", {}),
    ("precision_score", {"average": "macro", "zero_division": np.nan}),
    ("recall_score", {"average": None}),
    ("zero_one_loss", {}),
]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("name", "options"), SWEPT)
@quick(8)
@given(generators)
def test_a_sweep_equals_a_call_at_each_threshold(name, options, rng):
    actual = np.append([0, 1], rng.integers(2, size=10))
    weights = pick(rng, None, np.append([1, 1], rng.uniform(-1, 2, 10).clip(0)))
    scores = some_scores(rng, 12)
    found, expected = (
        library.metric_at_thresholds(
            actual, scores, getattr(library, name), sample_weight=weights, metric_params=options
        )
        for library in (offdiag.sklearn, sklearn.metrics)
    )
    assert_same(found, expected)


def test_a_sweep_counts_the_rows_once(monkeypatch):
    monkeypatch.setattr("offdiag.sklearn.tallies.count_directly", pytest.fail)
    f2 = partial(offdiag.sklearn.fbeta_score, beta=2)
    values, _ = offdiag.sklearn.metric_at_thresholds([0, 1, 1], [2, 1, 3], f2)
    np.testing.assert_allclose(values, [5 / 9, 1 / 2, 10 / 11])


@quick(30)
@given(generators)
def test_any_other_function_gets_the_rows_at_each_threshold(rng):
    @wraps(offdiag.sklearn.f1_score)
    def order_matters(actual, predicted, sample_weight=1):
        return np.sum(np.arange(len(actual)) * (actual == actual[0]) * predicted * sample_weight)

    actual, _, weights = some_classes(rng, pick(rng, 2, 3))
    arguments = actual, some_scores(rng, len(actual)), order_matters
    assert_agree("metric_at_thresholds", *arguments, sample_weight=weights)
