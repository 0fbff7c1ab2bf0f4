"""A table of numbers with classes down its side and along its top."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from offdiag.errors import InputError
from offdiag.sources.vocabulary import roles_of
from offdiag.types import Array

TOTAL = re.compile(r"(grand |row |column )?(totals?|sum|all|__all__|support|σ)", re.IGNORECASE)
_AXIS_WORD = re.compile(r"(actual|true|truth|pred|predicted|prediction)[ _:]+(?=\S)", re.IGNORECASE)


class Labelled(NamedTuple):
    numbers: Array
    side: list[Any] | None = None
    top: list[Any] | None = None
    rows: str | None = None
    """Which class the rows are, where the table itself says so."""

    def check_rows(self, rows: str) -> None:
        if self.rows not in (None, rows):
            raise InputError(
                f"The table's own labels say that its rows are the {self.rows} class, not the "
                f"{rows} one. Correct whichever is wrong."
            )


def ends_in_sums(lines: Array) -> bool:
    return bool((lines[:-1].sum(axis=0) == lines[-1]).all())


def without_axis_words(side: Sequence[Any], top: Sequence[Any]) -> tuple[list[Any], list[Any]]:
    """ "Actual: cat" and "Predicted: cat" as "cat", unless both axes have them as they are."""
    if set(side) & set(top) - {label for label in side if TOTAL.fullmatch(str(label))}:
        return list(side), list(top)
    bare = [
        [_AXIS_WORD.sub("", c.strip(), 1) if isinstance(c, str) else c for c in axis]
        for axis in (side, top)
    ]
    return bare[0], bare[1]


def rows_are(side: Sequence[Any], top: Sequence[Any], title: object = "") -> str | None:
    """What the rows are by the words before the labels, or by the title of the side."""
    words = [_AXIS_WORD.match(str(axis[0])) if axis else None for axis in (side, top)]
    word = words[0][1] if words[0] and side[0] not in top else re.split(r"[\\/]", str(title))[0]
    roles = roles_of(word)
    sure = [role for role in ("actual", "predicted") if roles.get(role) == 0]
    return sure[0] if sure else None
