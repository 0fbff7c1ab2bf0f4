""".npy and .npz, without pickle."""

import io
from collections import Counter
from pathlib import Path
from tokenize import TokenError

import numpy as np
import polars as pl

from offdiag.errors import InputError
from offdiag.io.formats.stored import FrameTable, StoredTable, checked_source, refusing_damage
from offdiag.io.origin import Origin
from offdiag.types import Array
from offdiag.validate.coding import code
from offdiag.validate.containers import to_array
from offdiag.wording import quoted


def load_arrays(origin: Origin) -> dict[str, Array]:
    """The arrays of an .npz or the fields of a record array; one plain array has the name ''."""
    source = checked_source(origin)
    with refusing_damage(origin, SyntaxError, TokenError, TypeError):
        if isinstance(source, bytes):
            loaded = np.load(io.BytesIO(source), allow_pickle=False)
        else:  # Mapped, a file that claims more than it holds is refused before memory is taken.
            loaded = np.load(source, mmap_mode="r", allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            fields = loaded.dtype.names or [""]
            return {name: np.array(loaded[name] if name else loaded) for name in fields}
        with loaded:
            return {name: np.asarray(loaded[name]) for name in loaded.files}


def read_numpy(origin: Origin) -> StoredTable:
    """Read the arrays of the commonest length as columns."""
    arrays = load_arrays(origin)
    lengths = Counter(len(array) for array in arrays.values() if array.ndim and array.size)
    rows = max(lengths, key=lambda length: (lengths[length], length), default=0)
    with refusing_damage(origin):
        columns = {
            name or Path(origin.name).stem: _series(array)
            for name, array in arrays.items()
            if array.shape[:1] == (rows,) and array.size and array.dtype.kind in "biufUS"
        }
    if not columns:
        raise InputError(f"{origin.name} has no rows of numbers or text.")
    table = FrameTable(origin, pl.DataFrame(columns), lambda row: f"index {row}")
    table.bare = "" in arrays
    if other := [name for name in arrays if name and name not in columns]:
        table.notes = (f"{quoted(other)} not read, having another length or type",)
    return table


def _series(array: Array) -> pl.Series:
    array = to_array(array.ravel() if array.size == len(array) else array)
    if array.dtype.kind in "US":  # Polars would convert each row by way of Python.
        coded = code(array.ravel())
        text = pl.Series(coded.values, dtype=pl.String).gather(coded.codes)
        return text.reshape(array.shape) if array.ndim > 1 else text
    if array.dtype.kind == "f" and array.dtype.char not in "fd":
        array = array.astype(np.float32 if array.itemsize < 4 else float)
    return pl.Series(array)
