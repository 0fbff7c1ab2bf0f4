"""The functions that return counts."""

from typing import Any

import numpy as np

from offdiag.sklearn.complaints import check_choice, warn
from offdiag.sklearn.inputs import listed
from offdiag.sklearn.tallies import single_label_tally, tally
from offdiag.types import Array

_SUMMED_AXES = {"true": 1, "pred": 0, "all": (0, 1)}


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


def _count_type(weights: Array | None) -> np.dtype[Any]:
    return np.dtype(np.int64) if weights is None else weights.dtype
