"""The few things that must be worked out for each row, inside the engine."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from operator import add, and_, or_
from typing import Any

import numpy as np
import polars as pl

from offdiag.errors import InputError
from offdiag.sources.engines.scan import nw
from offdiag.tally.sketch import EXACT
from offdiag.types import Array

LARGE, SMALL = 1e150, 1e-280  # Between these, no engine's arithmetic overflows or raises.
MOST_TERMS = 2000


def flag(condition: nw.Expr) -> nw.Expr:
    """1 where it holds; 0 where it does not, or is null."""
    return nw.when(condition).then(1).otherwise(0).cast(nw.Int32)


def how_many(conditions: Iterable[nw.Expr]) -> nw.Expr:
    return total(map(flag, conditions))


def total(terms: Iterable[nw.Expr]) -> nw.Expr:
    """Not `sum_horizontal`, whose result Dask cannot combine with other columns."""
    return _joined(add, list(terms))


def cell_steps(score: nw.Expr, cell: nw.Expr, bits: int) -> list[nw.Expr]:
    """As `sketch.on_grid`. No guarantee rests on the two agreeing: each cell's ends are read.

    Each step is a new value for `cell`. As one expression, it is too long for Java to compile.
    """
    if bits >= EXACT:
        return [score + 0.0]  # Minus zero is zero.
    return [
        nw.when((score >= 0.5) & (score < 1)).then(1 - score).otherwise(score.abs()),
        cell.clip(SMALL, LARGE),
        cell.log(2).floor().cast(nw.Float64),
        2.0 ** (cell - bits),
        (score.clip(-LARGE, LARGE) / cell).floor().cast(nw.Float64) * cell,
    ]


def among(table: pl.DataFrame, chosen: Array, keys: Sequence[str]) -> nw.Expr | None:
    """What holds for the rows of the chosen groups and of no others; None if all are chosen."""
    if chosen.all():
        return None
    marked, needed = table[list(keys)].with_columns(chosen=chosen).unique(), list(keys)
    for key in keys[::-1]:
        rest = [name for name in needed if name != key]
        if rest and marked[rest].n_unique() == marked[[*rest, "chosen"]].n_unique():
            needed = rest
    first, *others = needed
    marked = marked[[*needed, "chosen"]].unique()
    parts = marked.partition_by(others, as_dict=True) if others else {(): marked}
    parts = {values: part for values, part in parts.items() if part["chosen"].any()}
    if len(parts) > MOST_TERMS:
        raise InputError(
            f"The two columns spell more than {MOST_TERMS:,} classes differently, which is too "
            "many to look rows up by. Give them one type and spelling."
        )
    terms = []
    for values, part in parts.items():
        inside, outside = (part[first].filter(part["chosen"] == side) for side in (True, False))
        shorter = len(inside) <= len(outside) or not others
        own = _one_of(first, inside) if shorter else ~_one_of(first, outside)
        rest_equal = (_one_of(key, [value]) for key, value in zip(others, values, strict=True))
        terms.append(_joined(and_, [own, *rest_equal]))
    return _joined(or_, terms)


def differing(table: pl.DataFrame, chosen: Array, keys: Sequence[str]) -> nw.Expr | None:
    """As `among`, but short where the first two keys differ in every chosen group."""
    if len(keys) > 1 and table[keys[0]].dtype == table[keys[1]].dtype:
        differ = (table[keys[0]] != table[keys[1]]).fill_null(True).to_numpy()
        if not np.any(chosen & ~differ):
            unequal = flag(nw.col(keys[0]) == nw.col(keys[1])) == 0
            rest = among(table.filter(differ), chosen[differ], keys)
            return unequal if rest is None else unequal & rest
    return among(table, chosen, keys)


def _one_of(key: str, values: Iterable[Any]) -> nw.Expr:
    """Never null, so that it can be negated."""
    column, listed = nw.col(key), list(values)
    known = [value for value in listed if value is not None]
    if None in listed:
        return column.is_null() | _one_of(key, known) if known else column.is_null()
    return flag(column.is_in(known)) == 1 if known else column.is_null() & ~column.is_null()


def _joined(join: Callable[[nw.Expr, nw.Expr], nw.Expr], terms: list[nw.Expr]) -> nw.Expr:
    """A balanced tree, since engines recurse over a long chain."""
    half = len(terms) // 2
    return join(_joined(join, terms[:half]), _joined(join, terms[half:])) if half else terms[0]
