"""The most confident rows of each cell of the matrix."""

from dataclasses import replace

import numpy as np

from offdiag.analysis.evidence import Evidence
from offdiag.analysis.mistakes import Selection, most_confident_first, stated_probability
from offdiag.tally.rows import Rows
from offdiag.types import Array

LISTED = 18
"""So many mistakes are listed apart from their cells. They are always among the rows kept."""
HEAD = 1 << 16
MOST_SCREENED_CLASSES = 1000


def of_each_cell(evidence: Evidence, rows: Rows, most: tuple[int, int], budget: int) -> Selection:
    """Cell by cell, at `most` so many of a wrong one and of a right one.

    If that is more than `budget` in all, the larger errors keep more.
    """
    ranked = most_confident_first(evidence, rows.take(_contenders(rows, max(most))))
    order, rank, size = _by_cell(cell_keys(ranked.rows))
    is_wrong = ranked.rows.actual != ranked.rows.predicted
    is_right, is_listed = ~is_wrong[order], (is_wrong & (is_wrong.cumsum() <= LISTED))[order]
    kept = (rank < np.where(is_right, most[1], most[0])).nonzero()[0]
    turn = ~is_listed * (rank + 1) / np.where(is_right, 0.9, np.sqrt(size))
    kept = order[np.sort(kept[turn[kept].argsort(kind="stable")[:budget]])]
    numbers = {name: values[kept] for name, values in ranked.numbers.items()}
    return replace(ranked, rows=ranked.rows.take(kept), numbers=numbers)


def cell_keys(rows: Rows) -> Array:
    size = len(rows.labels)
    return np.asarray(rows.actual.astype(np.min_scalar_type(size * size)) * size + rows.predicted)


def _by_cell(keys: Array) -> tuple[Array, Array, Array]:
    """The positions sorted by cell, each one's rank in its cell, and that cell's size."""
    order = keys.argsort(kind="stable")
    starts, sizes = np.unique(keys[order], return_index=True, return_counts=True)[1:]
    return order, np.arange(len(order)) - starts.repeat(sizes), sizes.repeat(sizes)


def _contenders(rows: Rows, most: int) -> Array:
    """To spare a sort of all rows: the first ones, and any later one that might displace them."""
    if len(rows) <= HEAD or len(rows.labels) > MOST_SCREENED_CLASSES:
        return np.arange(len(rows))
    keys = cell_keys(rows)
    # Without scores, the earlier row wins.
    merit = stated_probability(rows, rows.predicted) if rows.scores else -np.arange(len(rows))
    best = (-merit[:HEAD]).argsort(kind="stable")
    order, rank, _ = _by_cell(keys[best])
    last, bar = best[order[rank == most - 1]], np.full(len(rows.labels) ** 2, -np.inf)
    bar[keys[last]] = merit[last]
    return np.asarray((merit >= bar[keys]).nonzero()[0])
