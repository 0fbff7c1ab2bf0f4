"""The functions of predicted labels against scikit-learn, over all their options."""

import numpy as np
import pytest
from hypothesis import given
from metrics.examples import generators, quick
from scipy import sparse
from sklearn_drop_in.agreement import NAMINGS, assert_agree, column, pick, some_weights

AVERAGES = ["binary", "micro", "macro", "weighted", "samples", None]


def some_rows(rng):
    """Actual and predicted labels, their weights, and a choice of labels for the options."""
    rows, classes = rng.integers(1, 25), pick(rng, 1, 2, 2, 3, 4)
    weights = some_weights(rng, rows)
    if rng.random() < 0.3:
        names, shape = list(range(classes + 1)), (2, rows, classes + 1)
        tables = (rng.random(shape) < pick(rng, 0.15, 0.6)).astype(pick(rng, int, bool, float))
        tables[:, 0, 0] = 1
        # scikit-learn warns of an undefined value for any multi-label row of no weight.
        weights = None if weights is None else np.add(weights, 1)
        forms = np.array, np.ndarray.tolist, sparse.csr_array, sparse.csc_matrix
        sides = [pick(rng, *forms)(table) for table in tables]
    else:
        names = pick(rng, *NAMINGS, [False, True, True, True, True])[: classes + 1]
        codes = rng.integers(classes, size=(2, rows))
        codes[1, 0] = codes[0, 0]  # With no row right, scikit-learn's counts turn into floats.
        sides = [column(rng, [names[code] for code in side]) for side in codes]
    names = list(dict.fromkeys(names))
    chosen = [names[at] for at in rng.permutation(len(names))[: rng.integers(1, len(names) + 1)]]
    return sides, weights, pick(rng, None, chosen), pick(rng, *names)


@pytest.mark.parametrize(
    "name",
    [
        "precision_score",
        "recall_score",
        "f1_score",
        "fbeta_score",
        "jaccard_score",
        "precision_recall_fscore_support",
    ],
)
@quick(150)
@given(generators)
def test_scores_of_each_class(name, rng):
    sides, weights, labels, positive = some_rows(rng)
    options = {"sample_weight": weights, "labels": labels, "average": pick(rng, *AVERAGES)}
    options["zero_division"] = pick(rng, "warn", "warn", 0, 1.0, np.nan)
    if options["average"] == "binary":
        options["pos_label"] = positive
    if name in ("fbeta_score", "precision_recall_fscore_support"):
        options["beta"] = pick(rng, 0, 0.5, 1, 3, np.inf)
    if name == "fbeta_score" and options["beta"] in (0, np.inf):  # Only we warn there.
        options["zero_division"] = pick(rng, 0, 1, np.nan)
    assert_agree(name, *sides, **options)


@quick(200)
@given(generators)
def test_report(rng):
    sides, weights, labels, _ = some_rows(rng)
    as_dict = pick(rng, True, False)
    assert_agree(
        "classification_report",
        *sides,
        # Text shows a sum of weights to its last digit, which depends on the order of adding.
        sample_weight=weights if as_dict or weights is None else np.round(weights, 0) + 0.5,
        labels=labels,
        target_names=pick(rng, None, None, ["one", "a name wider than the column"]),
        digits=pick(rng, 0, 2, 4, 13),
        output_dict=as_dict,
        zero_division=pick(rng, "warn", 0, 1, np.nan),
    )


@quick(200)
@given(generators)
def test_matrices(rng):
    sides, weights, labels, _ = some_rows(rng)
    options = {"sample_weight": weights, "labels": labels}
    assert_agree(
        "confusion_matrix", *sides, normalize=pick(rng, None, "true", "pred", "all"), **options
    )
    if weights is not None:  # With whole weights, the type of its result varies with the counts.
        options["sample_weight"] = np.array(weights, float)
    assert_agree("multilabel_confusion_matrix", *sides, samplewise=rng.random() < 0.3, **options)


@quick(200)
@given(generators)
def test_overall_scores(rng):
    sides, weights, labels, _ = some_rows(rng)
    either = pick(rng, True, False)
    kappa = {"weights": pick(rng, None, "linear", "quadratic"), "labels": labels}
    for name, options in {
        "accuracy_score": {"normalize": either},
        "zero_one_loss": {"normalize": either},
        "hamming_loss": {},
        "matthews_corrcoef": {},
        "balanced_accuracy_score": {"adjusted": either},
        "cohen_kappa_score": kappa | {"replace_undefined_by": pick(rng, np.nan, -0.5)},
    }.items():
        assert_agree(name, *sides, sample_weight=weights, **options)


@quick(100)
@given(generators)
def test_likelihood_ratios(rng):
    rows = rng.integers(2, 12)
    sides = rng.integers(2, size=(2, rows))
    sides[0, :2] = 0, 1
    assert_agree(
        "class_likelihood_ratios",
        *sides,
        labels=pick(rng, None, [0, 1], [1, 0]),
        sample_weight=pick(rng, None, rng.uniform(1, 2, rows)),
        replace_undefined_by=pick(rng, np.nan, 1.0, {"LR+": np.inf, "LR-": 0.0}),
    )
