"""Encode a column of any library as compact codes and distinct Python values."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from enum import Enum
from itertools import count
from numbers import Complex, Number, Real
from operator import itemgetter
from sys import modules
from typing import Any

import numpy as np

from offdiag.core.rows import Coded
from offdiag.errors import InputError, option
from offdiag.kernels.codes import (
    code_integers,
    code_keys,
    code_strings,
    code_type,
    recode,
    worth_keying,
)
from offdiag.kernels.runtime import SMALL
from offdiag.types import Array
from offdiag.validate.containers import is_a, is_missing, to_array


def code(column: Any) -> Coded:
    """Encode a column. The codes are a copy, and each value occurs in it and is listed once."""
    if isinstance(column, Coded):
        return column
    if not len(column):
        return Coded(np.empty(0, np.uint8), [])
    if isinstance(column, list | tuple):
        return _from_list(column)
    if isinstance(column, np.ndarray):
        return _from_numpy(column)
    if is_a(column, "polars", "Series"):
        return _from_polars(column)
    if is_a(column, "pyarrow", "Array", "ChunkedArray"):
        return _from_arrow(column)
    return _from_pandas(column)


def merge_equal(codes: Array, values: Sequence[object], order: list[object] | None = None) -> Coded:
    """Make a column in which values that are equal share one code."""
    index: dict[Any, int] = {}
    new_codes = [index.setdefault(value, len(index)) for value in values]
    if len(index) < len(values):
        codes = recode(codes, np.array(new_codes), len(index))
    return Coded(codes, list(index), order)


def occurring(column: Coded) -> Coded:
    """The column without the values that no row has."""
    codes, used = code_integers(column.codes)
    return Coded(codes, [column.values[i] for i in used.tolist()], column.declared_order)


def plain(value: Any) -> Any:
    """The value as Python's number or string: a whole number as an integer, and missing as None."""
    if type(value) in (str, int, bool):
        return None if value == "" else value
    if is_missing(value):
        return None
    if isinstance(value, float | np.floating):  # By way of text, float32's 0.1 stays 0.1.
        return int(value) if value.is_integer() else float(str(value))
    if isinstance(value, Enum):
        return plain(value.value)
    if isinstance(value, bytes):
        return plain(value.decode(errors="backslashreplace"))
    if hasattr(value, "as_py"):
        return plain(value.as_py())
    if getattr(value, "ndim", None) == 0 and not isinstance(value, np.datetime64):
        return plain(item) if type(item := value.item()) is not type(value) else str(value)
    if isinstance(value, Real) or (isinstance(value, Number) and not isinstance(value, Complex)):
        return _from_exact(value)
    return str(value)


def _from_exact(number: Any) -> Any:
    """A Decimal or a Fraction as an integer or a float."""
    near = float(number)
    return int(number) if near.is_integer() else plain(near)


def _by_example(encoded: tuple[Array, Array], values_at: Callable[[Array], Any]) -> Coded:
    """Make a column from codes and the position of one row with each code."""
    return merge_equal(encoded[0], [plain(value) for value in values_at(encoded[1])])


def _from_list(items: Sequence[Any]) -> Coded:
    if type(items[0]) is int:
        with suppress(TypeError, ValueError):  # Ten times quicker, if all lie in 0..255.
            return _from_numpy(np.frombuffer(bytearray(items), np.uint8))
    if type(items[0]) is str and len(items) >= SMALL and (encoded := _code_words(items)):
        return _by_example(encoded, lambda rows: [items[row] for row in rows.tolist()])
    index: dict[Any, int] = defaultdict(count().__next__)
    try:
        positions = itemgetter(items[0], *items)(index)[1:]  # Of one item, it gives no tuple.
    except TypeError:
        return _from_list(_hashable(items))
    if len(index) <= 256:
        codes = np.frombuffer(bytearray(positions), np.uint8)
    else:
        codes = np.array(positions, code_type(len(index)))
    return merge_equal(codes, [plain(value) for value in index])


def _code_words(items: Sequence[Any]) -> tuple[Array, Array] | None:
    """Encode strings by laying them end to end, which is quicker than hashing each in Python."""
    try:
        data = np.frombuffer(("\0".join(items) + "\0").encode(), np.uint8)
    except (TypeError, UnicodeError):
        return None
    ends = np.flatnonzero(data == 0) + 1
    return code_strings(data, np.append(0, ends)) if len(ends) == len(items) else None


def _hashable(items: Sequence[object]) -> list[Any]:
    for row, item in enumerate(items):
        if isinstance(item, list | set | dict | tuple) or getattr(item, "ndim", 0) > 0:
            raise InputError(
                f"Row {row} holds a {type(item).__name__}, not one label. For sets of labels, "
                f"give every row a list and pass {option('multilabel', True)}."
            )
    return [plain(item) for item in items]


