"""Bring every container to one form, and tell what its dimensions mean."""

from dataclasses import replace
from typing import Any

import numpy as np

from offdiag.errors import InputError, option
from offdiag.sources.alignment import check_alignment, in_order
from offdiag.sources.containers import (
    column_names,
    first_item,
    is_column,
    is_nested,
    settle,
    shape_of,
    to_numbers,
)
from offdiag.sources.inputs import Inputs
from offdiag.sources.label_maps import from_maps, from_sequences
from offdiag.sources.one_hot import checked_table, one_hot_decoded
from offdiag.types import Array


def settled(inputs: Inputs, multilabel: bool | None) -> Inputs:
    """Every container as a column or an array, with a table's column names kept."""
    given = _beside_actual(inputs)
    check_alignment({"actual": inputs.actual, **given, **inputs.by})
    actual = settled_actual(inputs, multilabel)
    if inputs.predicted is None and inputs.scores is None:
        raise InputError(
            f"There is nothing to compare with actual. Pass {option('predicted')}, "
            f"{option('probabilities')}, {option('logits')} or {option('scores')}."
        )
    rows = shape_of(actual)[0]
    ready = {role: settle(value, role, rows) for role, value in given.items()}
    if (scores := ready.pop(inputs.kind, None)) is not None:
        ready["scores"] = to_numbers(scores, inputs.kind)
        ready["score_names"] = inputs.score_names or column_names(inputs.scores)
    if inputs.by:
        ready["by"] = {name: settle(column, name, rows) for name, column in inputs.by.items()}
    names = inputs.label_names or (column_names(inputs.actual) if _is_table(actual) else None)
    if _is_table(ready.get("predicted")) and (other := column_names(inputs.predicted)):
        ready["predicted"] = in_order(ready["predicted"], other, names or other)
        names = names or other
    return replace(inputs, **ready, actual=actual, label_names=names)


def _is_table(value: Any) -> bool:
    return value is not None and len(shape_of(value)) == 2


def _beside_actual(inputs: Inputs) -> dict[str, Any]:
    roles = {"predicted": inputs.predicted, inputs.kind: inputs.scores}
    roles |= {"weights": inputs.weights, "ids": inputs.ids, "cluster": inputs.cluster}
    return {role: value for role, value in roles.items() if value is not None}


def settled_actual(inputs: Inputs, multilabel: bool | None) -> Any:
    given = inputs.actual
    # In a multi-label list, an array of one dimension is a row and one of two is a batch.
    listed = multilabel and isinstance(given, list)
    of_rows = listed and getattr(first_item(given), "ndim", 0) < 2
    actual = settle(given, "actual", len(given) if of_rows else _evident_rows(inputs))
    shape = shape_of(actual)
    if not shape[0] or (0 in shape and not multilabel):
        raise InputError("There are no rows to evaluate: actual is empty.")
    return actual


def _evident_rows(inputs: Inputs) -> int | None:
    """The length of the other side, unless that too could be a list of batches."""
    other = inputs.scores if inputs.predicted is None else inputs.predicted
    if not isinstance(inputs.actual, list):
        return None
    if isinstance(other, list | tuple):
        return len(other) if is_column(other) else None
    return next(iter(getattr(other, "shape", ())), None)


def check_lengths(inputs: Inputs) -> None:
    rows = shape_of(inputs.actual)[0]
    for role, value in (*_beside_actual(inputs).items(), *inputs.by.items()):
        shape = shape_of(value)
        if shape[0] != rows:
            raise InputError(
                f"The lengths differ: actual has {rows:,} rows and {role} has {shape[0]:,}. "
                "Pass one of each for every row."
            )
        table = value is inputs.predicted or value is inputs.scores
        if len(shape) > 1 + table or (value is inputs.scores and 0 in shape):
            wanted = "one value, or one for each class" if table else "one value"
            raise InputError(f"{role} has shape {shape}. Each row must have {wanted}.")


def holds_lists(column: Any) -> bool:
    """Whether the rows are sets, or lists of different lengths."""
    ragged = isinstance(column, np.ndarray) and column.dtype == object and column.ndim == 1
    return ragged and is_nested(first_item(column))


def are_sets(actual: Any) -> bool:
    """Sets say that they are multi-label. Lists might be sequences of tags, and are refused."""
    if holds_lists(actual) and isinstance(first_item(actual), set | frozenset):
        return True
    if holds_lists(actual) or (len(shape_of(actual)) == 2 and holds_words(actual)):
        raise InputError(
            f"Each row of actual holds several labels. Pass {option('multilabel', True)} if they "
            f"are a set, or {option('multilabel', False)} if they are a sequence, such as tags."
        )
    return False


def holds_words(table: Array) -> bool:
    return table.dtype.kind in "UST" or isinstance(first_item(table.flat), str)


def flattened(inputs: Inputs, multilabel: bool | None) -> tuple[Inputs, str | None]:
    """Single-label input with one entry a row, and a note if that assumes something."""
    if holds_lists(inputs.actual):
        inputs = from_sequences(inputs)
    elif len(shape_of(inputs.actual)) > 1 and multilabel is None:
        inputs = one_hot_decoded(inputs)
    note = None
    if len(shape_of(inputs.actual)) > 1:
        inputs = from_maps(inputs)
        if inputs.cluster is None:
            note = "label maps read element by element, each taken as independent"
    if inputs.predicted is not None and len(shape_of(inputs.predicted)) == 2:
        inputs = replace(inputs, predicted=checked_table(inputs))
    return inputs, note
