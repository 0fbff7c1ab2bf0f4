"""A few hundred thresholds that stand for all of them, each with its exact counts."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from decimal import ROUND_FLOOR, Context
from functools import cached_property
from typing import Self

import numpy as np

from offdiag.analysis.curves import Sweep
from offdiag.analysis.dataset import Dataset
from offdiag.core.ranking import Ranking, Sorted
from offdiag.errors import InputError
from offdiag.metrics.names import find_metric
from offdiag.render.plots.chart import Axis
from offdiag.stats import count_intervals
from offdiag.stats.estimate import Estimates
from offdiag.stats.resampling import Sample
from offdiag.types import Array, Label
from offdiag.wording import shortened

MOST_STOPS = 200


@dataclass(frozen=True)
class Stops:
    dataset: Dataset
    label: Label
    thresholds: Array
    """From the highest, which flags nothing, down."""

    @classmethod
    def of(cls, dataset: Dataset, label: Label, keep: Iterable[float] = ()) -> Self:
        """Round thresholds, spread along the ROC curve and along the scores, and those to keep."""
        if not has_both_sides(dataset, label):
            raise InputError(
                f"A curve needs rows that are {dataset.name(label)} and rows that are not, "
                "and only one kind occurs."
            )
        rounded = dataset.remembered(("stops", label), lambda: _round_stops(dataset, label))
        return cls(dataset, label, np.unique([*rounded, *keep])[::-1])

    @cached_property
    def sweep(self) -> Sweep:
        return _swept(self.dataset.ranking(self.label), self.thresholds)

    @cached_property
    def axis(self) -> Axis:
        dataset, kind = self.dataset, self.dataset.kind
        title = f"Threshold for {shortened(dataset.name(self.label), 24)}"
        ends = [0, 1] if kind == "probabilities" else Stops.of(dataset, self.label).thresholds
        return Axis.over(title + " (log-odds)" * (kind == "logits"), ends)

    @property
    def along(self) -> Array:
        """The thresholds on the axis. One beyond it flags what the nearer end does."""
        return self.thresholds.clip(self.axis.low, self.axis.high)

    @property
    def has_intervals(self) -> bool:
        """Those here are for independent rows, and would be too narrow for clusters."""
        return not self.dataset.clustered

    def estimates(self, name: str) -> Estimates:
        """A proportion, such as recall, at each threshold."""
        ranking, squares = self.dataset.ranking(self.label), None
        if ranking.positives.squares is not None:
            own, rest = (
                Sorted(s.values, s.squares) for s in (ranking.positives, ranking.negatives)
            )
            squares = _swept(
                replace(ranking, positives=own, negatives=rest, _results={}), self.thresholds
            ).counts()
        sample = Sample(self.sweep.counts(), squares)
        return count_intervals.per_class(find_metric(name), sample, self.dataset.level)


def has_both_sides(dataset: Dataset, label: Label) -> bool:
    ranking = dataset.ranking(label)
    return bool(ranking.positives.total and ranking.negatives.total)


def spread(rising: Array, most: int = MOST_STOPS) -> Array:
    """The positions of about so many values at even distances, the first and last among them."""
    if len(rising) <= most:
        return np.arange(len(rising))
    found = rising.searchsorted(np.linspace(rising[0], rising[-1], most))
    # With the point before each, a long step stays a step and does not become a slope.
    long = np.diff(found, append=-1) == 0
    return np.unique(np.concatenate([found, found[long] - 1, [len(rising) - 1]]).clip(0))


def _round_stops(dataset: Dataset, label: Label) -> list[float]:
    sweep = Sweep.of(dataset.ranking(label))
    finite = np.isfinite(sweep.thresholds)
    scores = sweep.thresholds[finite].astype(float) if finite.any() else np.zeros(1)
    if len(scores) > MOST_STOPS:
        # The arcsine puts more of them where either kind of error is rare.
        rates = sweep.tp / sweep.positives, sweep.fp / sweep.negatives
        along = np.arcsin(np.sqrt(np.clip(rates, 0, 1))).sum(axis=0)[finite]
        even = np.linspace(scores[0], scores[-1], MOST_STOPS // 4)
        scores = np.unique(np.append(scores[spread(along, MOST_STOPS * 3 // 4)], even))[::-1]
    gap = (scores[0] - scores[-1]) / 100 or max(abs(scores[0]), 1) / 100
    highs, lows = np.append(scores[0] + gap, scores), np.append(scores, scores[-1] - gap)
    if dataset.kind == "probabilities" and scores[0] < 1:
        highs[0] = min(highs[0], 1)
    return list(map(_roundest, lows.tolist(), highs.tolist()))


def _swept(ranking: Ranking, thresholds: Array) -> Sweep:
    with np.errstate(over="ignore"):
        tp, fp = ranking.flagged(np.append(thresholds, -np.inf))
    return Sweep(thresholds, tp[:-1], fp[:-1], float(tp[-1]), float(fp[-1]))


def _roundest(low: float, high: float) -> float:
    """The number with the fewest digits that is above `low` and at most `high`."""
    if low < 0 <= high:
        return 0.0
    for digits in range(1, 17):
        if (rounded := float(Context(digits, ROUND_FLOOR).create_decimal(repr(high)))) > low:
            return rounded
    return high
