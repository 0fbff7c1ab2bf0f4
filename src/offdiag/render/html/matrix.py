"""The page's matrix: a table or a map that needs no script, and the values that a script shows."""

from typing import Any

import numpy as np
from markupsafe import Markup

from offdiag.render import cells
from offdiag.render.blocks import visible
from offdiag.render.cells import Summary
from offdiag.render.html.examples import Content
from offdiag.render.html.frame import rendered, section
from offdiag.render.plots.grid import MOST_NAMED, Grid
from offdiag.wording import amount, counted, listing

MOST_CELLS = 30_000
MOST_LISTED = 8
MAP_SHADES = 5


def matrix_section(summary: Summary, content: Content) -> tuple[Markup, str]:
    """The section, and a sentence on the rows that it holds."""
    if not summary["matrix"]:
        return Markup(), ""
    grid, note = Grid.of(summary), "Errors have their own colour scale, so that small ones show."
    note = "Cells add up weights, not rows. " * cells.weighted(summary) + note
    omitted = grid.largest_errors()[MOST_CELLS:]
    floor = amount(grid.counts[omitted[0]]) if len(omitted) else None
    if floor:
        note += f" The {len(omitted):,} smallest errors, each of {floor} or less, are left out."
        grid = grid.taken(np.setdiff1d(np.arange(len(grid.counts)), omitted))
    is_small = len(grid.names) <= MOST_NAMED
    examples, held = _examples(grid, content)
    data = {
        **_values(grid),
        "floor": floor,
        "weighted": cells.weighted(summary),
        "examples": examples,
    }
    body = rendered(
        "matrix.html",
        grid=grid,
        table=table_html(grid if is_small else grid.among(grid.most_confused(12))),
        map=None if is_small else _map(grid.among(grid.grouped_order)),
        data=data,
        held=held,
    )
    return section("Matrix", body, note=note), held


def confusions_html(summary: Summary) -> Markup:
    """The largest errors, each of which leads to its cell; and the groups."""
    if not summary["matrix"] or not summary["confusions"]:
        return Markup()
    grid = Grid.of(summary)
    top = grid.taken(grid.largest_errors()[:MOST_LISTED])
    lengths = (top.counts / top.counts[0] * 100).round().tolist()
    columns = top.actual.tolist(), top.predicted.tolist(), top.texts(), top.texts("actual"), lengths
    return rendered(
        "confusions.html",
        names=grid.names,
        unit="weight" if cells.weighted(summary) else "rows",
        rows=zip(*columns, strict=True),
        groups=[listing((grid.names[at] for at in each), 12) for each in grid.groups[:MOST_LISTED]],
        group_note=f"{min(len(grid.groups), MOST_LISTED)} of {counted(len(grid.groups), 'group')}",
    )


def table_html(grid: Grid) -> Markup:
    places = zip(grid.actual.tolist(), grid.predicted.tolist(), strict=True)
    looks = zip(grid.texts(), grid.good.tolist(), _percents(grid), strict=True)
    return rendered("grid.html", grid=grid, cells=dict(zip(places, looks, strict=True)))


def _percents(grid: Grid, share: str | None = None) -> list[int]:
    return list((8 + 92 * grid.shades(share)).round().astype(int).tolist())


def _values(grid: Grid) -> dict[str, Any]:
    """Everything as it will be shown, so that the script computes nothing."""
    size, names = len(grid.names), list(map(visible, grid.names))
    wrong = grid.counts * ~grid.good
    errors = np.bincount(grid.actual, wrong, size) + np.bincount(grid.predicted, wrong, size)
    rows = np.bincount(grid.actual, grid.counts, size)
    orders = {"given": np.arange(size), "errors": -errors, "rows": -rows}
    ways = {"count": None, "actual": "actual", "predicted": "predicted"}
    return {
        "names": names,
        "headings": {at: text for at, text in enumerate(grid.headings) if text != names[at]},
        "actual": grid.actual.tolist(),
        "predicted": grid.predicted.tolist(),
        "texts": {way: grid.texts(share) for way, share in ways.items()},
        "shades": {way: _percents(grid, share) for way, share in ways.items()},
        "margins": grid.margins,
        "outcomes": grid.outcomes,
        "largest": grid.largest_errors().tolist(),
        "groups": grid.groups,
        "orders": {"grouped": grid.grouped_order}
        | {name: keys.argsort(kind="stable").tolist() for name, keys in orders.items()},
    }


def _examples(grid: Grid, content: Content) -> tuple[dict[str, Any] | None, str]:
    if content.rows is None:
        return None, ""
    selection = content.of_each_cell(content.rows)
    examples = content.by_cell(selection, grid.actual * len(grid.names) + grid.predicted)
    held = (
        f"This page holds the {content.described()} of {len(selection.rows):,} of the "
        f"{len(content.rows):,} rows: at most {max(examples['sizes']):,} from each cell."
    )
    return examples, held


def _map(grid: Grid) -> dict[str, Any]:
    """Each cell as a dot, in one path for each shade."""
    steps = np.where(grid.good, 0, np.ceil(grid.shades() * MAP_SHADES)).astype(int)
    paths = []
    for step in range(MAP_SHADES + 1):
        x, y = (
            np.diff(side[steps == step], prepend=0).tolist()
            for side in (grid.predicted, grid.actual)
        )
        paths.append("M0 0" + "".join(f"m{dx} {dy}h0" for dx, dy in zip(x, y, strict=True)))
    boxes = [(min(group), len(group)) for group in grid.groups]
    return {"size": len(grid.names), "paths": paths, "boxes": boxes}
