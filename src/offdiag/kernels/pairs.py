"""Count how often each pair of whole numbers occurs."""

from typing import NamedTuple

import numpy as np

from offdiag.kernels.runtime import compiled, in_parts, worth_compiling
from offdiag.types import Array

DENSE_CELLS = 1 << 22  # The largest table to count in. Past it, the pairs are sorted instead.
BLOCK = 32  # Short, so that counting one block overlaps fetching the next.
LANES = 4  # Tables used in turn, so that an add does not wait for the one before it.
FEW_CELLS = 1 << 12  # A table this small stays in the cache, and costs nothing to scan.


DECLINED = -1  # What a loop returns for a batch that needs the full checks.


_UNSIGNED = {size: np.dtype(f"u{size}") for size in (1, 2, 4, 8)}


class Pairs(NamedTuple):
    """The pairs that occur, as ascending keys `first * width + second`."""

    keys: Array
    totals: Array
    width: int
    squares: Array | None = None


def count_pairs(
    first: Array,
    second: Array,
    shape: tuple[int, int],
    weights: Array | None = None,
    squares: Array | None = None,
) -> Pairs:
    """Count each pair of codes, or sum its weights. The codes must lie within `shape`."""
    height, width = shape
    bits = (max(height, width, 2) - 1).bit_length()
    if weights is None and 4**bits <= DENSE_CELLS and worth_compiling(len(first)):
        table = _count_compiled(first, second, bits)
        assert table is not None
        return pairs_in(table[:height, :width])
    summed = [values for values in (weights, squares) if values is not None]
    if height * width <= min(DENSE_CELLS, 16 * len(first) + FEW_CELLS):
        tables = _sum_dense(first, second, shape, summed)
        keys = tables[0].nonzero()[0]
        sums = [table[keys] for table in tables]
    else:
        keys, sums = _sum_sparse(first.astype(np.int64) * width + second, summed)
    whole = weights is None or weights.dtype.kind != "f"
    totals = sums[0].astype(np.int64 if whole else float, copy=False)
    return Pairs(keys, totals, width, None if squares is None else sums[1])


def pairs_in(table: Array) -> Pairs:
    """The cells of a table of counts that are not zero."""
    if table.size > FEW_CELLS and table.dtype == np.uint32:  # Counted by Numba, so it has started.
        keys, totals = np.empty((2, np.count_nonzero(table) + 1), np.int64)
        compiled(_gather)(table, keys, totals)
        return Pairs(keys[:-1], totals[:-1], table.shape[1])
    flat = table.ravel()
    keys = flat.nonzero()[0]
    return Pairs(keys, flat[keys].astype(np.int64, copy=False), table.shape[1])


def count_small_numbers(first: Array, second: Array) -> Array | None:
    """Count pairs of raw integers in a square table; None if any is large or negative."""
    first, second = _as_unsigned(first), _as_unsigned(second)
    rows = len(first)
    if worth_compiling(rows):
        step = rows // 1024 | 1
        bits = (int(first[::step].max()) | int(second[::step].max()) | 1).bit_length()
        return _count_compiled(first, second, bits) if 4**bits <= DENSE_CELLS else None
    width = max(first.item(first.argmax()), second.item(second.argmax())) + 1
    if width * width > min(DENSE_CELLS, 16 * rows + FEW_CELLS):
        return None
    keys = np.multiply(first, width, dtype=np.uint64)
    keys += second
    return np.bincount(keys.view(np.int64), minlength=width * width).reshape(width, width)


def _as_unsigned(values: Array) -> Array:
    """View the integers as unsigned, so that one comparison finds the negative and the large."""
    if values.dtype.char == "b":  # A negative int8 would pass for a small number.
        values = values.astype(np.int16)
    return values.view(_UNSIGNED[values.itemsize])


def run_starts(values: Array) -> Array:
    """The positions at which each run of equal values begins."""
    new = np.empty(len(values), bool)
    new[:1] = True
    np.not_equal(values[1:], values[:-1], out=new[1:])
    return new.nonzero()[0]


def _count_compiled(first: Array, second: Array, bits: int) -> Array | None:
    """Count in a table with `2**bits` rows and columns; None if a value does not fit in it."""
    cells = 4**bits
    lanes = LANES if cells <= FEW_CELLS else 1
    loop = compiled(_count_bits if bits == 1 else _count_blocks)

    def count(part: slice) -> Array | None:
        table = np.zeros((lanes, cells), np.uint32)
        return table if loop(first[part], second[part], bits, table) else None

    parts = in_parts(count, len(first))
    tables = [lane for table in parts if table is not None for lane in table]
    if len(tables) < lanes * len(parts):
        return None
    total = tables[0] if len(first) < 2**32 else tables[0].astype(np.int64)
    for table in tables[1:]:
        total += table
    return np.reshape(total, (1 << bits, 1 << bits))


