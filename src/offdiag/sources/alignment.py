"""Whether the rows of several containers go together."""

import sys
from collections.abc import Mapping
from typing import Any

from offdiag.errors import InputError
from offdiag.sources.containers import is_a
from offdiag.types import Array
from offdiag.wording import quoted


def check_alignment(columns: Mapping[str, Any]) -> None:
    """Refuse pandas objects whose indexes say that position is not the way to pair them."""
    indexes = [
        (role, value.index)
        for role, value in columns.items()
        if is_a(value, "pandas", "Series", "DataFrame")
    ]
    if all(index.equals(indexes[0][1]) for _, index in indexes[1:]):
        return
    fresh = sys.modules["pandas"].RangeIndex
    indexes = [(role, index) for role, index in indexes if not index.equals(fresh(len(index)))]
    for role, index in indexes[1:]:
        first, reference = indexes[0]
        if len(index) == len(reference) and not index.equals(reference):
            same = set(index) == set(reference)
            how = "the same index in another order" if same else "different indexes"
            raise InputError(
                f"{first} and {role} have {how}. To align them by index, pass "
                f"{role}.loc[{first}.index]; to pair them by position, pass {role}.to_numpy()."
            )


def in_order(predicted: Array, own: list[Any], wanted: Any) -> Array:
    """The columns of `predicted` in the order of actual's, if they share names."""
    if own == wanted or not set(own) & set(wanted):
        return predicted
    if set(own) != set(wanted) or len(own) != len(wanted):
        raise InputError(
            f"actual has the columns {quoted(wanted)}, but predicted has {quoted(own)}. "
            "Give both the same columns."
        )
    return predicted[:, [own.index(name) for name in wanted]]
