"""What the curves say about a run. Each claim must stand out from the curve's own noise."""

from collections.abc import Iterator
from math import isfinite, sqrt
from typing import NamedTuple

import numpy as np

from offdiag.analysis.findings import Finding
from offdiag.training.curves import TITLES, Curves, numbered
from offdiag.types import Array
from offdiag.wording import figure, percent

CLEAR_RISE = 0.05
CLEAR_FALL = 0.02
NOISES = 3  # How many times the noise a rise must be.
ENOUGH_POINTS = 3
PATIENCE = 4
WIDE_GAP = 2  # How many times better the training rows must do, to be called memorised.


class _Watched(NamedTuple):
    """A curve on which less is better: a loss, or the error rate that an accuracy leaves."""

    name: str
    epochs: list[float]
    values: Array

    @classmethod
    def first_of(cls, curves: Curves, *names: str) -> "_Watched | None":
        for name in names:
            if points := curves.finite(name):
                values = np.array(list(points.values()))
                return cls(name, list(points), values if "loss" in name else 1 - values)
        return None

    @property
    def noise(self) -> float:
        """The spread about a smooth curve, from second differences, which a trend hardly moves."""
        if len(self.values) < 6:
            return 0.0
        return float(np.median(np.abs(np.diff(self.values, 2)))) / (0.6745 * sqrt(6))

    @property
    def smoothed(self) -> Array:
        """A running median, which no single epoch can move far."""
        return self._running_median(max(len(self.values) // 20, 1))

    @property
    def floor(self) -> float:
        """The best level that it held for a while, which a few lucky epochs do not lower."""
        count = len(self.values)
        return float(self._running_median(max(count // 20, min(count // 10, 3), 1)).min())

    def _running_median(self, reach: int) -> Array:
        padded = np.pad(self.values, reach, "edge")
        return np.median(np.lib.stride_tricks.sliding_window_view(padded, 2 * reach + 1), axis=1)

    @property
    def end(self) -> float:
        """Its last level, whatever one bad epoch did."""
        return float(np.sort(self.smoothed[-3:])[:2].mean())

    def improved_since(self, start: int, noises: int = 1, share: float = CLEAR_FALL) -> bool:
        level = self.smoothed[start]
        return bool(level - self.end > max(share * abs(level), noises * self.noise))

    def shown(self, position: int) -> str:
        value = float(self.values[position])
        return figure(value) if "loss" in self.name else percent(1 - value)

    def change(self, start: int, unit: str) -> str:
        return (
            f"{TITLES[self.name]} went from {self.shown(start)} at {unit} "
            f"{numbered(self.epochs[start])} to {self.shown(-1)}"
        )


def diagnose(curves: Curves) -> list[Finding]:
    training, validation = _watched(curves)
    verdict = next(_verdicts(curves, training, validation), None)
    findings = [verdict] if verdict else []
    if validation is None and curves.series:
        message = (
            "There are no validation values, so neither overfitting nor the best "
            f"{curves.unit} can be judged. Log the loss on rows that are not trained on."
        )
        findings.append(Finding("no_validation", "warning", message))
    if (epoch := after_training(curves)) is not None:
        message = (
            f"Epoch {numbered(epoch)} has validation values but no training, so they may be from a "
            "later run on other rows. They have no part in the diagnosis."
        )
        findings.append(Finding("validated_after_training", "note", message))
    return findings


def _watched(curves: Curves) -> tuple[_Watched | None, _Watched | None]:
    training = _Watched.first_of(curves, "loss", "accuracy")
    validation = _Watched.first_of(curves, "val_loss", "val_accuracy")
    if validation and validation.epochs[1:][-1:] == [after_training(curves)]:
        validation = _Watched(validation.name, validation.epochs[:-1], validation.values[:-1])
    return training, validation


def after_training(curves: Curves) -> float | None:
    """The last epoch, if it alone has no training, as when a finished model is validated."""
    epochs, trained = curves.epochs, curves.series.get("loss", {})
    if curves.unit != "epoch" or len(epochs) < 3 or epochs[-1] in trained:
        return None
    return (
        epochs[-1]
        if all(at in trained for at in epochs[1:-1]) and epochs[-1] - epochs[-2] >= 1
        else None
    )


def overfitting_after(curves: Curves) -> float | None:
    """The last epoch before validation turned clearly worse while training went on improving."""
    training, validation = _watched(curves)
    best = None if validation is None else _turn(validation)
    if validation is None or best is None:
        return None
    epoch = validation.epochs[best]
    if training is not None:
        smooth = training.smoothed
        if smooth[-1] > np.interp(epoch, training.epochs, smooth):
            return None
    return epoch


def _turn(curve: _Watched) -> int | None:
    """The position of the best point, if at least two at the end lie clearly above it."""
    best = int(curve.values.argmin())
    later = curve.values[best + 1 :]
    if len(later) < 2:
        return None
    ending = np.sort(later[-max(len(later) // 3, min(len(later), 3)) :])
    level, floor, noise = ending[(len(ending) - 1) // 2], curve.floor, curve.noise
    clear = level - floor > max(CLEAR_RISE * abs(floor), NOISES * noise)
    climbs = _climbs(curve.values[best:], noise) and later[-1] - floor > NOISES * noise
    return best if clear or climbs else None


def _climbs(values: Array, noise: float) -> bool:
    """Whether every step goes up, and two of them clearly. Smoothing blunts so sharp a turn."""
    steps = np.diff(values)
    clear = steps > max(CLEAR_RISE * abs(values[0]), noise)
    return bool((steps > 0).all() and clear.sum() >= 2)


def _verdicts(
    curves: Curves, training: _Watched | None, validation: _Watched | None
) -> Iterator[Finding]:
    """The gravest first."""
    unit, watched = curves.unit, validation or training
    for name in ("loss", "val_loss"):
        points = sorted(curves.series.get(name, {}).items())
        if points and not isfinite(points[-1][1]):
            last_sound = max(curves.finite(name), default=-np.inf)
            start = next(at for at, _ in points if at > last_sound)
            yield _diverged(f"{TITLES[name]} is NaN or infinite from {unit} {numbered(start)}")
    if watched is None:
        return
    if training and (best := _turn(training)) is not None and _has_blown_up(training):
        yield _diverged(training.change(best, unit))
    if validation and (epoch := overfitting_after(curves)) is not None:
        best = validation.epochs.index(epoch)
        yield Finding(
            "overfitting",
            "warning",
            f"Overfitting from {unit} {numbered(validation.epochs[best + 1])}: "
            f"{validation.change(best, unit)}{', while training improved' * bool(training)}. Use "
            f"the model of {unit} {numbered(epoch)}; more rows or regularisation may do better.",
        )
    if (best := _turn(watched)) is not None:
        message = f"The run got worse: {watched.change(best, unit)}. Try a lower learning rate."
        yield Finding("got_worse", "warning", message)
    if validation:
        yield from _memorising(curves, validation)
    yield from _progress(curves, watched, training)


def _diverged(evidence: str) -> Finding:
    advice = "Lower the learning rate or clip the gradients, and check the inputs for NaN."
    return Finding("diverged", "warning", f"Training diverged: {evidence}. {advice}")


def _has_blown_up(training: _Watched) -> bool:
    """Whether it lost most of what it had gained, and at least doubled."""
    smooth = training.smoothed
    least = smooth.min()
    return bool(smooth[-1] - least > max(abs(least), (smooth[0] - least) / 2))


def _memorised(curves: Curves, validation: _Watched, since: int) -> _Watched | None:
    """The training curve, if it ends far better than it was then, and than validation does."""
    training = _Watched.first_of(curves, validation.name.removeprefix("val_"))
    if training is None:
        return None
    then = np.interp(validation.epochs[since], training.epochs, training.smoothed)
    return training if WIDE_GAP * abs(training.end) < min(then, validation.end) else None


def _memorising(curves: Curves, validation: _Watched) -> Iterator[Finding]:
    flat = len(validation.values) > PATIENCE and not validation.improved_since(
        0, NOISES, CLEAR_RISE
    )
    if flat and (training := _memorised(curves, validation, 0)):
        message = (
            f"The model is memorising: {training.change(0, curves.unit)}, but "
            f"{validation.change(0, curves.unit)}. More rows or regularisation may do better; "
            "also check the labels, and that both parts are prepared alike."
        )
        yield Finding("memorising", "warning", message)


def _progress(curves: Curves, curve: _Watched, training: _Watched | None) -> Iterator[Finding]:
    count, unit = len(curve.values), curves.unit
    if count < ENOUGH_POINTS:
        message = f"There are too few {unit}s to tell a trend from noise."
        yield Finding("too_few_epochs", "note", message)
        return
    learned = curve.improved_since(0) or (
        training and training.improved_since(0, NOISES, CLEAR_RISE)
    )
    recent, waited = count - 1 - max(count // 4, 2), count - 1 - max(count // 3, PATIENCE)
    if curve.improved_since(recent, noises=2):
        message = f"Still improving: {curve.change(recent, unit)}. More training should help."
        yield Finding("still_improving", "note", message)
    elif waited >= 0 and not learned:
        message = (
            f"Stalled from the start: {curve.change(0, unit)}. Check the learning rate, the "
            "scale of the inputs, and that each row has its own label."
        )
        yield Finding("stalled", "warning", message)
    elif waited >= 0 and not curve.improved_since(waited):
        since = next(at for at in range(waited + 1) if not curve.improved_since(at))
        advice = "Stop there, or lower the learning rate."
        if _memorised(curves, curve, since):
            advice = "Stop there: training went on improving, but only by memorising its rows."
        message = f"Stalled: {curve.change(since, unit)}. {advice}"
        yield Finding("stalled", "note", message)