def _count_bits(first: Array, second: Array, bits: int, table: Array) -> bool:
    """Two classes need only three sums, which the processor takes many rows at a time."""
    seen = firsts = seconds = both = np.uint64(0)
    for i in range(len(first)):
        a, b = np.uint64(first[i]), np.uint64(second[i])
        seen |= a | b
        firsts += a
        seconds += b
        both += a & b
    table[0, 0] = np.uint64(len(first)) - firsts - seconds + both
    table[0, 1] = seconds - both
    table[0, 2] = firsts - both
    table[0, 3] = both
    return bool(seen >> np.uint64(bits) == 0)


def _count_blocks(first: Array, second: Array, bits: int, table: Array) -> bool:
    """Make and check a block's keys with vector instructions, then count them."""
    flat = table.reshape(-1)
    keys = np.empty(BLOCK, np.uint32)
    lane = (np.arange(BLOCK) % table.shape[0] * table.shape[1]).astype(np.uint32)
    shift = np.uint64(bits)
    whole = len(first) // BLOCK * BLOCK
    for start in range(0, whole, BLOCK):
        seen = np.uint64(0)
        for i in range(BLOCK):
            row = np.uint64(start) + np.uint64(i)
            a, b = np.uint64(first[row]), np.uint64(second[row])
            seen |= a | b
            keys[i] = (a << shift | b) + lane[i]
        if seen >> shift:
            return False
        for i in range(BLOCK):
            flat[keys[i]] += 1
    for i in range(whole, len(first)):
        a, b = np.uint64(first[i]), np.uint64(second[i])
        if (a | b) >> shift:
            return False
        flat[a << shift | b] += 1
    return True


def _gather(table: Array, keys: Array, totals: Array) -> None:
    """List a table's non-zero cells. To avoid a branch, a zero is written and then overwritten."""
    kept, (height, width) = np.uint64(0), table.shape
    for row in range(height):
        for column in range(width):
            count = table[row, column]
            keys[kept], totals[kept] = row * width + column, count
            kept += np.uint64(count != 0)


def _sum_dense(
    first: Array, second: Array, shape: tuple[int, int], summed: list[Array]
) -> list[Array]:
    cells, width = shape[0] * shape[1], shape[1]
    if summed and worth_compiling(len(first)):

        def add(part: slice) -> Array:
            table = np.zeros((cells, 2))
            weights, squares = summed[0][part], summed[-1][part]
            compiled(_add_weights)(first[part], second[part], width, weights, squares, table)
            return table

        return list(np.sum(in_parts(add, len(first)), axis=0).T)
    keys = first.astype(np.int64) * width + second
    return [np.bincount(keys, values, cells) for values in summed or [None]]  # type: ignore[list-item]


def _add_weights(
    first: Array, second: Array, width: int, weights: Array, squares: Array, table: Array
) -> None:
    for i in range(len(first)):
        key = np.uint64(first[i]) * np.uint64(width) + np.uint64(second[i])
        table[key, 0] += weights[i]
        table[key, 1] += squares[i]


def _sum_sparse(keys: Array, summed: list[Array]) -> tuple[Array, list[Array]]:
    if not summed:
        keys.sort()
        starts = run_starts(keys)
        return keys[starts], [np.diff(starts, append=len(keys))]
    order = keys.argsort()
    starts = run_starts(keys[order])
    sums = [np.add.reduceat(values[order], starts, dtype=float) for values in summed]
    occurs = sums[0] != 0
    return keys[order[starts]][occurs], [values[occurs] for values in sums]


def copy_best(
    actual: Array,
    scores: Array,
    classes: int,
    ignore: int,
    lowest: float,
    slack: float,
    out: Array,
    start: int,
) -> int:
    """Write each row's label and its highest-scoring column to `out`, from row `start` on.

    Return the number of rows written, or `DECLINED` if a label or a score is invalid. No score
    may be below `lowest`. If that is 0 they are probabilities, and must sum to 1 within `slack`.
    """
    at, valid = start, True
    for row in range(len(actual)):
        if actual[row] == ignore:
            continue
        best, highest = 0, scores[row, 0]
        least, total = highest, highest
        for column in range(1, classes):
            score = scores[row, column]
            best = column if score > highest else best
            highest, least, total = max(highest, score), min(least, score), total + score
        valid &= (actual[row] >= 0) & (actual[row] < classes)
        valid &= (total == total) & (least >= lowest) & (abs(highest) < np.inf)
        valid &= (lowest != 0) | (abs(total - 1) <= slack)
        out[at, 0], out[at, 1] = actual[row], best
        at += 1
    return at - start if valid else DECLINED


def copy_labels(
    actual: Array, predicted: Array, classes: int, ignore: int, out: Array, start: int
) -> int:
    """As `copy_best`, for a batch that has predicted labels in place of scores."""
    at = start
    for row in range(len(actual)):
        if actual[row] == ignore:
            continue
        if not (0 <= actual[row] < classes and 0 <= predicted[row] < classes):
            return DECLINED
        out[at, 0], out[at, 1] = actual[row], predicted[row]
        at += 1
    return at - start
