"""A test of stated probabilities that finds a miscalibration of any shape.

Rows are counted in narrow bands of log-odds, so that rare outcomes are resolved as finely as common
ones. Two likelihood-ratio tests follow: Cox's (1958) of the intercept and slope, which is sharp for
the usual shapes, and Hosmer and Lemeshow's (1980) on groups of bands, which sees all others.
"""

from typing import NamedTuple

import numpy as np

from offdiag.core.ranking import Ranking, Sorted
from offdiag.core.rows import ScoreKind
from offdiag.metrics.probabilities import as_probability
from offdiag.stats.intervals import gamma_quantile, quantile
from offdiag.types import Array

LOG_ODDS = np.arange(-12, 12.25, 0.25)  # From 6 in a million, in steps that hide no real slope.
SUREST = 1e-7  # A stated 0 or 1 counts as this near, so that one wrong row is finite evidence.
FALSE_ALARMS = 0.01
CLEAR_GAP = 0.01  # The least mean gap that is worth a finding,
CLEAR_SHARE = 0.2  # or this part of the rarer outcome's probability, if that is less.
FEWEST_GROUPS, MOST_GROUPS = 4, 10
EVENTS_IN_A_GROUP = 5  # Cochran's rule for a chi-squared test.


class Bands(NamedTuple):
    """Rows of like probability: their weight, that of the events, and that of those expected."""

    weight: Array
    events: Array
    expected: Array

    @property
    def stated(self) -> Array:
        return np.asarray((self.expected / self.weight).clip(SUREST, 1 - SUREST))

    @property
    def observed(self) -> Array:
        return np.asarray(self.events / self.weight)

    def deviances(self, stated: Array) -> Array:
        """Twice the log-likelihood that each band loses by these probabilities."""
        happened = np.array([self.events, self.weight - self.events]).clip(1e-300)
        foreseen = np.array([stated, 1 - stated]).clip(1e-300) * self.weight
        return np.asarray(2 * (happened * (np.log(happened) - np.log(foreseen))).sum(axis=0))


class Miscalibration(NamedTuple):
    """`slope` is Cox's, if it alone explains the gaps. The rest is the clearest group's."""

    slope: float | None
    stated: float
    observed: float
    strength: float
    """The deviance over its critical value, to rank the classes by."""


def miscalibration(
    ranking: Ranking, kind: ScoreKind, design_effect: float = 1, tried: int = 1
) -> Miscalibration | None:
    """None unless the gaps are both beyond chance and large enough to matter."""
    shares, bands = _bands(ranking, kind, design_effect)
    groups = _grouped(bands)
    deviances = groups.deviances(groups.stated)
    z = quantile(1 - FALSE_ALARMS / tried)  # Each of the two tests has one tail, and half the risk.
    slope, fitted = _recalibrated(bands)
    explained = float((bands.deviances(bands.stated) - bands.deviances(fitted)).sum())
    strength = max(deviances.sum() / _critical(len(deviances), z), explained / _critical(2, z))
    if strength <= 1 or not _matters(groups, np.add.reduceat(shares, _starts(bands))):
        return None
    is_slope = deviances.sum() - explained < _critical(len(deviances), z) and slope > 0
    worst = deviances.argmax()
    gap = float(groups.stated[worst]), float(groups.observed[worst])
    return Miscalibration(slope if is_slope and abs(slope - 1) > 0.1 else None, *gap, strength)


def excess_events(ranking: Ranking, kind: ScoreKind) -> float:
    """How many more events there are than the probabilities foresee, as a normal score."""
    total = Bands(*np.sum(_bands(ranking, kind, 1)[1], axis=1, keepdims=True))
    deviance = max(total.deviances(total.stated)[0], 0)
    return float(np.sign(total.events - total.expected)[0] * deviance**0.5)


def _critical(freedom: int, z: float) -> float:
    return gamma_quantile(freedom, 2 * freedom, z)


