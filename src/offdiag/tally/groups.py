"""Deal rows into groups at random, never splitting a cluster."""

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
