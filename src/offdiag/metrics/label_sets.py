"""Metrics of multi-label rows. Here `Counts` has an entry for each row, summed over the labels."""

from offdiag.metrics.counts import Counts
from offdiag.metrics.registry import metric
from offdiag.types import Array


@metric("label_sets", "exact_match")
def subset_accuracy(row: Counts) -> Array:
    """The share of multi-label rows with every label right."""
    return row.fp + row.fn == 0  # type: ignore[no-any-return]


@metric("label_sets", better="lower", title="Hamming loss")
def hamming_loss(row: Counts) -> Array:
    """The share of wrong yes-or-no decisions, over all rows and labels."""
    return (row.fp + row.fn) / row.total  # type: ignore[no-any-return]
