"""The charts for setting a threshold, and for trusting a probability."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from offdiag.analysis.curves import Sweep, for_sweep, swept_class
from offdiag.analysis.dataset import Dataset
from offdiag.errors import InputError
from offdiag.metrics.names import find_metric
from offdiag.metrics.registry import Metric
from offdiag.render import cells
from offdiag.render.cells import Names, Summary
from offdiag.render.plots.chart import Axis, Chart, Series, brief_names, outline
from offdiag.render.plots.stops import Stops
from offdiag.report.build import shortest
from offdiag.types import Label


def errors(stops: Stops, threshold: float | None) -> Chart:
    kinds = {
        "fpr": "false positive rate (Type I)",
        "fnr": "false negative rate (Type II)",
    }
    series = []
    for colour, (metric, name) in enumerate(kinds.items()):
        rate, at = stops.estimates(metric), stops.along
        band = outline((at, rate.high), (at, rate.low)) if stops.has_intervals else None
        series.append(Series(name, at, rate.value, colour, band=band))
    title = "Errors at each threshold"
    return _along(stops, title, Axis.of_shares("Share of the actual class"), series, threshold)


def cost(stops: Stops, metric: Metric, threshold: float | None, cheapest: float) -> Chart:
    """`cheapest` is one of the stops."""
    paid, at = stops.sweep.values(metric), stops.thresholds == cheapest
    series = [
        Series("", stops.along, paid),
        Series(f"cheapest, at {cheapest!r}", stops.along[at], paid[at], kind="mark"),
    ]
    # Past twice the cost of having no model, the curve would only flatten the part that matters.
    top = min(paid.max(), 2 * min(paid[0], paid[-1])) if paid.min() >= 0 else paid.max()
    axis = Axis.over("Cost per row", 0, paid.min(), top)
    return _along(stops, "Cost at each threshold", axis, series, threshold)


def given_costs(dataset: Dataset, label: Label) -> Metric:
    return for_sweep(find_metric("cost"), dataset, label)


def cheapest(dataset: Dataset, metrics: Sequence[Metric]) -> list[float]:
    """For each cost metric, the best of all thresholds, written as briefly as it can be."""
    sweep = Sweep.of(dataset.ranking(swept_class(dataset))).from_nothing()
    # A line of equal cost touches the ROC curve only where that turns.
    gains, losses = np.diff(sweep.tp) > 0, np.diff(sweep.fp) > 0
    turns = np.concatenate([[True], (gains[:-1] & losses[1:]) | (losses[:-1] & gains[1:]), [True]])
    sweep = replace(
        sweep, thresholds=sweep.thresholds[turns], tp=sweep.tp[turns], fp=sweep.fp[turns]
    )
    found = (float(sweep.thresholds[sweep.values(metric).argmin()]) for metric in metrics)
    return [shortest(dataset, threshold) for threshold in found]


def _along(
    stops: Stops, title: str, y: Axis, series: Sequence[Series], threshold: float | None
) -> Chart:
    x = stops.axis
    if threshold is not None and x.low <= threshold <= x.high:
        name = f"threshold {threshold!r}"
        series = [*series, Series(name, [threshold] * 2, [y.low, y.high], kind="guide")]
    return Chart(title, x, y, series)


def calibration(summary: Summary, tables: Mapping[str, Summary]) -> Chart:
    """`tables` are reliability tables, by their name in the legend."""
    if len({table["label"] for table in tables.values()}) > 1:
        raise InputError("These probabilities are of different things. Plot each model alone.")
    series = [Series("perfect calibration", [0, 1], [0, 1], kind="guide")]
    for colour, (name, table) in enumerate(
        zip(brief_names(list(tables)), tables.values(), strict=True)
    ):
        stated, observed, low, high = (
            np.array([each[key] for each in table["bins"]], float)
            for key in ("stated", "observed", "low", "high")
        )
        band = outline((stated, high), (stated, low)) if len(tables) <= 2 else None
        series.append(Series(name, stated, observed, colour, "dotted line", band))
    if table["label"] is not None:
        name = Names(summary)(table["label"], 20)
        x, y = f"Stated probability of {name}", f"Share that are {name}"
    elif summary.get("multilabel"):
        x, y = "Stated probability of a label", "Share that have it"
    else:
        x, y = "Confidence in the predicted class", "Share that are right"
    note = "Below the diagonal, the stated probability is too high."
    note += f" Shaded: {cells.level(summary)}s." * (band is not None)
    return Chart("Calibration", Axis.of_shares(x), Axis.of_shares(y), series, note)
