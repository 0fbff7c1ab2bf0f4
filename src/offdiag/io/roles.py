"""Turn a file's chosen columns into the inputs of an evaluation."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from offdiag.core.labels import as_number
from offdiag.io import cells
from offdiag.io.columns import Choice, check_one_column
from offdiag.io.table import Table, is_numbered
from offdiag.types import Array, Label
from offdiag.validate.coding import code
from offdiag.validate.containers import in_order
from offdiag.validate.inputs import Inputs
from offdiag.validate.spelling import read_labels, split_sets
from offdiag.validate.vocabulary import split_name

Column = tuple[pl.Series, cells.Place]
Lookup = Callable[[str, str], Column]
"""From a role and a column's name to the column, and where its rows stand."""


def labels_in(column: pl.Series) -> list[Label]:
    """The labels in a sample of a column, as far as finding other columns needs them."""
    if column.dtype.is_nested() or cells.holds_lists(column):
        return []
    labels = read_labels([code(column).values], ignore_case=False)[0]
    return list(dict.fromkeys(label for label in labels if label is not None))


def all_labels_in(table: Table, name: str) -> list[Label]:
    distinct = (cells.unnamed(batch.to_series()).unique() for batch in table.batches([name]))
    return labels_in(pl.concat(cells.as_text(part) for part in distinct))


def as_inputs(
    choice: Choice, find: Lookup, multilabel: bool | None, likely_mark: str | None = None
) -> Inputs:
    def columns(role: str, names: Sequence[str]) -> list[Column]:
        check_one_column(role, names)
        return [find(role, name) for name in names]

    actual, names = _labels(columns("actual", choice.actual), multilabel)
    predicted, other_names = _labels(columns("predicted", choice.predicted), multilabel)
    if names and other_names:
        predicted = in_order(predicted, other_names, names)
    numbers = partial(cells.numbers, likely=likely_mark)
    scores, score_names = _table(columns(choice.kind, choice.scores), numbers)
    weights, ids, cluster = (columns(r, getattr(choice, r)) for r in ("weights", "ids", "cluster"))
    return Inputs(
        actual,
        predicted,
        scores,
        choice.kind,
        score_names,
        weights=numbers(*weights[0]) if weights else None,
        ids=cells.as_ids(ids[0][0]) if ids else None,
        cluster=cells.unnamed(cluster[0][0]) if cluster else None,
        by={name.strip(): cells.unnamed(find("by", name)[0]) for name in choice.by},
        label_names=names or other_names,
        from_file=True,
    )


def _table(
    columns: list[Column], read: Callable[[pl.Series, cells.Place], Array]
) -> tuple[Array | None, list[str] | None]:
    """Numbers from one column or several, with the names that may tell their classes."""
    if not columns:
        return None, None
    if len(columns) == 1 and cells.holds_lists(columns[0][0]):
        return cells.number_table(*columns[0])
    values, names = [read(*column) for column in columns], [column.name for column, _ in columns]
    table = values[0] if len(values) == 1 else np.array(values).T
    return table, None if all(map(is_numbered, names)) else names


def _labels(columns: list[Column], multilabel: bool | None) -> tuple[Any, list[str] | None]:
    if len(columns) != 1:
        table, names = _table(columns, cells.indicators)
        return table, names and _without_role(names)
    column = columns[0][0]
    if cells.holds_lists(column) and _is_table(column, multilabel):
        return cells.number_table(*columns[0])
    if not column.dtype.is_nested():
        return column, None
    column = cells.unnamed(column)
    if not multilabel and column.dtype != pl.Struct and _has_one_each(column):
        return column.explode(), None
    return np.fromiter(column.to_list(), object, len(column)), None


def _has_one_each(lists: pl.Series) -> bool:
    items = lists.explode()
    return len(items) == len(lists) and not items.dtype.is_nested()


def _is_table(column: pl.Series, multilabel: bool | None) -> bool:
    """Whether lists hold a number for each class, and are not sets or sequences of labels."""
    if column.dtype in (pl.Array, pl.Struct) or (column.dtype == pl.String and not multilabel):
        return True
    head = cells.unnamed(column).head(1000).drop_nulls().to_list()
    sets = split_sets([head], empty_is_set=True)[0]
    numbers = [[as_number(str(item)[:100]) for item in items] for items in sets]
    if len(set(map(len, numbers))) > 1 or None in numbers[0]:
        return False
    binary = all(number in (0, 1) for row in numbers for number in row)
    return not multilabel or binary or any(len(set(row)) < len(row) for row in numbers)


def _without_role(headers: list[str]) -> list[str]:
    """`true_cat` and `true_dog` as `cat` and `dog`."""
    parts = [part for header in headers if (part := split_name(header))]
    one_word = len(parts) == len(headers) and len({word for word, _ in parts}) == 1
    return [rest for _, rest in parts] if one_word else headers
