"""Charts as inline SVG, and forests as tables. Both follow the page's colours and width."""

from typing import Any

import numpy as np
from markupsafe import Markup

from offdiag import wording
from offdiag.render import cells
from offdiag.render.cells import Summary
from offdiag.render.html.frame import rendered
from offdiag.render.plots.chart import MOST_SERIES, Axis, Chart, Forest, ends


def chart_html(chart: Chart, name: str = "") -> Markup:
    """`name` lets a script find the chart, to move a mark on it."""
    series = [
        {
            "name": each.name,
            "kind": each.kind.split()[0],
            "colour": each.colour % MOST_SERIES,
            "points": (points := placed(chart, each.x, each.y)),
            "path": _path(points),
            "band": each.band and _path(placed(chart, *each.band)),
        }
        for each in chart.series
    ]
    x, y = (
        [(round(float(a.place(at)), 2), text) for at, text in a.ticks] for a in (chart.x, chart.y)
    )
    return rendered("chart.html", chart=chart, name=name, series=series, x_ticks=x, y_ticks=y)


def side_by_side(*parts: Markup) -> Markup:
    """As many to a row as fit."""
    return (
        Markup('<div class="columns">{}</div>').format(Markup().join(parts))
        if any(parts)
        else Markup()
    )


def placed(chart: Chart, x: Any, y: Any) -> list[list[float]]:
    """The points that are defined, in percent from the top left corner."""
    points = np.column_stack([chart.x.place(x), 100 - chart.y.place(y)])
    return list(points[np.isfinite(points).all(axis=1)].round(1).tolist())


def forest_html(forest: Forest, heading: str, searchable: bool = False) -> Markup:
    """`heading` is the title of the column of names."""
    if not forest.names:
        return Markup()
    signed = forest.reference is not None
    # A table has room for a scale of its own in each column.
    axes = {
        title: Axis.over(title, ends({title: column}), [0] * signed)
        for title, column in forest.columns.items()
    }
    columns = [[_cell(e, axes[t], signed) for e in column] for t, column in forest.columns.items()]
    facts = zip(*forest.facts.values(), strict=True)
    return rendered(
        "forest.html",
        forest=forest,
        heading=heading,
        searchable=searchable,
        axes=axes.values(),
        rows=zip(forest.names, facts, zip(*columns, strict=True), strict=True),
    )


def _cell(estimate: Summary | None, axis: Axis, signed: bool) -> Markup:
    """Made here and not by the template, which would be slow for a thousand rows."""
    if estimate is None:
        return Markup("<td></td>")
    if estimate["value"] is None:
        return Markup('<td class="quiet" title="{}">undefined</td>').format(
            estimate.get("reason", "")
        )
    write = wording.signed if signed else wording.figure
    found: list[Any] = [estimate.get(part) for part in ("low", "value", "high")]
    if None in found:
        return Markup(f"<td>{cells.number(estimate)}</td>")
    low, value, high = map(write, found)
    at = [round((end - axis.low) / (axis.high - axis.low) * 100) for end in (*found, 0)]
    zero = f";--zero:{at[3]}%" * signed
    bar = f'<i style="--l:{at[0]};--v:{at[1]};--h:{at[2]}{zero}"></i>'
    return Markup(f"<td>{value} <small>{low}{' to ' if signed else '–'}{high}</small>{bar}</td>")


def _path(points: list[list[float]]) -> str:
    turns = [
        point for point, before in zip(points, [None, *points], strict=False) if point != before
    ]
    return "M" + " ".join(f"{x:g},{y:g}" for x, y in turns) if turns else ""
