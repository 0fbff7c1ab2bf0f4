"""The functions that count or score predicted labels as a whole."""

from __future__ import annotations

from math import inf, nan

import numpy as np

from offdiag.errors import InputError
from offdiag.metrics import overall
from offdiag.metrics.counts import Counts, pooled
from offdiag.metrics.overall import accuracy, balanced_accuracy, error_rate, mcc
from offdiag.metrics.registry import Metric, find_metric
from offdiag.sklearn.inputs import check_choice, check_number, read_label_list, warn, warn_undefined
from offdiag.sklearn.tallies import Classes, LabelSets, count_classes, count_rows, number
from offdiag.types import Array, ArrayLike
from offdiag.wording import quoted

_SUMMED_AXES = {"true": 1, "pred": 0, "all": (0, 1)}


_KAPPAS = {None: "kappa", "linear": "linear_kappa", "quadratic": "quadratic_kappa"}


def confusion_matrix(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    normalize: str | None = None,
) -> Array:
    """Count the rows by actual class (rows) and predicted class (columns), both sorted.

    Args:
        y_true, y_pred: Each row's actual and predicted class.
        labels: The classes to keep, in the order to show them.
        sample_weight: How much each row counts.
        normalize: "true", "pred" or "all", for shares of each row, each column or the whole.

    >>> confusion_matrix([0, 1, 1, 1], [0, 0, 1, 1]).tolist()
    [[1, 0], [1, 2]]
    """
    check_choice("normalize", normalize, *_SUMMED_AXES, None)
    tally = count_classes(y_true, y_pred, sample_weight)
    counts = tally.within(labels)
    size, (actual, predicted, totals) = len(counts.tp), counts.cells
    if size == 1:
        warn("The matrix has only one class. To get a row for every class, list them in labels.")
    table = np.zeros((size, size, *totals.shape[1:]), _count_type(tally.weights))
    table[actual, predicted] = totals
    if normalize is None:
        return table
    wholes = table.sum(axis=_SUMMED_AXES[normalize], keepdims=True)  # type: ignore[call-overload]
    return np.asarray(table / np.where(wholes > 0, wholes, 1))


def multilabel_confusion_matrix(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    labels: ArrayLike | None = None,
    samplewise: bool = False,
) -> Array:
    """Count each class against the rest, as [[TN, FP], [FN, TP]].

    Args:
        y_true, y_pred: Each row's actual and predicted class, or multi-label tables of 0 and 1.
        sample_weight: How much each row counts.
        labels: The classes to score, in the order to give them.
        samplewise: Whether to count for each multi-label row instead.

    >>> multilabel_confusion_matrix([0, 1, 1, 1], [0, 0, 1, 1], labels=[1]).tolist()
    [[[1, 0], [1, 2]]]
    """
    check_choice("samplewise", samplewise, True, False)
    tally = count_rows(y_true, y_pred, sample_weight)
    chosen = None if labels is None else read_label_list(labels)
    c = tally.per_row(chosen) if samplewise else tally.per_label(chosen)
    tables = np.stack([c.tn, c.fp, c.fn, c.tp], axis=1).reshape(len(c.tp), 2, 2, *c.tp.shape[1:])
    if tally.weights is None:
        return tables.astype(np.int64)
    if samplewise:
        return np.asarray(
            (tables * tally.weights[:, None, None]).astype(_count_type(tally.weights))
        )
    return tables


def accuracy_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    normalize: bool = True,
    sample_weight: ArrayLike | None = None,
) -> float:
    """The share of rows predicted right. A multi-label row needs every label right.

    Args:
        y_true, y_pred: Each row's actual and predicted class, or multi-label tables of 0 and 1.
        normalize: False for the number of rows in place of their share.
        sample_weight: How much each row counts.

    >>> accuracy_score([0, 1, 1, 1], [0, 0, 1, 1])
    0.75
    """
    return _rows_that_are(True, count_rows(y_true, y_pred, sample_weight), normalize)


def zero_one_loss(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    normalize: bool = True,
    sample_weight: ArrayLike | None = None,
) -> float:
    """The share of rows predicted wrong.

    Args:
        y_true, y_pred: Each row's actual and predicted class, or multi-label tables of 0 and 1.
        normalize: False for the number of rows in place of their share.
        sample_weight: How much each row counts.

    >>> zero_one_loss([0, 1, 1, 1], [0, 0, 1, 1])
    0.25
    """
    return _rows_that_are(False, count_rows(y_true, y_pred, sample_weight), normalize)


def hamming_loss(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = None
) -> float:
    """The share of labels that are wrong: of rows, or of a multi-label table's entries.

    Args:
        y_true, y_pred: Each row's actual and predicted class, or multi-label tables of 0 and 1.
        sample_weight: How much each row counts.

    >>> hamming_loss([[1, 0], [1, 1]], [[1, 0], [0, 1]])
    0.25
    """
    tally = count_rows(y_true, y_pred, sample_weight)
    if isinstance(tally, Classes):
        return number(error_rate(tally.counts))
    return float(overall.hamming_loss(pooled(tally.per_label())))


