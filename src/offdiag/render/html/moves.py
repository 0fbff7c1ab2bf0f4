"""A comparison's matrix: the change in each cell, and the rows that moved into and out of it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from markupsafe import Markup

from offdiag.analysis.dataset import Dataset
from offdiag.render import cells
from offdiag.render.blocks import visible
from offdiag.render.cells import Summary
from offdiag.render.html.examples import PER_CELL, Content, cell_keys
from offdiag.render.html.frame import rendered, section
from offdiag.render.html.matrix import table_html
from offdiag.render.plots import forests
from offdiag.render.plots.grid import MOST_NAMED, Grid
from offdiag.types import Array
from offdiag.wording import amount, counted


def moves_section(
    summary: Summary, models: Sequence[Dataset], contents: Sequence[Content]
) -> Markup:
    """Both are the old model's and the new one's. Without `contents`, the page holds no rows."""
    if not summary["matrix"]:
        return Markup()
    grid, weighted = Grid.of(summary, signed=True), cells.weighted(summary)
    note = forests.versus(summary) + ", in weight" * weighted
    note += ". Blue is better: more on the diagonal, or fewer off it."
    size = len(grid.names)
    classes = list(range(size)) if size <= MOST_NAMED else grid.most_confused(16)
    note += " These are the classes with the largest changes." * (size > MOST_NAMED)
    keys = np.add.outer(np.array(classes) * size, classes).ravel()
    moves = [_moved(*pair, keys) for pair in zip(contents[::-1], contents, strict=True)]
    if not len(grid.counts) and not any(any(each["totals"]) for each in moves):
        return Markup()
    before, after = (_counts(model, keys).tolist() for model in models)
    data = {
        "names": [visible(grid.names[at]) for at in classes],
        "outcomes": grid.outcomes,
        "changes": [_in_words(*pair, weighted) for pair in zip(before, after, strict=True)],
        "moves": moves,
    }
    table = table_html(grid.among(classes))
    return section("Matrix", rendered("moves.html", table=table, data=data), note=note)


def _in_words(before: float, after: float, weighted: bool) -> str:
    if before == after == 0:
        return "No rows."
    if weighted:
        return f"From a weight of {amount(before)} to {amount(after)}."
    return f"From {counted(before, 'row')} to {amount(after)}."


def _counts(model: Dataset, keys: Array) -> Array:
    assert model.matrix is not None
    actual, predicted, counts = model.matrix.cells
    own = actual.astype(np.int64) * len(model.labels) + predicted
    found = dict(zip(own.tolist(), counts.tolist(), strict=True))
    return np.array([found.get(key, 0) for key in keys.tolist()])


def _moved(own: Content, other: Content, keys: Array) -> dict[str, Any]:
    """The rows that only one model has in each of these cells, and what the other took them for."""
    assert own.rows is not None and other.rows is not None and other.rows.predicted is not None
    in_view = np.isin(cell_keys(own.rows), keys)
    at = (in_view & (own.rows.predicted != other.rows.predicted)).nonzero()[0]
    moved = own.rows.take(at)
    selection = own.of_each_cell(moved, (PER_CELL[0],) * 2, share=0.5)
    order = moved.positions.argsort()
    kept = at[order[moved.positions.searchsorted(selection.rows.positions, sorter=order)]]
    codes, instead = np.unique(other.rows.predicted[kept], return_inverse=True)
    every = np.sort(cell_keys(moved))
    return {
        **own.by_cell(selection, keys),
        "totals": (every.searchsorted(keys, "right") - every.searchsorted(keys)).tolist(),
        "others": [visible(own.dataset.name(moved.labels[code])) for code in codes.tolist()],
        "instead": instead.tolist(),
    }
