"""Sets of labels, or tables of 0s and 1s, as a boolean table of (labels, rows) for each side."""

from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, Self

import numpy as np

from offdiag.errors import InputError, option
from offdiag.kernels.ranks import transposed
from offdiag.sources.classes import as_labels, as_list, ordered
from offdiag.sources.coding import code
from offdiag.sources.containers import is_missing, is_nested, shape_of, to_array, to_numbers
from offdiag.sources.inputs import Inputs, Options
from offdiag.sources.layout import holds_lists, holds_words
from offdiag.sources.one_hot import repeats_within_rows
from offdiag.sources.plausibility import check_types
from offdiag.sources.printed import split_sets
from offdiag.sources.scores import any_in
from offdiag.sources.sides import coded_sides, labels_of
from offdiag.tally.labels import natural_order, positions
from offdiag.tally.rows import Coded
from offdiag.types import Array, Label

MOST_DECISIONS = 2_000_000_000  # Rows times labels; each takes a byte for each side.


@dataclass(frozen=True)
class Indicators:
    labels: tuple[Label, ...]
    tables: list[Array]
    """Actual, then predicted if there is one."""
    gaps: dict[str, Array | None]
    columns: tuple[Label, ...] = ()
    """The labels in their own order, if they came as columns. Scores go with them."""

    def among(self, labels: tuple[Label, ...]) -> Self:
        """With these labels in this order. No row has one that is new."""
        if labels == self.labels:
            return self
        own = {label: position for position, label in enumerate(self.labels)}
        rows = [own.get(label, -1) for label in labels]
        padded = (np.vstack([table, np.zeros(table.shape[1], bool)]) for table in self.tables)
        return replace(self, labels=labels, tables=[table[rows] for table in padded])


def read_indicators(inputs: Inputs, options: Options, complete: bool) -> Indicators:
    sides = {"actual": inputs.actual, "predicted": inputs.predicted}
    sides = {role: side for role, side in sides.items() if side is not None}
    listed = None if options.classes is None else as_list(options.classes)
    if all(map(_may_be_indicators, sides.values())):
        return _from_tables(inputs, sides, listed)
    for role, side in sides.items():
        if _may_be_indicators(side) and repeats_within_rows(to_numbers(side, role)):
            raise InputError(
                f"{role} is a table of 0s and 1s, but the other side holds labels. "
                "Give both as tables, or both as sets."
            )
    return _from_sets(inputs, options, sides, listed, complete)


def _may_be_indicators(side: Any) -> bool:
    """Rows of equal length are not, if they hold words or could be lists of numbered labels."""
    if len(shape_of(side)) != 2 or not side.size or holds_words(side):
        return False
    return side.dtype.kind not in "iu" or side.max() <= 1 or repeats_within_rows(side)


def _from_tables(inputs: Inputs, sides: dict[str, Any], listed: list[Any] | None) -> Indicators:
    width = inputs.actual.shape[1]
    tables, gaps = [], {}
    for role, side in sides.items():
        if side.shape[1] != width:
            raise InputError(f"actual has {width} labels, but {role} has {side.shape[1]}.")
        table, gaps[role] = _ones(inputs, role, side)
        tables.append(transposed(table))
    own = tuple(as_list(inputs.label_names or listed or range(width)))
    if len(own) != width or len(set(own) - {None}) != width:
        raise InputError(
            f"There are {width} columns, and each needs its own label in {option('classes')}."
        )
    labels = ordered(own, listed and as_labels(listed, own), own)
    return Indicators(own, tables, gaps, columns=own).among(labels)


def _ones(inputs: Inputs, role: str, table: Array) -> tuple[Array, Array | None]:
    """Where the table has its 1s, and the rows in which a value is missing."""
    table = table if table.dtype.kind in "biu" else to_numbers(table, role)
    ones = table == 1
    if np.count_nonzero(ones) == np.count_nonzero(table):
        return ones, None
    missing = np.isnan(table)
    if (other := ~ones & ~missing & (table != 0)).any():
        raise inputs.fault(
            any_in(other, axis=1),
            f"{role} must hold 0s and 1s, but holds values such as {table[other][0]:g}",
            f"Pass a model's numbers as {option('probabilities')} or {option('logits')}.",
        )
    return ones, any_in(missing, axis=1)


def _from_sets(
    inputs: Inputs,
    options: Options,
    sides: dict[str, Any],
    listed: list[Any] | None,
    complete: bool,
) -> Indicators:
    cells = [_cells(role, side) for role, side in sides.items()]
    sets = split_sets([side.values for side in cells], empty_is_set=inputs.from_file)
    flat = [list(chain.from_iterable(cell for cell in side if cell)) for side in sets]
    members = coded_sides(flat, options, None, inputs.from_file, complete)
    seen = [labels_of(side) for side in members]
    check_types(seen[0], list(chain(*seen[1:])), inputs.from_file)
    found = natural_order(set(chain(*seen)))
    labels = ordered(found, listed and as_labels(listed, found), [])
    _check_size(len(cells[0].codes), len(labels))
    tables = [
        _table(own_sets, own_members, labels)[:, side.codes]
        for side, own_sets, own_members in zip(cells, sets, members, strict=True)
    ]
    gaps: dict[str, Array | None] = {r: table[-1] for r, table in zip(sides, tables, strict=True)}
    return Indicators(labels, [np.ascontiguousarray(table[:-1]) for table in tables], gaps)


def _cells(role: str, side: Any) -> Coded:
    """Each distinct cell: a collection of labels, one label, or text that lists some."""
    if not holds_lists(side) and len(shape_of(side)) == 1:
        return code(side)
    cells = [to_array(c).tolist() if hasattr(c, "ndim") else c for c in side.tolist()]
    if not all(is_missing(cell) or (is_nested(cell) and type(cell) is not dict) for cell in cells):
        raise InputError(f"Each row of {role} must be a set or a list of labels.")
    return Coded(np.arange(len(cells)), [None if is_missing(cell) else cell for cell in cells])


def _table(sets: list[Any], members: Coded, labels: tuple[Label, ...]) -> Array:
    """Which labels each set has. A last row marks the sets that are missing, or miss a label."""
    table = np.zeros((len(labels) + 1, len(sets)), bool)
    among: list[Any] = [*labels, None]
    owners = np.repeat(np.arange(len(sets)), [len(cell or ()) for cell in sets])
    table[positions(members.values, among)[members.codes], owners] = True
    table[-1] |= [cell is None for cell in sets]
    return table


def _check_size(rows: int, labels: int) -> None:
    if rows * labels > MOST_DECISIONS:
        raise InputError(
            f"{rows:,} rows of {labels:,} labels are past the limit of {MOST_DECISIONS:,} "
            "decisions. Add them in batches to an Accumulator."
        )
