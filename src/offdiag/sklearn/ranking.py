"""The functions that trace scores through every threshold: the curves, and the areas under them."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from itertools import combinations
from math import nan
from typing import Any

import numpy as np

from offdiag.core.ranking import Ranking, Steps
from offdiag.core.rows import Coded
from offdiag.errors import InputError
from offdiag.kernels.ranks import transposed
from offdiag.kernels.runtime import blocks, in_threads
from offdiag.metrics.areas import average_precision_value, roc_auc_value
from offdiag.metrics.counts import Counts, mean_over_classes
from offdiag.metrics.per_class import fnr, fpr, precision, recall
from offdiag.sklearn import overall, per_class
from offdiag.sklearn.inputs import (
    as_label,
    check_choice,
    check_number,
    class_columns,
    gap_from_one,
    is_label,
    one_column,
    rank,
    read_binary,
    read_labels,
    read_scores,
    read_target,
    read_weights,
    require_sorted,
    rows_of,
    warn,
    warn_undefined,
)
from offdiag.sklearn.per_class import check_positive
from offdiag.sklearn.tallies import Classes
from offdiag.types import Array, ArrayLike, Label
from offdiag.validate.containers import to_array, to_numbers

Curve = tuple[Array, Array, Array]


Area = Callable[[Ranking], float]


def roc_auc_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    average: str | None = "macro",
    sample_weight: ArrayLike | None = None,
    max_fpr: float | None = None,
    multi_class: str = "raise",
    labels: ArrayLike | None = None,
) -> Any:
    """The chance that a positive row scores above a negative one. The greater label is positive.

    Args:
        y_true: Each row's class, or a multi-label table of 0 and 1.
        y_score: The positive class's scores, or each sorted class's probabilities in a column.
        average: Over the columns: "macro", "weighted", "micro", "samples", or None for each.
        sample_weight: How much each row counts.
        max_fpr: Take the area only up to this false positive rate, scaled so that chance is 0.5.
        multi_class: For more than two classes, "ovr" (each against the rest) or "ovo" (by pairs).
        labels: All the classes, if `y_true` lacks some.

    >>> roc_auc_score([0, 1, 0, 1], [0.1, 0.3, 0.6, 0.9])
    0.75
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
    columns = class_columns(actual, scores, labels, "y_score")
    if gap_from_one(scores) > 1.001e-5:
        raise InputError("With more than two classes, each row of y_score must sum to 1.")
    if multi_class == "ovo":
        return _one_vs_one(columns, scores, average)
    return _averaged(area, _indicators(columns, scores), scores, weights, average)


def average_precision_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    average: str | None = "macro",
    pos_label: Label | None = 1,
    sample_weight: ArrayLike | None = None,
) -> Any:
    """The mean precision at each positive row, going down the ranking.

    Args:
        y_true: Each row's class, or a multi-label table of 0 and 1.
        y_score: The positive class's scores, or a column for each sorted class.
        average: Over the columns: "macro", "weighted", "micro", "samples", or None for each.
        pos_label: The positive one of two classes.
        sample_weight: How much each row counts.

    >>> round(average_precision_score([0, 1, 0, 1], [0.1, 0.3, 0.6, 0.9]), 3)
    0.833
    """
    actual, scores, weights = _read(y_true, y_score, average, sample_weight)
    if isinstance(actual, Coded) and len(actual.values) <= 2:
        check_positive(positive := as_label(pos_label), actual.values)
        ranking = rank(one_column(scores, "y_score"), is_label(actual, positive), weights)
        return _precision_area(ranking)
    if pos_label != 1:
        raise InputError("pos_label applies only to two classes, with one label for each row.")
    if isinstance(actual, Coded):
        actual = _indicators(class_columns(actual, scores, None, "y_score"), scores)
    return _averaged(_precision_area, to_array(actual), scores, weights, average)


def auc(x: ArrayLike, y: ArrayLike) -> float:
    """The area under straight lines through some points.

    Args:
        x, y: The points' coordinates. `x` must only rise, or only fall.

    >>> auc([0, 0.5, 1], [0, 1, 1])
    0.75
    """
    xs, ys = to_numbers(x, "x").astype(float, copy=False).squeeze(), to_numbers(y, "y").squeeze()
    if xs.ndim != 1 or xs.shape != ys.shape or len(xs) < 2:
        raise InputError(f"x and y must be 2 or more points, not of shapes {xs.shape}, {ys.shape}.")

    lefts, rights = (xs[:-1], xs[1:]) if xs[0] < xs[-1] else (xs[1:], xs[:-1])
    area = 0.0
    for block in blocks(len(lefts), width=2):
        widths = rights[block] - lefts[block]
        if widths[widths.argmin()] < 0:
            raise InputError("x both rises and falls, so the area has no meaning. Sort the points.")
        area += _trapezoids(widths, ys[block.start : block.stop + 1])
    return area


