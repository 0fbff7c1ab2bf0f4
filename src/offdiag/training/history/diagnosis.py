"""What the curves say about a run. The first finding is the verdict, and there always is one."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from math import isfinite

import numpy as np

from offdiag.analysis.findings import Finding
from offdiag.training.history.curves import TITLES, Curves, Points, numbered
from offdiag.training.history.trend import CLEAR_RISE, Trend
from offdiag.wording import counted, figure, listing, percent

ENOUGH_POINTS = 3  # The fewest that can show a turn.
SHORT = 12  # In a run with fewer, a rise that does not stand out may well be real.
PATIENCE = 4  # Early stopping commonly waits for three to five epochs.
# A gap is wide if validation is this many times worse, and by this much: a share of the first loss,
# or of the rows. The second keeps 0.001 against 0.01 from counting.
WIDE_RATIO, WIDE_LOSS, WIDE_ERROR = 1.5, 0.15, 0.05


@dataclass(frozen=True)
class _Series:
    """A loss or an accuracy, over the epochs that were trained."""

    name: str
    unit: str
    points: Points

    @classmethod
    def first_of(cls, curves: Curves, *names: str) -> "_Series | None":
        logged = (cls(name, curves.unit, curves.trained(name)) for name in names)
        return next((series for series in logged if series.points), None)

    @cached_property
    def trend(self) -> Trend:
        """Of the loss, or of the error rate that an accuracy leaves."""
        values = np.array(list(self.points.values()))
        return Trend.of(values if self.is_loss else 1 - values)

    @property
    def is_loss(self) -> bool:
        return "loss" in self.name

    @property
    def title(self) -> str:
        return TITLES[self.name]

    @property
    def best(self) -> float:
        return (min if self.is_loss else max)(self.points, key=self.points.__getitem__)

    @property
    def last(self) -> float:
        return max(self.points)

    @property
    def advice(self) -> str:
        return f"Use the model of {self.unit} {numbered(self.best)}"

    def shown(self, epoch: float) -> str:
        return (figure if self.is_loss else percent)(self.points[epoch])

    def change(self, since: float | None = None) -> str:
        first, last = (
            self.shown(min(self.points) if since is None else since),
            self.shown(self.last),
        )
        return f"{self.title} " + (
            f"stayed at {last}" if first == last else f"went from {first} to {last}"
        )


def diagnose(curves: Curves) -> list[Finding]:
    if not curves.series:
        return []
    training = _Series.first_of(curves, "loss", "accuracy")
    validation = _Series.first_of(curves, "val_loss", "val_accuracy")
    fault, gap = next(_faults(curves, training, validation), None), _wide_gap(curves)
    if fault:
        findings = [fault, gap if fault.code == "overfitting" else None]
    elif watched := validation or training:
        # Beside a wide gap, "no sign of overfitting" would not be true.
        clean = _no_overfitting(validation) if validation and not gap else None
        doubt = _too_short(watched)
        findings = [gap, doubt] if doubt else [gap, clean, _progress(watched, training)]
    else:
        findings = []
    if validation is None:
        message = (
            "There are no validation values, so neither overfitting nor the best "
            f"{curves.unit} can be judged. Log the loss on rows that are not trained on."
        )
        findings.append(Finding("no_validation", "warning", message))
    return [*filter(None, findings), *_untrained(curves, validation)]


def _faults(
    curves: Curves, training: _Series | None, validation: _Series | None
) -> Iterator[Finding]:
    """The gravest first."""
    unit = curves.unit
    for name in ("loss", "val_loss"):
        points = sorted(curves.series.get(name, {}).items())
        if points and not isfinite(points[-1][1]):
            last_sound = max(curves.finite(name), default=-np.inf)
            start = next(at for at, _ in points if at > last_sound)
            yield _diverged(f"{TITLES[name]} is NaN or infinite from {unit} {numbered(start)}")
    if training and _has_blown_up(training.trend):
        yield _diverged(training.change(training.best))
    if (watched := validation or training) is None:
        return
    if watched.trend.has_risen:
        change = watched.change(watched.best)
        moved = _moved_since(training, watched.best) if training else 0
        if validation and moved <= CLEAR_RISE:
            beside = ", while training improved" if moved < 0 else ""
            message = (
                f"Overfitting after {unit} {numbered(validation.best)}: {change}{beside}. "
                f"{validation.advice}; more rows or regularisation may do better."
            )
            yield Finding("overfitting", "warning", message)
        advice = f"{validation.advice}, or try" if validation else "Try"
        message = f"The run got worse: {change}. {advice} a lower learning rate."
        yield Finding("got_worse", "warning", message)
    if len(watched.trend) > PATIENCE and not watched.trend.has_learned:
        yield from _never_learned(curves, watched, training)


def _never_learned(curves: Curves, watched: _Series, training: _Series | None) -> Iterator[Finding]:
    alike = _Series.first_of(curves, watched.name.removeprefix("val_"))
    if alike and 2 * abs(alike.trend.end) < min(alike.trend.start, watched.trend.values.min()):
        message = (
            f"The model is memorising, with a wide gap: {alike.change()}, but "
            f"{watched.change()}. More rows or regularisation may do better; also check the "
            "labels, and that both parts are prepared alike."
        )
        yield Finding("memorising", "warning", message)
    if not (training and len(training.trend) >= ENOUGH_POINTS and training.trend.has_learned):
        message = (
            f"Stalled from the start: {watched.change()}. Check the learning rate, the scale of "
            "the inputs, and that each row has its own label."
        )
        yield Finding("stalled", "warning", message)


def _diverged(evidence: str) -> Finding:
    advice = "Lower the learning rate or clip the gradients, and check the inputs for NaN."
    return Finding("diverged", "warning", f"Training diverged: {evidence}. {advice}")


def _has_blown_up(training: Trend) -> bool:
    """Whether it lost most of what it had gained, and at least doubled."""
    least = float(np.quantile(training.values, 0.1))
    return training.end - least > max(abs(least), (training.start - least) / 2)


def _moved_since(training: _Series, epoch: float) -> float:
    """By what share training ends worse than it was at that epoch."""
    trend, epochs = training.trend, list(training.points)
    at = min(int(np.searchsorted(epochs, epoch)), len(epochs) - 1) * len(trend) // len(epochs)
    reach = len(trend) // 20
    then = float(np.median(trend.values[max(at - reach, 0) : at + reach + 1]))
    # Near zero, a loss moves by large shares that mean nothing.
    return (trend.end - then) / (max(abs(then), abs(trend.start) / 10) or 1)


def _wide_gap(curves: Curves) -> Finding | None:
    for name in ("accuracy", "loss"):
        training, validation = (_Series.first_of(curves, each) for each in (name, f"val_{name}"))
        if training is None or validation is None:
            continue
        # The gap must show in the last values, which are quoted, and in the level around them.
        trained = max(training.trend.values[-1], training.trend.end)
        unseen = min(validation.trend.values[-1], validation.trend.end)
        first = max(training.trend.start, validation.trend.start)
        least = WIDE_LOSS * first if training.is_loss else WIDE_ERROR
        if unseen - trained > max((WIDE_RATIO - 1) * abs(trained), least):
            message = (
                f"A wide gap: {name} ends at {training.shown(training.last)} in training and "
                f"{validation.shown(validation.last)} in validation. The model fits its own rows "
                "far better than new ones, or the two parts are not prepared and measured alike."
            )
            return Finding("wide_gap", "warning", message)
    return None


def _too_short(series: _Series) -> Finding | None:
    count, is_validation = len(series.trend), series.name.startswith("val_")
    if count < ENOUGH_POINTS:
        reason = f"{counted(count, 'value')} of {series.title} cannot show a trend."
    elif count < SHORT and is_validation and series.trend.ends_worse:
        reason = (
            f"{series.change(series.best)} after its best, which may be noise or the start of "
            f"overfitting. {series.advice}, or train for longer to find out."
        )
    else:
        return None
    return Finding("too_few_epochs", "note", f"Too short to tell: {reason}")


def _no_overfitting(validation: _Series) -> Finding:
    last = f"{validation.title} ends at {validation.shown(validation.last)}"
    best = validation.shown(validation.best)
    if validation.best == validation.last:
        evidence = f": {last}, its best."
    elif validation.trend.ends_worse:
        evidence = f" beyond the curve's noise: {last}, and was {best} at best."
    else:
        evidence = f": {last}, close to its best of {best}."
    message = f"No sign of overfitting{evidence} {validation.advice}."
    return Finding("no_overfitting", "note", message)


def _progress(series: _Series, training: _Series | None) -> Finding | None:
    """Whether more training should help. Where noise leaves that open, nothing is said."""
    trend, epochs = series.trend, list(series.points)
    recent, waited = len(trend) // 4 or 1, max(len(trend) // 3, PATIENCE)
    if trend.is_falling(recent) and trend.values.argmin() >= len(trend) - recent:
        change = series.change(epochs[-1 - (len(epochs) // 4 or 1)])
        message = f"Still improving: near the end, {change}. More training may help."
        return Finding("still_improving", "note", message)
    if len(trend) <= waited or not trend.is_level(waited):
        return None
    # Spikes of half the level could hide any gain, so then training must have stopped too.
    is_jumpy = np.ptp(trend.values[-waited:]) > abs(trend.values.min()) / 2
    if is_jumpy and training and _goes_on_learning(training.trend):
        return None
    advice = series.advice if series.name.startswith("val_") else "Stop"
    message = (
        f"Stalled: {series.title} made no clear gain in the last third of the run. {advice}, or "
        "lower the learning rate."
    )
    return Finding("stalled", "note", message)


def _goes_on_learning(training: Trend) -> bool:
    return len(training) >= ENOUGH_POINTS and not training.is_level(len(training) // 3)


def _untrained(curves: Curves, validation: _Series | None) -> Iterator[Finding]:
    if later := curves.after_training:
        message = (
            f"Validation at epoch {listing(map(numbered, later), 4)} came after training had "
            "ended, perhaps on other rows, so it does not count."
        )
        yield Finding("validated_after_training", "note", message)
    if validation and curves.starts_untrained:
        before = curves.finite(validation.name).get(0)
        lead = 0 if before is None else validation.points[validation.best] - before
        if (lead if validation.is_loss else -lead) > 0:
            message = (
                f"{validation.title.capitalize()} was better before training than at any "
                f"{curves.unit} of it. Try a lower learning rate, and check the training rows."
            )
            yield Finding("better_before_training", "warning", message)
