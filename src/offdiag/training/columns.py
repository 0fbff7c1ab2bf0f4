"""A data set's columns and the seed that divides it, checked before any model is fitted."""

import sys
from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np

from offdiag.errors import InputError
from offdiag.sources.alignment import check_alignment
from offdiag.sources.coding import code
from offdiag.sources.containers import is_a, settle, shape_of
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


def shared_index(columns: Mapping[str, Any]) -> Any:
    """The index that the pandas objects must agree on, as `Rows.index` holds it, or None."""
    check_alignment(columns)
    indexes = {
        role: column.index
        for role, column in columns.items()
        if is_a(column, "pandas", "Series", "DataFrame")
    }
    if not indexes:
        return None
    pandas = sys.modules["pandas"]
    plain = [role for role, index in indexes.items() if index.equals(pandas.RangeIndex(len(index)))]
    first = next((role for role in indexes if role not in plain), None) or plain[0]
    # Predictions often get a new plain index, but here that is the order which the other has left.
    for role in plain if first not in plain else ():
        if set(indexes[role]) == set(indexes[first]):
            raise InputError(
                f"{first} and {role} have the same index in another order. To align them by index, "
                f"pass {role}.loc[{first}.index]; to pair them by position, pass {role}.to_numpy()."
            )
    return pandas.DataFrame(index=indexes[first])


def check_seed(seed: object) -> None:
    if not isinstance(seed, Integral) or not 0 <= int(seed) < 2**32:
        raise InputError(f"seed must be a whole number from 0 to 2**32 - 1, not {seed!r}.")
