"""The functions that trace one class's scores through every threshold."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from offdiag.core.ranking import Steps
from offdiag.errors import InputError
from offdiag.kernels.runtime import blocks
from offdiag.metrics.counts import Counts
from offdiag.metrics.per_class import fnr, fpr, precision, recall
from offdiag.sklearn import overall, per_class
from offdiag.sklearn.inputs import (
    check_choice,
    one_column,
    rank,
    read_binary,
    read_labels,
    read_scores,
    read_weights,
    warn,
    warn_undefined,
)
from offdiag.sklearn.tallies import Classes
from offdiag.types import Array

Curve = tuple[Array, Array, Array]


def confusion_matrix_at_thresholds(
    y_true: Any, y_score: Any, *former: Any, pos_label: Any = None, sample_weight: Any = None
) -> tuple[Array, Array, Array, Array, Array]:
    """TN, FP, FN and TP of `score >= threshold` at each distinct score, and those, descending."""
    if len(former) > 2:
        raise TypeError("confusion_matrix_at_thresholds takes y_true and y_score by position.")
    if former:
        warn("Give pos_label and sample_weight by name, not by position.", FutureWarning)
        pos_label, sample_weight = (*former, sample_weight)[:2]
    steps = _steps(y_true, y_score, pos_label, sample_weight)
    c = outcomes(steps)
    return c.tn, c.fp, c.fn, c.tp, steps.thresholds


def roc_curve(
    y_true: Any,
    y_score: Any,
    *,
    pos_label: Any = None,
    sample_weight: Any = None,
    drop_intermediate: bool = True,
) -> Curve:
    """False and true positive rates, and their thresholds, descending from infinity.

    `drop_intermediate` leaves out points that lie midway between their neighbours.
    """
    check_choice("drop_intermediate", drop_intermediate, True, False)
    steps = _steps(y_true, y_score, pos_label, sample_weight)
    if not steps.fp[-1]:
        warn_undefined("y_true has no negative row, so the false positive rate is NaN.")
    if not steps.tp[-1]:
        warn_undefined("y_true has no positive row, so the true positive rate is NaN.")
    if drop_intermediate:
        steps = _thinned(steps, _bends(steps.tp) | _bends(steps.fp))
    return roc_points(steps)


@np.errstate(invalid="ignore")
def roc_points(steps: Steps) -> Curve:
    steps = _from_infinity(steps)
    counts = outcomes(steps)
    return fpr(counts), recall(counts), steps.thresholds


def precision_recall_curve(
    y_true: Any,
    y_score: Any,
    *,
    pos_label: Any = None,
    sample_weight: Any = None,
    drop_intermediate: bool = False,
) -> Curve:
    """Precision, recall and their thresholds, ascending. A last point (1, 0) has no threshold.

    `drop_intermediate` leaves out points whose recall equals that of both neighbours.
    """
    steps = _steps(y_true, y_score, pos_label, sample_weight)
    steps = _without_plateaus(steps, drop_intermediate)
    counts = outcomes(steps)
    if not steps.tp[-1]:
        warn("y_true has no positive row, so recall is given as 1 at every threshold.")
    found = recall(counts) if steps.tp[-1] else np.ones(len(steps.tp))
    ends = np.concatenate([precision(counts)[::-1], [1]]), np.concatenate([found[::-1], [0]])
    return *ends, steps.thresholds[::-1]


def det_curve(
    y_true: Any,
    y_score: Any,
    pos_label: Any = None,
    sample_weight: Any = None,
    drop_intermediate: bool = False,
) -> Curve:
    """False positive and false negative rates, and their thresholds, ascending.

    The curve runs from the last threshold that misses nothing to the first with no false alarm.
    """
    steps = _steps(y_true, y_score, pos_label, sample_weight)
    if not (steps.tp[-1] and steps.fp[-1]):
        raise InputError("A detection error curve needs both positive and negative rows.")
    steps = _without_plateaus(_from_infinity(steps), drop_intermediate)
    first, last = steps.fp.searchsorted(0, "right") - 1, steps.tp.searchsorted(steps.tp[-1])
    shown = slice(first, last + 1)
    counts = outcomes(steps)[shown]
    return fpr(counts)[::-1], fnr(counts)[::-1], steps.thresholds[shown][::-1]


def outcomes(steps: Steps) -> Counts:
    """The positive class's counts at each step. The last step flags every row."""
    return Counts(steps.tp, steps.fp, steps.tp[-1] - steps.tp, steps.fp[-1] - steps.fp)


def _steps(y_true: Any, y_score: Any, pos_label: Any, sample_weight: Any) -> Steps:
    is_positive, scores, weights = read_binary(y_true, y_score, pos_label, sample_weight)
    return rank(one_column(scores, "y_score"), is_positive, weights).steps


def _from_infinity(steps: Steps) -> Steps:
    starts = np.array([[np.inf], [0], [0]])
    return Steps(*map(np.concatenate, zip(starts, steps, strict=True)))


def _bends(running: Array) -> Array:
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


_WORK_ON_COUNTS = (overall.__name__, overall.__name__, per_class.__name__)


def metric_at_thresholds(
    y_true: Any,
    y_score: Any,
    metric_func: Callable[..., Any],
    *,
    sample_weight: Any = None,
    metric_params: dict[str, Any] | None = None,
) -> tuple[Array, Array]:
    """`metric_func(y_true, y_score >= threshold)` at each distinct score, and those, descending.

    With labels 0 and 1 and a function of this module, one sort serves every threshold. Any other
    function is called once for each.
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


def _works_on_counts(function: Any, options: dict[str, Any]) -> bool:
    """Whether it is ours, perhaps within a `partial`, and brings no weights of its own."""
    if "sample_weight" in options | getattr(function, "keywords", {}):
        return False
    code = getattr(function, "func", function)
    home = getattr(code, "__module__", None)
    # A wrapper may have taken the name of one of ours, so the function itself must be there.
    return home in _WORK_ON_COUNTS and code is getattr(sys.modules[home], code.__name__, None)


def _in_one_sweep(
    steps: Steps, weights: Array | None, function: Callable[..., Any], options: dict[str, Any]
) -> Array:
    counts = outcomes(steps)

    def measure(block: slice) -> Array:
        both = counts[block].both_classes()
        result = function(Classes([0, 1], both, weights, [0, 1]), None, **options)
        values = np.array(np.broadcast_arrays(*result)) if isinstance(result, tuple) else result
        return np.moveaxis(values, -1, 0)

    return np.concatenate([measure(block) for block in blocks(len(steps.tp), width=4)])
