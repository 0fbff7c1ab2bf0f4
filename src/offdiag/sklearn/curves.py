"""The functions that trace one class's scores through every threshold."""

from typing import Any

import numpy as np

from offdiag.errors import InputError
from offdiag.metrics.counts import Counts
from offdiag.metrics.per_class import fnr, fpr, precision, recall
from offdiag.sklearn.complaints import check_choice, warn, warn_undefined
from offdiag.sklearn.scored import one_column, rank, read_binary
from offdiag.tally.ranking import Steps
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
