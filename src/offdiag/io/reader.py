"""Check a table's columns, with more doubt about those that were found by name alone."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from offdiag.errors import InputError, option
from offdiag.io.columns import Choice
from offdiag.types import Label
from offdiag.validate.check import check
from offdiag.validate.coding import code
from offdiag.validate.containers import is_column, shape_of, to_numbers
from offdiag.validate.inputs import Checked, Inputs, Options
from offdiag.validate.shapes import holds_lists
from offdiag.validate.side_columns import has_repeats
from offdiag.validate.spelling import read_labels
from offdiag.validate.vocabulary import roles_of, split_name, squeezed
from offdiag.wording import quoted


def check_found(
    inputs: Inputs,
    options: Options,
    given: Choice,
    choice: Choice,
    source: str | None,
    notes: Sequence[str] = (),
) -> Checked:
    """`given` is what the user named, and `choice` is that with what was found."""
    notes = list(notes)
    if choice.ids and not given.ids and has_repeats(inputs.ids):
        notes.append(repeats_note(choice.ids[0]))
        inputs, choice = replace(inputs, ids=None), replace(choice, ids=())
    optional_scores = bool(choice.scores and not given.scores and choice.predicted)
    if optional_scores and len(choice.scores) == 1 and len(shape_of(inputs.scores)) == 1:
        inputs, choice = _lone_score(inputs, options, choice, notes)
    try:
        checked = check(inputs, options, complete=True)
    except InputError as error:
        if optional_scores and _passes(replace(inputs, scores=None), options):
            raise InputError(
                f"{quoted(choice.scores, 4)} was read as {choice.kind}. {error} "
                f"To report on the labels alone, pass {option('scores', False)}."
            ) from None
        raise
    if options.classes is None:
        _check_no_header_among(checked.rows.labels, choice)
    provenance = replace(
        checked.provenance,
        source=source,
        columns=choice.described(),
        used=tuple(map(str, replace(choice, by=(), cluster=()).columns)),
        notes=(*notes, *checked.provenance.notes),
    )
    guessed = str(choice.ids[0]) if choice.ids and not given.ids else None
    return replace(
        checked, rows=replace(checked.rows, guessed_id_column=guessed), provenance=provenance
    )


def repeats_note(column: str) -> str:
    """What the report says of a column that is named like an id and is none."""
    return (
        f"{column!r} repeats, so it is not an id; if rows share a subject, pass "
        f"{option('cluster', column)}"
    )


def _check_no_header_among(labels: Sequence[Label], choice: Choice) -> None:
    headers = {squeezed(name) for name in (*choice.actual, *choice.predicted)}
    if len(headers) == 2 and all(map(roles_of, headers)):
        found = {squeezed(label): label for label in labels if isinstance(label, str)}
        if headers <= found.keys():
            raise InputError(
                f"The labels {quoted(sorted(found[name] for name in headers))} look like a second "
                "header, as in files that were joined. Pass those files apart, or list the "
                f"classes in {option('classes')}."
            )


def _passes(inputs: Inputs, options: Options) -> bool:
    try:
        check(inputs, options, complete=True)
    except InputError:
        return False
    return True


def _lone_score(
    inputs: Inputs, options: Options, choice: Choice, notes: list[str]
) -> tuple[Inputs, Choice]:
    """Beside predictions, a lone "probability" or "score" may be that of the predicted class."""
    name = choice.scores[0]
    names_a_class = split_name(name) and not roles_of(name)
    if names_a_class or not _one_label_each(inputs):
        return inputs, choice
    spellings = read_labels([code(inputs.actual).values], ignore_case=True)[0]
    if len(set(spellings) - {None}) <= 2:
        _check_kind(inputs, name)
    elif choice.kind == "confidence":
        return inputs, choice
    elif options.positive is None and choice.kind == "probabilities":
        return replace(inputs, kind="confidence"), replace(choice, kind="confidence")
    elif options.positive is None:
        notes.append(
            f"{name!r} not read; if it is the predicted class's probability, pass "
            f"{option('confidence', name)}"
        )
        return replace(inputs, scores=None), replace(choice, scores=())
    return inputs, choice


def _one_label_each(inputs: Inputs) -> bool:
    rows = shape_of(inputs.scores)
    return all(
        (is_column(side) or (isinstance(side, np.ndarray) and not holds_lists(side)))
        and shape_of(side) == rows != (0,)
        for side in (inputs.actual, inputs.predicted)
    )


def _check_kind(inputs: Inputs, name: str) -> None:
    """With two classes, the predictions can show that a score is not what its name suggests."""
    values = to_numbers(inputs.scores, inputs.kind)
    if inputs.kind == "confidence":
        doubt = _parted_at_half(values, inputs.predicted) and "below 0.5 just when one"
    else:
        doubt = _overlap_above_half(values, inputs.predicted) and "at least 0.5 whichever"
    if doubt:
        of_class = "probabilities" if inputs.kind == "confidence" else inputs.kind
        raise InputError(
            f"Column {name!r} is {doubt} class is predicted. If it is the probability of the "
            f"predicted class, pass {option('confidence', name)}; if it is the positive class's, "
            f"pass {option(of_class, name)}."
        )


def _parted_at_half(values: Any, predicted: Any) -> bool:
    """Whether a threshold of 0.5 on these values gives the predictions."""
    if not (below := values < 0.5).any():
        return False
    codes = code(predicted).codes
    low, high = codes[below], codes[values > 0.5]
    return bool((low == low[0]).all() and (high == high[:1]).all() and low[0] not in high[:1])


def _overlap_above_half(values: Any, predicted: Any) -> bool:
    """Whether no threshold on these values could have given the predictions."""
    least, most = np.fmin.reduce(values), np.fmax.reduce(values)
    if not (0.5 <= least <= most <= 1.001 or 50 <= least <= most <= 100):
        return False
    known = ~np.isnan(values)
    codes, values = code(predicted).codes[known], values[known]
    first, others = values[codes == codes[0]], values[codes != codes[0]]
    return bool(len(others) and first.max() >= others.min() and others.max() >= first.min())
