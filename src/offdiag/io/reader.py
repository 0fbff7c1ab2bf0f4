"""Choose the columns of a frame, a file or an engine, and check them.

Columns are found by the names that people use, never by position or by how their values look.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from offdiag.core.labels import natural_order
from offdiag.errors import InputError, option
from offdiag.io.columns import (
    UNNAMED_TABLE,
    Choice,
    class_columns,
    find_role,
    is_index,
    may_name_more,
    repeats_note,
)
from offdiag.types import Label
from offdiag.validate.check import check
from offdiag.validate.coding import code
from offdiag.validate.containers import is_column, shape_of, to_numbers
from offdiag.validate.inputs import Checked, Inputs, Options
from offdiag.validate.shapes import holds_lists
from offdiag.validate.side_columns import has_repeats
from offdiag.validate.spelling import read_labels
from offdiag.validate.vocabulary import (
    ACTUAL_WORDS,
    KIND_WORDS,
    KINDS,
    PREDICTED_WORDS,
    bare_name,
    has_role,
    roles_of,
    split_name,
)
from offdiag.wording import quoted

if TYPE_CHECKING:
    from offdiag.io.lazy.plan import Plan


class Table(Protocol):
    """Named columns, wherever they lie: in memory, in files or in an engine."""

    @property
    def name(self) -> str | None:
        """The name of the file, if it is one."""

    @property
    def notes(self) -> Sequence[str]:
        """What the report should say about how the table was opened."""

    @property
    def columns(self) -> Sequence[Any]:
        """The name of every column, in order."""

    @property
    def shown(self) -> Sequence[Any]:
        """The columns that have a cell for each row and a name of their own."""

    def labels(self, column: Any, every_row: bool) -> list[Label]:
        """The distinct labels in a column: in its first rows, or in every row."""

    def read(self, choice: Choice, options: Options) -> "Inputs | Plan":
        """The chosen columns, or the plan for counting them where they lie."""


def read_table(table: Table, request: Choice, options: Options) -> "Checked | Plan":
    """Choose a table's columns, and give its checked rows or the plan for counting them."""
    choice = choose(table, request, options.multilabel)
    columns = table.read(choice, options)
    if isinstance(columns, Inputs):
        return check_chosen(columns, choice, options, table.name, table.notes)
    return columns


def choose(table: Table, request: Choice, multilabel: bool | None) -> Choice:
    """The columns that the user named, completed by those whose names tell their role."""
    columns, source = table.columns, table.name or UNNAMED_TABLE
    request = _with_indicators(request, columns) if multilabel else request
    choice = request.resolved(columns, source)
    if not choice.actual:
        choice = replace(choice, actual=find_role("actual", _free(choice, columns), source))
    if not choice.actual:
        raise _unclear("the actual labels", columns, source)
    outputs = [*choice.scores, *(choice.predicted if request.predicted != request.actual else ())]
    if twice := [name for name in outputs if name in choice.actual]:
        raise InputError(
            f"Column {quoted(twice)} is given as both the truth and the model's output. "
            "A number is taken as a name before it is taken as a position."
        )
    choice = choose_outputs(choice, columns, source, partial(table.labels, choice.actual[0]))
    taken = set(choice.columns)
    unused = [name for name in table.shown if name not in taken]
    if not choice.ids and (ids := find_role("ids", unused, source)):
        return replace(choice, ids=ids, guessed=choice.guessed | {"ids"})
    return choice


def choose_outputs(
    choice: Choice, columns: Sequence[object], source: str, labels: Callable[[bool], list[Label]]
) -> Choice:
    """Complete the choice of predictions and scores. `labels(True)` reads every actual label."""
    free = _free(choice, columns)
    # Scores that stand beside several models' predictions could be any model's.
    has_rivals = choice.predicted and any(has_role(column, "predicted") for column in free)
    if not choice.predicted and choice.find_predicted:
        choice = replace(choice, predicted=find_role("predicted", free, source))
    if not choice.scores and choice.find_scores and not has_rivals and len(choice.actual) <= 1:
        choice = _with_scores(choice, _free(choice, columns), source, labels)
    if not choice.predicted and not choice.scores:
        raise _unclear("the predictions", columns, source)
    return choice


