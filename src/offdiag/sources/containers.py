"""Other libraries' containers as NumPy arrays. None of those libraries is imported here."""

import sys
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from offdiag.errors import InputError, option
from offdiag.tally.rows import Coded
from offdiag.types import Array
from offdiag.wording import shortened


def is_a(value: Any, module: str, *kinds: str) -> bool:
    """Whether the value is of a library's type, which it cannot be unless that is imported."""
    library = sys.modules.get(module)
    return library is not None and isinstance(value, tuple(getattr(library, k) for k in kinds))


def is_column(value: Any) -> bool:
    """Whether this is a one-dimensional container that has its own quick way to codes."""
    if is_a(value, "polars", "Series"):
        return not value.dtype.is_nested()
    if is_a(value, "pyarrow", "Array", "ChunkedArray"):
        return bool(value.type.num_fields == 0)
    if is_a(value, "pandas", "Series", "Index", "Categorical"):
        return value.dtype.kind != "O" or not (len(value) and _is_nested(next(iter(value))))
    if isinstance(value, list | tuple):
        return not (value and _is_nested(value[0]))
    return isinstance(value, Coded)


def _is_nested(item: Any) -> bool:
    return isinstance(item, list | tuple | set | frozenset) or getattr(item, "ndim", 0) > 0


def shape_of(value: Any) -> tuple[int, ...]:
    if isinstance(value, np.ndarray):
        return value.shape
    return (len(value.codes if isinstance(value, Coded) else value),)


def column_names(value: Any) -> list[Any] | None:
    """A frame's column names, unless they are just positions."""
    if is_a(value, "pyarrow", "Table", "RecordBatch"):
        return list(value.column_names)
    if is_a(value, "pandas", "DataFrame") or is_a(value, "polars", "DataFrame"):
        names = list(value.columns)
        positions = range(len(names))
        return None if names in (list(positions), [f"column_{i}" for i in positions]) else names
    return list(value) if isinstance(value, Mapping) else None


def settle(value: Any, role: str, rows: int | None = None) -> Any:
    """The value as a column (see `is_column`) or as an array, with batches joined.

    `rows` tells a list of rows from a list of batches.
    """
    if isinstance(value, str | bytes) or value is None:
        raise InputError(
            f"{role} must be an array or a list, not {shortened(repr(value), 60)}. "
            f"To name a column or a file, pass {option('data')} too."
        )
    if isinstance(value, set | frozenset):
        raise InputError(f"{role} is a set, which has no order. Pass a list, with one item a row.")
    protocols = ("__array__", "__dlpack__", "__array_interface__", "toarray")
    array_like = any(hasattr(value, name) for name in protocols)
    if not array_like and isinstance(value, Iterable) and not isinstance(value, list | Mapping):
        value = list(value)
    if is_column(value):
        return value
    if is_a(value, "pandas", "Series") or is_a(value, "pyarrow", "Array", "ChunkedArray"):
        value = np.asarray(value)
    if isinstance(value, np.ndarray) and value.dtype == object and value.ndim == 1:
        array = (
            _from_items(value.tolist(), rows=len(value))
            if len(value) and _is_nested(value[0])
            else value
        )
    else:
        array = _from_items(value, rows) if isinstance(value, list) else to_array(value)
    if array.ndim == 0:
        raise InputError(f"{role} must have one item for each row, but it is a single value.")
    return array.reshape(-1) if array.ndim == 2 and array.shape[1] == 1 else array


