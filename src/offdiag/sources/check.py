"""The one way from what was handed over to checked rows."""

from dataclasses import replace
from math import isfinite
from numbers import Real

from offdiag.errors import InputError, option
from offdiag.sources.containers import shape_of
from offdiag.sources.inputs import Checked, Inputs, Options
from offdiag.sources.layout import check_lengths, flattened, holds_sets, settled
from offdiag.sources.single_label import check_single_label
from offdiag.tally.decisions import at_threshold, one_vs_rest
from offdiag.tally.rows import Rows
from offdiag.types import Label
from offdiag.wording import listing

DEFAULT_THRESHOLDS = {"probabilities": 0.5, "logits": 0.0}


def check(inputs: Inputs, options: Options) -> Checked:
    """Check everything once, and decide the rows that came with scores alone."""
    inputs = settled(inputs, options.multilabel)
    if inputs.kind == "confidence" and inputs.scores is not None:
        if (
            inputs.predicted is None
            or inputs.scores.shape != shape_of(inputs.actual)[: inputs.scores.ndim]
        ):
            raise InputError(
                f"Confidence is one number a row, the probability of the predicted class, so it needs "
                f"{option('predicted')}. For the probability of a fixed class, use {option('probabilities')}."
            )
    if options.multilabel or (
        options.multilabel is None and holds_sets(inputs.actual) and _sets(inputs)
    ):
        from offdiag.sources.multi_label import check_multi_label

        check_lengths(inputs)
        checked = check_multi_label(inputs, options)
    else:
        inputs, maps = flattened(inputs, options.multilabel)
        check_lengths(inputs)
        checked = check_single_label(inputs, options)
        if maps and inputs.cluster is None:
            note = "label maps read element by element, each taken as independent"
            checked = replace(
                checked, reading=replace(checked.reading, notes=(*checked.reading.notes, note))
            )
    threshold, scores = options.threshold, checked.rows.scores
    if threshold is None and checked.rows.predicted is None and scores:
        threshold = DEFAULT_THRESHOLDS.get(scores.kind)
    if threshold is None:
        return checked
    rows, positive = thresholded(checked.rows, checked.positive, threshold)
    return replace(checked, rows=rows, positive=positive, threshold=float(threshold))


def _sets(inputs: Inputs) -> bool:
    """Sets say that they are multi-label; ragged lists might be sequences of tags."""
    if isinstance(inputs.actual[0], set | frozenset):
        return True
    raise InputError(
        f"The rows of actual are lists of different lengths. If each is a set of labels, pass "
        f"{option('multilabel', True)}; if they are sequences or batches, join them into one list."
    )


def thresholded(rows: Rows, positive: Label | None, threshold: float) -> tuple[Rows, Label | None]:
    """The rows decided by `score >= threshold`, and the positive class among them."""
    threshold = threshold.item() if hasattr(threshold, "item") else threshold
    if not isinstance(threshold, Real) or not isfinite(threshold):
        raise InputError(f"The threshold must be a finite number, not {threshold!r}.")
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
