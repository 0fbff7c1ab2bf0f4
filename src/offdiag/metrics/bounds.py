"""How far an area can be from exact when it comes from a summary of the scores.

Only the order within a mixed cell is lost, so the best and the worst order there bound the error.
"""

import numpy as np

from offdiag.tally.ranking import Ranking, Sorted
from offdiag.tally.sketch import Sketch
from offdiag.types import Array


def error_bound(name: str, ranking: Ranking) -> float:
    """For `roc_auc` or `average_precision`; 0 if the ranking is exact."""
    if not isinstance(ranking, Sketch) or not ranking.positives.total:
        return 0.0
    positives, tp = _in_and_above(ranking.positives, ranking.mixed.lows)
    negatives, fp = _in_and_above(ranking.negatives, ranking.mixed.lows)
    if name == "roc_auc":  # A tie counts half, and the truth is 0 or 1.
        pairs = ranking.positives.total * ranking.negatives.total
        return float(np.sum(positives * negatives)) / pairs / 2 if pairs else 0.0
    used = positives > 0
    positives, negatives, tp, fp = positives[used], negatives[used], tp[used], fp[used]
    as_tied = positives * (tp + positives) / (tp + positives + fp + negatives)
    best = positives * (tp + positives) / (tp + positives + fp)
    # At worst the negatives come first, and the positives follow in the smallest of steps.
    wrong = fp + negatives
    worst = positives - wrong * np.log1p(positives / np.where(wrong > 0, tp + wrong, 1))
    return float(max(np.sum(best - as_tied), np.sum(as_tied - worst))) / ranking.positives.total


def _in_and_above(side: Sorted, cells: Array) -> tuple[Array, Array]:
    above = side.weight_from(side.values.searchsorted(cells, "right"))
    return side.weight_from(side.values.searchsorted(cells)) - above, above
