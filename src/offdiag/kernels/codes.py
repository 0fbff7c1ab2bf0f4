"""Turn whole numbers, strings and objects into codes 0, 1, 2, ..., in the narrowest type."""

import numpy as np

from offdiag.kernels.runtime import compiled, in_parts, worth_compiling
from offdiag.types import Array

TABLE_SPAN = 1 << 22  # The widest range of values that gets a lookup table.
BLOCK = 2048  # Values that are narrowed and then marked as seen while still in the cache.
SLOTS = 1 << 14  # The size of the hash table for strings, which gives up when a quarter full.
SLOT_BITS = 15  # The same for keys, as a power of two.
MOST_KEYS = 1 << 12  # Among so few, two hashes are equal once in 10**12 columns.


def code_type(classes: int) -> np.dtype[np.integer]:
    """The narrowest integer type that holds a code for each of so many classes."""
    return np.dtype(
        np.uint8 if classes <= 1 << 8 else np.uint16 if classes <= 1 << 16 else np.int32
    )


def look_up(table: Array, codes: Array) -> Array:
    """Return `table[codes]`, without NumPy's widening of the codes to 64 bits."""
    if not worth_compiling(len(codes)):
        return table.take(codes)
    out = np.empty(len(codes), table.dtype)
    in_parts(lambda part: compiled(_look_up)(table, codes[part], out[part]), len(codes))
    return out


def recode(codes: Array, new_codes: Array, classes: int) -> Array:
    """Replace each code `i` by `new_codes[i]`. Nothing is copied if no code changes."""
    if np.array_equal(new_codes, np.arange(len(new_codes))):
        return codes
    return look_up(new_codes.astype(code_type(classes)), codes)


def extremes(values: Array) -> tuple[float, float]:
    """The least and the greatest value. On short arrays this takes a third of `min` and `max`."""
    return values.item(values.argmin()), values.item(values.argmax())


def code_integers(values: Array) -> tuple[Array, Array]:
    """Return a code for each value, and the distinct values in ascending order."""
    narrowed = _narrow_compiled(values) if worth_compiling(len(values)) else None
    if narrowed is None:
        low, high = map(int, extremes(values))
        if high - low >= min(TABLE_SPAN, 64 * len(values)) or high >= 2**63:
            distinct = np.unique(values)
            return distinct.searchsorted(values).astype(code_type(len(distinct))), distinct
        offsets = np.subtract(values, low, dtype=np.int64, casting="unsafe") if low else values
        codes = offsets.astype(code_type(high - low + 1))
        narrowed = codes, low, np.bincount(codes) > 0 if high - low > 1 else np.ones(high - low + 1)
    codes, low, seen = narrowed
    present = seen.nonzero()[0]
    if present[-1] >= len(present):
        codes = recode(codes, (seen[: present[-1] + 1].cumsum() - 1).clip(0), len(present))
    return codes, present + low


