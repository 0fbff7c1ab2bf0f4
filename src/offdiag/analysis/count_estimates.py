"""Intervals for the metrics that are computed from counts."""

from dataclasses import replace

import numpy as np

from offdiag.analysis.estimate import Estimate, Estimates
from offdiag.analysis.intervals import quantile, wilson
from offdiag.analysis.resampling import jackknife_variance, outcomes
from offdiag.analysis.sample import Sample
from offdiag.metrics.counts import Counts
from offdiag.metrics.registry import Metric
from offdiag.types import Array

FEW_ROWS = 5
TOO_FEW = "too few rows"
ENOUGH_DRAWS = 200  # For percentiles. With fewer, the draws give only a mean and a spread.


def per_class(metric: Metric, sample: Sample, level: float) -> Estimates:
    with np.errstate(all="ignore"):
        return _estimates(metric, sample, level)


def overall(metric: Metric, sample: Sample, level: float) -> Estimate:
    with np.errstate(all="ignore"):
        if metric.average and metric.average[0] == "worst":
            return _worst(metric, metric.average[1].given(**metric.parameters), sample, level)
        estimate = _estimates(metric, sample, level).at()
    if metric.proportion or metric.exact or not estimate.defined:
        return estimate
    return _widened_for_rare_classes(estimate, metric, sample)


def _estimates(metric: Metric, sample: Sample, level: float) -> Estimates:
    value = np.asarray(metric(sample.counts), float)
    if metric.exact:
        return Estimates(value, value, value, "exact", metric.undefined)
    low, high, method = (_proportion if metric.proportion else _resampled)(metric, sample, level)
    if sample.clustered_rows is not None:
        method += ", with the clusters' design effect"
    low, high = np.fmin(low, value), np.fmax(high, value)
    low, high = np.maximum(low, metric.range[0]), np.minimum(high, metric.range[1])
    return Estimates(value, low, high, method, metric.undefined)


def effective_rows(
    metric: Metric, counts: Counts, squares: Counts | None, weights: Counts
) -> Array:
    """How many equal, independent rows would pin a proportion down as well as these do."""
    assert metric.proportion is not None
    hits, misses = metric.proportion(counts)
    if squares is None:
        return np.asarray(hits + misses)
    # Half a row more of each outcome gives a typical weight to those that did not occur.
    padding = outcomes(weights) / 2
    plain = metric.proportion(Counts(*outcomes(counts) + padding))
    squared = metric.proportion(Counts(*outcomes(squares) + 2 * padding**2))
    of_hit, of_miss = (np.divide(*pair) for pair in zip(squared, plain, strict=True))
    return np.asarray((hits + misses) ** 2 / (misses * of_hit + hits * of_miss))


def _proportion(metric: Metric, sample: Sample, level: float) -> tuple[Array, Array, str]:
    assert metric.proportion is not None
    hits, misses = metric.proportion(sample.counts)
    share = hits / (hits + misses)
    rows = effective_rows(metric, sample.counts, sample.squares, sample.row_weights)
    if sample.dependent(metric.scope == "class"):
        rest = metric.proportion(sample.groups.left_out)
        spread = jackknife_variance(rest[0] / (rest[0] + rest[1])) * rows / (share * (1 - share))
        rows = rows / design_effect(spread, *metric.proportion(sample.groups.alone), rows, level)
    low, high = wilson(share, rows, quantile(level))
    method = "Wilson" if sample.squares is None else "Wilson on the effective rows"
    return (metric.link(low), metric.link(high), method) if metric.link else (low, high, method)


def design_effect(seen: Array, hits: Array, misses: Array, rows: Array, level: float) -> Array:
    """By how much groups multiply a variance, from the ratio seen and each group's outcomes.

    Where few groups have the rarer outcome, what was seen says little, and the effect moves
    towards its worst case: that the rows of a group are all alike.
    """
    sizes = hits + misses
    groups = sizes.sum(axis=-1) ** 2 / (sizes**2).sum(axis=-1)
    telling = np.minimum((hits > 0).sum(axis=-1), (misses > 0).sum(axis=-1))
    doubt = 1 / (1 + telling) ** 2
    worst = np.fmax(rows / groups, 1)
    effect = (1 - doubt) * np.fmax(np.where(np.isfinite(seen), seen, 1), 1) + doubt * worst
    freedom = np.fmax(np.round(np.minimum(groups, 2 * telling + 4)) - 1, 1)
    student = np.vectorize(quantile, [float])(level, freedom) / quantile(level)
    return np.asarray(np.fmin(effect * student**2, np.fmax(worst, effect)))


