"""The difference that a second model makes to a metric, on the same rows."""

from math import inf, isfinite, sqrt
from typing import NamedTuple

import numpy as np

from offdiag.analysis.dataset import Dataset
from offdiag.analysis.estimates import estimate, resolved, row_values
from offdiag.analysis.score_intervals import (
    area_influence,
    area_shares,
    effective_clusters,
    mean_influence,
    variance_of_sum,
)
from offdiag.core.rows import Rows
from offdiag.metrics.areas import fragility
from offdiag.metrics.counts import Cells, Counts
from offdiag.metrics.registry import Metric
from offdiag.stats import resampling
from offdiag.stats.estimate import Estimate, revised
from offdiag.stats.intervals import mid_p_mcnemar, quantile, two_sided_p
from offdiag.types import Array, Label

# The variance of a change in an area rests on the rows of the rarer side.
FEWEST_TO_PAIR = 8  # Fewer often show no spread at all.
ENOUGH_FOR_NORMAL = 30  # Below the usual rule of thumb, Student's t allows for its own error.


class Spread(NamedTuple):
    """The variance of a difference, its degrees of freedom, and the method that gave them."""

    variance: float
    freedom: float
    method: str


def difference(old: Dataset, new: Dataset, metric: Metric, label: Label | None = None) -> Estimate:
    """New minus old, with its interval and p-value. The two must have been `paired`."""
    metric = resolved(new, metric)
    before, after = estimate(old, metric, label), estimate(new, metric, label)
    if not (isfinite(before.value) and isfinite(after.value)):
        return Estimate.undefined(after.reason or before.reason or "it is infinite")
    change = after.value - before.value
    if metric.exact:
        return Estimate(change, change, change, "exact")
    if metric.scope == "class":
        label = new.positive if label is None else label
    spread = _spread(old, new, metric, label)
    if spread is None:  # Taking the two as unrelated errs on the wide side.
        widths = [(side.high - side.low) / 2 / quantile(new.level) for side in (before, after)]
        spread = Spread(widths[0] ** 2 + widths[1] ** 2, inf, "unpaired")
    se = sqrt(spread.variance)
    half, width = quantile(new.level, spread.freedom) * se, metric.range[1] - metric.range[0]
    p = two_sided_p(change / se, spread.freedom) if se > 0 else float(change == 0)
    result = Estimate(
        change, max(change - half, -width), min(change + half, width), spread.method, se, p=p
    )
    rows = _rows(new)
    right_or_wrong = metric.name in ("accuracy", "error_rate", "subset_accuracy")
    if right_or_wrong and rows.squares is None and rows.cluster is None:
        fixed, broken = (int(rows.mass[mask].sum()) for mask in fixed_and_broken(old, new))
        method = f"{result.method}, with p from mid-p McNemar"
        return revised(result, p=mid_p_mcnemar(fixed, broken), method=method)
    if metric.scope in ("class", "overall") and rows.squares is None:
        # However far a few changed rows move a metric, they prove no more than in a sign test.
        changed = new.remembered(("changed", old), lambda: _rows_changed(_rows(old), rows))
        result = revised(result, p=max(p, 0.5 ** max(changed - 1, 0)))
    return revised(result, note=after.note or before.note)


def fixed_and_broken(old: Dataset, new: Dataset) -> tuple[Array, Array]:
    """Masks of the rows that only the new model gets right, and that only the old one does."""
    before, after = (
        np.atleast_2d(rows.actual == rows.predicted).all(axis=0) for rows in map(_rows, (old, new))
    )
    return np.asarray(after & ~before), np.asarray(before & ~after)


def _rows_changed(old: Rows, new: Rows) -> float:
    changed = np.atleast_2d(old.predicted != new.predicted).any(axis=0)
    return float(np.count_nonzero(changed) if new.weights is None else new.weights @ changed)


def _rows(dataset: Dataset) -> Rows:
    assert dataset.rows is not None
    return dataset.rows


