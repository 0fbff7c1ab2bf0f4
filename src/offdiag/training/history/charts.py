"""A history's curves as charts, for its plot and for its page."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from offdiag.render.cells import LONGEST_NAME, Summary
from offdiag.render.plots.chart import MOST_SERIES, Axis, Chart, Series
from offdiag.training.history.curves import numbered
from offdiag.training.history.report import by_epoch, weakest_classes
from offdiag.wording import listing, shortened

MOST_DOTS = 30
MOST_POINTS = 2000
OFF_THE_SCALE = 50  # A loss this many times the usual one would flatten the rest of its chart.


def history_charts(summary: Summary) -> list[Chart]:
    epochs = _epoch_axis(summary)
    charts = [_curves(summary, quantity, epochs) for quantity in ("loss", "accuracy")]
    return [chart for chart in (*charts, _recalls(summary, epochs)) if chart]


def _epoch_axis(summary: Summary) -> Axis:
    epochs = [at for series in summary["series"].values() for at in series["epochs"]] or [1]
    first, last = min(epochs), max(epochs)
    if first == last:
        return Axis(summary["unit"].title(), first - 1, last + 1, [(first, numbered(first))])
    axis = Axis.over(summary["unit"].title(), epochs)
    ticks = [(at, text) for at, text in axis.ticks if first <= at <= last]
    if all(isinstance(at, int) for at in epochs) and last - first < 12:
        ticks = [(at, numbered(at)) for at in range(first, last + 1)]
    return replace(axis, low=first, high=last, ticks=ticks)


def _curves(summary: Summary, quantity: str, epochs: Axis) -> Chart | None:
    stages = {"training": quantity, "validation": f"val_{quantity}"}
    dots = all(len(series["epochs"]) <= MOST_DOTS for series in summary["series"].values())
    lines = [
        _line(stage, summary["series"][name], colour, dots)
        for colour, (stage, name) in enumerate(stages.items())
        if name in summary["series"]
    ]
    if not lines:
        return None
    lines, note = _within_scale(lines) if quantity == "loss" else (lines, "")
    if (best := summary[f"best_{quantity}_epoch"]) is not None:
        value = by_epoch(summary["series"][stages["validation"]])[best]
        lines.append(
            Series(f"best: {summary['unit']} {numbered(best)}", [best], [value], 1, "mark")
        )
    if (tested := (summary["test"] or {}).get(quantity)) is not None:
        lines.append(Series("test", [epochs.low, epochs.high], [tested] * 2, kind="guide"))
    if quantity == "loss" and (turn := summary["overfitting_after"]) is not None:
        note = f"Overfitting after {summary['unit']} {numbered(turn)}. {note}".strip()
    if untrained := summary["untrained_epochs"]:
        where = f"{summary['unit']} {listing(map(numbered, untrained), 4)}"
        note = f"{note} No training at {where}, so it cannot be the best.".strip()
    values = Axis.over(quantity.title(), *(each.y for each in lines), percent=quantity != "loss")
    return Chart(f"{quantity.title()} by {summary['unit']}", epochs, values, lines, note)


def _within_scale(lines: Sequence[Series]) -> tuple[list[Series], str]:
    starts = [abs(line.y[np.isfinite(line.y)][:3]) for line in lines]
    limit = OFF_THE_SCALE * max((np.median(start) for start in starts if len(start)), default=0)
    if not limit or not any((line.y > limit).any() for line in lines):
        return list(lines), ""
    cut = [replace(line, y=np.where(line.y > limit, np.nan, line.y)) for line in lines]
    return cut, f"Values above {limit:.3g} are not drawn."


def _recalls(summary: Summary, epochs: Axis) -> Chart | None:
    classes, total = weakest_classes(summary, MOST_SERIES), len(summary["classes"])
    lines = [
        _line(
            shortened(entry["name"], LONGEST_NAME),
            entry["recall"],
            colour,
            dots=False,
        )
        for colour, entry in enumerate(classes)
    ]
    if not lines:
        return None
    note = f"The {len(lines)} weakest of {total:,} classes." if total > len(lines) else ""
    recall = Axis.over("Recall", *(line.y for line in lines), percent=True)
    return Chart("Validation recall by class", epochs, recall, lines, note)


def _line(name: str, series: Summary, colour: int, dots: bool) -> Series:
    x, y = (np.array(series[key], float) for key in ("epochs", "values"))
    if len(x) > MOST_POINTS:  # The means of neighbours, as for a loss logged at every step.
        x, y = (np.array([run.mean() for run in np.array_split(v, MOST_POINTS)]) for v in (x, y))
    return Series(name, x, y, colour, "dotted line" if dots or len(x) == 1 else "line")