@np.errstate(all="ignore")
def balanced_accuracy_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    adjusted: bool = False,
) -> float:
    """The mean recall of the classes in `y_true`.

    Args:
        y_true, y_pred: Each row's actual and predicted class.
        sample_weight: How much each row counts.
        adjusted: Whether to rescale so that chance scores 0.

    >>> balanced_accuracy_score([0, 0, 0, 1], [0, 0, 0, 0])
    0.5
    """
    check_choice("adjusted", adjusted, True, False)
    counts = count_classes(y_true, y_pred, sample_weight).counts
    occurs = counts.actual > 0
    if not occurs.all():
        warn("Some classes have no rows in y_true, so the mean of recalls leaves them out.")
    chance = 1 / occurs.sum(axis=0) if adjusted else 0
    return number((balanced_accuracy(counts) - chance) / (1 - chance))


@np.errstate(all="ignore")
def matthews_corrcoef(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = None
) -> float:
    """Matthews' correlation, from -1 to 1. It is 0 if either side has only one class.

    Args:
        y_true, y_pred: Each row's actual and predicted class.
        sample_weight: How much each row counts.

    >>> round(matthews_corrcoef([0, 1, 1, 1], [0, 0, 1, 1]), 3)
    0.577
    """
    value = mcc(count_classes(y_true, y_pred, sample_weight).counts)
    return number(np.where(np.isnan(value), 0, value))


def cohen_kappa_score(
    y1: ArrayLike,
    y2: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    weights: str | None = None,
    sample_weight: ArrayLike | None = None,
    replace_undefined_by: float = nan,
) -> float:
    """Two raters' agreement beyond chance: 0 is chance and 1 is perfect.

    Args:
        y1, y2: The label that each rater gave to each row.
        labels: The classes to keep, in the order of their scale.
        weights: "linear" or "quadratic", to count a disagreement by its distance on that scale.
        sample_weight: How much each row counts.
        replace_undefined_by: The result if both raters always give the same one class.

    >>> cohen_kappa_score([0, 1, 1, 1], [0, 0, 1, 1])
    0.5
    """
    check_choice("weights", weights, *_KAPPAS)
    check_number("replace_undefined_by", replace_undefined_by, -1, 1, or_nan=True)
    counts = count_classes(y1, y2, sample_weight).within(labels)
    return _value_or(find_metric(_KAPPAS[weights]), counts, replace_undefined_by)


def class_likelihood_ratios(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    replace_undefined_by: float | dict[str, float] = nan,
) -> tuple[float, float]:
    """LR+ and LR-: how a positive and a negative prediction multiply the odds of being positive.

    Args:
        y_true, y_pred: Each row's actual and predicted class.
        labels: `[negative, positive]`. By default the greater label is positive.
        sample_weight: How much each row counts.
        replace_undefined_by: What stands in for an undefined ratio, or a dict by "LR+" and "LR-".

    >>> class_likelihood_ratios([0, 0, 1, 1], [0, 1, 1, 1])
    (2.0, 0.0)
    """
    stand_ins = _ratio_stand_ins(replace_undefined_by)
    tally = count_classes(y_true, y_pred, sample_weight)
    counts = tally.within(labels)
    if len(tally.labels) > 2 or len(counts.tp) != 2:
        culprits = (
            tally.labels if labels is None or len(tally.labels) > 2 else read_label_list(labels)
        )
        raise InputError(f"Likelihood ratios need exactly two classes, not {quoted(culprits)}.")
    plus, minus = (
        _value_or(find_metric(name), counts[1], stand_ins[name]) for name in ("LR+", "LR-")
    )
    return plus, minus


def _count_type(weights: Array | None) -> np.dtype[np.generic]:
    return np.dtype(np.int64) if weights is None else weights.dtype


def _rows_that_are(right: bool, tally: Classes | LabelSets, normalize: bool) -> float:
    """The share, or the number, of the rows that are right, or of those that are wrong."""
    check_choice("normalize", normalize, True, False)
    if isinstance(tally, Classes):
        share, outcome = (accuracy, tally.counts.tp) if right else (error_rate, tally.counts.fn)
        return number(share(tally.counts) if normalize else outcome.sum(axis=0))
    chosen = overall.subset_accuracy(tally.per_row()) == right
    mass = np.ones(len(chosen)) if tally.weights is None else tally.weights
    return float((mass * chosen).sum() / (mass.sum() if normalize else 1))


def _ratio_stand_ins(given: float | dict[str, float]) -> dict[str, float]:
    if not isinstance(given, dict):
        check_number("replace_undefined_by", given, 1, 1, or_nan=True)
        return {"LR+": given, "LR-": given}
    check_number("replace_undefined_by['LR+']", given.get("LR+"), 1, inf, or_nan=True)
    check_number("replace_undefined_by['LR-']", given.get("LR-"), 0, 1, or_nan=True)
    return given


def _value_or(metric: Metric, counts: Counts, stand_in: float) -> float:
    """Compute the metric, with `stand_in` and a warning where it is undefined."""
    value = metric(counts)
    if np.isnan(value).any():
        warn_undefined(
            f"{metric.title} is undefined, because {metric.undefined}. It is given as {stand_in}; "
            "replace_undefined_by chooses that value."
        )
        value = np.where(np.isnan(value), stand_in, value)
    return number(value)
