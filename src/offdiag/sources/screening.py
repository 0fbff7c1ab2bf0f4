"""Decide which rows stay. None leaves without being asked for and counted."""

from dataclasses import dataclass
from functools import reduce
from operator import or_

import numpy as np

from offdiag.errors import InputError, option
from offdiag.kernels.codes import look_up
from offdiag.sources.inputs import Inputs, Options
from offdiag.tally.rows import Coded
from offdiag.types import Array


@dataclass(frozen=True)
class Screening:
    kept: Array | None = None
    ignored: int = 0
    dropped: int = 0


def rows_with(column: Coded, values: list[object]) -> Array | None:
    """A mask of the rows that hold one of the values, or None if there are none."""
    wanted = set(values)
    chosen = np.array([value in wanted for value in column.values])
    return look_up(chosen, column.codes) if chosen.any() else None


def screen(
    inputs: Inputs, options: Options, ignored: Array | None, gaps: dict[str, Array | None]
) -> Screening:
    """Apply `ignore` and `missing`, given each role's mask of missing values."""
    dropped = []
    for role, mask in gaps.items():
        if mask is not None and ignored is not None:
            mask = mask & ~ignored
        if mask is None or not mask.any() or (role, options.missing) == ("predicted", "wrong"):
            continue
        if options.missing != "drop":
            way_out = f"Pass {option('missing', 'drop')} to leave such rows out"
            if role == "predicted":
                way_out += f", or {option('missing', 'wrong')} to count them as errors"
            if inputs.from_file and role in ("actual", "predicted"):
                way_out += f". If a word such as NA is a class, list it in {option('classes')}"
            subject = (
                f"The {role} label is missing"
                if role in ("actual", "predicted")
                else f"A value of {role} is missing or NaN"
            )
            raise inputs.fault(mask, subject, f"{way_out}.")
        dropped.append(mask)
    gone = [mask for mask in (ignored, *dropped) if mask is not None]
    if not gone:
        return Screening()
    kept = ~reduce(or_, gone)
    if not kept.any():
        raise InputError(f"No rows are left after {option('ignore')} and {option('missing')}.")
    ignored_rows = 0 if ignored is None else inputs.count(ignored)
    return Screening(kept, ignored_rows, inputs.count(~kept) - ignored_rows)
