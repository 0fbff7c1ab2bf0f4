"""Predictions in one file and the truth in another."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import polars as pl

from offdiag.errors import InputError, option
from offdiag.sources import columns as naming
from offdiag.sources.columns import Choice
from offdiag.sources.files import cells, pairing
from offdiag.sources.files.details import FileDetails, JoinedDetails, columns_to_keep
from offdiag.sources.files.roles import as_inputs, labels_in
from offdiag.sources.files.table import Table, named_columns
from offdiag.sources.found import check_found
from offdiag.sources.inputs import Checked, Options
from offdiag.sources.scores import SLACK
from offdiag.wording import quoted


def read_with_truth(table: Table, truth: Table, given: Choice, options: Options) -> Checked:
    id_columns = _id_columns(table, truth, given)
    actual = _actual_columns(truth, given, id_columns[1], options.multilabel)
    choice = _output_columns(
        table, given, id_columns[0], actual, lambda: labels_in(truth.head[actual[0]])
    )
    owner: dict[str, Table] = {}
    for role in ("weights", "cluster", "by"):
        names = naming.resolve(
            getattr(given, role), list(dict.fromkeys(table.columns + truth.columns)), table.name
        )
        choice = replace(choice, **{role: names})  # type: ignore[arg-type]
        owner |= {name: table if name in table.columns else truth for name in names}
    needed = (
        [
            *choice.predicted,
            *choice.scores,
            *id_columns[0],
            *(n for n in owner if owner[n] is table),
        ],
        [*actual, *id_columns[1], *(n for n in owner if owner[n] is truth)],
    )
    own, other = (
        source.read(columns_to_keep(source, list(dict.fromkeys(names))))
        for source, names in zip((table, truth), needed, strict=True)
    )
    joined = all(id_columns)
    if joined and naming.is_index(id_columns[0][0]):
        joined = all(
            pairing.is_shuffled_index(f[names[0]])
            for f, names in zip((own, other), id_columns, strict=True)
        )
    if joined:
        order = pairing.rows_by_id(own[id_columns[0][0]], table, other[id_columns[1][0]], truth)
    else:
        order = pairing.rows_by_position(len(own), table, len(other), truth)
    id_owner, ids = (table, id_columns[0]) if id_columns[0] else (truth, id_columns[1])
    choice = replace(
        choice, actual=actual, ids=[name for name in ids if joined or not naming.is_index(name)]
    )

    def truth_place(row: int) -> str:
        return truth.place(int(order[row]))

    def find(role: str, name: str) -> tuple[pl.Series, cells.Place]:
        source = (
            truth
            if role == "actual"
            else id_owner
            if role == "ids"
            else owner[name]
            if role in ("weights", "cluster", "by")
            else table
        )
        return (
            (own[name], table.place)
            if source is table
            else (other[name].gather(order), truth_place)
        )

    inputs = replace(
        as_inputs(choice, find, options.multilabel),
        place=lambda row: f"{table.place(row)} ({truth_place(row)})",
        details=JoinedDetails(FileDetails(table, own), FileDetails(truth, other, order)),
    )
    how = (
        f"joined on {id_columns[0][0].strip() or 'the index'!r}" if joined else "paired by position"
    )
    notes = (*table.notes, f"truth from {truth.name}, {how}", *truth.notes)
    return check_found(inputs, options, given, choice, table.name, notes)


def _id_columns(table: Table, truth: Table, given: Choice) -> tuple[list[str], list[str]]:
    sources = (table, truth)
    if given.ids:
        found = [naming.resolve(given.ids, source.columns, source.name) for source in sources]
    else:
        found = [[] if s.bare else naming.find_role("ids", s.columns, s.name) for s in sources]
    if not any(found):
        indexes = [
            [name for name in source.columns[:1] if naming.is_index(name)] for source in sources
        ]
        found = indexes if all(indexes) else found
    if not any(found) and (shared := _unique_shared_column(table, truth)):
        raise InputError(
            f"Both files have a column {shared!r} that could be an id, and it is in another order. "
            f"To join on it, pass {option('ids', shared)}; to pair by position, rename it in one file."
        )
    return found[0], found[1]


def _unique_shared_column(table: Table, truth: Table) -> str | None:
    """A key by an unknown name, which pairing by position would silently overrule."""
    for name in named_columns(table):
        if name in truth.columns and not any(naming.has_role(name, role) for role in naming.NAMES):
            own, other = table.head[name], truth.head[name]
            if own.dtype.is_nested() or len(named_columns(table)) == 1 or own.n_unique() < len(own):
                continue
            own, other, rows = (
                pairing.id_text(own),
                pairing.id_text(other),
                min(len(own), len(other)),
            )
            if (
                rows > 2
                and own.is_in(other.implode()).any()
                and not own[:rows].equals(other[:rows])
            ):
                return name
    return None


def _actual_columns(
    truth: Table, given: Choice, ids: list[str], multilabel: bool | None
) -> list[str]:
    if given.actual:
        return naming.resolve(given.actual, truth.columns, truth.name)
    others = {naming.squeezed(name) for name in (*ids, *given.weights, *given.cluster, *given.by)}
    free = [name for name in named_columns(truth) if naming.squeezed(name) not in others]
    found = free if len(free) == 1 else naming.find_role("actual", free, truth.name)
    if not found and not multilabel:
        raise InputError(
            f"Cannot tell which column of {truth.name} holds the actual labels. Its columns are "
            f"{quoted(free, 30)}. Name it with {option('actual', 'COLUMN')}, or pass "
            f"{option('multilabel', True)} if each column is a label."
        )
    return found or free


def _output_columns(
    table: Table, given: Choice, ids: list[str], actual: list[str], labels: Callable[[], Any]
) -> Choice:
    choice = Choice(
        kind=given.kind, ids=ids, find_scores=given.find_scores, find_predicted=given.find_predicted
    )
    free = [name for name in named_columns(table) if name not in ids]
    for role in ("predicted", "scores"):
        choice = replace(
            choice, **{role: naming.resolve(getattr(given, role), table.columns, table.name)}
        )  # type: ignore[arg-type]
    if not choice.predicted and not choice.scores:
        if len(actual) > 1:
            return _as_found(table, choice, naming.resolve(actual, free, table.name))
        if table.bare or (
            len(free) == 1 and not any(naming.has_role(free[0], kind) for kind in naming.KINDS)
        ):
            named = (
                naming.split_name(free[0])
                and not table.bare
                and not naming.has_role(free[0], "predicted")
            )
            if not named:
                return _as_found(table, choice, free)
    if not choice.predicted and choice.find_predicted:
        rest = [name for name in free if name not in choice.scores]
        # A submission calls its predictions what the truth calls its labels.
        like_truth = [
            n
            for n in rest
            if naming.squeezed(n) == naming.squeezed(actual[0])
            or naming.squeezed(n) in ("label", "target", "class")
        ]
        found = (
            naming.find_role("predicted", rest, table.name) or like_truth[: len(like_truth) == 1]
        )
        choice = replace(choice, predicted=found)
    return naming.choose_outputs(choice, table.columns, table.name, labels)


def _as_found(table: Table, choice: Choice, names: list[str]) -> Choice:
    """Columns that must be the model's output, though no name says of which kind."""
    first = table.head[names[0]]
    stated = [
        kind
        for kind in naming.KINDS
        for word in naming.words(names[0])
        if naming.has_role(word, kind)
    ]
    if len(names) == 1 and not cells.holds_lists(first):
        return (
            replace(choice, kind=stated[0], scores=names)
            if stated and first.dtype.is_float()
            else replace(choice, predicted=names)
        )
    parts = (
        [cells.indicators(table.head[name], table.place) for name in names]
        if len(names) > 1
        else [cells.number_table(first, table.place)[0]]
    )
    if not any((part % 1 > 0).any() for part in parts):
        return replace(choice, predicted=names)
    within = not any(((part < -SLACK) | (part > 1 + SLACK)).any() for part in parts)
    return replace(
        choice, kind=stated[0] if stated else "probabilities" if within else "scores", scores=names
    )
