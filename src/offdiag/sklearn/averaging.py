"""scikit-learn's rules for which classes count, what 0/0 is, and how values are averaged."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from offdiag.errors import InputError
from offdiag.metrics.averages import mean_over_classes, pooled
from offdiag.metrics.counts import Counts
from offdiag.metrics.registry import Metric
from offdiag.sklearn.complaints import check_choice, warn, warn_undefined
from offdiag.sklearn.inputs import as_label, listed
from offdiag.sklearn.tallies import LabelSets, Tally, number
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
