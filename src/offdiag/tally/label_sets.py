"""The tally of multi-label rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from offdiag.kernels.pairs import count_pairs
from offdiag.tally.groups import deal
from offdiag.tally.labels import positions, union
from offdiag.tally.rows import Rows
from offdiag.types import Array, Label

GROUPS = 64


@dataclass(frozen=True)
class LabelSetTally:
    """A 2x2 table for each label, and how many labels each row got right and wrong.

    A row's labels are not independent, so the tables are kept for groups of rows, whose spread
    gives the intervals.
    """

    labels: tuple[Label, ...]
    outcomes: Array
    """TP, FP and FN, as (3, labels, groups)."""
    group_totals: Array
    squares: Array | None
    """Squared sampling weights of TP, FP and FN, as (3, labels)."""
    patterns: Array
    """The distinct (TP, FP, FN) of single rows, as (3, patterns)."""
    pattern_weights: Array
    """Each pattern's weight and squared weight, as (2, patterns)."""

    @classmethod
    def of(cls, rows: Rows) -> Self:
        assert rows.predicted is not None
        size, group = len(rows.labels), deal(rows, GROUPS)
        outcomes, squares = np.zeros((3, size, GROUPS)), np.zeros((3, size))
        for label, (actual, predicted) in enumerate(zip(rows.actual, rows.predicted, strict=True)):
            cell = actual.view(np.uint8) * np.uint8(2) + predicted.view(np.uint8)
            pairs = count_pairs(cell, group, (4, GROUPS), rows.weights, rows.squares)
            table = np.bincount(pairs.keys, pairs.totals, 4 * GROUPS).reshape(4, GROUPS)
            outcomes[:, label] = table[[3, 1, 2]]
            if pairs.squares is not None:
                squares[:, label] = np.bincount(pairs.keys // GROUPS, pairs.squares, 4)[[3, 1, 2]]
        weights = np.stack([rows.mass, rows.mass if rows.squares is None else rows.squares])
        totals = np.bincount(group, rows.weights, GROUPS).astype(float)
        sampled = None if rows.squares is None else squares
        return cls(rows.labels, outcomes, totals, sampled, *_distinct(row_outcomes(rows), weights))

    def __add__(self, other: "LabelSetTally") -> "LabelSetTally":
        labels = union(self.labels, other.labels)
        outcomes, squares = np.zeros((3, len(labels), GROUPS)), np.zeros((3, len(labels)))
        totals = np.zeros(GROUPS)
        for part in (self, other):
            at, turn = positions(part.labels, labels), int(totals.argmin())  # Fill groups evenly.
            outcomes[:, at] += np.roll(part.outcomes, turn, axis=2)
            totals += np.roll(part.group_totals, turn)
            squares[:, at] += part.outcomes.sum(axis=2) if part.squares is None else part.squares
        patterns = np.hstack([self.patterns, other.patterns])
        weights = np.hstack([self.pattern_weights, other.pattern_weights])
        sampled = None if self.squares is None and other.squares is None else squares
        return LabelSetTally(labels, outcomes, totals, sampled, *_distinct(patterns, weights))


def row_outcomes(rows: Rows) -> Array:
    """Each row's TP, FP and FN over its labels, as (3, rows)."""
    assert rows.predicted is not None
    tables = rows.actual & rows.predicted, rows.predicted, rows.actual
    narrow = np.min_scalar_type(len(rows.labels))
    tp, predicted, actual = (table.view(np.uint8).sum(axis=0, dtype=narrow) for table in tables)
    return np.stack([tp, predicted - tp, actual - tp])


def _distinct(patterns: Array, weights: Array) -> tuple[Array, Array]:
    base = int(patterns.max()) + 1
    first = patterns[0].astype(np.int64) * base + patterns[1]
    pairs = count_pairs(first, patterns[2], (base * base, base), weights[0], weights[1])
    assert pairs.squares is not None
    distinct = np.stack(np.unravel_index(pairs.keys, (base, base, base)))
    return distinct, np.stack([pairs.totals, pairs.squares])