def _with_indicators(request: Choice, columns: Sequence[object]) -> Choice:
    """Find multi-label indicators in columns such as true_cat, true_dog, pred_cat and pred_dog."""

    def family(pattern: str) -> list[Any]:
        members = [
            c for c in columns if (parts := split_name(c)) and re.fullmatch(pattern, parts[0])
        ]
        return members if len(members) > 1 else []

    if request.actual or not (actual := family(ACTUAL_WORDS)):
        return request
    predicted = request.predicted or family(PREDICTED_WORDS)
    scores = request.scores or family(KIND_WORDS["probabilities"])
    return replace(request, actual=actual, predicted=predicted, scores=scores)


def _free(choice: Choice, columns: Sequence[object]) -> list[Any]:
    taken = set(choice.evaluated)
    return [column for column in columns if column not in taken and not is_index(column)]


def _with_scores(
    choice: Choice, free: list[object], source: str, labels: Callable[[bool], list[Label]]
) -> Choice:
    if not free:
        return choice
    seen = labels(False)
    if may_name_more(free, seen):  # The rows may be sorted by class.
        seen = labels(True)
    lone = ((kind, column) for kind in KINDS if (column := find_role(kind, free, source)))
    scores = class_columns(free, natural_order(seen), not choice.predicted) or next(lone, None)
    if scores is None:
        return choice
    return replace(choice, kind=scores[0], scores=scores[1], guessed=choice.guessed | {"scores"})


def _unclear(what: str, columns: Sequence[object], source: str) -> InputError:
    return InputError(
        f"Cannot tell which column of {source} holds {what}. Its columns are "
        f"{quoted(columns, 30)}. Name them, as in {option('actual', 'COLUMN')} "
        f"{option('predicted', 'COLUMN')} (or {option('probabilities', 'COLUMN')}). If the truth "
        f"is in another file, add {option('truth', 'FILE')}; if the first line is data, add "
        f"{option('header', False)}."
    )


def check_chosen(
    inputs: Inputs, choice: Choice, options: Options, source: str | None, notes: Sequence[str]
) -> Checked:
    """Check a table's chosen columns, with more doubt about those that were found by name."""
    notes = list(notes)
    if choice.ids and not choice.named_ids and has_repeats(inputs.ids):
        notes.append(repeats_note(choice.ids[0]))
        inputs, choice = replace(inputs, ids=None), replace(choice, ids=())
    optional_scores = "scores" in choice.guessed and choice.predicted
    if optional_scores and len(choice.scores) == 1 and _has_one_value_a_row(inputs):
        inputs, choice = _reconsider_score(inputs, options, choice, notes)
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
        used=tuple(map(str, choice.evaluated)),
        notes=(*notes, *checked.provenance.notes),
    )
    rows = checked.rows
    if choice.ids and not choice.named_ids:
        rows = replace(rows, guessed_id_column=str(choice.ids[0]))
    return replace(checked, rows=rows, provenance=provenance)


def _check_no_header_among(labels: Sequence[Label], choice: Choice) -> None:
    headers = {bare_name(name) for name in (*choice.actual, *choice.predicted)}
    if len(headers) == 2 and all(map(roles_of, headers)) and isinstance(labels[0], str):
        spelled = dict(zip(map(bare_name, labels), labels, strict=True))
        if headers <= spelled.keys():
            repeated = sorted(str(spelled[name]) for name in headers)
            raise InputError(
                f"The labels {quoted(repeated)} look like a second "
                "header, as in files that were joined. Pass those files apart, or list the "
                f"classes in {option('classes')}."
            )


def _passes(inputs: Inputs, options: Options) -> bool:
    try:
        check(inputs, options, complete=True)
    except InputError:
        return False
    return True


def _reconsider_score(
    inputs: Inputs, options: Options, choice: Choice, notes: list[str]
) -> tuple[Inputs, Choice]:
    """Decide whether a lone "probability" or "score" is that of the predicted class."""
    name = choice.scores[0]
    names_a_class = split_name(name) and not roles_of(name)
    if names_a_class:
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


def _has_one_value_a_row(inputs: Inputs) -> bool:
    """Whether the labels and the scores are flat columns of one length."""
    sides = inputs.actual, inputs.predicted, inputs.scores
    flat = (
        is_column(s) or (isinstance(s, np.ndarray) and s.ndim == 1 and not holds_lists(s))
        for s in sides
    )
    return all(flat) and set(map(shape_of, sides)) == {shape_of(inputs.actual)} - {(0,)}


def _check_kind(inputs: Inputs, name: str) -> None:
    """Refuse a score of two classes if the predictions contradict what its name suggests."""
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
