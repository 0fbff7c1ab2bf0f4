"""The matrix, the report, scores and intervals, beside their fastest peers."""

import warnings

import fast_stats
import numpy as np
import polars as pl
import pycm
import rapidstats
import scors
import torch
from harness import Race, run
from scipy.special import expit, softmax
from sklearn import metrics as sk
from torchmetrics.functional import classification as tm

import offdiag as od


def labels(rows, classes, skewed=False, ordered=False):
    rng = np.random.default_rng(0)
    shares = 1 / np.arange(1, classes + 1) ** (2 * skewed)
    actual = rng.choice(classes, rows, p=shares / shares.sum())
    actual = np.sort(actual) if ordered else actual
    return actual, np.where(rng.random(rows) < 0.9, actual, rng.integers(0, classes, rows))


def scored(rows, prevalence=0.3):
    rng = np.random.default_rng(0)
    actual = (rng.random(rows) < prevalence).astype(np.int64)
    return actual, expit(rng.normal(2 * actual - 1.0))


def size(rows):
    return f"{rows // 10**6}M" if rows >= 10**6 else f"{rows:,}"


def timed_only(work):
    """For a peer whose answer is random, or another number."""

    def without_answer():
        work()

    return without_answer


def matrix_race(rows, classes, target, about="", **shape):
    actual, predicted = labels(rows, classes, **shape)
    tensors = torch.from_numpy(predicted), torch.from_numpy(actual)
    peers = {
        "torchmetrics" + ", checked" * (rows <= 1000): lambda: tm.multiclass_confusion_matrix(
            *tensors, classes, validate_args=rows <= 1000
        )
    }
    if classes == 2:
        peers["fast-stats"] = timed_only(lambda: fast_stats.binary_tp_fp_fn(actual, predicted))
    elif rows > 1000:
        peers["np.bincount"] = lambda: np.bincount(
            actual * classes + predicted, minlength=classes**2
        ).reshape(classes, -1)
    work = f"Matrix, {size(rows)} rows, {classes:,} classes{about}"
    return Race(work, lambda: od.confusion_matrix(actual, predicted), peers, target)


def matrices():
    yield matrix_race(10**7, 10, 4)
    actual, predicted = labels(10**7, 10)
    provenance = {
        "reading the arrays on two threads": timed_only(
            lambda: (torch.from_numpy(actual).sum(), torch.from_numpy(predicted).sum())
        )
    }
    yield Race(
        "Matrix, 10M rows, 10 classes, against memory",
        lambda: od.confusion_matrix(actual, predicted),
        provenance,
        0.5,
    )
    yield matrix_race(10**7, 2, 2)
    yield matrix_race(10**7, 1000, 2.5)
    yield matrix_race(1000, 10, 2)
    yield matrix_race(10**6, 50, 2, ", skewed and sorted", skewed=True, ordered=True)
    a, p = labels(10**6, 10)
    weights = np.random.default_rng(0).random(10**6)
    yield Race(
        "Matrix, 1M rows, weights",
        lambda: od.confusion_matrix(a, p, weights=weights),
        {"scikit-learn": lambda: sk.confusion_matrix(a, p, sample_weight=weights)},
        tolerance=1e-6,
    )


def report_race(rows, classes, target):
    actual, predicted = labels(rows, classes)

    def ours():
        ev = od.evaluate(actual, predicted)
        return str(ev) and ev.macro_f1.value

    def of_pycm():
        matrix = pycm.ConfusionMatrix(actual, predicted)
        return str(matrix) and matrix.F1_Macro

    return Race(
        f"Whole report with intervals, {size(rows)} rows, {classes} classes",
        ours,
        {"PyCM": of_pycm},
        target,
    )


def reports():
    yield report_race(10**7, 10, 50)
    yield report_race(1000, 10, 5)
    yield report_race(50_000, 200, 2)
    rng = np.random.default_rng(0)
    for rows in (1000, 10**6):
        actual = rng.random((rows, 20)) < 0.2
        sides = actual, actual ^ (rng.random(actual.shape) < 0.05)
        yield Race(
            f"Multi-label macro F1 with interval, {size(rows)} rows, 20 labels",
            lambda sides=sides: od.evaluate(*sides, multilabel=True).macro_f1.value,
            {"scikit-learn, no interval": lambda sides=sides: sk.f1_score(*sides, average="macro")},
        )


def auc_race(rows, target, about="", change=lambda scores: scores, prevalence=0.3):
    actual, scores = scored(rows, prevalence)
    scores = change(scores)
    peers = {
        "rapidstats": lambda: rapidstats.metrics.roc_auc(actual, scores),
        "scors": lambda: scors.roc_auc(actual.astype(np.uint8), scores),
    }
    work = f"ROC AUC with interval, {size(rows)} scores{about}"
    return Race(work, lambda: od.evaluate(actual, scores=scores).roc_auc.value, peers, target, 1e-5)


