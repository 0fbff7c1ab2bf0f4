"""Rows with any number of labels each, from indicator tables or sets of labels."""

from itertools import chain
from typing import Any

import numpy as np

from offdiag.errors import InputError, option
from offdiag.kernels.ranks import transposed
from offdiag.sources import classes as settle
from offdiag.sources import scores as numbers
from offdiag.sources.coding import code
from offdiag.sources.containers import is_missing, shape_of, to_array, to_numbers
from offdiag.sources.extras import extra_columns
from offdiag.sources.inputs import Checked, Inputs, Options, Reading
from offdiag.sources.layout import holds_sets
from offdiag.sources.screening import screen
from offdiag.sources.spelling import read_labels
from offdiag.tally.labels import find_label, natural_order, positions
from offdiag.tally.rows import Rows, Scores
from offdiag.types import Array, Label

MOST_DECISIONS = 2_000_000_000  # Rows times labels; each takes a byte for each side.


def check_multi_label(inputs: Inputs, options: Options) -> Checked:
    if inputs.kind == "confidence" or options.missing == "wrong":
        raise InputError(
            f"Multi-label rows take neither {option('confidence')} nor {option('missing', 'wrong')}."
        )
    sides = {"actual": inputs.actual, "predicted": inputs.predicted}
    sides = {role: side for role, side in sides.items() if side is not None}
    listed = None if options.classes is None else settle.as_list(options.classes)
    read = _from_indicators if all(map(_is_table, sides.values())) else _from_sets
    labels, tables, gaps = read(inputs, options, sides, listed)
    columns, ends = None, (0.0, 0.0)
    if inputs.scores is not None:
        columns = numbers.own_columns(inputs.scores)
        if read is _from_sets or inputs.score_names:
            if read is _from_indicators and not numbers.named_classes(
                inputs.score_names or [], labels
            ):
                scored = (
                    list(labels)
                    if inputs.label_names or listed
                    else settle.as_list(inputs.score_names)
                )
                labels = tuple(scored)
            else:
                scored = numbers.column_classes(
                    len(columns), inputs.score_names, labels, listed and list(labels), [], {}
                )[0]
            if len(scored) == len(columns):
                tables = [_rearranged(table, labels, tuple(scored)) for table in tables]
                labels = tuple(scored)
        if len(columns) != len(labels):
            raise InputError(
                f"There are {len(labels)} labels, but {len(columns)} columns of {inputs.kind}."
            )
        ends = numbers.extremes(columns)
        gaps[inputs.kind] = np.isnan(columns).any(axis=0) if np.isnan(ends[0]) else None
    screening = screen(inputs, options, None, gaps)
    if columns is not None:
        numbers.check_range(inputs, columns, ends, screening.kept, exclusive=False)
    names = settle.attach_names(settle.load_names(options.names), labels, listed is not None)
    if options.ignore is not None:
        gone = {find_label(key, labels, names) for key in settle.as_list(options.ignore)}
        stay = [position for position in range(len(labels)) if position not in gone]
        labels, tables = tuple(labels[i] for i in stay), [table[stay] for table in tables]
        columns = None if columns is None else columns[stay]
    if not labels:
        raise InputError("No row has any label, so there is nothing to evaluate.")
    rows = Rows(
        labels,
        tables[0],
        tables[1] if len(tables) > 1 else None,
        None if columns is None else Scores(inputs.kind, columns, labels),
        input_length=tables[0].shape[1],
        **extra_columns(inputs, options, screening.kept),
    )
    rows = rows if screening.kept is None else rows.take(screening.kept.nonzero()[0])
    positive = (
        None if options.positive is None else labels[find_label(options.positive, labels, names)]
    )
    return Checked(rows, names, positive, None, Reading(dropped=screening.dropped))


Tables = tuple[tuple[Label, ...], list[Array], dict[str, Array | None]]