def _bands(ranking: Ranking, kind: ScoreKind, design_effect: float) -> tuple[Array, Bands]:
    """Each band's share of the rows, and the bands in units of independent rows."""
    edges = LOG_ODDS if kind == "logits" else as_probability(LOG_ODDS, "logits")
    hits, misses = (_sums(side, edges, kind) for side in (ranking.positives, ranking.negatives))
    used = hits[0] + misses[0] > 0
    hits, misses = hits[:, used], misses[:, used]
    bands = Bands(hits[0] + misses[0], hits[0], hits[2] + misses[2])
    # A band that happened to get only light rows of an outcome could have had heavy ones.
    heavy_hit, heavy_miss = (
        np.maximum(side[1] / side[0].clip(1e-300), side[1].sum() / max(side[0].sum(), 1e-300))
        for side in (hits, misses)
    )
    heavy_hit, heavy_miss = (
        np.where(side > 0, side, other)
        for side, other in ((heavy_hit, heavy_miss), (heavy_miss, heavy_hit))
    )
    unit = design_effect * ((1 - bands.stated) * heavy_hit + bands.stated * heavy_miss)
    return bands.weight / bands.weight.sum(), Bands(*(part / unit for part in bands))


def _sums(side: Sorted, edges: Array, kind: ScoreKind) -> Array:
    """For each band, the weight, the squared weight and the stated probability of its rows."""
    inner = side.values.searchsorted(edges.astype(side.values.dtype))
    ends = np.concatenate([[0], inner, [len(side.values)]])
    stated = as_probability(side.values, kind) if kind == "logits" else side.values
    stated = stated if side.weights is None else stated * side.weights
    expected, filled = np.zeros(len(ends) - 1), np.diff(ends) > 0
    expected[filled] = np.add.reduceat(stated, ends[:-1][filled], dtype=float)
    return np.array(
        [np.diff(side.weight_of_first(ends)), np.diff(side.squares_of_first(ends)), expected]
    )


def _starts(bands: Bands) -> Array:
    """The first band of each group. Groups are about equally informative."""
    information = bands.weight * bands.stated * (1 - bands.stated)
    groups = np.clip(information.sum() // EVENTS_IN_A_GROUP, FEWEST_GROUPS, MOST_GROUPS)
    group = (information.cumsum() - information / 2) / information.sum() * groups // 1
    return np.flatnonzero(np.diff(group, prepend=-1))


def _grouped(bands: Bands) -> Bands:
    return Bands(*np.add.reduceat(bands, _starts(bands), axis=1))


def _recalibrated(bands: Bands) -> tuple[float, Array]:
    """The slope of a logistic fit to the stated log-odds, and the probabilities that it gives."""
    odds = np.log(bands.stated / (1 - bands.stated))
    design, shift, fitted = np.array([np.ones_like(odds), odds]), np.zeros(2), bands.stated
    for _ in range(30):
        curvature = (design * bands.weight * fitted * (1 - fitted)) @ design.T + 1e-9 * np.eye(2)
        step = np.linalg.solve(curvature, design @ (bands.events - bands.weight * fitted))
        # Newton's steps overshoot from far away, so none moves any log-odds by more than 2.
        reach = np.abs(step @ design).max()
        shift += step / max(reach / 2, 1)
        fitted = as_probability(odds + shift @ design, "logits")
        if reach < 0.01:
            break
    return float(1 + shift[1]), fitted


def _matters(groups: Bands, shares: Array) -> bool:
    """Whether the mean gap, less what noise alone would give, is worth calibrating for."""
    noise = groups.stated * (1 - groups.stated) / groups.weight
    gap = shares @ np.sqrt(((groups.stated - groups.observed) ** 2 - noise).clip(0))
    mean = float(shares @ groups.stated)
    return bool(gap > min(CLEAR_GAP, CLEAR_SHARE * min(mean, 1 - mean)))