def _from_numpy(array: Array) -> Coded:
    kind = array.dtype.kind
    if kind in "iub":
        codes, distinct = code_integers(array.view(np.uint8) if kind == "b" else array)
        return Coded(codes, (distinct.astype(bool) if kind == "b" else distinct).tolist())
    if kind == "f" or array.dtype.name == "bfloat16":
        return _from_floats(array if kind == "f" else array.astype(np.float32))
    encoded = None
    if kind in "US" and array.itemsize:
        data = np.ascontiguousarray(array).view(np.uint8)
        encoded = code_strings(data, np.arange(0, len(data) + 1, array.itemsize))
    elif kind == "O" and array.itemsize == 8 and worth_keying(len(array)):
        encoded = code_keys(np.frombuffer(array.tobytes(), np.uint64))  # Rows share a few objects.
    if encoded:
        return _by_example(encoded, array.take)
    return _from_list(list(array) if kind == "M" else array.tolist())


def _from_floats(array: Array) -> Coded:
    with np.errstate(invalid="ignore"):
        whole = array.astype(np.int16)
    if (whole == array).all():
        return _from_numpy(whole)
    distinct, codes = np.unique(array, return_inverse=True)
    values = distinct.tolist() if len(distinct) > 1000 else distinct
    return merge_equal(codes, [plain(value) for value in values])


def _from_codes(codes: Array, values: list[object], ordered: bool) -> Coded:
    """Make a column from a categorical's codes, in which -1 is missing."""
    values = [plain(value) for value in values]
    new_codes, used = code_integers(codes)
    order = list(dict.fromkeys(v for v in values if v is not None)) if ordered else None
    return merge_equal(new_codes, [None if i < 0 else values[i] for i in used.tolist()], order)


def _from_pandas(column: Any) -> Coded:
    values, dtype = getattr(column, "array", column), column.dtype
    if dtype.name == "category":
        return _from_codes(values.codes, np.asarray(dtype.categories).tolist(), ordered=True)
    if is_a(values, "pandas.arrays", "ArrowExtensionArray"):
        return _from_arrow(values.__arrow_array__())
    if isinstance(dtype, np.dtype) or dtype.name in ("str", "string"):
        return _from_numpy(to_array(values))
    if hasattr(dtype, "numpy_dtype") and not values.isna().any():
        return _from_numpy(values.to_numpy(dtype.numpy_dtype))
    codes, distinct = values.factorize()
    return _from_codes(codes, list(distinct), ordered=False)


def _from_arrow(column: Any) -> Coded:
    arrow = modules["pyarrow"]
    if isinstance(column, arrow.ChunkedArray):
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    kind, whole = column.type, not column.null_count
    if whole and (arrow.types.is_integer(kind) or arrow.types.is_floating(kind)):
        return _from_numpy(column.to_numpy())
    if whole and len(column) >= SMALL and kind in (arrow.string(), arrow.large_string()):
        _, offsets, data = column.buffers()
        ends = np.frombuffer(offsets, np.int32 if kind == arrow.string() else np.int64)
        ends = ends[column.offset : column.offset + len(column) + 1]
        if encoded := code_strings(np.frombuffer(data or b"", np.uint8), ends):
            return _by_example(encoded, lambda rows: column.take(rows).to_pylist())
    if not arrow.types.is_dictionary(kind):
        column = column.dictionary_encode(null_encoding="encode")
        if not column.null_count:
            return merge_equal(
                column.indices.to_numpy(), [*map(plain, column.dictionary.to_pylist())]
            )
    codes = column.indices.cast(arrow.int32()).fill_null(-1).to_numpy()
    return _from_codes(codes, column.dictionary.to_pylist(), column.type.ordered)


def _from_polars(column: Any) -> Coded:
    polars, dtype = modules["polars"], column.dtype
    column = column.alias("")  # A name such as ^x$ would be taken for a pattern.
    if (dtype.is_integer() or dtype.is_float() or dtype == polars.Boolean) and not (
        column.has_nulls()
    ):
        return _from_numpy(to_array(column))
    if isinstance(dtype, polars.Enum):
        codes = column.to_physical().cast(polars.Int32).fill_null(-1).to_numpy()
        return _from_codes(codes, dtype.categories.to_list(), ordered=True)
    if len(column) < SMALL or dtype == polars.Object:
        return _from_list(column.to_list())
    hashes = column.to_physical().hash().to_numpy()
    if worth_keying(len(column)) and (encoded := code_keys(hashes)):
        return _by_example(encoded, lambda rows: column.gather(rows).to_list())
    distinct = column.unique(maintain_order=True)
    codes = column.replace_strict(distinct, polars.Series(np.arange(len(distinct), dtype=np.int32)))
    return merge_equal(codes.to_numpy(), [plain(value) for value in distinct.to_list()])
