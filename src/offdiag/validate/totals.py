"""Refuse a spreadsheet's rows of totals, which would otherwise be counted as predictions."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import reduce
from itertools import islice
from operator import or_
from typing import Any

import numpy as np

from offdiag.core.labels import as_number
from offdiag.core.rows import Coded
from offdiag.errors import InputError, option
from offdiag.types import Array, Label
from offdiag.validate.coding import plain
from offdiag.validate.containers import LARGEST_EXACT, is_missing
from offdiag.validate.inputs import Inputs, Options, rows_with
from offdiag.wording import quoted

FEWEST_SUMMED = 5  # Among fewer rows, a label often equals the sum of the others by chance.
FEWEST_COUNTED = 20  # And among fewer than these, their number.
RARE = 0.05  # A table has a total for each of its parts, and a part has some twenty rows or more.
MOST_FOOTERS = 3  # A sum, a count and a mean.

TOTALS = frozenset(
    {"total", "totals", "grand total", "subtotal", "gesamt", "summe", "totale", "totaal", "合计"}
)
SUMMARIES = TOTALS | {"sum", "mean", "average", "overall", "count", "accuracy"}
"""The words that head a spreadsheet's last row. Those beyond `TOTALS` are often classes too."""


def is_summary(cell: object, words: Collection[str] = SUMMARIES) -> bool:
    """Whether the cell is one of the words, in any case and with or without a colon."""
    return isinstance(cell, str) and cell.casefold().strip(": ") in words


def check_no_totals(
    inputs: Inputs, options: Options, sides: Sequence[Coded], kept: Array | None
) -> None:
    """Refuse rows whose labels are totals. `sides` are the actual labels, then any predicted."""
    kinds = {*map(type, sides[0].values), *map(type, sides[-1].values)}
    if kinds <= {int, bool} and has_no_gaps({*sides[0].values, *sides[-1].values}):
        return
    totals = _named_totals(inputs, sides, kept) if str in kinds else None
    if totals is None and options.weights_are != "counts":
        totals = summed_totals(sides, inputs.repeats, kept)
    if totals is not None:
        labels = [side.values[side.codes[totals.argmax()]] for side in sides]
        raise inputs.fault(
            totals,
            f"The label {max(labels, key=is_summary)!r} looks like a spreadsheet's last row of "
            "totals",
            f"Remove it; or if it is a class, list the classes in {option('classes')}.",
        )


def _named_totals(inputs: Inputs, sides: Sequence[Coded], kept: Array | None) -> Array | None:
    """The rows with a word for a total that is alone among numbers, or is hardly ever used."""
    texts = [value for side in sides for value in side.values if type(value) is str]
    words = list(islice((text for text in texts if as_number(text) is None), len(sides) + 1))
    among_numbers = len(set(words)) == 1 < len(set(texts)) and is_summary(words[0])
    if not among_numbers:
        spelled = "".join(texts).casefold()  # One search is far quicker than one for each class.
        if not any(word in spelled for word in TOTALS):
            return None
        words = [value for value in sides[0].values if is_summary(value, TOTALS)]
    masks = [_kept_rows_with(side, words, kept) for side in sides]
    if among_numbers:
        return anywhere if (anywhere := reduce(or_, masks)).any() else None
    count = inputs.count(reduce(or_, masks))
    rows = inputs.count(np.ones_like(masks[0]) if kept is None else kept)
    never_confused = len(masks) > 1 and np.array_equal(masks[0], masks[1])
    is_total = count == 1 < rows or (never_confused and count <= RARE * rows)
    return masks[0] if is_total and masks[0].any() else None


