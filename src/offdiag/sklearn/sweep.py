"""Any metric of predicted labels, at every threshold."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from offdiag.errors import InputError
from offdiag.kernels.runtime import blocks
from offdiag.sklearn import matrices, overall, per_class
from offdiag.sklearn.curves import outcomes
from offdiag.sklearn.inputs import read_labels, read_scores, read_weights
from offdiag.sklearn.scored import one_column, rank
from offdiag.sklearn.tallies import Classes
from offdiag.tally.ranking import Steps
from offdiag.types import Array

_WORK_ON_COUNTS = (matrices.__name__, overall.__name__, per_class.__name__)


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
