"""The actual and the predicted column as codes, with each label spelled one way."""

from collections.abc import Mapping
from dataclasses import replace
from operator import is_
from typing import Any

from offdiag.kernels.runtime import in_threads
from offdiag.sources.classes import Names, as_labels, as_list
from offdiag.sources.coding import code, merged, occurring
from offdiag.sources.containers import shape_of
from offdiag.sources.inputs import Options
from offdiag.sources.spelling import read_labels, read_typed_labels, trimmed_values
from offdiag.tally.rows import Coded
from offdiag.types import Array, Label


def coded_sides(
    columns: list[Any], options: Options, names: Names, from_file: bool, complete: bool
) -> list[Coded]:
    """The actual column comes first."""
    sides = in_threads(code, columns, rows=2 * shape_of(columns[0])[0])
    values = [side.values for side in sides]
    declared = set() if options.classes is None else set(map(str, as_list(options.classes)))
    ignore_case = options.ignore_case
    if ignore_case is None and len(set(map(str.casefold, declared))) < len(declared):
        ignore_case = False  # The list of classes tells two spellings apart.
    if from_file:
        spelled = _names_as_numbers(read_labels(values, ignore_case, declared), names)
    elif complete or ignore_case:
        spelled = read_typed_labels(values, ignore_case, declared)
    else:
        spelled = [trimmed_values(column, declared) for column in values]
    return [_respelled(side, labels) for side, labels in zip(sides, spelled, strict=True)]


def labels_of(side: Coded | None, kept: Array | None = None) -> list[Label]:
    """The labels that the kept rows have."""
    if side is not None and kept is not None:
        side = occurring(replace(side, codes=side.codes[kept]))
    return [value for value in side.values if value is not None] if side else []


def _respelled(side: Coded, labels: list[Any]) -> Coded:
    if all(map(is_, labels, side.values)):
        return side
    known = [label for label in labels if label is not None]
    respelling = dict(zip(side.values, labels, strict=True))
    order = trimmed_values([respelling.get(v, v) for v in side.declared_order or []], set(known))
    order = as_labels([label for label in order if label is not None], known) if order else []
    return merged(side.codes, labels, list(dict.fromkeys(order)) or None)


def _names_as_numbers(columns: list[list[Any]], names: Names) -> list[list[Any]]:
    """Where one column has a class's name and the other its number, use the numbers."""
    if not names or not any(str(label).isdigit() for column in columns for label in column):
        return columns
    pairs = names.items() if isinstance(names, Mapping) else enumerate(names)
    both_ways = [(str(a), str(b)) for pair in pairs for a, b in (pair, pair[::-1])]
    number = {name: digits for name, digits in both_ways if digits.isdigit() and not name.isdigit()}
    return read_labels([[number.get(label, label) for label in side] for side in columns], False)