def summed_totals(
    sides: Sequence[Coded], repeats: Array | None, kept: Array | None = None
) -> Array | None:
    """A mask of the few rows whose labels, on each side, are the sum or count of all the others."""
    totals = None
    for side in sides:
        numbers = _whole_numbers(side.values)
        if len(numbers) < 2 or (least := _least_outsized(numbers)) is None:
            return None
        counts = np.ones(len(side.codes), np.uint8) if repeats is None else repeats
        counts = counts if kept is None else counts * kept
        outsized = (numbers >= least)[side.codes] & (counts > 0)
        others = counts[~outsized].sum()
        if not 0 < FEWEST_SUMMED * counts[outsized].sum() <= others:
            return None
        if totals is not None and not np.array_equal(outsized, totals):
            return None
        sums = numbers[side.codes] * counts
        total = sums[outsized].sum()
        if total != sums[~outsized].sum() and not total == others >= FEWEST_COUNTED:
            return None
        totals = outsized
    return totals


def _least_outsized(numbers: Array) -> float | None:
    """The first of the distinct labels that is at least the sum of the smaller ones, if any is."""
    rising = np.sort(numbers)
    outsized = rising[1:][rising[1:] >= np.maximum(rising.cumsum()[:-1], FEWEST_SUMMED)]
    return float(outsized[0]) if len(outsized) else None


def _whole_numbers(labels: Sequence[Label | None]) -> Array:
    """The labels as floats, with 0 for any that is no whole number. Empty if they are words."""

    def number(label: Label | None) -> int | None:
        if isinstance(label, str):
            return int(label) if label.isdecimal() and len(label) < 16 else None
        return label if isinstance(label, int) and abs(label) < LARGEST_EXACT else None

    if number(next((label for label in labels if label is not None), None)) is None:
        return np.empty(0)
    if (typed := np.array(labels)).dtype.kind in "ib":  # The usual case, without a loop.
        return np.where(np.abs(typed) < LARGEST_EXACT, typed, 0.0)
    return np.array([number(label) or 0 for label in labels], float)


def _kept_rows_with(side: Coded, labels: Sequence[object], kept: Array | None) -> Array:
    if (mask := rows_with(side, labels)) is None:
        return np.zeros(len(side.codes), bool)
    return mask if kept is None else mask & kept


def check_not_footer(
    row: Mapping[str, object],
    above: Callable[[str], Sequence[object]],
    labels: Sequence[str],
    place: Callable[[], str],
) -> None:
    """Refuse a row with a new word such as Total in any column, if it has numbers as labels.

    The word passes as data only in a column of other words, beside labels of the usual range.
    `above` gives a column's first cells, and `labels` names the columns of labels.
    """
    words = [name for name, cell in row.items() if is_summary(cell) and cell not in above(name)]
    if not words:
        return
    filled = [name for name in labels if name not in words and row[name] is not None]
    numbers = {name: n for name in filled if (n := _number(row[name])) is not None}
    if not filled or len(numbers) < len(filled) or not above(words[0]):
        return

    def is_unusual(name: str, number: float) -> bool:
        usual = numbers_in(above(name))
        return not usual or (number not in usual and (number > max(usual) or number % 1 > 0))

    if any(numbers_in(above(name)) for name in words) or any(
        map(is_unusual, filled, numbers.values())
    ):
        raise footer_refusal(row, place())


def footer_refusal(row: Mapping[str, object], place: str) -> InputError:
    """The error for a row that sums up the others."""
    return InputError(
        f"The row with {quoted(filter(None, map(plain, row.values())), 3)} at {place} looks like a "
        f"spreadsheet's last row, not like data. Remove it; or if it is data, list the classes in "
        f"{option('classes')}."
    )


def numbers_in(cells: Iterable[object]) -> set[float]:
    """The distinct values of a column if all are numbers, even as text; else an empty set."""
    numbers = set(map(_number, {str(cell) for cell in cells if not is_missing(cell)}))
    return set() if None in numbers else {number for number in numbers if number is not None}


def _number(cell: object) -> float | None:
    return as_number(str(cell).strip().replace(",", ".").removesuffix("%"))


def has_no_gaps(labels: Collection[Any]) -> bool:
    """Whether distinct whole numbers follow one another, so that none is a sum of many rows."""
    return bool(max(labels) - min(labels) < len(labels))
