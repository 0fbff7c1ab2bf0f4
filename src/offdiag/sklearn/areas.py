"""The functions that give the area under a curve."""

from collections.abc import Callable
from functools import partial
from itertools import combinations
from math import nan
from typing import Any

import numpy as np

from offdiag.core.ranking import Ranking
from offdiag.core.rows import Coded
from offdiag.errors import InputError
from offdiag.kernels.ranks import transposed
from offdiag.kernels.runtime import blocks, in_threads
from offdiag.metrics.areas import mean_precision, share_in_order
from offdiag.metrics.counts import mean_over_classes
from offdiag.metrics.unlisted import partial_roc_auc, trapezoids
from offdiag.sklearn.curves import roc_points
from offdiag.sklearn.inputs import (
    as_label,
    check_choice,
    check_number,
    column_of_each_row,
    gap_from_one,
    is_label,
    one_column,
    rank,
    read_scores,
    read_target,
    read_weights,
    require_sorted,
    rows_of,
    warn,
    warn_undefined,
)
from offdiag.sklearn.per_class import check_positive
from offdiag.types import Array
from offdiag.validate.containers import to_array, to_numbers

Area = Callable[[Ranking], float]


def auc(x: Any, y: Any) -> float:
    """The area under straight lines through the points. `x` must only rise, or only fall."""
    xs, ys = to_numbers(x, "x").astype(float, copy=False).squeeze(), to_numbers(y, "y").squeeze()
    if xs.ndim != 1 or xs.shape != ys.shape or len(xs) < 2:
        raise InputError(f"x and y must be 2 or more points, not of shapes {xs.shape}, {ys.shape}.")

    lefts, rights = (xs[:-1], xs[1:]) if xs[0] < xs[-1] else (xs[1:], xs[:-1])
    area = 0.0
    for block in blocks(len(lefts), width=2):
        widths = rights[block] - lefts[block]
        if widths[widths.argmin()] < 0:
            raise InputError("x both rises and falls, so the area has no meaning. Sort the points.")
        area += trapezoids(widths, ys[block.start : block.stop + 1])
    return area


def roc_auc_score(
    y_true: Any,
    y_score: Any,
    *,
    average: str | None = "macro",
    sample_weight: Any = None,
    max_fpr: float | None = None,
    multi_class: str = "raise",
    labels: Any = None,
) -> Any:
    """The chance that a positive row scores above a negative one. The greater label is positive.

    More than two classes need their probabilities, and `multi_class` "ovr" or "ovo". `max_fpr`
    gives the area up to that false positive rate, rescaled so that chance is 0.5.
    """
    check_choice("multi_class", multi_class, "raise", "ovr", "ovo")
    max_fpr = 1 if max_fpr is None else max_fpr
    check_number("max_fpr", max_fpr, 1e-300, 1)
    actual, scores, weights = _read(y_true, y_score, average, sample_weight)
    area = partial(_roc_area, max_fpr)
    if not isinstance(actual, Coded):
        return _averaged(area, to_array(actual), scores, weights, average)
    if len(actual.values) <= 2 and scores.shape[1:] < (3,):
        return area(rank(one_column(scores, "y_score"), actual.codes == 1, weights))

    _check_multiclass(average, weights, max_fpr, multi_class)
    require_sorted(labels)
    own = column_of_each_row(actual, scores, labels, "y_score")
    if gap_from_one(scores) > 1.001e-5:
        raise InputError("With more than two classes, each row of y_score must sum to 1.")
    if multi_class == "ovo":
        return _one_vs_one(own, scores, average)
    return _averaged(area, _indicators(own, scores), scores, weights, average)


def average_precision_score(
    y_true: Any,
    y_score: Any,
    *,
    average: str | None = "macro",
    pos_label: Any = 1,
    sample_weight: Any = None,
) -> Any:
    """The mean precision at each positive row, going down the ranking."""
    actual, scores, weights = _read(y_true, y_score, average, sample_weight)
    if isinstance(actual, Coded) and len(actual.values) <= 2:
        check_positive(positive := as_label(pos_label), actual.values)
        ranking = rank(one_column(scores, "y_score"), is_label(actual, positive), weights)
        return _precision_area(ranking)
    if pos_label != 1:
        raise InputError("pos_label applies only to two classes, with one label for each row.")
    if isinstance(actual, Coded):
        actual = _indicators(column_of_each_row(actual, scores, None, "y_score"), scores)
    return _averaged(_precision_area, to_array(actual), scores, weights, average)


