"""Turn whole numbers, strings and objects into codes 0, 1, 2, ..., in the narrowest type."""

from typing import Any

import numpy as np

from offdiag.kernels.runtime import compiled, in_parts, worth_compiling
from offdiag.types import Array

TABLE_SPAN = 1 << 22  # The widest range of values that gets a lookup table.
SLOTS = 1 << 14  # Of the string table, which gives up when it is a quarter full.
BLOCK = 2048


def code_type(classes: int) -> np.dtype[np.integer]:
    return np.dtype(
        np.uint8 if classes <= 1 << 8 else np.uint16 if classes <= 1 << 16 else np.int32
    )


def look_up(table: Array, codes: Array) -> Array:
    """`table[codes]`, without NumPy's widening of the codes to 64 bits."""
    if not worth_compiling(len(codes)):
        return table.take(codes)
    out = np.empty(len(codes), table.dtype)
    in_parts(lambda part: compiled(_look_up)(table, codes[part], out[part]), len(codes))
    return out


def recode(codes: Array, new_codes: Array, classes: int) -> Array:
    """Replace each code by its new one; free when nothing changes."""
    if np.array_equal(new_codes, np.arange(len(new_codes))):
        return codes
    return look_up(new_codes.astype(code_type(classes)), codes)


def extremes(values: Array) -> tuple[Any, Any]:
    """The least and the greatest value. On short arrays this takes a third of `min` and `max`."""
    return values.item(values.argmin()), values.item(values.argmax())


def code_integers(values: Array) -> tuple[Array, Array]:
    """New codes for the values, and the distinct values in ascending order."""
    found = _narrow_compiled(values) if worth_compiling(len(values)) else None
    if found is None:
        low, high = extremes(values)
        if high - low >= min(TABLE_SPAN, 64 * len(values)) or high >= 2**63:
            distinct = np.unique(values)
            return distinct.searchsorted(values).astype(code_type(len(distinct))), distinct
        offsets = np.subtract(values, low, dtype=np.int64, casting="unsafe") if low else values
        codes = offsets.astype(code_type(high - low + 1))
        found = codes, low, np.bincount(codes) > 0 if high - low > 1 else np.ones(high - low + 1)
    codes, low, seen = found
    present = seen.nonzero()[0]
    if present[-1] >= len(present):
        codes = recode(codes, (seen[: present[-1] + 1].cumsum() - 1).clip(0), len(present))
    return codes, present + low


def code_strings(data: Array, offsets: Array) -> tuple[Array, Array] | None:
    """Codes for strings laid end to end, and a row where each code's string stands.

    A string may get more than one code. None if the strings are few, or too varied.
    """
    rows = len(offsets) - 1
    if len(data) < 8 or not worth_compiling(8 * rows):
        return None
    words = np.ndarray(len(data) - 7, "<u8", data.data, strides=(1,))
    codes = np.empty(rows, np.uint16)

    def code(part: slice) -> tuple[slice, Array | None]:
        firsts = np.empty(SLOTS // 4, np.int64)
        bounds = offsets[part.start : part.stop + 1]
        found = compiled(_code_strings)(words, bounds, codes[part], firsts)
        return part, None if found < 0 else firsts[:found] + part.start

    examples: list[Array] = []
    for part, firsts in in_parts(code, rows, width=4):
        earlier = sum(map(len, examples))
        if firsts is None or earlier + len(firsts) > 1 << 16:
            return None
        codes[part] += earlier
        examples.append(firsts)
    return codes, np.concatenate(examples)


def _narrow_compiled(values: Array) -> tuple[Array, int, Array] | None:
    """Offsets from a lowest value, that value and the offsets seen, if a sample's range holds."""
    low, high = extremes(values[:: len(values) // 1024 | 1])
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
    last, eight, found = np.uint64(len(words) - 1), np.uint64(8), 0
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
                if found == len(firsts):
                    return -1
                code = code_at[slot] = found
                known[found, 0], known[found, 1] = head, tail
                known[found, 2], known[found, 3] = length, start
                firsts[found] = row
                found += 1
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
    return found


SLOT_BITS = 15
MOST_KEYS = 1 << 12  # Among so few, two hashes are equal once in 10**12 columns.


def code_keys(keys: Array) -> tuple[Array, Array] | None:
    """Codes, and the first row that has each; None if the keys are too varied."""
    codes, firsts = np.empty(len(keys), np.uint16), np.empty(MOST_KEYS, np.int64)
    found = compiled(_code_keys)(keys, codes, firsts)
    return None if found < 0 else (codes, firsts[:found])


def worth_keying(rows: int) -> bool:
    return worth_compiling(4 * rows)  # The other ways cost several times what NumPy's loops do.


def _code_keys(keys: Array, codes: Array, firsts: Array) -> int:
    code_at, key_at = np.full(1 << SLOT_BITS, -1, np.int16), np.zeros(1 << SLOT_BITS, np.uint64)
    found = 0
    for row in range(len(keys)):
        key = keys[row]
        slot = key * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(64 - SLOT_BITS)
        while key_at[slot] != key or code_at[slot] < 0:
            if code_at[slot] >= 0:
                slot = (slot + np.uint64(1)) % np.uint64(1 << SLOT_BITS)
            elif found == len(firsts):
                return -1
            else:
                key_at[slot], code_at[slot], firsts[found] = key, found, row
                found += 1
        codes[row] = code_at[slot]
    return found
