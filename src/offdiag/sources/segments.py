"""A column that rows are broken down by. Measurements are cut into ranges."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from offdiag.errors import InputError, option
from offdiag.sources.coding import code, merged
from offdiag.sources.containers import is_a, to_numbers
from offdiag.sources.spelling import read_values
from offdiag.tally.rows import Coded
from offdiag.types import Array

Bins = int | Sequence[float] | None

MOST_UNBINNED = 20
USUAL_BINS = 5
_A_CODE = re.compile(r"(^|[\W_]|[a-z](?=I))(?i:id|code|zip|key|number|no)$")


def grouping(column: Any, from_file: bool) -> Coded:
    """A column whose values group rows. In a file they are spelled as labels are."""
    coded = code(column)
    if not from_file:
        return coded
    return merged(coded.codes, read_values(coded.values), coded.declared_order)


def segment_column(
    name: str, column: Any, from_file: bool, bins: Bins, repeats: Array | None = None
) -> Coded:
    """`bins` is how many equal parts, or their edges, or 0 for one segment a value.

    By default, numbers with many values are cut into fifths, unless the name says they are codes.
    """
    if isinstance(bins, int) and not 0 <= bins <= 10_000:
        raise InputError(f"{option('bins')} must be from 0 to 10,000, or a list of edges.")
    if isinstance(bins, int) and not bins or (bins is None and _A_CODE.search(name)):
        return grouping(column, from_file)
    numbers = _plain_numbers(column, from_file)
    if numbers is None:
        coded = grouping(column, from_file)
        if coded.declared_order or not all(
            type(v) in (int, float, type(None)) for v in coded.values
        ):
            return coded
        numbers = np.array(coded.values, float)[coded.codes]
    known = np.isfinite(numbers)
    few = all(len(np.unique(part)) <= MOST_UNBINNED for part in (numbers[:2000], numbers))
    if not known.any() or (few and bins is None):
        return grouping(column, from_file)
    edges = bin_edges(numbers, bins, repeats)
    codes = np.where(np.isnan(numbers), len(edges) + 1, edges.searchsorted(numbers))
    return Coded(codes.astype(np.uint16), [*_ranges(edges), None])


def bin_edges(numbers: Array, bins: Bins, repeats: Array | None) -> Array:
    if bins is None or isinstance(bins, int):
        known = np.isfinite(numbers)
        shares = np.linspace(0, 1, (bins or USUAL_BINS) + 1)[1:-1] - 1e-12  # Despite rounding.
        weights = None if repeats is None else repeats[known]
        edges = np.quantile(numbers[known], shares, method="inverted_cdf", weights=weights)
        edges = _rounded(edges, float(np.ptp(numbers[known])))
    else:
        edges = to_numbers(list(bins), "bins")
    return np.unique(edges[np.isfinite(edges)])


def _plain_numbers(column: Any, from_file: bool) -> Array | None:
    """The quick way for measurements, which have too many distinct values to look at each."""
    if from_file and is_a(column, "polars", "Series") and str(column.dtype) == "String":
        numbers = column.cast(float, strict=False)
        padded = column.str.contains(r"^0\d").any()
        return (
            numbers.to_numpy()
            if numbers.null_count() == column.null_count() and not padded
            else None
        )
    kind = getattr(column, "dtype", None)
    numeric = (
        kind.is_numeric()
        if is_a(column, "polars", "Series")
        else getattr(kind, "kind", "O") in "iuf"
    )  # type: ignore[union-attr]
    return to_numbers(column, "by").astype(float) if numeric else None


def _rounded(edges: Array, span: float) -> Array:
    """With few digits, so that a segment's name says exactly where it ends."""
    gaps = np.diff(np.unique(edges))
    step = gaps.min() if len(gaps) else span
    return np.round(edges, 1 - int(np.floor(np.log10(step)))) if step > 0 else edges


def _ranges(edges: Array) -> list[str]:
    names = [np.format_float_positional(edge, trim="-") for edge in edges]
    inner = [f"over {low} to {high}" for low, high in pairwise(names)]
    return [f"up to {names[0]}", *inner, f"over {names[-1]}"] if names else ["all"]
