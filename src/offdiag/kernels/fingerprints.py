"""Codes for values that have a 64-bit stand-in: a hash, or the address of an object."""

import numpy as np

from offdiag.kernels.runtime import compiled, worth_compiling
from offdiag.types import Array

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