def roc_curve(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    pos_label: Label | None = None,
    sample_weight: ArrayLike | None = None,
    drop_intermediate: bool = True,
) -> Curve:
    """False and true positive rates, and their thresholds, descending from infinity.

    Args:
        y_true, y_score: Each row's class, and its score for the positive one.
        pos_label: The positive class. It is needed unless the labels are 0 and 1, or -1 and 1.
        sample_weight: How much each row counts.
        drop_intermediate: Whether to leave out points that lie midway between their neighbours.

    >>> [part.tolist() for part in roc_curve([0, 1], [0.2, 0.7])]
    [[0.0, 0.0, 1.0], [0.0, 1.0, 1.0], [inf, 0.7, 0.2]]
    """
    check_choice("drop_intermediate", drop_intermediate, True, False)
    steps = _steps(y_true, y_score, pos_label, sample_weight)
    if not steps.fp[-1]:
        warn_undefined("y_true has no negative row, so the false positive rate is NaN.")
    if not steps.tp[-1]:
        warn_undefined("y_true has no positive row, so the true positive rate is NaN.")
    if drop_intermediate:
        steps = _thinned(steps, _bends(steps.tp) | _bends(steps.fp))
    return _roc_points(steps)


def precision_recall_curve(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    pos_label: Label | None = None,
    sample_weight: ArrayLike | None = None,
    drop_intermediate: bool = False,
) -> Curve:
    """Precision, recall and their thresholds, ascending. A last point (1, 0) has no threshold.

    Args:
        y_true, y_score: Each row's class, and its score for the positive one.
        pos_label: The positive class. It is needed unless the labels are 0 and 1, or -1 and 1.
        sample_weight: How much each row counts.
        drop_intermediate: Whether to leave out points with the same recall as both neighbours.

    >>> [part.tolist() for part in precision_recall_curve([0, 1], [0.2, 0.7])]
    [[0.5, 1.0, 1.0], [1.0, 1.0, 0.0], [0.2, 0.7]]
    """
    steps = _steps(y_true, y_score, pos_label, sample_weight)
    steps = _without_plateaus(steps, drop_intermediate)
    counts = _outcomes(steps)
    if not steps.tp[-1]:
        warn("y_true has no positive row, so recall is given as 1 at every threshold.")
    recalls = recall(counts) if steps.tp[-1] else np.ones(len(steps.tp))
    ends = np.concatenate([precision(counts)[::-1], [1]]), np.concatenate([recalls[::-1], [0]])
    return *ends, steps.thresholds[::-1]


def det_curve(
    y_true: ArrayLike,
    y_score: ArrayLike,
    pos_label: Label | None = None,
    sample_weight: ArrayLike | None = None,
    drop_intermediate: bool = False,
) -> Curve:
    """False positive and false negative rates, and their thresholds, ascending.

    The curve runs from the last threshold that misses nothing to the first with no false alarm.

    Args:
        y_true, y_score: Each row's class, and its score for the positive one.
        pos_label: The positive class. It is needed unless the labels are 0 and 1, or -1 and 1.
        sample_weight: How much each row counts.
        drop_intermediate: Whether to leave out points with the same recall as both neighbours.

    >>> [part.tolist() for part in det_curve([0, 1, 0, 1], [0.1, 0.3, 0.6, 0.9])]
    [[0.5, 0.5, 0.0], [0.0, 0.5, 0.5], [0.3, 0.6, 0.9]]
    """
    steps = _steps(y_true, y_score, pos_label, sample_weight)
    if not (steps.tp[-1] and steps.fp[-1]):
        raise InputError("A detection error curve needs both positive and negative rows.")
    steps = _without_plateaus(_from_infinity(steps), drop_intermediate)
    first, last = steps.fp.searchsorted(0, "right") - 1, steps.tp.searchsorted(steps.tp[-1])
    shown = slice(first, last + 1)
    counts = _outcomes(steps)[shown]
    return fpr(counts)[::-1], fnr(counts)[::-1], steps.thresholds[shown][::-1]


