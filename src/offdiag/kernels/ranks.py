"""Split scores by class, and place one sorted run in another."""

import numpy as np

from offdiag.kernels.runtime import compiled, in_parts, worth_compiling
from offdiag.types import Array


def split(values: Array, chosen: Array) -> tuple[Array, Array]:
    """New arrays of the values where `chosen` is true, and of the others."""
    count = np.count_nonzero(chosen)
    lopsided = min(count, len(values) - count) * 50 < len(values)  # NumPy then copies long runs.
    if lopsided or not worth_compiling(len(values)):
        return values[chosen], values[~chosen]
    out = np.empty(len(values), values.dtype)

    def fill(part: slice) -> None:
        before = np.count_nonzero(chosen[: part.start])
        compiled(_split)(values[part], chosen[part], out, before, count + part.start - before)

    in_parts(fill, len(values))
    return out[:count], out[count:]


def count_below(values: Array, among: Array) -> tuple[Array, Array]:
    """For each of the distinct, ascending values: how many of `among` are below, and not above."""
    if len(values) * 16 < len(among) or not worth_compiling(len(values) + len(among)):
        return among.searchsorted(values), among.searchsorted(values, "right")
    below, through = np.empty(len(values), np.int64), np.empty(len(values), np.int64)
    compiled(_count_below)(values, among, below, through)
    return below, through


def transposed(table: Array) -> Array:
    """A copy with each column contiguous, made in tiles that stay in the cache."""
    rows, columns = table.shape
    out = np.empty((columns, rows), table.dtype)
    step = max(128, (1 << 14) // columns)

    def copy(part: slice) -> None:
        for start in range(part.start, part.stop, step):
            stop = min(start + step, part.stop)
            out[:, start:stop] = table[start:stop].T

    in_parts(copy, rows, columns)
    return out


def _split(values: Array, chosen: Array, out: Array, next_chosen: int, next_other: int) -> None:
    for i in range(len(values)):
        is_chosen = np.int64(chosen[i])
        out[np.uint64(next_other + is_chosen * (next_chosen - next_other))] = values[i]
        next_chosen += is_chosen  # type: ignore[assignment]
        next_other += 1 - is_chosen  # type: ignore[assignment]


def _count_below(values: Array, among: Array, below: Array, through: Array) -> None:
    """Look eight ahead without branching: interleaved runs defeat the branch predictor."""
    at, size = 0, len(among)
    for i in range(len(values)):
        value = values[i]
        while at + 8 <= size:
            smaller = 0
            for ahead in range(8):
                smaller += among[np.uint64(at + ahead)] < value
            at += smaller
            if smaller < 8:
                break
        else:
            while at < size and among[at] < value:
                at += 1
        below[i] = at
        while at < size and among[np.uint64(at)] == value:
            at += 1
        through[i] = at
