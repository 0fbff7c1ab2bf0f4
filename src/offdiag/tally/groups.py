"""Deal rows into groups at random, never splitting a cluster."""

from dataclasses import replace

import numpy as np

from offdiag.kernels.codes import code_type, look_up
from offdiag.tally.rows import Rows
from offdiag.types import Array

_LONGEST_SHUFFLE = 100_003


def deal(rows: Rows, groups: int) -> Array:
    """Each row's group. Groups are about equal, and the same every time."""
    units = len(rows) if rows.cluster is None else len(rows.cluster.values)
    shuffled = np.random.default_rng(0).permutation(min(units, _LONGEST_SHUFFLE))
    hands = np.resize((shuffled % groups).astype(code_type(groups)), units)
    return hands if rows.cluster is None else look_up(hands, rows.cluster.codes)


def dealt(rows: Rows, groups: int) -> tuple[Rows, Array]:
    """As `deal`, but an entry that stands for several rows is first shared out among the groups."""
    if rows.repeats is None or rows.cluster is not None:
        return rows, deal(rows, groups)
    shares = np.random.default_rng(0).multinomial(rows.repeats, np.full(groups, 1 / groups))
    entry, group = shares.nonzero()
    parts, repeats = rows.take(entry), shares[entry, group]
    if parts.squares is None:
        return replace(parts, repeats=repeats, weights=repeats), group
    share = repeats / rows.repeats[entry]
    weights, squares = parts.mass * share, parts.squares * share
    return replace(parts, repeats=repeats, weights=weights, squares=squares), group


def members(codes: Array, groups: int) -> list[Array]:
    """The positions of each group's entries, in order."""
    order = codes.argsort(kind="stable")
    return np.split(order, np.bincount(codes, minlength=groups).cumsum()[:-1])