def code_strings(data: Array, offsets: Array) -> tuple[Array, Array] | None:
    """Return a code for each of the strings laid end to end, and an example row for each code.

    A string may get more than one code. The result is None if there are too few rows to repay
    compiling, or too many distinct strings.
    """
    rows = len(offsets) - 1
    if len(data) < 8 or not worth_compiling(8 * rows):
        return None
    words = np.ndarray(len(data) - 7, "<u8", data.data, strides=(1,))
    codes = np.empty(rows, np.uint16)

    def code(part: slice) -> tuple[slice, Array | None]:
        firsts = np.empty(SLOTS // 4, np.int64)
        bounds = offsets[part.start : part.stop + 1]
        distinct = compiled(_code_strings)(words, bounds, codes[part], firsts)
        return part, None if distinct < 0 else firsts[:distinct] + part.start

    examples: list[Array] = []
    for part, firsts in in_parts(code, rows, width=4):
        earlier = sum(map(len, examples))
        if firsts is None or earlier + len(firsts) > 1 << 16:
            return None
        codes[part] += earlier
        examples.append(firsts)
    return codes, np.concatenate(examples)


def code_keys(keys: Array) -> tuple[Array, Array] | None:
    """Return a code for each 64-bit key and each code's first row, or None if too many differ."""
    codes, firsts = np.empty(len(keys), np.uint16), np.empty(MOST_KEYS, np.int64)
    distinct = compiled(_code_keys)(keys, codes, firsts)
    return None if distinct < 0 else (codes, firsts[:distinct])


def worth_keying(rows: int) -> bool:
    """Whether there are enough rows to repay `code_keys`."""
    return worth_compiling(4 * rows)  # The other ways cost several times what NumPy's loops do.


def _narrow_compiled(values: Array) -> tuple[Array, int, Array] | None:
    """Code integers as offsets from a lowest value that is guessed from a sample.

    Return the offsets, that value and a mask of the offsets that occur, or None if the guess fails.
    """
    low, high = map(int, extremes(values[:: len(values) // 1024 | 1]))
    low = 0 if 0 < low < 128 else low
    span = 1 << (8 if high - low < 1 << 8 else 16)
    if abs(low) >= 2**62 or high - low >= span:
        return None
    codes = np.empty(len(values), code_type(span))

    def narrow(part: slice) -> tuple[bool, Array]:
        seen = np.zeros(span, bool)
        return compiled(_narrow)(values[part], low, codes[part], seen), seen

    fits, seen = zip(*in_parts(narrow, len(values)), strict=True)
    return (codes, low, np.any(seen, axis=0)) if all(fits) else None


def _narrow(values: Array, low: int, codes: Array, seen: Array) -> bool:
    for start in range(0, len(values), BLOCK):
        block, out = values[start : start + BLOCK], codes[start : start + BLOCK]
        bits = np.uint64(0)
        for i in range(len(block)):
            offset = np.uint64(np.int64(block[i]) - low)
            bits |= offset
            out[i] = offset
        if bits >= len(seen):
            return False
        for i in range(len(out)):
            seen[out[i]] = True
    return True


def _look_up(table: Array, codes: Array, out: Array) -> None:
    for i in range(len(codes)):
        out[i] = table[np.uint64(codes[i])]


def _code_strings(words: Array, offsets: Array, codes: Array, firsts: Array) -> int:
    """Hash each string's first and last eight bytes, and compare the rest only on a match."""
    code_at = np.full(SLOTS, -1, np.int16)
    known = np.zeros((len(firsts), 4), np.uint64)  # head, tail, length, start
    last, eight, distinct = np.uint64(len(words) - 1), np.uint64(8), 0
    for row in range(len(codes)):
        start = np.uint64(offsets[row])
        length = np.uint64(offsets[row + 1]) - start
        kept = min(length, eight)
        mask = (np.uint64(1) << kept * np.uint64(4) << kept * np.uint64(4)) - np.uint64(1)
        at, end = min(start, last), min(start + length - kept, last)
        head = words[at] >> (start - at) * eight % np.uint64(64) & mask
        tail = words[end] & (mask if length > eight else np.uint64(0))
        mixed = head * np.uint64(0x9E3779B97F4A7C15) + (tail + length) * np.uint64(
            0xC2B2AE3D27D4EB4F
        )
        for middle in range(8, np.int64(length) - 8, 8):
            mixed = (mixed + words[start + np.uint64(middle)]) * np.uint64(0x9E3779B97F4A7C15)
        slot = mixed >> np.uint64(50)
        while True:
            code = code_at[slot]
            if code < 0:
                if distinct == len(firsts):
                    return -1
                code = code_at[slot] = distinct
                known[distinct, 0], known[distinct, 1] = head, tail
                known[distinct, 2], known[distinct, 3] = length, start
                firsts[distinct] = row
                distinct += 1
                break
            entry = np.uint64(code)
            differs = known[entry, 0] ^ head | known[entry, 1] ^ tail | known[entry, 2] ^ length
            if not differs:
                for middle in range(8, np.int64(length) - 8, 8):
                    step = np.uint64(middle)
                    differs |= words[start + step] ^ words[known[entry, 3] + step]
                if not differs:
                    break
            slot = (slot + np.uint64(1)) % np.uint64(SLOTS)
        codes[row] = code
    return distinct


def _code_keys(keys: Array, codes: Array, firsts: Array) -> int:
    """Look each key up by Fibonacci hashing with linear probing. Return -1 if the table fills."""
    code_at, key_at = np.full(1 << SLOT_BITS, -1, np.int16), np.zeros(1 << SLOT_BITS, np.uint64)
    distinct = 0
    for row in range(len(keys)):
        key = keys[row]
        slot = key * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(64 - SLOT_BITS)
        while key_at[slot] != key or code_at[slot] < 0:
            if code_at[slot] >= 0:
                slot = (slot + np.uint64(1)) % np.uint64(1 << SLOT_BITS)
            elif distinct == len(firsts):
                return -1
            else:
                key_at[slot], code_at[slot], firsts[distinct] = key, distinct, row
                distinct += 1
        codes[row] = code_at[slot]
    return distinct