def confusion_matrix_at_thresholds(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *former: Any,
    pos_label: Label | None = None,
    sample_weight: ArrayLike | None = None,
) -> tuple[Array, Array, Array, Array, Array]:
    """TN, FP, FN and TP of `score >= threshold`, and the thresholds: each score, descending.

    Args:
        y_true, y_score: Each row's class, and its score for the positive one.
        former: `pos_label` and `sample_weight` by position, which is deprecated.
        pos_label: The positive class. It is needed unless the labels are 0 and 1, or -1 and 1.
        sample_weight: How much each row counts.

    >>> tn, fp, fn, tp, thresholds = confusion_matrix_at_thresholds([0, 1], [0.2, 0.7])
    >>> fp.tolist(), thresholds.tolist()
    ([0.0, 1.0], [0.7, 0.2])
    """
    if len(former) > 2:
        raise TypeError("confusion_matrix_at_thresholds takes y_true and y_score by position.")
    if former:
        warn("Give pos_label and sample_weight by name, not by position.", FutureWarning)
        pos_label, sample_weight = former[0], former[1] if len(former) > 1 else sample_weight
    steps = _steps(y_true, y_score, pos_label, sample_weight)
    c = _outcomes(steps)
    return c.tn, c.fp, c.fn, c.tp, steps.thresholds


def metric_at_thresholds(
    y_true: ArrayLike,
    y_score: ArrayLike,
    metric_func: Callable[..., Any],
    *,
    sample_weight: ArrayLike | None = None,
    metric_params: dict[str, Any] | None = None,
) -> tuple[Array, Array]:
    """A metric of `score >= threshold`, and the thresholds: each distinct score, descending.

    Args:
        y_true, y_score: Each row's class, and its score for the positive one.
        metric_func: A function of actual and predicted labels. If it is one of ours and the
            labels are 0 and 1, one sort serves every threshold. Otherwise it is called for each.
        sample_weight: How much each row counts.
        metric_params: Further keyword arguments for `metric_func`.

    >>> from offdiag.sklearn import accuracy_score
    >>> metric_at_thresholds([0, 1, 0, 1], [0.1, 0.3, 0.6, 0.9], accuracy_score)[0].tolist()
    [0.75, 0.5, 0.75, 0.5]
    """
    if not callable(metric_func):
        raise InputError(f"metric_func must be a function such as f1_score, not {metric_func!r}.")
    actual, options = read_labels(y_true), dict(metric_params or {})
    scores = one_column(read_scores(y_score, "y_score", len(actual.codes)), "y_score")
    weights = read_weights(sample_weight, len(scores))
    weights = None if weights is None else weights.astype(float, copy=False)
    if actual.values == [0, 1] and _works_on_counts(metric_func, options):
        steps = rank(scores, actual.codes == 1, weights).steps
        return _in_one_sweep(steps, weights, metric_func, options), steps.thresholds

    order = len(scores) - 1 - scores[::-1].argsort(kind="stable")[::-1]  # Descending and stable.
    if weights is not None:
        order = order[weights[order] > 0]
        options["sample_weight"] = weights[order]
    truth, scores = np.asarray(y_true).reshape(-1)[order], scores[order]
    thresholds = np.unique(scores)[::-1]
    values = [metric_func(truth, (scores >= at).astype(np.int32), **options) for at in thresholds]
    return np.asarray(values), thresholds


@np.errstate(invalid="ignore")
def _roc_points(steps: Steps) -> Curve:
    steps = _from_infinity(steps)
    counts = _outcomes(steps)
    return fpr(counts), recall(counts), steps.thresholds


def _outcomes(steps: Steps) -> Counts:
    """The positive class's counts at each step. The last step flags every row."""
    return Counts(steps.tp, steps.fp, steps.tp[-1] - steps.tp, steps.fp[-1] - steps.fp)


def _steps(
    y_true: ArrayLike, y_score: ArrayLike, pos_label: Label | None, sample_weight: ArrayLike | None
) -> Steps:
    is_positive, scores, weights = read_binary(y_true, y_score, pos_label, sample_weight)
    return rank(one_column(scores, "y_score"), is_positive, weights).steps


def _from_infinity(steps: Steps) -> Steps:
    starts = np.array([[np.inf], [0], [0]])
    return Steps(*map(np.concatenate, zip(starts, steps, strict=True)))


def _bends(running: Array) -> Array:
    """Whether each inner step of a running count differs from the step before it."""
    rises = running[1:] - running[:-1]
    return np.asarray(rises[1:] != rises[:-1])


def _without_plateaus(steps: Steps, drop: bool) -> Steps:
    check_choice("drop_intermediate", drop, True, False)
    return _thinned(steps, steps.tp[2:] != steps.tp[:-2]) if drop else steps


