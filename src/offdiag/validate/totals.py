"""Refuse a spreadsheet's rows of totals. The rules use counts alone, so every route has them."""

from collections.abc import Sequence
from functools import reduce
from itertools import accumulate
from operator import or_

import numpy as np

from offdiag.core.rows import Coded
from offdiag.errors import option
from offdiag.types import Array
from offdiag.validate.inputs import Inputs, Options
from offdiag.validate.inputs import rows_with

FEWEST_SUMMED = 5  # Among fewer rows, a label often equals the sum of the others by chance.
FEWEST_COUNTED = 20  # And among fewer than these, their number.
RARE = 0.05  # A table has a total for each of its parts, and a part has some twenty rows or more.

_TOTALS = {"total", "totals", "grand total", "subtotal", "gesamt", "summe", "totale", "totaal"}
_TOTALS |= {"合计"}
_ALSO_CLASSES = {"sum", "mean", "average", "overall", "count", "accuracy"}


def is_summary(word: str) -> bool:
    """Whether a spreadsheet might head its last row with this word."""
    return _bare(word) in _TOTALS | _ALSO_CLASSES


def check_no_totals(
    inputs: Inputs, options: Options, sides: Sequence[Coded], kept: Array | None
) -> None:
    """Refuse rows whose labels, the actual ones first, are totals and not classes."""
    totals = _named_totals(inputs, sides, kept)
    if totals is None and options.weights_are != "counts":
        totals = _summed_totals(inputs, sides, kept)
    if totals is not None:
        label = sides[0].values[sides[0].codes[totals.argmax()]]
        raise inputs.fault(
            totals,
            f"The label {label!r} looks like a spreadsheet's last row of totals",
            f"Remove it; or if it is a class, list the classes in {option('classes')}.",
        )


def _bare(word: str) -> str:
    return word.casefold().strip(": ")


def _named_totals(inputs: Inputs, sides: Sequence[Coded], kept: Array | None) -> Array | None:
    """A word for a total that one row has, or a few rows that never confuse it with a class."""
    words = [v for v in sides[0].values if isinstance(v, str) and _bare(v) in _TOTALS]
    if not words:
        return None
    kept = np.ones(len(sides[0].codes), bool) if kept is None else kept
    masks = [_rows(side, words, kept) for side in sides]
    count, rows = inputs.count(reduce(or_, masks)), inputs.count(kept)
    never_confused = len(masks) > 1 and np.array_equal(masks[0], masks[1])
    is_total = count == 1 < rows or (never_confused and count <= RARE * rows)
    return masks[0] if is_total and masks[0].any() else None


def _summed_totals(inputs: Inputs, sides: Sequence[Coded], kept: Array | None) -> Array | None:
    """A few rows whose numbers, on each side, add up to the sum or the count of all the others."""
    totals = None
    for side in sides:
        if not (large := _outsized(side)):
            return None
        kept = np.ones(len(side.codes), bool) if kept is None else kept
        mask = _rows(side, large, kept)
        others = inputs.count(kept & ~mask)
        if not 0 < FEWEST_SUMMED * inputs.count(mask) <= others:
            return None
        if totals is not None and not np.array_equal(mask, totals):
            return None
        numbers = np.array([_whole_number(value) or 0 for value in side.values], float)
        sums = numbers[side.codes] * (1 if inputs.repeats is None else inputs.repeats)
        total = sums[mask].sum()
        if total != sums[kept & ~mask].sum() and not total == others >= FEWEST_COUNTED:
            return None
        totals = mask
    return totals


def _outsized(side: Coded) -> list[object]:
    """The labels from the first number that is at least the sum of the smaller ones."""
    labels = [value for value in side.values if value is not None]
    if not labels or _whole_number(labels[0]) is None:
        return []
    rising = sorted(n for label in labels if (n := _whole_number(label)) is not None)
    for least, below in zip(rising[1:], accumulate(rising), strict=False):
        if least >= max(below, FEWEST_SUMMED):
            return [label for label in labels if (_whole_number(label) or 0) >= least]
    return []


def _whole_number(label: object) -> int | None:
    if isinstance(label, str):
        return int(label) if label.isdecimal() and len(label) < 16 else None
    return label if isinstance(label, int) and abs(label) < 2**53 else None


def _rows(side: Coded, labels: Sequence[object], kept: Array) -> Array:
    mask = rows_with(side, labels)
    return np.zeros_like(kept) if mask is None else mask & kept
