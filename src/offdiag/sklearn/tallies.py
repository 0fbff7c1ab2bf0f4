"""Reduce actual and predicted labels to counts, for one label a row or for sets of labels."""

from __future__ import annotations

from dataclasses import dataclass
from typing import cast

import numpy as np

from offdiag.core.matrix import ConfusionMatrix
from offdiag.core.rows import Coded
from offdiag.errors import InputError
from offdiag.metrics.counts import Cells, Counts
from offdiag.sklearn.inputs import (
    Indicators,
    positions_in,
    read_label_list,
    read_target,
    read_weights,
    rows_of,
    sort_labels,
)
from offdiag.types import Array, ArrayLike, Label
from offdiag.validate.counting import count_directly
from offdiag.wording import quoted


@dataclass
class Classes:
    """The counts of rows that have one class each. A sweep adds an axis of thresholds."""

    labels: list[Label]
    counts: Counts
    weights: Array | None = None
    actual_labels: list[Label] | None = None
    """The labels in `y_true`. The counts do not show one whose rows all have weight 0."""

    def per_label(self, labels: list[Label] | None = None) -> Counts:
        """Count each label against the rest. One that never occurs has only true negatives."""
        if labels is None:
            return self.counts
        place = {label: position for position, label in enumerate(self.labels)}
        chosen = np.array([place.get(label, -1) for label in labels], int)
        counts = self.counts[chosen]
        if absent := [at for at, label in enumerate(labels) if label not in place]:
            sort_labels([self.labels[0], *labels])  # "1" for 1 is a slip, not an absent class.
            counts.tp[absent] = counts.fp[absent] = counts.fn[absent] = 0
            counts.tn[absent] = self.counts.rows
        return counts

    def per_row(self, labels: list[Label] | None = None) -> Counts:
        """Refuse, since only a multi-label row has counts of its own."""
        raise InputError("A value for each sample needs multi-label tables of 0 and 1.")

    def within(self, labels: ArrayLike | None) -> Counts:
        """The matrix of these labels alone, in their order, without the rows that have others."""
        if labels is None:
            return self.counts
        labels = read_label_list(labels)
        place = {label: position for position, label in enumerate(labels)}
        actual, predicted, counts = self.counts.cells
        present = self.actual_labels or [self.labels[at] for at in np.unique(actual)]
        if not any(label in place for label in present):
            raise InputError(f"labels must name a class of y_true, which has {quoted(present)}.")
        moved = np.array([place.get(label, -1) for label in self.labels])
        kept = (moved[actual] >= 0) & (moved[predicted] >= 0)
        cells = Cells(moved[actual[kept]], moved[predicted[kept]], counts[kept])
        return Counts.from_cells(cells, len(labels))


@dataclass
class LabelSets:
    """Multi-label rows. Labels are column positions, and sparse tables stay sparse."""

    actual: Indicators
    predicted: Indicators
    weights: Array | None

    @property
    def labels(self) -> list[Label]:
        """The positions of the columns."""
        return list(range(self.actual.shape[1]))

    def per_label(self, labels: list[Label] | None = None) -> Counts:
        """Count each label's outcomes over the rows."""
        mass = np.ones(self.actual.shape[0]) if self.weights is None else self.weights * 1.0
        actual, predicted = self._columns(labels)
        return _along_rows(actual.T, predicted.T, mass)

    def per_row(self, labels: list[Label] | None = None) -> Counts:
        """Count each row's outcomes over the labels."""
        actual, predicted = self._columns(labels)
        return _along_rows(actual, predicted, np.ones(actual.shape[1]))

    def _columns(self, labels: list[Label] | None) -> tuple[Indicators, Indicators]:
        if labels is None:
            return self.actual, self.predicted
        if unknown := set(labels) - set(self.labels):
            last = len(self.labels) - 1
            raise InputError(f"labels must be columns from 0 to {last}, not {quoted(unknown)}.")
        chosen = np.array(labels, int)
        return self.actual[:, chosen], self.predicted[:, chosen]


def _along_rows(actual: Indicators, predicted: Indicators, mass: Array) -> Counts:
    """The outcomes in each row of two tables, where each column has a weight."""
    tp, present, flagged = (
        np.einsum("ij,j", table, mass) if isinstance(table, np.ndarray) else table @ mass
        for table in (actual * predicted, actual, predicted)
    )
    return Counts.from_errors(tp, (flagged - tp).clip(0), (present - tp).clip(0), mass.sum())


def count_rows(
    y_true: ArrayLike | Classes, y_pred: ArrayLike, sample_weight: ArrayLike | None
) -> Classes | LabelSets:
    """Check and count the rows. A sweep passes its counts as `y_true`, and they pass through."""
    if isinstance(y_true, Classes):
        return y_true
    if sample_weight is None and (matrix := count_directly(y_true, y_pred)):
        return Classes(list(matrix.labels), _counts(matrix))
    actual, predicted = read_target(y_true, "y_true"), read_target(y_pred, "y_pred")
    rows = rows_of(actual)
    if rows != rows_of(predicted):
        raise InputError(f"y_true has {rows:,} rows, but y_pred has {rows_of(predicted):,}.")
    weights = read_weights(sample_weight, rows)
    if isinstance(actual, Coded) and isinstance(predicted, Coded):
        labels = sort_labels(actual.values + predicted.values)
        codes = positions_in(actual, labels), positions_in(predicted, labels)
        matrix = ConfusionMatrix.from_cells(tuple(labels), *codes, weights)
        return Classes(labels, _counts(matrix), weights, actual.values)
    if isinstance(actual, Coded) or isinstance(predicted, Coded) or actual.shape != predicted.shape:
        raise InputError("y_true and y_pred must both be labels, or be tables of one shape.")
    if isinstance(actual, np.ndarray) != isinstance(predicted, np.ndarray):
        sparse = type(predicted if isinstance(actual, np.ndarray) else actual)
        actual, predicted = sparse(actual), sparse(predicted)
    return LabelSets(actual, predicted, weights)


def count_classes(y_true: ArrayLike, y_pred: ArrayLike, sample_weight: ArrayLike | None) -> Classes:
    """As `count_rows`, for the metrics that refuse multi-label tables."""
    tally = count_rows(y_true, y_pred, sample_weight)
    if isinstance(tally, LabelSets):
        raise InputError("This metric needs one label for each row, not tables of indicators.")
    return tally


def _counts(matrix: ConfusionMatrix) -> Counts:
    """Every label is a class here, even one spelt as our column of missing predictions."""
    return Counts.from_cells(Cells(*matrix.cells), len(matrix.labels))


def number(value: Array | float) -> float:
    """Convert a result to a float, unless it is a sweep's array of one value a threshold."""
    return cast(float, value) if getattr(value, "ndim", 0) else float(value)
