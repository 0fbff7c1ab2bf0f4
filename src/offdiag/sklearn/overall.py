"""The functions that count or score predicted labels as a whole."""

from math import inf, nan
from typing import Any

import numpy as np

from offdiag.errors import InputError
from offdiag.metrics import overall
from offdiag.metrics.counts import pooled
from offdiag.metrics.overall import accuracy, balanced_accuracy, error_rate, mcc
from offdiag.metrics.registry import Metric, find_metric
from offdiag.sklearn.inputs import check_choice, check_number, listed, warn, warn_undefined
from offdiag.sklearn.tallies import Classes, Tally, number, single_label_tally, tally
from offdiag.types import Array
from offdiag.wording import quoted

_SUMMED_AXES = {"true": 1, "pred": 0, "all": (0, 1)}


_KAPPAS = {None: "kappa", "linear": "linear_kappa", "quadratic": "quadratic_kappa"}


def confusion_matrix(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    sample_weight: Any = None,
    normalize: str | None = None,
) -> Array:
    """The counts, with actual classes in rows and predicted ones in columns, both sorted.

    `labels` picks and orders the classes. `normalize` gives shares of each row ("true"), of each
    column ("pred") or of "all".
    """
    check_choice("normalize", normalize, *_SUMMED_AXES, None)
    found = single_label_tally(y_true, y_pred, sample_weight)
    counts = found.within(labels)
    size, (actual, predicted, totals) = len(counts.tp), counts.cells
    if size == 1:
        warn("The matrix has only one class. To get a row for every class, list them in labels.")
    table = np.zeros((size, size, *totals.shape[1:]), _count_type(found.weights))
    table[actual, predicted] = totals
    if normalize is None:
        return table
    wholes = table.sum(axis=_SUMMED_AXES[normalize], keepdims=True)  # type: ignore[call-overload]
    return np.asarray(table / np.where(wholes > 0, wholes, 1))


def multilabel_confusion_matrix(
    y_true: Any,
    y_pred: Any,
    *,
    sample_weight: Any = None,
    labels: Any = None,
    samplewise: bool = False,
) -> Array:
    """[[TN, FP], [FN, TP]] for each label, or with `samplewise` for each multi-label row."""
    check_choice("samplewise", samplewise, True, False)
    found = tally(y_true, y_pred, sample_weight)
    chosen = None if labels is None else listed(labels)
    c = found.per_row(chosen) if samplewise else found.per_label(chosen)
    tables = np.stack([c.tn, c.fp, c.fn, c.tp], axis=1).reshape(len(c.tp), 2, 2, *c.tp.shape[1:])
    if found.weights is None:
        return tables.astype(np.int64)
    if samplewise:
        return np.asarray(
            (tables * found.weights[:, None, None]).astype(_count_type(found.weights))
        )
    return tables


def accuracy_score(
    y_true: Any, y_pred: Any, *, normalize: bool = True, sample_weight: Any = None
) -> float:
    """The share of rows predicted right, or their number. A multi-label row needs every label."""
    return _rows_that_are(True, tally(y_true, y_pred, sample_weight), normalize)


def zero_one_loss(
    y_true: Any, y_pred: Any, *, normalize: bool = True, sample_weight: Any = None
) -> float:
    """The share of rows predicted wrong, or their number."""
    return _rows_that_are(False, tally(y_true, y_pred, sample_weight), normalize)


def hamming_loss(y_true: Any, y_pred: Any, *, sample_weight: Any = None) -> float:
    """The share of labels that are wrong: of rows, or of a multi-label table's entries."""
    found = tally(y_true, y_pred, sample_weight)
    if isinstance(found, Classes):
        return number(error_rate(found.counts))
    return float(overall.hamming_loss(pooled(found.per_label())))