def _thinned(steps: Steps, inner_kept: Array) -> Steps:
    """Both ends, and the chosen steps between them."""
    kept = np.ones(len(steps.tp), bool)
    kept[1:-1] = inner_kept
    at = kept.nonzero()[0]
    return Steps(*(part[at] for part in steps))


def _read(
    y_true: ArrayLike, y_score: ArrayLike, average: str | None, weights: ArrayLike | None
) -> tuple[Any, Array, Array | None]:
    check_choice("average", average, "micro", "macro", "weighted", "samples", None)
    actual = read_target(y_true, "y_true")
    rows = rows_of(actual)
    return actual, read_scores(y_score, "y_score", rows), read_weights(weights, rows)


def _roc_area(max_fpr: float, ranking: Ranking) -> float:
    if not (len(ranking.positives.values) and len(ranking.negatives.values)):
        warn_undefined("ROC AUC needs both positive and negative rows, so it is NaN.")
        return nan
    if max_fpr == 1:
        return roc_auc_value(ranking)
    return _partial_roc_auc(*_roc_points(ranking.steps)[:2], max_fpr)


def _precision_area(ranking: Ranking) -> float:
    if not len(ranking.positives.values):
        warn("y_true has no positive row, so average precision is given as 0.")
        return 0.0
    return average_precision_value(ranking)


def _check_multiclass(
    average: str | None, weights: Array | None, max_fpr: float, multi_class: str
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


def _indicators(columns: Array, scores: Array) -> Array:
    return np.asarray(columns == np.arange(scores.shape[1], dtype=columns.dtype)[:, None]).T


def _averaged(
    area: Area, truth: Array, scores: Array, weights: Array | None, average: str | None
) -> Any:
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


def _one_vs_one(columns: Array, scores: Array, average: str | None) -> float:
    """The mean over the pairs of classes that occur, each scored from both of its columns."""
    groups = {at: transposed(scores[columns == at]) for at in np.unique(columns).tolist()}
    if len(groups) < 2:
        warn_undefined("One-vs-one AUC needs rows of two classes, so it is NaN.")
        return nan

    def between(first: int, second: int) -> float:
        column = np.concatenate([groups[first][first], groups[second][first]])
        return roc_auc_value(rank(column, np.arange(len(column)) < groups[first].shape[1], None))

    pairs = list(combinations(groups, 2))
    values = in_threads(lambda pair: between(*pair) + between(*pair[::-1]), pairs, scores.size)
    rows = [groups[first].shape[1] + groups[second].shape[1] for first, second in pairs]
    return float(np.average(values, weights=rows if average == "weighted" else None)) / 2


def _trapezoids(widths: Array, heights: Array) -> float:
    """The area under straight lines between points, which are `widths` apart."""
    # Not `@`: BLAS's threads stall for milliseconds when the cores are busy.
    return float(np.einsum("i,i", widths, heights[:-1] + heights[1:])) / 2


def _partial_roc_auc(fpr: Array, tpr: Array, max_fpr: float) -> float:
    """The area up to a false positive rate, scaled so that 0.5 is chance (McClish, 1989)."""
    kept = int(fpr.searchsorted(max_fpr, "right"))
    edge = np.interp(max_fpr, fpr[kept - 1 : kept + 1], tpr[kept - 1 : kept + 1])
    area = _trapezoids(np.diff(fpr[:kept], append=max_fpr), np.append(tpr[:kept], edge))
    chance = max_fpr**2 / 2
    return (1 + (area - chance) / (max_fpr - chance)) / 2


def _works_on_counts(metric: Callable[..., object], options: dict[str, Any]) -> bool:
    """Whether the metric, bare or in a `partial`, is one of ours that can take a sweep's counts."""
    function = getattr(metric, "func", metric)
    if "sample_weight" in options | getattr(metric, "keywords", {}):
        return False
    # By identity, since a wrapper may have taken the name of one of ours.
    name = getattr(function, "__name__", "")
    is_ours = any(function is getattr(module, name, None) for module in (overall, per_class))
    return is_ours and function is not per_class.classification_report


def _in_one_sweep(
    steps: Steps, weights: Array | None, function: Callable[..., Any], options: dict[str, Any]
) -> Array:
    """Call a metric on the counts of many thresholds at once, in place of labels."""
    counts = _outcomes(steps)

    def measure(block: slice) -> Array:
        both = counts[block].both_classes()
        result = function(Classes([0, 1], both, weights, [0, 1]), None, **options)
        values = np.array(np.broadcast_arrays(*result)) if isinstance(result, tuple) else result
        return np.moveaxis(values, -1, 0)

    return np.concatenate([measure(block) for block in blocks(len(steps.tp), width=4)])
