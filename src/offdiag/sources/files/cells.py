"""Cells of text as numbers, tables of numbers and ids."""

import re
from collections.abc import Callable
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from offdiag.errors import InputError
from offdiag.sources.files.table import readable
from offdiag.sources.printed import is_interval
from offdiag.sources.spelling import MAYBE_A_LABEL, NEVER_A_LABEL, WORDS_AMONG_NUMBERS
from offdiag.types import Array

Place = Callable[[int], str]

_MISSING = sorted(NEVER_A_LABEL | MAYBE_A_LABEL | WORDS_AMONG_NUMBERS)
_CALL = r"(tensor|array|np\.\w+)\("
_KEYWORD = r",\s*(device|dtype|grad_fn|requires_grad)=[^,)]*"
_ONE_NUMBER = rf"^(?:{_CALL}\[*(?P<called>[^\])]*)\]*\)|\[+(?P<listed>[^\]]*)\]+)$"
_NUMBER = r"(?:np\.\w+\()?[-+]?(?:\d+\.?\d*|\.\d+|nan|inf)(?:e[-+]?\d+)?\)?"
_LIST = re.compile(
    rf"\s*(?:{_CALL})?[\[(]+\s*{_NUMBER}[,;\s]+{_NUMBER}"  # As Python and NumPy print.
    r"|\s*-?\d+\.\d+(e[-+]\d+)?[ ,]\s*-?\d+\.\d+"  # As np.savetxt writes.
    r"""|\s*\{(["'].*?["']|\d+)\s*:""",  # By class.
    re.IGNORECASE,
)
_PAIRS = re.compile(r"""(?:"[^"]*"|'[^']*'|[^,])+""")
_PAIR = re.compile(r"""(["']?)(.+)\1\s?:\s?([^:]+)""")
_SPARK_VECTOR = ["type", "size", "indices", "values"]
_THOUSANDS = r"^[-+]?[1-9]\d{{0,2}}({}\d{{3}})+({}\d*)?$"


def first_cell(column: pl.Series) -> Any:
    cells = (column[row] for row in range(min(len(column), 1000)))
    return next((cell for cell in cells if cell is not None), None)


def holds_lists(column: pl.Series) -> bool:
    """Whether the cells are lists of two or more numbers, typed or printed."""
    cell = first_cell(column)
    if isinstance(cell, str):
        listed = _LIST.match(cell[:200])
        return bool(listed) and not any(map(is_interval, column.head(100).drop_nulls()))
    nested = column.dtype.is_nested() and cell is not None
    return nested and (len(cell) > 1 or (isinstance(cell, pl.Series) and cell.dtype.is_nested()))


def numbers(column: pl.Series, place: Place) -> Array:
    """A column as floats, with NaN for a missing cell. Any other text is refused."""
    if column.dtype.is_nested():
        table = number_table(column, place)[0]
        if table.size != len(column):
            raise InputError(f"Column {column.name!r} must hold one number a row, not lists.")
        return table.ravel()
    if column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null):
        return (column if column.dtype == pl.Float32 else column.cast(pl.Float64)).to_numpy()
    text = as_text(column)
    values = text.cast(pl.Float64, strict=False)
    if values.null_count() > text.null_count():
        values = _tidied_numbers(text, place)
    return values.to_numpy()


def as_text(column: pl.Series) -> pl.Series:
    if column.dtype == pl.String:
        return column
    with readable(f"column {column.name!r} as text"):
        return column.cast(pl.String)


def _tidied_numbers(text: pl.Series, place: Place) -> pl.Series:
    """Read with a decimal point or with a decimal comma, whichever suits the whole column."""
    bare = (
        text.str.normalize("NFKC")
        .str.strip_chars()
        .str.replace_all(_KEYWORD, "")
        .str.replace(_ONE_NUMBER, "${called}${listed}")
        .str.strip_chars()
        .str.replace("\u2212", "-", literal=True)
        .str.replace(r"\s*%$", "e-2")
    )
    bare = _ungrouped(bare, "[ '’]", "[.,]")
    filled = ~bare.str.to_lowercase().is_in(_MISSING)
    readings = [_ungrouped(bare, ",", r"\.").cast(pl.Float64, strict=False)]
    if bare.str.contains(",", literal=True).any():
        ungrouped = _ungrouped(bare, r"\.", ",").str.replace(".", "?", literal=True)
        readings.append(ungrouped.str.replace(",", ".").cast(pl.Float64, strict=False))
    best, *other = sorted(readings, key=pl.Series.null_count)
    if (unread := best.is_null() & filled).any():
        raise _refusal(text, unread, place, "which is not a number like the others")
    if other and other[0].null_count() == best.null_count():
        raise _refusal(text, best != other[0], place, "where decimals or thousands could be meant")
    return best


