"""The sliders for the threshold and for costs, with every value that they can show."""

from collections.abc import Callable
from typing import Any

import numpy as np
from markupsafe import Markup

from offdiag.analysis.dataset import Dataset
from offdiag.core.sketch import Sketch
from offdiag.metrics.names import find_metric
from offdiag.metrics.registry import Metric
from offdiag.render.cells import Summary, stated_threshold
from offdiag.render.html.charts import chart_html, placed
from offdiag.render.html.frame import rendered
from offdiag.render.plots import curves, deciding
from offdiag.render.plots.chart import Chart, distinct_names
from offdiag.render.plots.stops import Stops, has_both_sides
from offdiag.types import Array
from offdiag.validate.check import DEFAULT_THRESHOLDS
from offdiag.wording import amount, figure, percent, shortened

RATIOS = (100, 50, 20, 10, 5, 3, 2)
"""How many times as much one type of error may cost as the other."""
RATES = ("recall", "precision", "specificity", "alert_rate")


def has_threshold(dataset: Dataset) -> bool:
    positive = dataset.positive
    return positive is not None and positive in dataset.scored and has_both_sides(dataset, positive)


def sliders_html(summary: Summary, dataset: Dataset) -> Markup:
    label = dataset.positive
    assert label is not None
    prices, own_price = _prices(dataset)
    cheapest = deciding.cheapest(dataset, list(prices.values()))
    start = threshold = stated_threshold(summary)
    if start is None:
        start = DEFAULT_THRESHOLDS.get(str(dataset.kind), cheapest[own_price])
    stops = Stops.of(dataset, label, [start, *cheapest])
    errors = deciding.errors(stops, threshold)
    subject = {shortened(dataset.name(label), 24): (dataset, label)}
    traced = {kind: curves.traced(kind, subject) for kind in ("roc", "precision_recall")}
    position = stops.thresholds[::-1].tolist().index
    data = {
        "start": position(start),
        "texts": _texts(stops),
        "cursor": errors.x.place(stops.along[::-1]).round(1).tolist(),
        "marks": {kind: _marks(stops, kind, chart) for kind, chart in traced.items()},
        "prices": list(prices),
        "costs": [_written(stops.sweep.values(metric), figure) for metric in prices.values()],
        "cheapest": list(map(position, cheapest)),
    }
    costs = [
        chart_html(deciding.cost(stops, metric, threshold, best), "cursor")
        for metric, best in zip(prices.values(), cheapest, strict=True)
    ]
    return rendered(
        "threshold.html",
        data=data,
        name=dataset.name(label),
        headings=distinct_names([_other_side(dataset), dataset.name(label)], 24),
        weighted=dataset.ranking(label).positives.squares is not None,
        scale={"probabilities": "probability", "logits": "log-odds"}.get(
            str(dataset.kind), "score"
        ),
        price=own_price,
        approximate=isinstance(dataset.ranking(label), Sketch),
        errors=chart_html(errors, "cursor"),
        costs=costs,
        curves=[chart_html(chart, kind) for kind, chart in traced.items()],
    )


def _prices(dataset: Dataset) -> tuple[dict[str, Metric], int]:
    """Cost metrics by their description, misses ever dearer; and which of them to start at."""
    pairs = [*((r, 1) for r in RATIOS), (1, 1), *((1, r) for r in reversed(RATIOS))]
    tables = [np.array([[0.0, fp], [fn, 0.0]]) for fp, fn in pairs]
    own = tables[len(RATIOS)]
    if dataset.costs is not None and len(dataset.classes) == 2 and dataset.positive is not None:
        own = deciding.given_costs(dataset, dataset.positive).parameters["costs"]
    tables = [table for table in tables if not np.array_equal(table, own)] + [own]
    tables.sort(key=lambda table: np.arctan2(table[1, 0] - table[1, 1], table[0, 1] - table[0, 0]))
    prices = {_priced(table): find_metric("cost").given(costs=table) for table in tables}
    return prices, list(prices).index(_priced(own))


def _priced(table: Array) -> str:
    (tn, fp), (fn, tp) = table.tolist()
    others = f", a true positive {tp:g}, a true negative {tn:g}" if tp or tn else ""
    return f"a false positive costs {fp:g}, a false negative {fn:g}{others}"


def _texts(stops: Stops) -> dict[str, list[str]]:
    counts = stops.sweep.counts()
    return {
        "threshold": _written(stops.thresholds, repr),
        **{name: _written(getattr(counts, name), amount) for name in ("tp", "fp", "fn", "tn")},
        **{name: _written(stops.sweep.values(find_metric(name)), percent) for name in RATES},
    }


def _written(values: Array, write: Callable[[float], str]) -> list[str]:
    """From the lowest threshold up, as the slider runs."""
    return ["undefined" if value != value else write(value) for value in values[::-1].tolist()]


def _marks(stops: Stops, kind: str, chart: Chart) -> list[Any]:
    x, y = (stops.sweep.values(find_metric(name))[::-1] for name in curves.TRACED[kind][1:3])
    return [next(iter(placed(chart, *point)), None) for point in zip(x, y, strict=True)]


def _other_side(dataset: Dataset) -> str:
    others = [label for label in dataset.classes if label != dataset.positive]
    return dataset.name(others[0]) if len(others) == 1 and not dataset.multilabel else "the rest"
