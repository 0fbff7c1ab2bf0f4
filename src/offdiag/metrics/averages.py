"""Ways to turn a metric of each class into one number."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from offdiag.metrics.counts import Counts
from offdiag.metrics.registry import Metric, Proportion
from offdiag.types import Array

AVERAGES = {
    "macro": "The plain mean over the classes of {}.",
    "weighted": "The mean of {} over the classes, weighted by their rows.",
    "micro": "The {} of all classes' counts pooled.",
    "worst": "The worst {} of any class.",
    "samples": "The mean over multi-label rows of each row's {}, with 0/0 counted as 0.",
}


def mean_over_classes(values: Array, weights: Array) -> Array:
    return np.asarray(
        (np.where(weights > 0, values, 0) * weights).sum(axis=0) / weights.sum(axis=0)
    )


def pooled(counts: Counts) -> Counts:
    return counts.classes.map(lambda outcome: outcome.sum(axis=0))


_POOLED_PROPORTIONS: dict[str, Proportion] = {
    "precision": lambda c: (pooled(c).tp, pooled(c).fp),
    "recall": lambda c: (pooled(c).tp, pooled(c).fn),
    "f1": lambda c: (pooled(c).tp, (pooled(c).fp + pooled(c).fn) / 2),
}


def covered_classes(classes: Counts, covers_predicted: bool) -> Array:
    """The mask of the classes that an average is taken over."""
    return np.asarray(classes.actual + classes.predicted * covers_predicted > 0)


def over_actual_classes(metric: Metric) -> Metric:
    """The same average without the classes that are only predicted, as suits a segment."""
    if metric.scope != "overall" or not metric.average:
        return metric
    return averaged(*metric.average, covers_predicted=False).given(**metric.parameters)


def averaged(how: str, base: Metric, covers_predicted: bool = True) -> Metric:
    """The overall metric `how_base`, such as `macro_f1`."""
    formula: Callable[..., Any] = base.formula
    scope, parts = base.scope, None
    if base.scope == "class":
        scope = "label_sets" if how == "samples" else "overall"

        def formula(counts: Counts, **parameters: Any) -> Array:
            return _average(how, base.given(**parameters), counts, covers_predicted)

        parts = _POOLED_PROPORTIONS.get(base.name) if how == "micro" else None
    return replace(
        base,
        name=f"{how}_{base.name}",
        title=f"{how} {base.title}",
        about=AVERAGES[how].format(base.title),
        formula=formula,
        scope=scope,
        aliases=(),
        proportion=parts,
        link=None,
        undefined=f"{base.title} is undefined for a class that it covers",
        average=(how, base),
        covers_predicted=covers_predicted,
    )


def _average(how: str, base: Metric, counts: Counts, covers_predicted: bool) -> Array:
    if how == "micro":
        return np.asarray(base(pooled(counts)))
    classes = counts.classes
    values = base(classes)
    occurs = covered_classes(classes, covers_predicted)
    if how == "samples":
        return _undefined_as_worst(base, values)
    if how == "worst":
        worst = np.fmax if base.better == "lower" else np.fmin
        if base.name == "precision":
            values = _undefined_as_worst(base, values)
        return np.asarray(worst.reduce(np.where(occurs, values, np.nan), axis=0))
    weights = classes.actual if how == "weighted" else occurs
    return mean_over_classes(_undefined_as_worst(base, values), weights)


def _undefined_as_worst(base: Metric, values: Array) -> Array:
    """So that never predicting a class cannot improve a score. Other undefined values spread."""
    if base.range != (0, 1) or base.better is None:
        return values
    return np.where(np.isnan(values), float(base.better == "lower"), values)
