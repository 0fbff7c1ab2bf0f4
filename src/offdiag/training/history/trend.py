"""Whether a curve rose or fell by more than it wanders.

An epoch starts from the weights of the one before, so a curve's noise is correlated, and the
scatter between neighbours understates how far it drifts by chance. A change is therefore held
against the noise at its own time scale.
"""

from dataclasses import dataclass
from math import pi, sqrt

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from offdiag.types import Array

CLEAR_RISE = 0.05  # Shares of the level. A smaller change is not worth acting on, however sure.
CLEAR_FALL = 0.02
# A rise is measured from the lowest of many levels, against noise that a short curve shows only
# roughly. It takes 6 + 15 / points deviations to hold false alarms on simulated curves near 4%.
RISE_DEVIATIONS, SHORTNESS = 6, 15
FALL_DEVIATIONS = 4  # Fewer, since a fall is measured between stretches that are fixed beforehand.
FEW_POINTS = 8  # With fewer, the bend of a curve cannot be told from its noise.
HELD = 4  # A jump that lasts for so many points is a change of level, and not a spike.
MOST_POINTS = 300  # More would cost time and tell no more.


@dataclass(frozen=True)
class Trend:
    """A curve on which less is better, at even steps."""

    values: Array

    @classmethod
    def of(cls, values: Array) -> "Trend":
        """A long curve is reduced to the medians of its stretches."""
        if len(values) > MOST_POINTS:
            values = np.array([np.median(run) for run in np.array_split(values, MOST_POINTS)])
        return cls(values)

    def __len__(self) -> int:
        return len(self.values)

    @property
    def start(self) -> float:
        return float(self.values[0])

    @property
    def end(self) -> float:
        """The last level, whatever one bad point did."""
        return self._last_level(len(self) // 10 or 1)

    @property
    def ends_worse(self) -> bool:
        """Whether the last point is well above the best one, be it by chance or not."""
        best = self.values.min()
        return bool(self.values[-1] - best > CLEAR_RISE * abs(best))

    @property
    def has_risen(self) -> bool:
        """Whether two points or more at the end lie clearly above the best level."""
        best = int(self.values.argmin())
        span = len(self) - 1 - best
        if span < 2:
            return False
        if self._climbs_from(best):
            return True
        width = min(span // 3, len(self) // 5) or 1
        levels, end = _levels(self.values, width), self._last_level(width)
        rise = end - levels.min()
        if rise <= CLEAR_RISE * abs(levels.min()):
            return False
        # Early epochs are noisier, so leave out those before it first reached its last level.
        settled = min(int((levels <= end).argmax()), len(self) // 2)
        noise = min(
            _noise(values, width, span, settled)
            for values in (self.values, self._without_jump(best, rise))
        )
        return bool(rise > (RISE_DEVIATIONS + SHORTNESS / len(self)) * noise)

    @property
    def has_learned(self) -> bool:
        """Whether some stretch is better than the start, by more than chance would give."""
        width = len(self) // 5 or 1
        gain = self.start - _levels(self.values[1:], max(width, 2)).min()
        noise = _noise(self.values, 1, 1, len(self) // 3)
        # A gain of a fifth counts whatever the noise, so that a jumpy run is not called dead.
        return bool(gain > max(CLEAR_RISE * abs(self.start), min(3 * noise, abs(self.start) / 5)))

    def is_falling(self, width: int, deviations: float = FALL_DEVIATIONS) -> bool:
        """Whether the last `width` points are clearly better than as many before them."""
        before, after = _levels(self.values[-2 * width :], width)[[0, -1]]
        noise = _noise(self.values, width // 2 or 1, width, len(self) // 3)
        return bool(before - after > max(CLEAR_FALL * abs(before), deviations * noise))

    def is_level(self, width: int) -> bool:
        """Whether the last `width` points gained nothing, neither on the whole nor at their best.

        A spike can hide progress from the mean, and a lucky early point can hide it from the best.
        """
        record, latest = self.values[:-width].min(), self.values[-width:].min()
        noise = _noise(self.values, 1, 1, len(self) // 3)
        has_record = record - latest > max(CLEAR_FALL * abs(record), noise)
        return not (has_record or self.is_falling(min(width, (len(self) - 1) // 2), deviations=2))

    def _last_level(self, width: int) -> float:
        level = _levels(self.values[-width:], width)[0]
        return float(level if width > 2 else min(level, self.values[-2:].min()))

    def _climbs_from(self, best: int) -> bool:
        """Whether it ends in a run of upward steps, several of them larger than any before."""
        steps = np.diff(self.values)
        start = max(best, int(np.flatnonzero(steps <= 0).max(initial=-1)) + 1)
        clear = max(CLEAR_RISE * abs(self.values[best]), steps[:start].max(initial=0))
        return bool((steps[start:] > clear).sum() >= (2 if len(self) < FEW_POINTS else 3))

    def _without_jump(self, best: int, rise: float) -> Array:
        """A rise that came mostly in one step is not its own noise."""
        steps = np.diff(self.values)
        at = best + int(steps[best:].argmax())
        if len(steps) - at < HELD or steps[at] < rise * 2 / 3:
            return self.values
        return np.asarray(self.values - steps[at] * (np.arange(len(self)) > at))


def _levels(values: Array, width: int) -> Array:
    """A running mean without the highest third of each window, since a loss spikes upwards."""
    windows = np.sort(sliding_window_view(values, width))
    return np.asarray(windows[:, : width - width // 3].mean(axis=1))


def _noise(values: Array, width: int, span: int, since: int) -> float:
    """How far levels of `width` points drift by chance over `span` points, from `since` on.

    It comes from second differences at that lag, as the Allan deviation of a clock does, and is
    scaled to the standard deviation of independent normal noise. The lag is at most a fifth of
    the curve, to leave enough differences.
    """
    levels = _levels(_residuals(values) if len(values) >= FEW_POINTS else values, width)[since:]
    lag = min(span, len(levels) // 5) or 1
    bends = levels[2 * lag :] - 2 * levels[lag:-lag] + levels[: -2 * lag]
    return float(np.abs(bends).mean()) * sqrt(pi / 12) if len(bends) else 0.0


def _residuals(values: Array) -> Array:
    """What the usual shape of a learning curve leaves: an exponential decay, then a straight line.

    The rate of the decay and the start of the line are the best of a grid, by least squares.
    """
    time = np.linspace(0, 1, len(values))
    shapes = np.array(
        [
            [np.ones(len(time)), np.exp(-rate * time), (time - turn).clip(0)]
            for rate in np.geomspace(2, 2 * len(values), 12)
            for turn in (0, 0.2, 0.4, 0.6, 0.8)
        ]
    ).transpose(0, 2, 1)
    residuals = values - (shapes @ (np.linalg.pinv(shapes) @ values[:, None]))[..., 0]
    return np.asarray(residuals[np.abs(residuals).sum(axis=1).argmin()])