def _resampled(metric: Metric, sample: Sample, level: float) -> tuple[Array, Array, str]:
    """The union of the Dirichlet interval and the bias-corrected normal one."""
    value = np.asarray(metric(sample.counts), float)
    each_class = metric.scope == "class"
    draws = sample.class_draws if each_class else sample.draws
    plain, smoothed = (np.asarray(metric(counts), float) for counts in draws)
    size = plain.shape[-1]
    z = quantile(level, size - 1)
    if size * (1 - level) >= ENOUGH_DRAWS * 0.05:
        low, high = _percentiles(smoothed, level)
    else:
        middle, half = smoothed.mean(axis=-1), z * smoothed.std(axis=-1, ddof=1)
        low, high = middle - half, middle + half
    variance = plain.var(axis=-1, ddof=1)
    if not each_class:
        corrected, half = 2 * value - plain.mean(axis=-1), z * np.sqrt(variance)
        low, high = np.fmin(low, corrected - half), np.fmax(high, corrected + half)
    if sample.dependent(each_class):
        seen = jackknife_variance(np.asarray(metric(sample.groups.left_out), float)) / variance
        parts = [sample.groups.alone.tp, sample.groups.alone.fp + sample.groups.alone.fn]
        rows = sample.class_rows
        if not each_class:
            parts, rows = [part.sum(axis=0) for part in parts], rows.sum()
        stretch = np.sqrt(design_effect(seen, parts[0], parts[1], rows, level))
        low, high = value - (value - low) * stretch, value + (high - value) * stretch
    return low, high, "Dirichlet draws" if each_class else "Dirichlet and bootstrap"


def _percentiles(draws: Array, level: float) -> tuple[Array, Array]:
    """Among the draws for which the metric is defined, which sort first."""
    ordered = np.sort(draws, axis=-1)
    last = np.count_nonzero(ordered == ordered, axis=-1, keepdims=True) - 1
    tail = (last * (1 - level) / 2).astype(int)
    low, high = (np.take_along_axis(ordered, at, -1)[..., 0] for at in (tail, last - tail))
    return low, high


def _worst(metric: Metric, base: Metric, sample: Sample, level: float) -> Estimate:
    """The worst class could be any whose own interval reaches that far."""
    value = float(metric(sample.counts))
    if np.isnan(value):
        return Estimate.undefined(metric.undefined)
    counts = sample.counts.classes
    occurs = (counts.actual + counts.predicted > 0).nonzero()[0]
    alone = _estimates(base, sample, level)
    jointly = _estimates(base, sample, 1 - (1 - level) / len(occurs))
    if base.better == "lower":
        low, high = np.fmax.reduce(jointly.low[occurs]), np.fmax.reduce(alone.high[occurs])
    else:
        low, high = np.fmin.reduce(alone.low[occurs]), np.fmin.reduce(jointly.high[occurs])
    return Estimate(value, min(float(low), value), max(float(high), value), alone.method)


def _widened_for_rare_classes(estimate: Estimate, metric: Metric, sample: Sample) -> Estimate:
    """Resampling cannot show what a class with almost no rows might have done."""
    counts = sample.counts.classes
    occurs = counts.actual + counts.predicted > 0
    rows = sample.class_rows[: len(occurs)][occurs]
    by_class = metric.name == "balanced_accuracy" or (metric.average or ("",))[0] == "macro"
    if rows.min(initial=FEW_ROWS) >= FEW_ROWS and (len(rows) > 1 or sample.matrix is None):
        return estimate
    weights = np.ones(len(rows)) if by_class or len(rows) <= 2 else rows
    rare = float(np.average(rows < FEW_ROWS, weights=weights)) if len(rows) > 1 else 1.0
    unknown = float(np.average(np.exp(-rows / 2), weights=weights)) if len(rows) > 1 else 1.0
    if not np.isfinite(metric.range).all():
        return replace(estimate, note=TOO_FEW) if rare > 0.05 else estimate
    low = max(estimate.low - unknown / 2, metric.range[0])
    high = min(estimate.high + unknown / 2, metric.range[1])
    return replace(estimate, low=low, high=high, note=TOO_FEW if rare > 0.05 else None)
