"""Pair the rows of two files: on the id if both have one, else by position."""

import re
from typing import NamedTuple

import numpy as np
import polars as pl

from offdiag.errors import InputError, option
from offdiag.sources.columns import find_role, is_index, resolve
from offdiag.sources.files.cells import as_ids
from offdiag.sources.files.other_keys import check_no_other_key
from offdiag.sources.files.table import Table
from offdiag.sources.vocabulary import squeezed
from offdiag.types import Array
from offdiag.wording import counted, quoted

_AN_ID = re.compile(r"([\W_](?i:id)|[a-z]I[Dd])\s*$")  # patient_id, PassengerId


class Side(NamedTuple):
    """A file, with the columns that were read and the name of its id."""

    table: Table
    frame: pl.DataFrame
    key: str | None

    @property
    def ids(self) -> pl.Series:
        return self.frame[self.key or ""].alias("")


def find_keys(table: Table, truth: Table, given: list[str]) -> tuple[str | None, str | None]:
    """Each file's id column. An unnamed index is one only if both have nothing better."""
    sources = (table, truth)
    if given:
        names = [part for name in given for part in _one_or_two(name, sources)]
        if len(names) > 2:
            raise InputError(f"{option('ids')} takes one column, or one for each of the two files.")
        pairs = zip((names[0], names[-1]), sources, strict=True)
        own, other = (resolve([name], s.columns, s.name)[0] for name, s in pairs)
        return own, other
    columns = [[] if source.bare else source.columns for source in sources]
    shared = set(map(squeezed, columns[0])) & set(map(squeezed, columns[1]))
    found = [find_role("ids", [c for c in side if squeezed(c) in shared], "") for side in columns]
    if not all(found):
        found = [find_role("ids", side, "") for side in columns]
    if not all(found):
        keyed = [
            [c for c in side if squeezed(c) in shared and _AN_ID.search(c)] for side in columns
        ]
        unique = [
            len(own) == 1 and s.head[own[0]].is_unique().all()
            for own, s in zip(keyed, sources, strict=True)
        ]
        found = keyed if all(unique) else found
    if not all(found):
        check_no_other_key(table, truth)
    if not any(found) and all(side and is_index(side[0]) for side in columns):
        found = columns
    return found[0][0] if found[0] else None, found[1][0] if found[1] else None


def _one_or_two(name: str, sources: tuple[Table, Table]) -> list[str]:
    return [name] if name in sources[0].columns else str(name).split(",")


def are_joined(own: Side, other: Side) -> bool:
    """A fresh index says no more than the position does, so it is not joined on."""
    if own.key is None or other.key is None:
        return False
    if not is_index(own.key):
        return True
    fresh = [_is_fresh(side.ids) for side in (own, other)]
    if sum(fresh) == 1 and as_ids(own.ids).sort().equals(as_ids(other.ids).sort()):
        raise InputError(
            f"{own.table.name} and {other.table.name} have the same unnamed index in another "
            f"order. To join on it, pass {option('ids', 1)}; to pair by position, remove it."
        )
    return not any(fresh)


def _is_fresh(index: pl.Series) -> bool:
    numbers = index.cast(pl.Int64, strict=False)
    steps = numbers.diff().drop_nulls()
    return not numbers.has_nulls() and numbers[0] in (0, 1) and (steps == 1).all()


def rows_by_position(own: Side, other: Side) -> Array:
    if len(own.frame) != len(other.frame):
        raise InputError(
            f"{own.table.name} has {counted(len(own.frame), 'row')} and {other.table.name} has "
            f"{len(other.frame):,}, so they cannot be paired by position. Give both the same "
            "rows, or both an id column."
        )
    return np.arange(len(own.frame))


def rows_by_id(own: Side, other: Side) -> Array:
    """For each row of `own`, the row of `other` with its id."""
    ids = [as_ids(side.ids) for side in (own, other)]
    if ids[0].dtype != ids[1].dtype:
        ids = [column.cast(pl.String) for column in ids]
    if len(ids[0]) == len(ids[1]):
        # Sorted by a number that stands for each id, both sides must come out the same.
        keys = [c.to_numpy() if c.dtype.is_integer() else c.hash().to_numpy() for c in ids]
        orders, rows = [key.argsort() for key in keys], np.empty(len(ids[0]), np.int64)
        rows[orders[0]] = orders[1]
        distinct = np.diff(keys[1][orders[1]]).all() or ids[1].n_unique() == len(rows)
        if distinct and not ids[0].has_nulls() and ids[1].gather(rows).equals(ids[0]):
            return rows
    raise _mismatch([(ids[0], own.table), (ids[1], other.table)])


def _mismatch(sides: list[tuple[pl.Series, Table]]) -> InputError:
    for ids, table in sides:
        if (missing := ids.is_null()).any():
            return InputError(f"The id is missing in {_rows(missing, table)}. Give each row one.")
        if (repeated := ~ids.is_first_distinct()).any():
            examples = quoted(ids.filter(repeated).unique(maintain_order=True), 3)
            return InputError(
                f"Ids are repeated in {_rows(repeated, table)}: {examples}. "
                "Keep one row for each id."
            )
    problems = [
        f"{partner.name} lacks {quoted(ids.filter(lone), 3)} ({_rows(lone, table)})"
        for (ids, table), (theirs, partner) in (sides, sides[::-1])
        if (lone := ~ids.is_in(theirs.implode())).any()
    ]
    return InputError(
        f"The files do not have the same ids: {'; '.join(problems)}. Give both the same rows."
    )


def _rows(mask: pl.Series, table: Table) -> str:
    rows = mask.arg_true()
    return f"{counted(len(rows), 'row')}, first at {table.place(int(rows[0]))}"
