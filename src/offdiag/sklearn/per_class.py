"""The functions that score each class against the rest, and average.

They share their options. `average` is "binary" for the class `pos_label` alone, None for each
class, or "macro", "weighted", "micro" or "samples". `labels` picks and orders the classes.
`zero_division` stands in for 0/0: "warn" (0, with a warning), 0, 1, or NaN, which averages skip.
"""

from math import inf
from typing import Any

import numpy as np

from offdiag.metrics.names import find_metric
from offdiag.metrics.registry import Metric
from offdiag.sklearn.averaging import ZeroDivision, select
from offdiag.sklearn.complaints import check_choice, check_number
from offdiag.sklearn.tallies import tally

PRECISION, RECALL, F1, _IOU = map(find_metric, ("precision", "recall", "f1", "iou"))


def precision_score(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: Any = None,
    zero_division: ZeroDivision = "warn",
) -> Any:
    """Of the rows predicted as a class, the share that are: TP / (TP + FP)."""
    chosen = select(tally(y_true, y_pred, sample_weight), labels, pos_label, average)
    return chosen.result(PRECISION, zero_division)


def recall_score(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: Any = None,
    zero_division: ZeroDivision = "warn",
) -> Any:
    """Of the rows of a class, the share found: TP / (TP + FN)."""
    chosen = select(tally(y_true, y_pred, sample_weight), labels, pos_label, average)
    return chosen.result(RECALL, zero_division)


def f1_score(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: Any = None,
    zero_division: ZeroDivision = "warn",
) -> Any:
    """The harmonic mean of precision and recall: 2 TP / (2 TP + FP + FN)."""
    chosen = select(tally(y_true, y_pred, sample_weight), labels, pos_label, average)
    return chosen.result(F1, zero_division)


def fbeta_score(
    y_true: Any,
    y_pred: Any,
    *,
    beta: float,
    labels: Any = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: Any = None,
    zero_division: ZeroDivision = "warn",
) -> Any:
    """F1 with recall counted `beta` times as much as precision."""
    chosen = select(tally(y_true, y_pred, sample_weight), labels, pos_label, average)
    return chosen.result(_f_score(beta), zero_division)


def jaccard_score(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: Any = None,
    zero_division: ZeroDivision = "warn",
) -> Any:
    """Intersection over union: TP / (TP + FP + FN)."""
    check_choice("zero_division", zero_division, "warn", 0, 1)
    chosen = select(tally(y_true, y_pred, sample_weight), labels, pos_label, average)
    return chosen.result(_IOU, zero_division)


def precision_recall_fscore_support(
    y_true: Any,
    y_pred: Any,
    *,
    beta: float = 1.0,
    labels: Any = None,
    pos_label: Any = 1,
    average: str | None = None,
    warn_for: Any = ("precision", "recall", "f-score"),
    sample_weight: Any = None,
    zero_division: ZeroDivision = "warn",
) -> tuple[Any, Any, Any, Any]:
    """Precision, recall, F-score and each class's rows. With an average, the last is None."""
    metrics = {"precision": PRECISION, "recall": RECALL, "f-score": _f_score(beta)}
    found = tally(y_true, y_pred, sample_weight)
    chosen = select(found, labels, pos_label, average)
    precision, recall, f_score = (
        chosen.result(metric, zero_division, name in warn_for) for name, metric in metrics.items()
    )
    support = chosen.counts.actual.astype(np.int64 if found.weights is None else float)
    return precision, recall, f_score, None if average else support


def _f_score(beta: float) -> Metric:
    check_number("beta", beta, 0, inf)
    return F1 if beta == 1 else find_metric("fbeta").given(beta=float(beta))