def _is_table(side: Any) -> bool:
    """Rows of equal length are indicators, unless they hold other whole numbers or words."""
    if len(shape_of(side)) != 2 or not side.size:
        return False
    if side.dtype == object:
        return not any(isinstance(value, str) for value in side[0])
    return side.dtype.kind in "bf" or (
        side.dtype.kind in "iu" and 0 <= side.min() <= side.max() <= 1
    )


def _from_indicators(
    inputs: Inputs, options: Options, sides: dict[str, Any], listed: list[Any] | None
) -> Tables:
    width = inputs.actual.shape[1]
    tables, gaps = [], dict[str, Array | None]()
    for role, side in sides.items():
        if side.shape[1] != width:
            raise InputError(f"actual has {width} labels, but {role} has {side.shape[1]}.")
        if side.dtype.kind in "fO":
            side = to_numbers(side, role)
            gaps[role] = np.isnan(side).any(axis=1)
            if (other := ((side != 0) & (side != 1) & ~np.isnan(side)).any(axis=1)).any():
                way_out = f"Pass fractions as {option('probabilities')} or {option('logits')}."
                raise inputs.fault(
                    other, f"{role} must hold 0s and 1s, but holds something else", way_out
                )
        tables.append(transposed(side == 1))
    own = tuple(settle.as_list(inputs.label_names or listed or range(width)))
    if len(own) != width or len(set(own)) != width:
        raise InputError(
            f"There are {width} columns, and each needs its own label in {option('classes')}."
        )
    labels = settle.ordered(own, listed and settle.as_labels(listed, own), own)
    return labels, [_rearranged(table, own, labels) for table in tables], gaps


def _from_sets(
    inputs: Inputs, options: Options, sides: dict[str, Any], listed: list[Any] | None
) -> Tables:
    members, owners, gaps = [], [], dict[str, Array | None]()
    for role, side in sides.items():
        cells = (
            side.tolist()
            if holds_sets(side) or len(shape_of(side)) == 2
            else [[one] for one in code(side).decoded()]
        )
        gaps[role] = np.fromiter(map(is_missing, cells), bool, len(cells))
        sets = [
            () if is_missing(cell) else to_array(cell).tolist() if hasattr(cell, "ndim") else cell
            for cell in cells
        ]
        if not all(isinstance(cell, list | tuple | set | frozenset) for cell in sets):
            raise InputError(f"Each row of {role} must be a set or a list of labels.")
        owners.append(np.repeat(np.arange(len(sets)), [len(cell) for cell in sets]))
        flat = list(chain.from_iterable(sets))
        members.append(code(flat) if flat else code([None]).take(owners[-1]))
    values = [side.values for side in members]
    values = read_labels(values, options.ignore_case) if inputs.from_file else values
    seen = [[label for label in side if label is not None] for side in values]
    settle.check_types(seen[0], seen[1] if len(seen) > 1 else [], inputs.from_file)
    found = natural_order(set(chain(*seen)))
    labels = settle.ordered(found, listed and settle.as_labels(listed, found), [])
    rows = shape_of(inputs.actual)[0]
    if rows * len(labels) > MOST_DECISIONS:
        raise InputError(
            f"{rows:,} rows of {len(labels):,} labels are past the limit of {MOST_DECISIONS:,} "
            "decisions. Add them in batches to an Accumulator."
        )
    tables = [np.zeros((len(labels) + 1, rows), bool) for _ in members]
    for role, table, side, spelled, owner in zip(
        sides, tables, members, values, owners, strict=True
    ):
        table[positions(spelled, [*labels, None])[side.codes], owner] = True  # type: ignore[list-item]
        gaps[role] = gaps[role] | table[-1]  # type: ignore[operator]
    return labels, [table[:-1] for table in tables], gaps


def _rearranged(table: Array, own: tuple[Label, ...], labels: tuple[Label, ...]) -> Array:
    if own == labels:
        return table
    out = np.zeros((len(labels), table.shape[1]), bool)
    out[positions(own, labels)] = table
    return out
