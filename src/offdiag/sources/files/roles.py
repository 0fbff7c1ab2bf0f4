"""Turn a file's chosen columns into the inputs of an evaluation."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from offdiag.errors import InputError, option
from offdiag.sources.coding import code
from offdiag.sources.columns import Choice
from offdiag.sources.files import cells
from offdiag.sources.files.pairing import id_text
from offdiag.sources.inputs import Inputs
from offdiag.sources.scores import split_name
from offdiag.sources.spelling import read_labels
from offdiag.types import Array, Label

Lookup = Callable[[str, str], tuple[pl.Series, cells.Place]]
"""From a role and a column's name to the column, and where its rows stand."""


def labels_in(column: pl.Series) -> list[Label]:
    """The labels in a sample of a column, as far as finding other columns needs them."""
    if column.dtype.is_nested() or cells.holds_lists(column):
        return []
    return list(
        dict.fromkeys(
            label for label in read_labels([code(column).values], False)[0] if label is not None
        )
    )


def as_inputs(choice: Choice, find: Lookup, multilabel: bool | None) -> Inputs:
    def one(role: str, names: Sequence[str]) -> tuple[pl.Series, cells.Place]:
        if len(names) > 1:
            raise InputError(f"{option(role)} takes one column, not {len(names)}.")
        return find(role, names[0])

    def table(
        role: str, names: Sequence[str], parse: Callable[[pl.Series, cells.Place], Array]
    ) -> tuple[Array, Any]:
        if len(names) == 1 and cells.holds_lists(find(role, names[0])[0]):
            return cells.number_table(*find(role, names[0]))
        columns = [parse(*find(role, name)) for name in names]
        return columns[0] if len(names) == 1 else np.array(columns).T, list(names)

    def labels(role: str, names: Sequence[str]) -> tuple[Any, Any]:
        if len(names) > 1:
            values, headers = table(role, names, cells.indicators)
            return values, _without_role(headers)
        column, _ = find(role, names[0])
        if multilabel and column.dtype != pl.Array and not _holds_indicators(column):
            return cells.label_sets(column), None
        if cells.holds_lists(column):
            return table(role, names, cells.numbers)
        return column.explode() if column.dtype.is_nested() and len(column.explode()) == len(
            column
        ) else column, None

    actual, label_names = labels("actual", choice.actual)
    predicted, predicted_names = (
        labels("predicted", choice.predicted) if choice.predicted else (None, None)
    )
    if label_names and predicted_names and set(label_names) == set(predicted_names):
        predicted = predicted[:, [predicted_names.index(name) for name in label_names]]
    scores, score_names = (
        table(choice.kind, choice.scores, cells.numbers) if choice.scores else (None, None)
    )
    inputs = Inputs(actual, predicted, scores, choice.kind, score_names, from_file=True)
    return replace(
        inputs,
        label_names=label_names or predicted_names,
        weights=cells.numbers(*one("weights", choice.weights)) if choice.weights else None,
        ids=_ids(one("ids", choice.ids)[0]) if choice.ids else None,
        cluster=one("cluster", choice.cluster)[0] if choice.cluster else None,
        by={name.strip(): find("by", name)[0] for name in choice.by},
    )


def _holds_indicators(column: pl.Series) -> bool:
    """Whether every cell lists as many 0s and 1s, and more than a set of them could."""
    if not cells.holds_lists(column):
        return False
    sets = cells.label_sets(column.head(100).drop_nulls())
    binary = all(
        str(item).strip() in ("0", "1", "0.0", "1.0", "0.", "1.") for cell in sets for item in cell
    )
    return (
        binary
        and len({len(cell) for cell in sets}) == 1
        and any(len(set(cell)) < len(cell) for cell in sets)
    )


def _without_role(headers: list[str] | None) -> list[str] | None:
    """`true_cat` and `true_dog` as `cat` and `dog`."""
    parts = [split_name(header) for header in headers or []]
    if not parts or not all(parts) or len({part[0] for part in parts if part}) > 1:
        return headers
    return [part[1] for part in parts if part]


def _ids(column: pl.Series) -> pl.Series:
    """Ids as numbers if that loses nothing, else as text."""
    if column.dtype.is_integer():
        return column
    text = column.cast(pl.String)
    for candidate in (lambda: text, lambda: id_text(text)):
        text = candidate()
        whole = text.cast(pl.Int64, strict=False)
        if not whole.has_nulls() and (whole.cast(pl.String) == text).all():
            return whole
    return text
