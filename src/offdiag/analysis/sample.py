"""The counts of an evaluation, and what tells how much they would vary."""

from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import NamedTuple

import numpy as np

from offdiag.analysis import resampling
from offdiag.analysis.resampling import Draws, typical
from offdiag.metrics.counts import Cells, Counts
from offdiag.tally.label_sets import LabelSetTally
from offdiag.tally.matrix import ConfusionMatrix
from offdiag.tally.rows import Rows
from offdiag.types import Array


class Groups(NamedTuple):
    """Counts with a last axis of groups of whole clusters: each alone, and all but each."""

    alone: Counts
    left_out: Counts


@dataclass(frozen=True)
class Sample:
    counts: Counts
    squares: Counts | None
    """The outcomes of squared sampling weights."""
    matrix: ConfusionMatrix | None = None
    label_sets: LabelSetTally | None = None
    clustered_rows: Rows | None = None
    most_groups: int = resampling.MOST_GROUPS

    @classmethod
    def of_matrix(cls, matrix: ConfusionMatrix, clustered_rows: Rows | None) -> "Sample":
        squares = None if matrix.squares is None else Counts.of(matrix, matrix.squares)
        counts = Counts.of(matrix)
        cells = len(counts.cells.counts) + len(matrix.labels)
        groups = min(max((1 << 22) // cells, 16), resampling.MOST_GROUPS)
        return cls(counts, squares, matrix, None, clustered_rows, groups)

    @classmethod
    def of_label_sets(cls, tally: LabelSetTally, clustered_rows: Rows | None) -> "Sample":
        total, squared = tally.pattern_weights.sum(axis=1)
        counts = _from_errors(tally.outcomes.sum(axis=2), total)
        squares = None if tally.squares is None else _from_errors(tally.squares, squared)
        return cls(counts, squares, None, tally, clustered_rows)

    @cached_property
    def row_weights(self) -> Counts:
        """The weight that one more row of each outcome would probably have."""
        counts, squares = self.counts, self.squares
        if squares is None:
            return counts.map(np.ones_like)
        overall = typical(counts.total, squares.total, 1.0)
        own = typical(counts.actual, squares.actual, overall)
        others = typical(counts.fp + counts.tn, squares.fp + squares.tn, overall)
        return Counts(own, others, own, others)

    @cached_property
    def class_rows(self) -> Array:
        """How many equal rows each class's actual rows are worth."""
        return np.asarray(self.counts.actual / self.row_weights.tp)

    @cached_property
    def draws(self) -> Draws:
        if self.matrix is None:
            return resampling.outcome_draws(self.counts, self.squares, self.row_weights)
        return resampling.matrix_draws(self.matrix, self.counts, self.row_weights.tp)

    @cached_property
    def class_draws(self) -> Draws:
        """With Jeffreys' half a row in each outcome, since a class stands alone here."""
        smoothed = partial(resampling.with_imagined_rows, row_weights=self.row_weights, rows=0.5)
        return cache(
            lambda: [(own, smoothed(own, batch=i)) for i, (own, _) in enumerate(self.draws())]
        )

    @cached_property
    def groups(self) -> Groups:
        if self.label_sets is None:
            assert self.clustered_rows is not None
            cells = resampling.group_cells(self.clustered_rows, self.most_groups)
            rest = Cells(cells.actual, cells.predicted, _all_but_each(cells.counts))
            shape = len(self.counts.tp), self.counts.unanswered
            return Groups(Counts.from_cells(cells, *shape), Counts.from_cells(rest, *shape))
        used = self.label_sets.group_totals > 0
        errors, totals = self.label_sets.outcomes[..., used], self.label_sets.group_totals[used]
        left_out = _from_errors(_all_but_each(errors), _all_but_each(totals))
        return Groups(_from_errors(errors, totals), left_out)

    def dependent(self, per_class: bool) -> bool:
        """Whether counts go together: rows in a cluster do, and so do the labels of one row."""
        return self.clustered_rows is not None or (self.label_sets is not None and not per_class)

    def two_by_two(self) -> list[ConfusionMatrix]:
        """Each label's table against the rest."""
        actual, predicted, counts = self.counts.both_classes().cells
        counts = counts.astype(np.int64) if self.squares is None else counts
        return [
            ConfusionMatrix.from_cells((False, True), actual, predicted, own) for own in counts.T
        ]

    def in_groups(self, most: int) -> "Sample":
        return replace(self, most_groups=most)


def _from_errors(errors: Array, total: Array) -> Counts:
    return Counts.from_errors(errors[0], errors[1], errors[2], total)


def _all_but_each(table: Array) -> Array:
    return np.asarray(table.sum(axis=-1, keepdims=True) - table)
