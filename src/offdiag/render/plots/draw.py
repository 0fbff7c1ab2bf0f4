"""Charts and forests on Matplotlib's axes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.transforms import offset_copy

from offdiag.render.blocks import visible
from offdiag.render.plots import style
from offdiag.render.plots.chart import Axis, Chart, Forest, Series, distinct_names
from offdiag.render.plots.style import COLOURS, INK, QUIET, SMALL, lettering

_MARKERS = "osD^v"
_DASHES = ("-", "-", (0, (5, 1.5)), (0, (1.5, 1.5)))  # Past two series, colour is not enough.


def draw_chart(chart: Chart, ax: Axes | None = None) -> Axes:
    named = [each for each in chart.series if each.name]
    ax = style.new_axes(ax, 5.6, 4.7 + 0.1 * len(named))
    lines = [(_line(ax, each), each.name) for each in chart.series]
    _scale(ax, "x", chart.x)
    _scale(ax, "y", chart.y)
    style.set_titles(ax, chart.title, chart.x.title, chart.y.title)
    _beneath(ax, [(line, name) for line, name in lines if name], chart.note)
    return ax


def draw_forest(forest: Forest, ax: Axes | None = None) -> Axes:
    rows, count = len(forest.names), len(forest.columns)
    names = distinct_names([visible(name) for name in forest.names], 36)
    widest = max((style.text_width(name, SMALL) for name in names), default=0) / 72
    ax = style.new_axes(ax, 5.4 + widest, 1.6 + rows * (0.16 + 0.09 * count))
    marks: list[tuple[Artist, str]] = []
    for index, (name, column) in enumerate(forest.columns.items()):
        value, low, high = (
            np.array([(each or {}).get(part) for each in column], float)
            for part in ("value", "low", "high")
        )
        y = np.arange(rows) + (index - (count - 1) / 2) * 0.7 / count
        colour, marker = COLOURS[index % len(COLOURS)], _MARKERS[index % len(_MARKERS)]
        ax.hlines(y, low, high, colour, linewidth=1.4, alpha=0.6)
        marks.append((ax.plot(value, y, marker, color=colour, markersize=4.2)[0], name))
    if forest.reference is not None:
        ax.axvline(forest.reference, color=QUIET, linewidth=0.9)
    for row in range(0, rows, 2):
        ax.axhspan(row - 0.5, row + 0.5, color="#f5f6f8", linewidth=0, zorder=0)
    _scale(ax, "x", forest.axis)
    ax.set_ylim(max(rows, 1) - 0.5, -0.5)
    ax.grid(False, axis="y")
    style.set_titles(ax, forest.title, forest.axis.title or (name if count == 1 else ""))
    ax.set_yticks(range(rows), names, **lettering(SMALL))
    _beneath(ax, marks if count > 1 else [], forest.note)
    width, height = style.settled_size(ax)
    style.fit_title(ax, width)
    ax.tick_params(axis="y", labelsize=min(SMALL, 0.75 * height / max(rows, 1)))
    return ax


def _line(ax: Axes, series: Series) -> Artist:
    colour = COLOURS[series.colour % len(COLOURS)]
    if series.band is not None:
        ax.fill(*series.band, color=colour, alpha=0.16, linewidth=0)
    looks: dict[str, dict[str, Any]] = {
        "line": {"color": colour, "linewidth": 1.7, "linestyle": _DASHES[series.colour % 4]},
        "dotted line": {"color": colour, "linewidth": 1.4, "marker": "o", "markersize": 4.5},
        "guide": {"color": QUIET, "linewidth": 0.9, "linestyle": (0, (4, 3)), "zorder": 1.8},
        "mark": {"color": INK, "linestyle": "", "marker": "o", "mfc": "white", "mew": 1.6},
    }
    return ax.plot(series.x, series.y, **looks[series.kind])[0]


def _scale(ax: Axes, side: str, axis: Axis) -> None:
    """With a little room at each end, so that a line along the edge is whole."""
    room = (axis.high - axis.low) * 0.015
    own = ax.xaxis if side == "x" else ax.yaxis
    own.set_ticks(*zip(*axis.ticks, strict=True), **lettering(SMALL, QUIET))
    ax.set(**{f"{side}lim": (axis.low - room, axis.high + room)})


def _beneath(ax: Axes, entries: Sequence[tuple[Artist, str]], note: str) -> None:
    """The legend and the note go under the axes, where they can hide nothing."""
    last: Artist = ax.xaxis.label
    if entries:
        names = [visible(name) for _, name in entries]
        widest = max(style.text_width(name, SMALL) for name in names) + 4 * SMALL
        drop = 36 if ax.get_xlabel() else 22
        last = legend = ax.legend(
            [artist for artist, _ in entries],
            names,
            loc="upper left",
            bbox_to_anchor=(0, 0),
            bbox_transform=offset_copy(ax.transAxes, style.figure_of(ax), y=-drop, units="points"),
            ncols=max(int(style.settled_size(ax)[0] // widest), 1),
            columnspacing=1.2,
            borderpad=0,
            borderaxespad=0,
            frameon=False,
        )
        for text in legend.get_texts():
            text.set(**lettering(SMALL))
    if note:
        style.footnote(ax, note, last)
