"""The labels and clusters of a data set, checked before any model is fitted."""

from typing import Any

import numpy as np

from offdiag.errors import InputError
from offdiag.sources.coding import code
from offdiag.sources.containers import settle, shape_of
from offdiag.tally.rows import Coded


def one_a_row(values: Any, role: str, rows: int | None = None) -> Coded:
    """A column that has a value in each row, and `rows` of them if that is given."""
    column = settle(values, role, rows)
    shape = shape_of(column)
    if len(shape) > 1 or not shape[0] or rows not in (None, shape[0]):
        raise InputError(
            f"{role} must have one value for each {f'of the {rows:,} rows' if rows else 'row'}, "
            f"but has shape {shape}." + " For one-hot rows, pass their argmax." * (len(shape) > 1)
        )
    coded = code(column)
    if None in coded.values:
        missing = np.flatnonzero(coded.codes == coded.values.index(None))
        raise InputError(
            f"{role} is missing in {len(missing):,} of the rows, first at row {missing[0]:,} "
            "(counting from 0). Fill those in, or leave them out."
        )
    return coded