def _ungrouped(text: pl.Series, mark: str, point: str) -> pl.Series:
    """Without the marks between thousands."""
    grouped = text.str.contains(_THOUSANDS.format(mark, point)).fill_null(False)
    return text.str.replace_all(mark, "").zip_with(grouped, text) if grouped.any() else text


def _refusal(text: pl.Series, bad: pl.Series, place: Place, why: str) -> InputError:
    row = int(bad.arg_true()[0])
    return InputError(
        f"Column {text.name[:60]!r} has {text[row][:60]!r} at {place(row)}, {why}. "
        "Write plain numbers, such as 1234.5."
    )


def number_table(column: pl.Series, place: Place) -> tuple[Array, list[str] | None]:
    """Cells that each hold several numbers, as one table; with their names if they have any."""
    cell = first_cell(column)
    if isinstance(cell, str) and cell.lstrip().startswith("{"):
        column = _mappings(column, place)
    if column.dtype == pl.Struct and column.struct.fields == _SPARK_VECTOR:
        column = column.struct.field("values").alias(column.name)
    if column.dtype == pl.Struct:
        fields = column.struct.unnest()
        return np.column_stack([numbers(field, place) for field in fields]), fields.columns
    if isinstance(column.dtype, pl.Array) and not column.has_nulls():
        return column.to_numpy(), None
    if not column.dtype.is_nested():
        text = as_text(column).str.replace_all(rf"{_CALL}|{_KEYWORD}|[()\[\]]", " ")
        column = text.str.extract_all(r"[^\s,;]+")
    lists = column.arr.to_list() if isinstance(column.dtype, pl.Array) else column
    lengths = lists.list.len().fill_null(0).to_numpy()
    rows = lengths.nonzero()[0]
    width = int(lengths[rows[0]]) if len(rows) else 1
    if (ragged := lengths[rows] != width).any():
        raise InputError(
            f"The list in column {column.name!r} at {place(int(rows[ragged.argmax()]))} does not "
            f"have {width} numbers, as the first has."
        )
    items = lists.filter(lengths > 0).explode()
    values = numbers(items, lambda item: place(int(rows[item // width])))
    table = np.full((len(lists), width), np.nan, values.dtype)
    table[rows] = values.reshape(-1, width)
    return table, None


def _mappings(column: pl.Series, place: Place) -> pl.Series:
    """Cells such as {'cat': 0.7, 'dog': 0.3} as a struct of text."""
    rows = []
    for row, cell in enumerate(column):
        pairs = [
            _PAIR.fullmatch(pair.strip()) for pair in _PAIRS.findall((cell or "").strip()[1:-1])
        ]
        if not all(pairs) or (cell and not pairs):
            raise InputError(
                f"Column {column.name!r} at {place(row)} must map each class to a number."
            )
        rows.append({pair[2]: pair[3] for pair in pairs if pair})
    names = dict.fromkeys(chain.from_iterable(rows))
    fields = {name: [row.get(name) for row in rows] for name in names}
    return pl.DataFrame(fields, dict.fromkeys(names, pl.String)).to_struct(column.name)


def as_ids(column: pl.Series) -> pl.Series:
    """Whole numbers if that loses nothing, so that 7 meets a spreadsheet's 7.0; else tidy text."""
    if column.dtype.is_integer():
        return column
    text = as_text(column)
    if (whole := _whole_numbers(text)) is not None:
        return whole
    text = text.str.strip_chars()
    if (text.str.len_bytes() != text.str.len_chars()).any():
        text = text.str.normalize("NFC")
    if text.str.ends_with(".0").any():
        text = text.str.replace(r"^(\d+)\.0$", "$1")
    if (text == "").any():
        text = text.replace("", None)
    return text if (whole := _whole_numbers(text)) is None else whole


def _whole_numbers(text: pl.Series) -> pl.Series | None:
    whole = text.cast(pl.Int64, strict=False)
    if whole.has_nulls():
        return None
    odd = text < "1"  # A sign or a leading zero, which the number might not keep.
    return whole if (whole.filter(odd).cast(pl.String) == text.filter(odd)).all() else None


def indicators(column: pl.Series, place: Place) -> Array:
    """A column of yes or no, as numbers."""
    if column.dtype == pl.String:
        words = {"true": "1", "yes": "1", "false": "0", "no": "0"}
        column = column.str.strip_chars().str.to_lowercase().replace(words)
    return numbers(column, place)
