"""Pair the rows of two files: on the id if both have one, else by position."""

import numpy as np
import polars as pl

from offdiag.errors import InputError
from offdiag.sources.files.table import Table
from offdiag.types import Array
from offdiag.wording import counted, quoted


def id_text(ids: pl.Series) -> pl.Series:
    """Ids as text, so that a file's 7 meets a spreadsheet's 7.0."""
    return (
        ids.cast(pl.String).str.strip_chars().str.normalize("NFC").str.replace(r"^(\d+)\.0$", "$1")
    )


def rows_by_id(ids: pl.Series, table: Table, other_ids: pl.Series, other: Table) -> Array:
    """For each row of `table`, the row of `other` with its id."""
    sides = [(id_text(ids), table), (id_text(other_ids), other)]
    for own, source in sides:
        if (missing := own.fill_null("") == "").any():
            raise InputError(
                f"The id is missing in {counted(missing.sum(), 'row')}, first at {_first(missing, source)}."
            )
        if own.n_unique() < len(own):
            repeated = ~own.is_first_distinct()
            raise InputError(
                f"Ids are repeated in {counted(repeated.sum(), 'row')}, first at {_first(repeated, source)}: "
                f"{quoted(own.filter(repeated).unique(maintain_order=True), 3)}. Keep one row for each id."
            )
    frames = [own.to_frame("id") for own, _ in sides]
    rows = frames[0].join(
        frames[1].with_row_index("row"), on="id", how="left", maintain_order="left"
    )["row"]
    if rows.has_nulls() or len(ids) != len(other_ids):
        problems = [
            f"{counted(lone.sum(), 'id')} of {source.name} cannot be found in {partner.name} "
            f"({quoted(own.filter(lone), 3)}; first at {_first(lone, source)})"
            for (own, source), (theirs, partner) in (sides, sides[::-1])
            if (lone := ~own.is_in(theirs.implode())).any()
        ]
        raise InputError(
            f"The files do not have the same ids: {'; '.join(problems)}. Give both the same rows."
        )
    return rows.to_numpy()


def rows_by_position(rows: int, table: Table, other_rows: int, other: Table) -> Array:
    if rows != other_rows:
        raise InputError(
            f"{table.name} has {counted(rows, 'row')} and {other.name} has {other_rows:,}, so they cannot "
            "be paired by position. Give both the same rows, or both an id column."
        )
    return np.arange(rows)


def is_shuffled_index(index: pl.Series) -> bool:
    """Whether an unnamed index says more than the position does."""
    numbers = index.cast(pl.Int64, strict=False)
    return numbers.has_nulls() or not (
        numbers[0] in (0, 1) and (numbers.diff().drop_nulls() == 1).all()
    )


def _first(mask: pl.Series, table: Table) -> str:
    return table.place(int(mask.arg_true()[0]))
