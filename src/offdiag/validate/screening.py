"""Decide which rows stay. None leaves without being asked for and counted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import or_

import numpy as np

from offdiag.core.rows import Coded, Rows
from offdiag.errors import InputError, option
from offdiag.kernels.codes import look_up
from offdiag.types import Array
from offdiag.validate.inputs import Inputs, Options


@dataclass(frozen=True)
class Screening:
    kept: Array | None = None
    ignored: int = 0
    dropped: int = 0

    def applied_to(self, rows: Rows) -> Rows:
        return rows if self.kept is None else rows.take(self.kept.nonzero()[0])


def rows_with(column: Coded, values: Sequence[object]) -> Array | None:
    """A mask of the rows that hold one of the values, or None if there are none."""
    wanted = set(values)
    if wanted.isdisjoint(column.values):
        return None
    return look_up(np.array([value in wanted for value in column.values]), column.codes)


def screen(
    inputs: Inputs, options: Options, ignored: Array | None, gaps: Mapping[str, Array | None]
) -> Screening:
    """Apply `ignore` and `missing`, given each role's mask of missing values."""
    dropped = []
    for role, mask in gaps.items():
        if mask is not None and ignored is not None:
            mask = mask & ~ignored
        if mask is None or not mask.any() or (role, options.missing) == ("predicted", "wrong"):
            continue
        if options.missing != "drop":
            raise _refusal(inputs, role, mask)
        dropped.append(mask)
    gone = [mask for mask in (ignored, *dropped) if mask is not None]
    if not gone:
        return Screening()
    kept = ~reduce(or_, gone)
    if not kept.any():
        raise InputError(f"No rows are left after {option('ignore')} and {option('missing')}.")
    ignored_rows = 0 if ignored is None else inputs.count(ignored)
    return Screening(kept, ignored_rows, inputs.count(~kept) - ignored_rows)


def _refusal(inputs: Inputs, role: str, rows: Array) -> InputError:
    way_out = f"Pass {option('missing', 'drop')} to leave such rows out"
    if role not in ("actual", "predicted"):
        return inputs.fault(rows, f"A value of {role} is missing or NaN", f"{way_out}.")
    if role == "predicted":
        way_out += f", or {option('missing', 'wrong')} to count them as errors"
    way_out += f". If a word such as NA is a class, list it in {option('classes')}"
    return inputs.fault(rows, f"The {role} label is missing", f"{way_out}.")