def areas():
    yield auc_race(10**7, 5)
    yield auc_race(10**6, 2, ", tied", lambda scores: scores.round(2))
    yield auc_race(
        10**6, 2, ", float32, 1% positive", lambda scores: scores.astype(np.float32), 0.01
    )
    yield auc_race(1000, 2)
    actual, scores = scored(10**6)
    yield Race(
        "Average precision with interval, 1M scores",
        lambda: od.evaluate(actual, scores=scores).average_precision.value,
        {"rapidstats": lambda: rapidstats.metrics.average_precision(actual, scores)},
        tolerance=1e-5,
    )
    rng, classes = np.random.default_rng(0), np.arange(50_000) % 1000
    logits = rng.standard_normal((50_000, 1000), np.float32)
    logits[np.arange(50_000), classes] += 3
    table = softmax(logits, axis=1)
    yield Race(
        "One-vs-rest AUC, 50,000 rows, 1,000 classes",
        lambda: od.evaluate(classes, probabilities=table).roc_auc.value,
        {
            "torchmetrics": lambda: tm.multiclass_auroc(
                torch.from_numpy(table), torch.from_numpy(classes), 1000, validate_args=False
            )
        },
        10,
        1e-5,
    )


def thresholds():
    actual, scores = scored(10**6)

    def of_rapidstats():
        table = rapidstats.metrics.confusion_matrix_at_thresholds(actual, scores, metrics=["fbeta"])
        return table["value"].fill_nan(None).max()

    def by_scikit_learn():
        _, fp, fn, _, _ = sk.confusion_matrix_at_thresholds(actual, scores)
        return (fp + 10 * fn).min() / len(actual)

    yield Race(
        "F1 at every threshold, 1M scores",
        lambda: od.evaluate(actual, scores=scores).sweep("f1")[1].max(),
        {"rapidstats": of_rapidstats},
        3,
    )
    yield Race(
        "Cheapest threshold, 1M scores",
        lambda: (
            od.evaluate(actual, scores=scores)
            .choose_threshold(costs={"fp": 1, "fn": 10})
            .cost.value
        ),
        {"scikit-learn": by_scikit_learn},
    )


def intervals():
    actual, scores = scored(100_000)
    predicted, bootstrap = scores >= 0.5, rapidstats.Bootstrap(iterations=1000, seed=0)

    def ours():
        summary = od.evaluate(actual, predicted).to_dict()
        return summary["metrics"]["mcc"]["low"]

    yield Race(
        "Intervals on the count metrics, 100,000 rows",
        ours,
        {"rapidstats": lambda: bootstrap.confusion_matrix(actual, predicted).mcc[0]},
        50,
        2e-3,
    )
    yield Race(
        "Interval on AUC, 100,000 rows",
        lambda: od.evaluate(actual, scores=scores).roc_auc.low,
        {"rapidstats": lambda: bootstrap.roc_auc(actual, scores)[0]},
        500,
        1e-3,
    )


def breakdowns():
    actual, predicted = labels(10**6, 2)
    shop = np.random.default_rng(1).integers(0, 10_000, 10**6)
    frame = pl.DataFrame({"actual": actual, "predicted": predicted, "shop": shop})

    def worst():
        return (
            od.evaluate(actual, predicted)
            .by(shop_id=shop)
            .segments[0]["metrics"]["accuracy"]["value"]
        )

    def by_scikit_learn():
        return min(
            sk.accuracy_score(part["actual"], part["predicted"])
            for part in frame.partition_by("shop")
        )

    yield Race(
        "10,000 segments with intervals, 1M rows",
        worst,
        {"scikit-learn, accuracy alone": by_scikit_learn},
    )
    other = np.where(shop < 300, 1 - predicted, predicted)
    yield Race(
        "Comparison with paired intervals, 1M rows",
        lambda: (
            od.compare(od.evaluate(actual, predicted), od.evaluate(actual, other))
            .differences["accuracy"]
            .value
        ),
        {
            "PyCM, two matrices": lambda: (
                pycm.ConfusionMatrix(actual, other).Overall_ACC
                - pycm.ConfusionMatrix(actual, predicted).Overall_ACC
            )
        },
    )


def races():
    warnings.simplefilter("ignore")
    for group in (matrices, reports, areas, thresholds, intervals, breakdowns):
        yield from group()


if __name__ == "__main__":
    run(races())
