"""The charts that trace a class's scores: ROC, precision-recall and their kin."""

from collections.abc import Mapping
from dataclasses import replace
from statistics import NormalDist

import numpy as np

from offdiag.analysis.curves import curve, swept_class
from offdiag.analysis.dataset import Dataset
from offdiag.analysis.estimates import estimate
from offdiag.render import cells
from offdiag.render.plots.chart import (
    MOST_SERIES,
    Axis,
    Chart,
    Series,
    brief_names,
    distinct_names,
    outline,
)
from offdiag.render.plots.stops import Stops, has_both_sides, spread
from offdiag.types import Array, Label
from offdiag.wording import percent

TRACED = {
    "roc": ("ROC curve", "fpr", "recall", "roc_auc"),
    "precision_recall": ("Precision and recall", "recall", "precision", "average_precision"),
    "det": ("Detection error trade-off", "fpr", "fnr", None),
    "gain": ("Cumulative gain", "alert_rate", "recall", None),
}
"""For each kind: its title, the metrics along x and y, and the area that sums it up."""
_TITLES = {
    "fpr": "False positive rate",
    "fnr": "False negative rate",
    "alert_rate": "Share of rows flagged",
    "recall": "Recall",
    "precision": "Precision",
}
_DET_TICKS = (0.001, 0.01, 0.05, 0.2, 0.5, 0.8, 0.95)

Subjects = Mapping[str, tuple[Dataset, Label]]
"""Whose curves a chart shows, by their name in the legend."""


def classes_to_trace(dataset: Dataset, label: object = None) -> tuple[Subjects, str]:
    """The class asked for, else the positive one, else each; and a note if some are left out."""
    labels, note = list(dataset.scored), ""
    if label is not None or dataset.positive in labels or len(labels) < 2:
        labels = [swept_class(dataset, label)]
    labels = [each for each in labels if has_both_sides(dataset, each)] or labels[:1]
    if len(labels) > MOST_SERIES:
        note = f"The {MOST_SERIES} of {len(labels):,} classes with the lowest ROC AUC."
        labels.sort(key=lambda each: estimate(dataset, "roc_auc", each).value)
    names = distinct_names([dataset.name(each) for each in labels[:MOST_SERIES]], 24)
    return {name: (dataset, each) for name, each in zip(names, labels, strict=False)}, note


def models_to_trace(models: Mapping[str, Dataset], label: object = None) -> Subjects:
    names = brief_names(list(models))[:MOST_SERIES]
    return {
        n: (each, swept_class(each, label)) for n, each in zip(names, models.values(), strict=False)
    }


def traced(kind: str, subjects: Subjects, note: str = "", threshold: float | None = None) -> Chart:
    """One or two curves get bands, and one alone a mark at the `threshold`."""
    title, x, y, area = TRACED[kind]
    series = []
    for colour, (name, (dataset, label)) in enumerate(subjects.items()):
        stops = Stops.of(dataset, label, [] if threshold is None else [threshold])
        across, up = stops.estimates(x), stops.estimates(y)
        band = None
        if len(subjects) <= 2 and stops.has_intervals:
            sides = (across.low, across.high) if y == "recall" else (across.high, across.low)
            band = outline((sides[0], up.high), (sides[1], up.low))
        if area:
            found = cells.number(estimate(dataset, area, label).to_dict())
            name = f"{name} ({'AUC' if area == 'roc_auc' else 'AP'} {found})"
        series.append(Series(name, across.value, up.value, colour, band=band))
    if band is not None:
        note += f" Shaded: the {percent(dataset.level, 0)} intervals of both, at each threshold."
    if len(subjects) == 1:
        chance = stops.estimates("precision").value[-1]
        ends = {"precision": [chance, chance], "recall": [0, 1], "fnr": [1, 0]}[y]
        series.append(Series("chance", [0, 1], ends, kind="guide"))
        if threshold is not None:
            at, name = stops.thresholds == threshold, f"threshold {threshold!r}"
            series.append(Series(name, across.value[at], up.value[at], kind="mark"))
    axes = Axis.of_shares(_TITLES[x]), Axis.of_shares(_TITLES[y])
    chart = Chart(title, *axes, series, note.strip())
    if kind == "det":
        return _on_normal_scales(chart)
    return _near_the_corner(chart, best_x=float(x == "recall")) if area else chart


