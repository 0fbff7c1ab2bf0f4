"""The one way from what was handed over to checked rows."""

from dataclasses import replace
from math import isfinite
from typing import Any

from offdiag.core.rows import Rows
from offdiag.core.transforms import at_threshold, one_vs_rest
from offdiag.errors import InputError, option
from offdiag.types import Label
from offdiag.validate.containers import shape_of
from offdiag.validate.inputs import Checked, Inputs, Options
from offdiag.validate.shapes import are_sets, check_lengths, flattened, settled
from offdiag.validate.single_label import check_single_label
from offdiag.wording import listing

DEFAULT_THRESHOLDS = {"probabilities": 0.5, "logits": 0.0}


def check(inputs: Inputs, options: Options, complete: bool = False) -> Checked:
    """Check everything once, and decide the rows that came with scores alone.

    `complete` is whether these are all the rows. What a batch lacks says nothing about the labels.
    """
    inputs = settled(inputs, options.multilabel)
    _check_confidence(inputs)
    if options.multilabel or (options.multilabel is None and are_sets(inputs.actual)):
        from offdiag.validate.multi_label import check_multi_label

        check_lengths(inputs)
        checked = check_multi_label(inputs, options, complete)
    else:
        inputs, note = flattened(inputs, options.multilabel)
        check_lengths(inputs)
        checked = check_single_label(inputs, options, complete, [note] if note else [])
    threshold, scores = options.threshold, checked.rows.scores
    by_default = inputs.predicted is None and threshold is None
    checked = replace(checked, provenance=replace(checked.provenance, default_decisions=by_default))
    if threshold is None and checked.rows.predicted is None and scores:
        threshold = DEFAULT_THRESHOLDS.get(scores.kind)
    if threshold is None:
        return checked
    rows, positive = thresholded(checked.rows, checked.positive, threshold)
    return replace(checked, rows=rows, positive=positive, threshold=float(threshold))


def _check_confidence(inputs: Inputs) -> None:
    if inputs.kind != "confidence" or inputs.scores is None:
        return
    if inputs.predicted is None or inputs.scores.ndim > len(shape_of(inputs.actual)):
        raise InputError(
            "Confidence is one number a row, the probability of the predicted class, so it needs "
            f"{option('predicted')}. For the probability of a fixed class, use "
            f"{option('probabilities')}."
        )


def thresholded(rows: Rows, positive: Label | None, threshold: Any) -> tuple[Rows, Label | None]:
    """The rows decided by `score >= threshold`, and the positive class among them."""
    threshold = threshold.item() if getattr(threshold, "shape", None) in ((), (1,)) else threshold
    if not isinstance(threshold, int | float) or not isfinite(threshold):
        each = ", or a dict with one for each label" * rows.multilabel
        raise InputError(f"The threshold must be a finite number{each}, not {threshold!r}.")
    rows, positive = ready_for_threshold(rows, positive, each_label=rows.multilabel)
    assert rows.scores is not None
    if rows.scores.kind == "probabilities" and not 0 <= threshold <= 1.01:
        raise InputError(
            f"A threshold on probabilities lies between 0 and 1, not at {threshold:g}."
        )
    return at_threshold(rows, threshold), positive


def ready_for_threshold(
    rows: Rows, positive: Label | None, each_label: bool = False
) -> tuple[Rows, Label | None]:
    """The rows as the positive class against the rest, with that class's scores."""
    if rows.scores is None or rows.scores.kind == "confidence":
        raise InputError(
            f"A threshold needs the scores of a class: pass {option('probabilities')}, "
            f"{option('logits')} or {option('scores')}."
        )
    if each_label:
        return rows, positive
    if positive is None:
        choices = listing(
            (option("positive", label) for label in rows.scores.classes), 4, last="or"
        )
        raise InputError(f"A threshold is on one class's score. Say which with {choices}.")
    return one_vs_rest(rows, positive)
