"""What each outcome costs, as a table by label."""

import os
import re
from collections.abc import Iterable, Mapping
from functools import cache
from itertools import product
from typing import Any

import numpy as np

from offdiag.core.labels import as_number, classes_among, find_label
from offdiag.errors import InputError, option
from offdiag.io.matrices import labelled_table
from offdiag.types import Array, Label
from offdiag.wording import listing, quoted

MOST_CLASSES = 5000  # The table then takes 200 MB.
OUTCOMES = {"tn": (0, 0), "fp": (0, 1), "fn": (1, 0), "tp": (1, 1)}
_NUMBER = (int, float, np.integer, np.floating)

Entries = Iterable[tuple[Any, Any]]
"""Each a pair (actual, predicted) with its cost."""


def cost_table(
    costs: object, labels: tuple[Label, ...], names: Mapping[Label, str], positive: Label | None
) -> Array:
    """Make the table of costs by [actual, predicted]. By default an error costs 1, and a hit 0."""
    if len(labels) > MOST_CLASSES:
        raise InputError(
            f"Costs take at most {MOST_CLASSES:,} classes, and there are {len(labels):,}."
        )
    if isinstance(costs, str) and "=" in costs and not os.path.exists(costs):
        costs = _typed(costs)
    position = cache(lambda key: find_label(key, labels, names))
    table = 1 - np.eye(len(labels))
    for cell, cost in _entries(costs, labels, positive):
        if not isinstance(cell, tuple) or len(cell) != 2 or not isinstance(cost, _NUMBER):
            raise InputError(
                f"A cost is a number for a pair (actual, predicted), not {cell!r}: {cost!r}."
            )
        if not -1e100 < cost < 1e100:
            raise InputError("Every cost must be a finite number.")
        table[position(cell[0]), position(cell[1])] = cost
    return table


def _entries(costs: object, labels: tuple[Label, ...], positive: Label | None) -> Entries:
    if not isinstance(costs, Mapping):
        return _from_table(costs, labels)
    if all(isinstance(row, Mapping) for row in costs.values()):
        return [((a, p), cost) for a, row in costs.items() for p, cost in row.items()]
    if any(isinstance(key, tuple) for key in costs):
        return list(costs.items())
    return _by_outcome(costs, labels, positive)


def _typed(text: str) -> dict[str, float]:
    costs = {}
    for part in re.split(r"[,;]\s*|(?<=\d)\s+(?=[a-zA-Z])", text.strip()):
        key, _, value = (piece.strip() for piece in part.partition("="))
        number = as_number(value)
        if number is None or isinstance(number, bool) or key.lower() in costs:
            raise InputError(
                f"Cannot read the costs {text[:80]!r}. Write them as fp=1,fn=10, or name a file."
            )
        costs[key.lower()] = float(number)
    return costs


def _by_outcome(
    costs: Mapping[object, object], labels: tuple[Label, ...], positive: Label | None
) -> Entries:
    classes = classes_among(labels)
    if unknown := [key for key in costs if str(key).lower() not in OUTCOMES]:
        raise InputError(f"There is no outcome {quoted(unknown)}. Costs are for fp, fn, tp and tn.")
    if len(classes) != 2:
        raise InputError(
            f"Costs for fp and fn need two classes, and there are {len(classes)}. Give a table "
            "of costs, with a row for each actual class and a column for each predicted one."
        )
    if positive is None:
        choices = listing((option("positive", label) for label in classes), last="or")
        raise InputError(
            f"Which errors are false positives depends on the positive class. Pass {choices}."
        )
    pair = [classes[classes[0] == positive], positive]
    cells = {str(key).lower(): cost for key, cost in costs.items()}
    entries = [
        ((pair[OUTCOMES[key][0]], pair[OUTCOMES[key][1]]), cost) for key, cost in cells.items()
    ]
    if len(labels) > 2:  # No answer costs what the wrong answer would.
        entries += [
            ((label, labels[-1]), cells.get(key, 1))
            for label, key in zip(pair, ("fp", "fn"), strict=True)
        ]
    return entries


def _from_table(costs: object, labels: tuple[Label, ...]) -> Entries:
    table = labelled_table(costs).with_typed_labels()
    values, side, top = table.numbers, table.side or table.top, table.top or table.side
    if not side:
        side = top = list(classes_among(labels))
        if side != list(range(len(side))):
            raise InputError(
                "Label the rows (actual) and columns (predicted) of the costs with the classes "
                f"{quoted(side)}, as a dict of dicts, a data frame or a CSV file does."
            )
    if values.shape != (len(side), len(top)):
        raise InputError(f"The costs have shape {values.shape}, but there are {len(side)} classes.")
    if len(set(side)) < len(side) or len(set(top)) < len(top):
        raise InputError("Each row and each column of the costs needs its own class.")
    if table.rows == "predicted":
        values, side, top = values.T, top, side
    return zip(product(side, top), values.ravel().tolist(), strict=True)
