"""Codes for values that have a 64-bit stand-in: a hash, or the address of an object."""

import numpy as np

from offdiag.kernels.runtime import compiled, in_parts, worth_compiling
from offdiag.types import Array

SLOT_BITS = 15
MOST_KEYS = 1 << 12  # Then a key is nearly always in its own slot, and no two hashes are equal.


def code_keys(keys: Array) -> tuple[Array, Array] | None:
    """Codes, and a row where each code's key stands; None if the keys are too varied.

    A key may get more than one code.
    """
    codes = np.empty(len(keys), np.uint16)

    def code(part: slice) -> tuple[slice, Array | None]:
        firsts = np.empty(MOST_KEYS, np.int64)
        found = compiled(_code_keys)(keys[part], codes[part], firsts)
        return part, None if found < 0 else firsts[:found] + part.start

    examples = np.empty(0, np.int64)
    for part, firsts in in_parts(code, len(keys)):
        if firsts is None or len(examples) + len(firsts) > 1 << 16:
            return None
        codes[part] += len(examples)
        examples = np.append(examples, firsts)
    return codes, examples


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
