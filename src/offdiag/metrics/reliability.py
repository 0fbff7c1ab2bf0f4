"""Whether probabilities mean what they say."""

from typing import NamedTuple

import numpy as np

from offdiag.metrics.losses import as_probability
from offdiag.metrics.registry import metric
from offdiag.tally.ranking import Ranking, Sorted
from offdiag.tally.rows import ScoreKind
from offdiag.types import Array


class Bins(NamedTuple):
    """The bins of equal width that hold rows. Each runs from above `low` to `high`."""

    low: Array
    high: Array
    weight: Array
    effective_rows: Array
    stated: Array
    observed: Array


def reliability(ranking: Ranking, kind: ScoreKind, bins: int = 10) -> Bins:
    edges = np.arange(bins + 1) / bins

    def sums(side: Sorted) -> Array:
        stated = as_probability(side.values, kind)
        inner = edges[1:-1] if kind == "logits" else edges[1:-1].astype(side.values.dtype)
        ends = np.concatenate([[0], stated.searchsorted(inner, "right"), [len(stated)]])
        mass = stated if side.weights is None else stated * side.weights
        totals = [part.sum() for part in np.split(mass, ends[1:-1])]
        return np.array(
            [np.diff(side.weight_of_first(ends)), np.diff(side.squares_of_first(ends)), totals]
        )

    hits = sums(ranking.positives)
    totals = hits + sums(ranking.negatives)
    used = totals[0] > 0
    weight, squares, stated = totals[:, used]
    low, high = edges[:-1][used], edges[1:][used]
    return Bins(low, high, weight, weight**2 / squares, stated / weight, hits[0, used] / weight)


@metric("calibration", "expected_calibration_error", title="ECE", better="lower")
def ece(table: Bins, *, bins: int = 10) -> float:
    """Expected calibration error: the mean gap between stated probability and what happened."""
    return float(np.average(np.abs(table.stated - table.observed), weights=table.weight))
