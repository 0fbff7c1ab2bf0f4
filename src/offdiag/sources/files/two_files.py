"""Predictions in one file and the truth in another."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from offdiag.errors import InputError, option
from offdiag.sources.columns import Choice, choose_outputs, find_role, is_index, resolve
from offdiag.sources.files import cells, pairing
from offdiag.sources.files.details import FileDetails, JoinedDetails, columns_to_keep
from offdiag.sources.files.footers import checked_batches
from offdiag.sources.files.pairing import Side
from offdiag.sources.files.roles import all_labels_in, as_inputs, labels_in
from offdiag.sources.files.table import Table, is_numbered, named_columns, stacked
from offdiag.sources.found import check_found
from offdiag.sources.inputs import Checked, Options
from offdiag.sources.scores import SLACK
from offdiag.sources.vocabulary import KINDS, has_role, roles_of, split_name, squeezed, words
from offdiag.types import Label
from offdiag.wording import file_names, quoted

_IN_EITHER = ("weights", "cluster", "by")


def read_with_truth(table: Table, truth: Table, given: Choice, options: Options) -> Checked:
    key, truth_key = pairing.find_keys(table, truth, list(given.ids))
    both = list(dict.fromkeys(table.columns + truth.columns))
    choice = given.resolved(both, f"{table.name} with {truth.name}", _IN_EITHER)
    extras = [name for role in _IN_EITHER for name in getattr(choice, role)]
    actual = _actual_columns(truth, given, [truth_key, *extras], options.multilabel)

    def labels(whole: bool) -> list[Label]:
        if len(actual) > 1:
            return list(actual)
        return all_labels_in(truth, actual[0]) if whole else labels_in(truth.head[actual[0]])

    choice = _with_outputs(table, choice, [key, *extras], actual, labels)
    own = _read(table, key, choice.predicted, [*choice.scores, *extras])
    other = _read(truth, truth_key, actual, extras)
    joined = bool(given.ids) or pairing.are_joined(own, other)
    order = (pairing.rows_by_id if joined else pairing.rows_by_position)(own, other)
    ids = [name for name in (key, truth_key) if name is not None and (joined or not is_index(name))]
    choice = replace(choice, actual=actual, ids=ids[:1])

    def truth_place(row: int) -> str:
        return truth.place(int(order[row]))

    def find(role: str, name: str) -> tuple[pl.Series, cells.Place]:
        if role == "actual" or name not in table.columns:
            return other.frame[name][order] if joined else other.frame[name], truth_place
        return own.frame[name], table.place

    details = JoinedDetails(FileDetails(table, own.frame), FileDetails(truth, other.frame, order))
    inputs = replace(
        as_inputs(choice, find, options.multilabel, table.likely_mark),
        place=lambda row: f"{table.place(row)} ({truth_place(row)})",
        details=details,
    )
    how = f"joined on {ids[0].strip() or 'the index'!r}" if joined else "paired by position"
    notes = (*table.notes, f"truth from {file_names(truth.name)}, {how}", *truth.notes)
    if given.ids or not joined:
        return check_found(inputs, options, given, choice, table.name, notes)
    # The join has shown them to be ids, though the user did not name them.
    checked = check_found(inputs, options, replace(given, ids=ids), choice, table.name, notes)
    return replace(checked, rows=replace(checked.rows, guessed_id_column=ids[0]))


def _read(table: Table, key: str | None, labels: Sequence[str], more: list[str]) -> Side:
    needed = [name for name in table.columns if name in (key, *labels, *more)]
    batches = checked_batches(table, columns_to_keep(table, needed), labels)
    return Side(table, stacked(batches, table.name), key)


def _actual_columns(
    truth: Table, given: Choice, taken: Sequence[str | None], multilabel: bool | None
) -> list[str]:
    if given.actual:
        return resolve(given.actual, truth.columns, truth.name)
    free = [name for name in named_columns(truth) if name not in taken]
    found = free if len(free) == 1 else find_role("actual", truth.columns, truth.name)
    if found or (free and multilabel):
        return found or free
    raise InputError(
        f"Cannot tell which column of {truth.name} holds the actual labels. Its columns are "
        f"{quoted(truth.columns, 30)}. Name it with {option('actual', 'COLUMN')}, or pass "
        f"{option('multilabel', True)} if each column is a label."
    )


def _with_outputs(
    table: Table,
    choice: Choice,
    taken: Sequence[str | None],
    actual: list[str],
    labels: Callable[[bool], list[Label]],
) -> Choice:
    """The choice with the model's columns, which a file of predictions alone need not name."""
    choice = replace(choice, actual=(), ids=())
    choice = choice.resolved(table.columns, table.name, ("predicted", "scores"))
    free = [name for name in named_columns(table) if name not in taken]
    if not choice.predicted and not choice.scores and free:
        if len(actual) > 1 and not any(map(split_name, set(free) - set(actual))):
            return _by_content(table, choice, resolve(actual, free, table.name))
        if table.bare or _is_unmarked(free) or (len(free) > 2 and all(map(is_numbered, free))):
            return _by_content(table, choice, free)
    if not choice.predicted and choice.find_predicted:
        rest = [name for name in free if name not in choice.scores]
        choice = replace(choice, predicted=_predicted_column(table, rest, actual[0]))
    return choose_outputs(choice, [n for n in table.columns if n not in taken], table.name, labels)


def _is_unmarked(free: list[str]) -> bool:
    """Whether there is just one column, and its name does not say that it holds scores."""
    roles = roles_of(free[0])
    marked = "predicted" not in roles and (roles.keys() & KINDS or split_name(free[0]))
    return len(free) == 1 and not marked


def _predicted_column(table: Table, free: list[str], actual: str) -> list[str]:
    """A submission calls its predictions what the truth calls its labels."""
    spellings = squeezed(actual), "label", "target", "class"
    alike = [name for name in free if squeezed(name) in spellings]
    return find_role("predicted", free, table.name) or (alike if len(alike) == 1 else [])


def _by_content(table: Table, choice: Choice, names: list[str]) -> Choice:
    """Columns that must be the model's output, though no name says of which kind."""
    first = table.head[names[0]]
    stated = [kind for kind in KINDS for word in words(names[0]) if has_role(word, kind)]
    if len(names) > 1:
        parts = [cells.indicators(table.head[name], table.place) for name in names]
    elif cells.holds_lists(first):
        parts = [cells.number_table(first, table.place)[0]]
    else:
        parts = [cells.numbers(first, table.place)] if stated else []
    if not any((np.floor(part) < part).any() for part in parts):
        return replace(choice, predicted=names)
    within = not any(((part < -SLACK) | (part > 1 + SLACK)).any() for part in parts)
    kind = stated[0] if stated else "probabilities" if within else "scores"
    return replace(choice, kind=kind, scores=names)
