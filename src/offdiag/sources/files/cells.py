"""Cells of text as numbers, tables of numbers and sets of labels."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl

from offdiag.errors import InputError
from offdiag.sources.spelling import MAYBE_A_LABEL, NEVER_A_LABEL, WORDS_AMONG_NUMBERS
from offdiag.types import Array

Place = Callable[[int], str]

_MISSING = sorted(NEVER_A_LABEL | MAYBE_A_LABEL | WORDS_AMONG_NUMBERS)
_WRAPPING = r"(tensor|array|np\.\w+)\(|,\s*(device|dtype|grad_fn|requires_grad)=[^,)]*|[()\[\]]"
_LIST = re.compile(
    r"\s*(tensor\(|array\()?[\[(][^,\s]*\d\.?\)?[,\s]+[-\d.n]|\s*(tensor\(|array\()?\[+\s+[-\d]\S*\s+[-\d]"
)


def first_cell(column: pl.Series) -> Any:
    filled = column.head(100).drop_nulls()
    return filled[0] if len(filled) else None


def holds_lists(column: pl.Series) -> bool:
    """Whether the cells are lists of two or more numbers, typed or printed."""
    cell = first_cell(column)
    if isinstance(cell, str):
        return bool(_LIST.match(cell[:200]) or re.match(r'\s*\{["\']', cell))
    return column.dtype.is_nested() and cell is not None and len(cell) > 1


def numbers(column: pl.Series, place: Place) -> Array:
    """A column as floats, with NaN for a missing cell. Any other text is refused."""
    if column.dtype.is_nested():
        return number_table(column, place)[0][:, 0]
    if column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null):
        return (column if column.dtype == pl.Float32 else column.cast(pl.Float64)).to_numpy()
    text = column.cast(pl.String)
    values = text.cast(pl.Float64, strict=False)
    if values.null_count() > text.null_count():
        values = _tidied_numbers(text, place)
    return values.to_numpy()


def _tidied_numbers(text: pl.Series, place: Place) -> pl.Series:
    bare = (
        text.str.normalize("NFKC")
        .str.replace_all(_WRAPPING, "")
        .str.replace("\u2212", "-")
        .str.strip_chars()
    )
    commas = bare.str.contains(",", literal=True)
    thousands = bare.filter(commas).str.contains(r"^-?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$").all()
    if commas.any() and (thousands or bare.str.contains(".", literal=True).any()):
        raise _refusal(text, commas, place, "where the comma could mark decimals or thousands")
    percent = bare.str.ends_with("%")
    digits = bare.str.strip_suffix("%").str.strip_chars().str.replace(",", ".")
    values = digits.zip_with(~percent.fill_null(False), digits + "e-2").cast(
        pl.Float64, strict=False
    )
    unread = values.is_null() & ~bare.str.to_lowercase().is_in(_MISSING)
    if unread.any():
        raise _refusal(text, unread, place, "which is not a number")
    return values


def _refusal(text: pl.Series, bad: pl.Series, place: Place, why: str) -> InputError:
    row = int(bad.arg_true()[0])
    return InputError(
        f"Column {text.name!r} has {text[row][:60]!r} at {place(row)}, {why}. Write plain numbers, such as 1234.5."
    )


def number_table(column: pl.Series, place: Place) -> tuple[Array, list[str] | None]:
    """Cells that each hold several numbers, as one table; with their names if they have any."""
    cell = first_cell(column)
    if isinstance(cell, str) and cell.lstrip().startswith("{"):
        with suppress(ValueError, TypeError, RecursionError):
            mappings = [json.loads(text.replace("'", '"')) if text else {} for text in column]
            column = pl.DataFrame(mappings, infer_schema_length=None, strict=False).to_struct()
    if column.dtype == pl.Struct:
        fields = column.struct.unnest()
        return np.column_stack([numbers(field, place) for field in fields]), fields.columns
    if isinstance(column.dtype, pl.Array) and not column.has_nulls():
        return column.to_numpy(), None
    if column.dtype == pl.String:
        column = column.str.replace_all(_WRAPPING, " ").str.extract_all(r"[^\s,;]+")
    lists = column.arr.to_list() if isinstance(column.dtype, pl.Array) else column
    width = len(first_cell(lists)) if cell is not None else 1
    if (ragged := lists.list.len() != width).any():
        raise InputError(
            f"The list in column {column.name!r} at {place(int(ragged.arg_true()[0]))} does not "
            f"have {width} numbers, as the first has."
        )
    present = lists.is_not_null().to_numpy()
    rows = present.nonzero()[0]
    values = numbers(lists.drop_nulls().explode(), lambda item: place(int(rows[item // width])))
    table = np.full((len(lists), width), np.nan, values.dtype)
    table[present] = values.reshape(-1, width)
    return table, None


def label_sets(column: pl.Series) -> Array:
    """Cells such as `a;b`, `a|b` or `['a', 'b']` as lists. An empty cell is the empty set."""
    if not column.dtype.is_nested():
        text = column.cast(pl.String).fill_null("").str.strip_chars().str.replace(r"^set\(\)$", "")
        items = text.str.replace(r"(?s)^[\[{(](.*)[\]})]$", "$1").str.extract_all(
            r"""'[^']*'|"[^"]*"|[^,;|\s][^,;|]*"""
        )
        column = items.list.eval(pl.element().str.replace(r"""^['"](.*)['"]$""", "$1"))
    return np.fromiter(column.to_list(), object, len(column))


def indicators(column: pl.Series, place: Place) -> Array:
    """A column of yes or no, as numbers."""
    if column.dtype == pl.String:
        words = {"true": "1", "yes": "1", "false": "0", "no": "0"}
        column = column.str.strip_chars().str.to_lowercase().replace(words)
    return numbers(column, place)