def _read(y_true: Any, y_score: Any, average: Any, weights: Any) -> tuple[Any, Array, Array | None]:
    check_choice("average", average, "micro", "macro", "weighted", "samples", None)
    actual = read_target(y_true, "y_true")
    rows = rows_of(actual)
    return actual, read_scores(y_score, "y_score", rows), read_weights(weights, rows)


def _roc_area(max_fpr: float, ranking: Ranking) -> float:
    if not (len(ranking.positives.values) and len(ranking.negatives.values)):
        warn_undefined("ROC AUC needs both positive and negative rows, so it is NaN.")
        return nan
    if max_fpr == 1:
        return share_in_order(ranking)
    return partial_roc_auc(*roc_points(ranking.steps)[:2], max_fpr)


def _precision_area(ranking: Ranking) -> float:
    if not len(ranking.positives.values):
        warn("y_true has no positive row, so average precision is given as 0.")
        return 0.0
    return mean_precision(ranking)


def _check_multiclass(
    average: Any, weights: Array | None, max_fpr: float, multi_class: str
) -> None:
    context = "With more than two classes,"
    check_choice(f"{context} multi_class", multi_class, "ovr", "ovo")
    check_choice(f"{context} max_fpr", max_fpr, None, 1)
    if multi_class == "ovr":
        check_choice(f"{context} average", average, "micro", "macro", "weighted", None)
    elif average is None:
        raise NotImplementedError("One-vs-one AUC has no value for each class. Pass an average.")
    elif weights is not None or average not in ("macro", "weighted"):
        raise InputError("multi_class='ovo' takes average 'macro' or 'weighted', and no weights.")


def _indicators(own: Array, scores: Array) -> Array:
    return np.asarray(own == np.arange(scores.shape[1], dtype=own.dtype)[:, None]).T


def _averaged(area: Area, truth: Array, scores: Array, weights: Array | None, average: Any) -> Any:
    """The areas of a table's columns, or with "samples" of its rows, and their mean."""
    if truth.shape != scores.shape:
        raise InputError(f"y_true has the shape {truth.shape}, but y_score has {scores.shape}.")
    if average == "micro":
        repeated = None if weights is None else weights.repeat(scores.shape[1])
        return area(rank(scores.ravel(), truth.ravel(), repeated))
    shares = None
    if average == "samples":
        shares, weights = weights, None
    else:
        truth, scores = np.ascontiguousarray(truth.T), transposed(scores)
    if average == "weighted":
        shares = truth.sum(axis=1) if weights is None else np.einsum("kn,n->k", truth, weights)
        if not shares.any():
            return 0.0
    pairs = zip(scores, truth, strict=True)
    values = np.array(in_threads(lambda pair: area(rank(*pair, weights)), pairs, scores.size))
    if average is None:
        return values
    return float(values.mean() if shares is None else mean_over_classes(values, shares))


def _one_vs_one(own: Array, scores: Array, average: Any) -> float:
    """The mean over the pairs of classes that occur, each scored from both of its columns."""
    groups = {at: transposed(scores[own == at]) for at in np.unique(own).tolist()}
    if len(groups) < 2:
        warn_undefined("One-vs-one AUC needs rows of two classes, so it is NaN.")
        return nan

    def between(first: int, second: int) -> float:
        column = np.concatenate([groups[first][first], groups[second][first]])
        return share_in_order(rank(column, np.arange(len(column)) < groups[first].shape[1], None))

    pairs = list(combinations(groups, 2))
    values = in_threads(lambda pair: between(*pair) + between(*pair[::-1]), pairs, scores.size)
    rows = [groups[first].shape[1] + groups[second].shape[1] for first, second in pairs]
    return float(np.average(values, weights=rows if average == "weighted" else None)) / 2
