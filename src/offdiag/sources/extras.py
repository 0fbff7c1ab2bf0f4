"""Check the columns that go with the labels: weights, ids, clusters and segments."""

from typing import Any

import numpy as np

from offdiag.errors import InputError, option
from offdiag.sources.coding import code, plain
from offdiag.sources.containers import is_a, to_array, to_numbers
from offdiag.sources.inputs import Inputs, Options
from offdiag.sources.segments import grouping, segment_column
from offdiag.tally.rows import Coded
from offdiag.types import Array
from offdiag.wording import quoted

MOST_ROWS = 2**53  # Counts stay exact as floats.


def extra_columns(inputs: Inputs, options: Options, kept: Array | None) -> dict[str, Any]:
    """The fields of `Rows` beside labels and scores."""
    return {
        **_weights(inputs, options, kept),
        "ids": None if inputs.ids is None else _ids(inputs),
        "cluster": None if inputs.cluster is None else _cluster(inputs, kept),
        "segments": {
            name: segment_column(name, column, inputs.from_file, options.bins, inputs.repeats)
            for name, column in inputs.by.items()
        },
        "details": inputs.details,
    }


def _weights(inputs: Inputs, options: Options, kept: Array | None) -> dict[str, Array | None]:
    if inputs.weights is None:
        return {"weights": inputs.repeats, "repeats": inputs.repeats}
    weights = to_numbers(inputs.weights, "weights").astype(float)
    if kept is not None:
        weights[~kept] = 0
    if not 0 <= weights.min() <= weights.max() < np.inf:
        bad = ~(np.isfinite(weights) & (weights >= 0))
        raise inputs.fault(
            bad, "weights are negative, infinite or missing", "Each must be 0 or more."
        )
    total = weights.sum()
    if not 1e-100 < total < 1e100:
        raise InputError(
            f"The weights add up to {total:g}. Give the rows weights of an ordinary size."
        )
    if options.weights_are != "counts":
        squares = weights**2 if inputs.squares is None else inputs.squares
        return {"weights": weights, "squares": squares, "repeats": inputs.repeats}
    if (fractional := weights % 1 > 0).any() or total > MOST_ROWS:
        way_out = (
            f"Counts are whole, and below 2**53 in all; or use {option('weights_are', 'sampling')}."
        )
        raise inputs.fault(
            fractional if fractional.any() else weights > 0, "weights are not counts", way_out
        )
    counts = weights.astype(np.int64)
    return {"weights": counts, "repeats": counts}


def _own_ids(column: Any) -> Array:
    if isinstance(column, list | tuple):
        return np.fromiter(map(plain, column), object, len(column))
    return column.decoded() if isinstance(column, Coded) else to_array(column).copy()


def has_repeats(column: Any) -> bool:
    if is_a(column, "polars", "Series") and str(column.dtype) == "String":
        return bool(column.n_unique() < len(column))
    if is_a(column, "pandas", "Series") and column.dtype.kind == "O":
        return not column.is_unique
    ids = _own_ids(column)
    if ids.dtype.kind in "iu":
        return not ((ids[1:] > ids[:-1]).all() or np.diff(np.sort(ids)).all())
    return len(code(ids).values) < len(ids)


def _ids(inputs: Inputs) -> Array:
    ids = _own_ids(inputs.ids)
    if has_repeats(inputs.ids):
        coded = code(ids)
        repeated = np.ones(len(ids), bool)
        repeated[np.unique(coded.codes, return_index=True)[1]] = False
        examples = quoted(dict.fromkeys(coded.take(repeated).decoded()[:100]), 3)
        way_out = (
            f"Give each row its own id. For rows that share a subject, use {option('cluster')}."
        )
        raise inputs.fault(repeated, f"An id ({examples}) is repeated", way_out)
    return ids


def _cluster(inputs: Inputs, kept: Array | None) -> Coded:
    cluster = grouping(inputs.cluster, inputs.from_file)
    if None in cluster.values:
        missing = cluster.codes == cluster.values.index(None)
        if (missing := missing if kept is None else missing & kept).any():
            raise inputs.fault(missing, "cluster is missing", "Give every row its cluster.")
    return cluster
