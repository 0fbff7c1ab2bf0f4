"""The rows and columns around a saved matrix that are not classes."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from offdiag.errors import InputError, option
from offdiag.sources.labelled import TOTAL, Labelled, ends_in_sums
from offdiag.sources.vocabulary import squeezed
from offdiag.types import Array

_MEASURE = re.compile(
    r"(class|row|col|column|grand|sub|users?|producers?)?"
    r"(recall|precision|sensitivity|specificity|acc|accuracy|f1?(score|measure)|f1|iou|dice|kappa"
    r"|[tf][pn]r|[pn]pv|err|error|errors|(error|hit|miss)?rate|percent|percentage|pct"
    r"|n|counts?|freq|frequency|samples|support|totals?|sum)(pct|percent)?"
)
_OTHER_TOTALS = {"overall", "n", "subtotal", "gesamt", "summe", "totale", "totaal", "合计"}
_ALSO_CLASSES = ("all", "support")


def totals_last(table: Labelled, listed: Sequence[Any]) -> Labelled:
    """A total that both axes have is moved to their ends. Sorting puts pandas' All first."""
    numbers, side, top, _ = table
    if side is None or top is None:
        return table
    for label in set(side).intersection(top).difference(listed):
        if TOTAL.fullmatch(str(label).strip()):
            rows, columns = (
                np.argsort([each == label for each in own], stable=True) for own in (side, top)
            )
            moved = numbers[rows][:, columns]
            if ends_in_sums(moved) and ends_in_sums(moved.T):
                return Labelled(
                    moved, [side[i] for i in rows], [top[i] for i in columns], table.rows
                )
    return table


def check_no_measures(table: Labelled, listed: Sequence[Any]) -> None:
    """Refuse a line such as Recall, which the other axis does not have. A total may stay."""
    numbers, side, top, _ = table
    if side is None or top is None:
        return
    for along, own, other, lines in (("row", side, top, numbers), ("column", top, side, numbers.T)):
        total = ends_in_sums(lines) or _is_surely_total(own[-1])
        known = {*other, *listed}
        for label in own[:-1] if total else own:
            if label not in known and _MEASURE.fullmatch(squeezed(label)):
                raise InputError(
                    f"The {along} {label!r} is on one axis only, and is named like a metric or a "
                    f"count. Remove it; or if it is a class, list it in {option('classes')}."
                )


def without_totals(table: Labelled, listed: Sequence[Any]) -> Labelled:
    numbers, side, top, _ = table
    both = ends_in_sums(numbers) and ends_in_sums(numbers.T) and max(numbers.shape) > 2
    if side is None and top is None:
        if both and len(numbers) not in (1, 2, len(listed)) and numbers[-1, -1]:
            raise InputError(
                "The last row and column of the matrix are the sums of the others. Leave them "
                f"out; or if they are a class, list all the classes in {option('classes')}."
            )
        return table

    def is_total(along: str, own: list[Any], lines: Array) -> bool:
        label, summed = own[-1], ends_in_sums(lines)
        if len(own) < 2 or not isinstance(label, str):
            return False
        if _is_surely_total(label) and not summed:
            raise InputError(
                f"The {along} {label!r} is not the sum of the others. Correct or remove it."
            )
        if not summed or TOTAL.fullmatch(label.strip()):
            return summed
        if label in listed or not (both or len(own) > 2):  # Two lines may be equal by chance.
            return False
        if label.strip().casefold() not in _OTHER_TOTALS:
            raise InputError(
                f"The {along} {label!r} is the sum of the others. If it is a total, remove it or "
                f"call it Total; if it is a class, list it in {option('classes')}."
            )
        return True

    height, width = numbers.shape
    height -= bool(side and is_total("row", side, numbers))
    width -= bool(top and is_total("column", top, numbers.T))
    return Labelled(numbers[:height, :width], side and side[:height], top and top[:width])


def _is_surely_total(label: Any) -> bool:
    word = str(label).strip().casefold()
    return bool(TOTAL.fullmatch(word)) and word not in _ALSO_CLASSES
