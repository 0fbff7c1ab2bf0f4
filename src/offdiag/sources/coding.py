"""A column of any kind as compact codes and distinct Python values."""

from collections.abc import Sequence
from contextlib import suppress
from sys import modules
from typing import Any

import numpy as np

from offdiag.errors import InputError
from offdiag.kernels.codes import code_integers, code_strings, code_type, recode
from offdiag.sources.containers import is_a, is_missing, to_array
from offdiag.tally.rows import Coded
from offdiag.types import Array


def code(column: Any) -> Coded:
    """New codes, so the caller may overwrite the column. Each value occurs, and stands once."""
    if isinstance(column, Coded):
        return column
    if isinstance(column, list | tuple):
        return _from_objects(column)
    if isinstance(column, np.ndarray):
        return _from_numpy(column)
    if is_a(column, "polars", "Series"):
        return _from_polars(column)
    if is_a(column, "pyarrow", "Array", "ChunkedArray"):
        return _from_arrow(column)
    return _from_pandas(column)


def merged(codes: Array, values: Sequence[Any], order: list[Any] | None = None) -> Coded:
    """Give equal values one code."""
    index: dict[Any, int] = {}
    new_codes = np.array([index.setdefault(value, len(index)) for value in values])
    return Coded(recode(codes, new_codes, len(index)), list(index), order)


def occurring(column: Coded) -> Coded:
    """Without the values that no row has."""
    codes, used = code_integers(column.codes)
    return Coded(codes, [column.values[i] for i in used], column.declared_order)


def plain(value: Any) -> Any:
    """A Python number or string, with whole floats as integers, and None for missing."""
    if type(value) in (str, int, bool):
        return None if value == "" else value
    if is_missing(value):
        return None
    if isinstance(value, np.floating):
        value = float(str(value)) if value % 1 else float(value)  # float32's 0.1 stays 0.1.
    elif hasattr(value, "item") and not isinstance(value, np.datetime64):
        return plain(value.item())
    if isinstance(value, float):
        return int(value) if value.is_integer() else value
    if isinstance(value, bytes):
        return plain(value.decode(errors="backslashreplace"))
    return plain(value.value) if hasattr(value, "_value_") else str(value)


def _from_objects(items: Sequence[Any]) -> Coded:
    if type(items[0]) is int:
        with suppress(TypeError, ValueError):  # Ten times quicker, if all lie in 0..255.
            return _from_numpy(np.frombuffer(bytearray(items), np.uint8))
    try:
        index = {value: position for position, value in enumerate(dict.fromkeys(items))}
        codes = np.fromiter(map(index.__getitem__, items), code_type(len(index)), len(items))
    except TypeError:
        if any(getattr(item, "ndim", None) == 0 and type(item).__hash__ is None for item in items):
            return _from_objects([plain(item) for item in items])
        raise InputError(
            "Some rows hold a list or a set, not one label. For sets of labels, "
            "give every row a list and pass multilabel=True."
        ) from None
    return merged(codes, [plain(value) for value in index])


def _from_numpy(array: Array) -> Coded:
    kind = array.dtype.kind
    if kind in "iub":
        codes, distinct = code_integers(array.view(np.uint8) if kind == "b" else array)
        return Coded(codes, (distinct.astype(bool) if kind == "b" else distinct).tolist())
    if kind == "f":
        with np.errstate(invalid="ignore"):
            whole = array.astype(np.int32)
        if (whole == array).all():
            return _from_numpy(whole)
        distinct, codes = np.unique(array, return_inverse=True)
        many = len(distinct) > 1000 or array.dtype == float
        return merged(codes, [plain(value) for value in (distinct.tolist() if many else distinct)])
    if kind in "US" and array.itemsize:
        data = np.ascontiguousarray(array).view(np.uint8)
        if found := code_strings(data, np.arange(0, len(data) + 1, array.itemsize)):
            return merged(found[0], [plain(value) for value in array[found[1]]])
    return _from_objects(list(array) if kind in "Mm" else array.tolist())


def _from_codes(codes: Array, values: list[Any], ordered: bool) -> Coded:
    """From a categorical's codes, where -1 is missing."""
    values = [plain(value) for value in values]
    new_codes, used = code_integers(codes)
    order = [value for value in values if value is not None] if ordered else None
    return merged(new_codes, [None if i < 0 else values[i] for i in used.tolist()], order)


def _from_pandas(column: Any) -> Coded:
    values = getattr(column, "array", column)
    if values.dtype.name == "category":
        return _from_codes(values.codes, values.categories.tolist(), ordered=True)
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "iubf":
        return _from_numpy(to_array(column))
    if is_a(values, "pandas.arrays", "ArrowExtensionArray"):
        return _from_arrow(values.__arrow_array__())
    if column.dtype.kind in "iubf" and not values.isna().any():
        return _from_numpy(values.to_numpy(values.dtype.numpy_dtype))
    try:
        codes, distinct = values.factorize()
    except TypeError:
        return _from_objects(column.tolist())
    return _from_codes(codes, list(distinct), ordered=False)


def _from_arrow(column: Any) -> Coded:
    arrow = modules["pyarrow"]
    if isinstance(column, arrow.ChunkedArray):
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    kind = column.type
    if not column.null_count:
        if arrow.types.is_integer(kind) or arrow.types.is_floating(kind):
            return _from_numpy(column.to_numpy())
        if kind in (arrow.string(), arrow.large_string()):
            _, offsets, data = column.buffers()
            ends = np.frombuffer(offsets, np.int32 if kind == arrow.string() else np.int64)
            ends = ends[column.offset : column.offset + len(column) + 1]
            if found := code_strings(np.frombuffer(data or b"", np.uint8), ends):
                return merged(found[0], [plain(v) for v in column.take(found[1]).to_pylist()])
    column = column.dictionary_encode()
    codes = column.indices.cast(arrow.int32()).fill_null(-1).to_numpy()
    return _from_codes(codes, column.dictionary.to_pylist(), column.type.ordered)


def _from_polars(column: Any) -> Coded:
    polars = modules["polars"]
    numeric = column.dtype.is_integer() or column.dtype.is_float() or column.dtype == polars.Boolean
    if numeric and not column.has_nulls():
        return _from_numpy(column.to_numpy())
    ordered = isinstance(column.dtype, polars.Enum)
    if column.dtype == polars.String:
        # The first rows nearly always show every label; a cast is far quicker than a second hash.
        for part in (column.head(2000), column):
            distinct = polars.Enum(part.unique(maintain_order=True).drop_nulls())
            cast = column.cast(distinct, strict=False)
            if cast.null_count() == column.null_count():
                column = cast
                break
    elif column.dtype == polars.Categorical:
        column = column.cast(polars.Enum(column.unique(maintain_order=True).drop_nulls().cast(str)))
    if not isinstance(column.dtype, polars.Enum):
        return _from_objects(column.to_list())
    codes = column.to_physical().cast(polars.Int32).fill_null(-1).to_numpy()
    return _from_codes(codes, column.dtype.categories.to_list(), ordered)
