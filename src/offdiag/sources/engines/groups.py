"""Run a query on a grid that is as fine as the budget allows."""

from collections.abc import Callable
from math import log2
from typing import Any

import numpy as np
import polars as pl

from offdiag.errors import InputError
from offdiag.sources.engines.scan import ROWS, Query, Scan
from offdiag.sources.files.table import PEEKED_ROWS
from offdiag.tally.sketch import EXACT, MOST_SCORES
from offdiag.types import Array

MOST_GROUPS = 1 << 22
MOST_EXACT_GROUPS = 1 << 17
"""Scores are exact if there are no more distinct rows than this, however often each repeats."""
FINEST_START, COARSEST = 15, 2


def groups(scan: Scan, query: Query) -> pl.DataFrame:
    """In the same order every time."""
    table = scan.grouped(query, MOST_GROUPS)
    if table is None:
        raise _too_many(scan, query)
    return table.sort(query.keys)


def finest_groups(scan: Scan, on_grid: Callable[[int], Query]) -> tuple[pl.DataFrame, int]:
    """The groups, which have a `low` and a `high` score, and the bits of their grid.

    The first rows suggest a grid, and for many rows of ordinary scores that one scan is all.
    """
    bits, shrunk = _first_bits(scan, on_grid(0)), False
    while True:
        table = scan.grouped(query := on_grid(bits), MOST_GROUPS)
        if table is None and bits <= COARSEST:
            raise _too_many(scan, query)
        if table is None:
            bits, shrunk = max(min(bits, FINEST_START + 4) - 4, COARSEST), True
            continue
        mixed = table[ROWS].filter(table["low"] < table["high"])
        if shrunk or not len(mixed):
            break
        if len(table) - len(mixed) + int(mixed.sum()) <= MOST_SCORES:
            bits = EXACT
        elif len(table) <= MOST_EXACT_GROUPS:
            bits += int(log2(MOST_SCORES / len(table)))
        else:
            break
    return table.sort(query.keys), bits


def mean_scores(table: pl.DataFrame, precision: np.dtype[Any]) -> Array:
    """Each group's mean, which gives the mean of a smooth loss to the square of a cell's width."""
    low, high, moment = (table[name].to_numpy() for name in ("low", "high", "moment"))
    weights = table["weight" if "weight" in table.columns else ROWS].to_numpy()
    with np.errstate(all="ignore"):
        return np.asarray(np.nan_to_num(moment / weights).clip(low, high), precision)


def _first_bits(scan: Scan, coarsest: Query) -> int:
    if len(scan.head) < PEEKED_ROWS // 2:  # Probably all the rows there are.
        return EXACT
    seen = len(coarsest.grouped(scan.head_fields(coarsest)).collect())
    return min(max(int(log2(MOST_SCORES / max(seen, 1))), COARSEST), FINEST_START)


def _too_many(scan: Scan, query: Query) -> InputError:
    labels = [field.column for field in query.fields.values() if not field.number]
    widest = max(labels or scan.columns, key=lambda name: scan.first(name).n_unique())
    return InputError(
        f"There are more than {MOST_GROUPS:,} different rows to count, which is past the limit. "
        f"{widest!r} has the most values. If it is an id column, choose another."
    )