def to_array(value: Any) -> Array:
    """A NumPy array in the machine's byte order, sharing memory where it can."""
    if is_a(value, "torch", "Tensor"):
        unknown_to_numpy = value.is_floating_point() and value.element_size() < 4
        value = (value.float() if unknown_to_numpy else value).numpy(force=True)
    elif is_a(value, "numpy.ma", "MaskedArray") and value.mask.any():
        value = np.where(value.mask, None, value.data.astype(object))
    elif is_a(value, "polars", "Series") and value.dtype.is_nested():
        value = value.to_numpy()
        value = _from_items(value.tolist(), len(value)) if value.dtype == object else value
    elif isinstance(value, Mapping):
        value = np.column_stack([to_array(column) for column in value.values()])
    elif hasattr(value, "toarray"):
        value = value.toarray()
    elif hasattr(value, "__dlpack__") and not hasattr(value, "__array__"):
        value = np.from_dlpack(value)
    array = np.asarray(value)
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))


def _from_items(items: list[Any], rows: int | None) -> Array:
    """Nested lists, or arrays that are either rows or batches."""
    if not hasattr(items[0], "ndim"):
        if not any(isinstance(item, set | frozenset) for item in items[:1]):
            try:
                array = np.array(items)
                return array if array.dtype.kind in "biuf" else np.array(items, object)
            except (ValueError, TypeError, RuntimeError):
                pass  # Ragged, as sets of labels are.
        return np.fromiter(items, object, len(items))
    parts = [to_array(item) for item in items]
    shapes = {part.shape for part in parts}
    if len({part.dtype.kind in "US" for part in parts if part.size}) > 1:
        parts = [part.astype(object) for part in parts]
    if len(parts) == rows != sum(part.shape[0] for part in parts if part.ndim):
        return np.stack(parts) if len(shapes) == 1 else np.fromiter(parts, object, len(parts))
    if rows is None and len(shapes) == 1 and len(parts) > 1 and _could_be_one_hot(parts):
        raise InputError(
            "This list of arrays could be batches of 0/1 labels or one-hot rows. "
            "Join batches with np.concatenate, or rows with np.stack."
        )
    if len({shape[1:] for shape in shapes}) > 1 or () in shapes:
        raise InputError(f"These batches cannot be joined: their shapes are {sorted(shapes)[:4]}.")
    return np.concatenate(parts)


def _could_be_one_hot(parts: list[Array]) -> bool:
    if parts[0].ndim != 1 or len(parts[0]) < 2 or parts[0].dtype.kind not in "biuf":
        return False
    return all(np.count_nonzero(part) == 1 == part.sum() for part in parts)


def to_numbers(value: Any, role: str) -> Array:
    """Floats of at least single precision, with NaN for whatever is missing."""
    try:
        array = to_array(value)
        if array.dtype == object:
            array = np.where(np.frompyfunc(is_missing, 1, 1)(array).astype(bool), np.nan, array)
        if array.dtype.kind in "USTcMm":
            raise TypeError(f"it holds {array.flat[0]!r}")
        if array.dtype in (np.float32, np.float64):
            return array
        return array.astype(np.float32 if array.dtype.name.endswith("float16") else float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{role} must be numbers, as many in every row: {error}.") from None


def is_missing(value: Any) -> bool:
    if value is None or type(value).__name__ in ("NAType", "NaTType", "MaskedConstant"):
        return True
    return isinstance(value, float | np.floating) and bool(value != value)


def check_alignment(columns: Mapping[str, Any]) -> None:
    """Refuse pandas objects whose indexes say that position is not the way to pair them."""
    if "pandas" not in sys.modules:
        return
    fresh = sys.modules["pandas"].RangeIndex
    indexes = [
        (role, value.index)
        for role, value in columns.items()
        if is_a(value, "pandas", "Series", "DataFrame")
        and not value.index.equals(fresh(len(value)))
    ]
    for role, index in indexes[1:]:
        first, reference = indexes[0]
        if len(index) == len(reference) and not index.equals(reference):
            same = index.isin(reference).all()
            raise InputError(
                f"{first} and {role} have {'the same index in another order' if same else 'different indexes'}. "
                f"To align them by index, pass {role}.loc[{first}.index]; "
                f"to pair them by position, pass {role}.to_numpy()."
            )