@np.errstate(all="ignore")
def balanced_accuracy_score(
    y_true: Any, y_pred: Any, *, sample_weight: Any = None, adjusted: bool = False
) -> float:
    """The mean recall of the classes in `y_true`. If `adjusted`, chance scores 0."""
    check_choice("adjusted", adjusted, True, False)
    counts = single_label_tally(y_true, y_pred, sample_weight).counts
    occurs = counts.actual > 0
    if not occurs.all():
        warn("Some classes have no rows in y_true, so the mean of recalls leaves them out.")
    chance = 1 / occurs.sum(axis=0) if adjusted else 0
    return number((balanced_accuracy(counts) - chance) / (1 - chance))


@np.errstate(all="ignore")
def matthews_corrcoef(y_true: Any, y_pred: Any, *, sample_weight: Any = None) -> float:
    """Matthews' correlation, from -1 to 1. It is 0 if either side has only one class."""
    value = mcc(single_label_tally(y_true, y_pred, sample_weight).counts)
    return number(np.where(np.isnan(value), 0, value))


def cohen_kappa_score(
    y1: Any,
    y2: Any,
    *,
    labels: Any = None,
    weights: str | None = None,
    sample_weight: Any = None,
    replace_undefined_by: float = nan,
) -> float:
    """Two raters' agreement beyond chance. `weights` is "linear" or "quadratic" for a scale."""
    check_choice("weights", weights, *_KAPPAS)
    check_number("replace_undefined_by", replace_undefined_by, -1, 1, or_nan=True)
    counts = single_label_tally(y1, y2, sample_weight).within(labels)
    return _or_else(find_metric(_KAPPAS[weights]), counts, replace_undefined_by)


def class_likelihood_ratios(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    sample_weight: Any = None,
    replace_undefined_by: float | dict[str, float] = nan,
) -> tuple[float, float]:
    """LR+ and LR- of the second of two classes. `labels` is [negative, positive]."""
    stand_ins = _ratio_stand_ins(replace_undefined_by)
    found = single_label_tally(y_true, y_pred, sample_weight)
    counts = found.within(labels)
    if len(found.labels) > 2 or len(counts.tp) != 2:
        named = quoted(found.labels if labels is None or len(found.labels) > 2 else labels)
        raise InputError(f"Likelihood ratios need exactly two classes, not {named}.")
    plus, minus = (
        _or_else(find_metric(name), counts[1], stand_ins[name]) for name in ("LR+", "LR-")
    )
    return plus, minus


def _count_type(weights: Array | None) -> np.dtype[Any]:
    return np.dtype(np.int64) if weights is None else weights.dtype


def _rows_that_are(right: bool, found: Tally, normalize: bool) -> float:
    check_choice("normalize", normalize, True, False)
    if isinstance(found, Classes):
        share, outcome = (accuracy, found.counts.tp) if right else (error_rate, found.counts.fn)
        return number(share(found.counts) if normalize else outcome.sum(axis=0))
    chosen = overall.subset_accuracy(found.per_row()) == right
    mass = np.ones(len(chosen)) if found.weights is None else found.weights
    return float((mass * chosen).sum() / (mass.sum() if normalize else 1))


def _ratio_stand_ins(given: float | dict[str, float]) -> dict[str, float]:
    if not isinstance(given, dict):
        check_number("replace_undefined_by", given, 1, 1, or_nan=True)
        return {"LR+": given, "LR-": given}
    check_number("replace_undefined_by['LR+']", given.get("LR+"), 1, inf, or_nan=True)
    check_number("replace_undefined_by['LR-']", given.get("LR-"), 0, 1, or_nan=True)
    return given


def _or_else(metric: Metric, counts: Any, stand_in: float) -> float:
    value = metric(counts)
    if np.isnan(value).any():
        warn_undefined(
            f"{metric.title} is undefined, because {metric.undefined}. It is given as {stand_in}; "
            "replace_undefined_by chooses that value."
        )
        value = np.where(np.isnan(value), stand_in, value)
    return number(value)
