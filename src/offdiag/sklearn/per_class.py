"""The functions that score each class against the rest, with scikit-learn's rules for averages.

They share their options. `average` is "binary" for the class `pos_label` alone, None for each
class, or "macro", "weighted", "micro" or "samples". `labels` picks and orders the classes.
`zero_division` stands in for 0/0: "warn" (0, with a warning), 0, 1, or NaN, which averages skip.
"""

from dataclasses import dataclass
from math import inf
from typing import Any

import numpy as np

from offdiag.errors import InputError
from offdiag.metrics.counts import Counts, mean_over_classes, pooled
from offdiag.metrics.registry import Metric, find_metric
from offdiag.sklearn.inputs import (
    as_label,
    check_choice,
    check_number,
    listed,
    warn,
    warn_undefined,
)
from offdiag.sklearn.tallies import LabelSets, Tally, number, tally
from offdiag.types import Array
from offdiag.wording import quoted

ZeroDivision = float | str


@dataclass
class Selection:
    """The counts that a formula is applied to, and how its values then become a result."""

    counts: Counts
    average: str | None
    weights: Array | None = None

    def values(self, metric: Metric, zero_division: ZeroDivision, warns: bool = True) -> Array:
        """The metric of each entry, with `zero_division` where it is undefined."""
        if zero_division == zero_division:  # NaN equals no choice, not even itself.
            check_choice("zero_division", zero_division, "warn", 0, 1, np.nan)
        values: Array = metric(self.counts)
        undefined = np.isnan(values)
        if not undefined.any():
            return values
        if zero_division == "warn" and warns:
            where = metric.undefined
            if self.average == "samples":
                where = "a sample has no label to divide by"
            warn_undefined(
                f"{metric.title} is undefined where {where}, and counts as 0. "
                "Pass zero_division to choose the value and end this warning."
            )
        return np.where(undefined, 0.0 if zero_division == "warn" else float(zero_division), values)

    def result(self, metric: Metric, zero_division: ZeroDivision, warns: bool = True) -> Any:
        values = self.values(metric, zero_division, warns)
        if self.average in ("binary", "micro"):
            return number(values)
        return values if self.average is None else mean(values, self.weights)


def select(found: Tally, labels: Any, pos_label: Any, average: str | None) -> Selection:
    check_choice("average", average, "binary", "micro", "macro", "weighted", "samples", None)
    if average == "binary":
        return Selection(_of_positive(found, as_label(pos_label)), average)
    if pos_label not in (None, 1):
        warn(
            f"pos_label has no effect with average={average!r}. "
            f"To score that class alone, pass labels=[{pos_label!r}]."
        )
    chosen = None if labels is None else listed(labels)
    if average == "samples":
        return Selection(found.per_row(chosen), average, found.weights)
    counts = found.per_label(chosen)
    if average == "micro":
        return Selection(pooled(counts), average)
    return Selection(counts, average, counts.actual if average == "weighted" else None)


def _of_positive(found: Tally, positive: Any) -> Counts:
    if isinstance(found, LabelSets) or len(found.labels) > 2:
        raise InputError(
            "average='binary' needs at most two classes, and one label for each row. "
            "Pass average='macro', 'weighted' or 'micro', or None for each class's value."
        )
    check_positive(positive, found.labels)
    if positive in found.labels:
        return found.counts[found.labels.index(positive)]
    return found.per_label([positive])[0]


def check_positive(positive: Any, labels: list[Any]) -> None:
    """With a single class in the data, the positive one may be the other."""
    if len(labels) == 2 and positive not in labels:
        raise InputError(f"pos_label is {positive!r}, but the classes are {quoted(labels)}.")


@np.errstate(invalid="ignore")
def mean(values: Array, weights: Array | None = None) -> Any:
    """The mean of the values that are not NaN; a plain one if none of them has weight."""
    counted = ~np.isnan(values)
    if weights is not None:
        weights = weights * counted
        counted = np.where(weights.any(axis=0), weights, counted)
    return number(mean_over_classes(values, counted))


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