def _near_the_corner(chart: Chart, best_x: float) -> Chart:
    """Nearly perfect curves would be one right angle, so show only the corner where they turn."""
    curves = (each for each in chart.series if each.kind != "guide" and len(each.x))
    far = max(np.fmin.reduce(np.maximum(abs(c.x - best_x), 1 - c.y)) for c in curves)
    span = next((span for span in (0.05, 0.1, 0.2) if 0 < 4 * far <= span), None)
    if span is None:
        return chart
    x = Axis.over(chart.x.title, best_x, abs(best_x - span), percent=True)
    y = Axis.over(chart.y.title, 1 - span, 1, percent=True)
    series = [each for each in chart.series if each.kind != "guide"]
    return Chart(chart.title, x, y, series, f"Only the best corner is shown. {chart.note}".strip())


def _on_normal_scales(chart: Chart) -> Chart:
    def scaled(shares: object) -> Array:
        return np.array(
            [NormalDist().inv_cdf(p) for p in np.clip(np.array(shares), 1e-9, 1 - 1e-9)]
        )

    ticks = list(zip(scaled(_DET_TICKS), (f"{p * 100:g}%" for p in _DET_TICKS), strict=True))
    x, y = (Axis(axis.title, ticks[0][0], ticks[-1][0], ticks) for axis in (chart.x, chart.y))
    series = [
        replace(s, x=scaled(s.x), y=scaled(s.y), band=s.band and (*map(scaled, s.band),))  # type: ignore[arg-type]
        for s in chart.series
    ]
    return replace(chart, x=x, y=y, series=series)


def lift(subjects: Subjects, note: str = "") -> Chart:
    series, x, y = _exact("lift", subjects)
    up = Axis.over(y, 0, 1, *(each.y for each in series))
    series.append(Series("chance", [0, 1], [1, 1], kind="guide"))
    return Chart("Lift over flagging at random", Axis.of_shares(x), up, series, note)


def decision(subjects: Subjects, note: str = "") -> Chart:
    series, x, y = _exact("decision", subjects)
    top = max(max(each.y.max() for each in series), 0.01)
    if len(subjects) == 1:
        ((dataset, label),) = subjects.values()
        ranking, stated = dataset.ranking(label), series[0].x
        tp, fp = ranking.positives.total, ranking.negatives.total
        benefit = (tp - fp * stated / (1 - stated)) / (tp + fp)
        series.append(Series("flagging every row", stated, benefit, 1))
        top = max(top, benefit.max())
    series.append(Series("flagging none", [0, 1], [0, 0], kind="guide"))
    return Chart("Decision curve", Axis.of_shares(x), Axis.over(y, -top / 10, top), series, note)


def abstention(dataset: Dataset) -> Chart:
    (series,), x, y = _exact("abstention", {"": (dataset, None)})
    up = Axis.over(y, series.y, 1, percent=True)
    note = "The model answers only the rows that it is most confident of."
    return Chart("Accuracy with abstention", Axis.of_shares(x), up, [series], note)


def _exact(
    kind: str, subjects: Mapping[str, tuple[Dataset, Label | None]]
) -> tuple[list[Series], str, str]:
    """The series, thinned, and the titles of the axes."""
    series = []
    for colour, (name, (dataset, label)) in enumerate(subjects.items()):
        points = curve(dataset, kind, label)
        kept = spread(points.x)
        series.append(Series(name, points.x[kept], points.y[kept], colour))
    return series, points.x_title, points.y_title