def _spread(old: Dataset, new: Dataset, metric: Metric, label: Label | None) -> Spread | None:
    """The spread of the paired difference, or None if this metric cannot be paired."""
    rows = _rows(new)
    if metric.scope in ("class", "overall"):
        variances, freedom, method = _count_variances(old, new, metric)
        return Spread(
            float(variances[() if label is None else new.labels.index(label)]), freedom, method
        )
    if metric.scope != "label_sets" and rows.scores is None:  # Too many scores to pair.
        return None
    if metric.scope in ("row", "label_sets"):
        changes = row_values(metric, rows) - row_values(metric, _rows(old))
        variance, freedom = variance_of_sum(mean_influence(changes, rows), rows)
        units = rows.size if rows.cluster is None else freedom + 1
        is_share = metric.scope == "label_sets" or metric.range == (0, 1)
        one_more = 1 / units**2 if is_share else 0.0
        return Spread(variance + one_more, min(freedom, max(units - 1, 1)), "paired t")
    if metric.scope == "calibration" or (
        metric.average and metric.average[0] not in ("macro", "weighted")
    ):
        return None
    base = metric.average[1] if metric.average else metric
    new_shares = area_shares(metric, new, label)
    sides = [(old, area_shares(metric, old, label)), (new, new_shares)]
    rarer = sum(new.ranking(c).rarer_rows for c in new_shares)
    if rarer < FEWEST_TO_PAIR:
        return None
    influences = [area_influence(base, side, shares) for side, shares in sides]
    variance, freedom = variance_of_sum(influences[1] - influences[0], rows)
    freedom = min(freedom, rarer - 1) if rarer < ENOUGH_FOR_NORMAL else freedom
    if base.name == "roc_auc":
        return Spread(variance, freedom, "paired DeLong")
    for side, shares in sides:
        variance += sum(share * fragility(side.ranking(c), 1) for c, share in shares.items()) ** 2
    return Spread(variance, freedom, "paired influence functions")


def _count_variances(old: Dataset, new: Dataset, metric: Metric) -> tuple[Array, float, str]:
    """The variance of the change in a metric of counts, its degrees of freedom and its method."""

    def variances() -> tuple[Array, float, str]:
        rows, freedom, method = _rows(new), inf, "paired Bayesian bootstrap"
        with np.errstate(all="ignore"):
            variance = np.zeros(())
            if not rows.multilabel:
                before, after = new.remembered(
                    ("joint", old), lambda: _joint_draws(_rows(old), rows)
                )
                variance = np.nan_to_num(np.var(metric(after) - metric(before), axis=-1))
            if rows.multilabel or rows.cluster:
                before, after = new.remembered(("groups", old), lambda: _left_out(old, new))
                variance = np.fmax(
                    variance, resampling.jackknife_variance(metric(after) - metric(before))
                )
                groups = after.tp.shape[-1]
                clusters = round(effective_clusters(rows)) if rows.cluster else inf
                freedom = max(min(groups, clusters) - 1, 1)
                method = "paired jackknife"
            method += " with one more discordant row (Agresti and Min)"
            return variance + _one_more_row(old, new, metric), freedom, method

    return new.remembered(("change", metric.name, repr(metric.parameters), old), variances)


def _joint_draws(old: Rows, new: Rows) -> tuple[Counts, Counts]:
    """Both models' counts under the same draws of the Bayesian bootstrap (Rubin, 1981)."""
    assert new.predicted is not None and old.matrix is not None
    size = len(new.labels)
    actual, before, after, pairs = resampling.cells_by_group(old, new.predicted, size)
    values = resampling.redraw(
        pairs.totals, pairs.squares, resampling.draw_count(len(actual) + size)
    )
    unanswered = Counts.of(old.matrix).unanswered
    first, second = (
        Counts.from_cells(Cells(actual, side, values), size, unanswered) for side in (before, after)
    )
    return first, second


def _left_out(old: Dataset, new: Dataset) -> tuple[Counts, Counts]:
    """Both models' counts with each group of rows left out in turn, for the jackknife."""
    assert old.sample is not None and new.sample is not None
    most = min(old.sample.most_groups, new.sample.most_groups)
    return old.sample.in_groups(most).groups.left_out, new.sample.in_groups(most).groups.left_out


def _one_more_row(old: Dataset, new: Dataset, metric: Metric) -> Array:
    """The variance that one more discordant row would add (Agresti and Min, 2005)."""
    assert old.sample is not None and new.sample is not None
    rows = new.sample.class_rows
    if metric.scope == "class":
        if metric.proportion:
            sizes = [np.add(*metric.proportion(side.counts)) for side in (old.sample, new.sample)]
            rows = np.minimum(*sizes) / new.sample.row_weights.tp
        return np.asarray(1 / (rows + 2) ** 2)
    if metric.proportion:
        return np.asarray(1 / (rows.sum() + 2) ** 2)
    if "costs" in metric.parameters:
        return np.asarray((np.ptp(metric.parameters["costs"]) / (rows.sum() + 2)) ** 2)
    rows = rows[rows > 0]
    return np.asarray(np.mean(1 / (rows + 2) ** 2) / len(rows) if len(rows) else 0)
