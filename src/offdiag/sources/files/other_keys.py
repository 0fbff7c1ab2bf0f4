"""Refuse to pair two files by position against the evidence of a key whose name is not known."""

from itertools import product

import polars as pl

from offdiag.errors import InputError, option
from offdiag.sources.files.cells import as_ids
from offdiag.sources.files.table import Table, named_columns
from offdiag.sources.vocabulary import roles_of, squeezed
from offdiag.wording import quoted

MOST_POSSIBLE_KEYS = 20

Forms = list[pl.Series]
"""A column as it is, without folders and endings, and as the number in that."""


def check_no_other_key(table: Table, truth: Table) -> None:
    names = [_possible_keys(table), _possible_keys(truth)]
    if not all(names):
        return
    keys = _forms(table, names[0]), _forms(truth, names[1])
    for (name, own), (other_name, other) in product(*(side.items() for side in keys)):
        alike = squeezed(name) == squeezed(other_name)
        both = f"{name!r} of {table.name} and {other_name!r} of {truth.name} could be ids"
        join = f"pass {option('ids', name if alike else f'{name},{other_name}')}"
        by_position = "to pair by position, remove one of the two columns."
        if _reordered(own[0], other[0], alike):
            raise InputError(
                f"{both}, and they are in another order. To join on them, {join}; {by_position}"
            )
        doubtful = alike or any(map(_reordered, own[1:], other[1:]))
        if doubtful and not any(map(_in_step, own, other)):
            raise InputError(
                f"{both}, but they differ row by row: {quoted(own[0].head(3))} against "
                f"{quoted(other[0].head(3))}. To join on them, spell them alike and {join}; "
                f"{by_position}"
            )


def _possible_keys(table: Table) -> list[str]:
    if len(table.columns) == 1 or len(table.head) <= 2:
        return []
    names = [name for name in named_columns(table) if roles_of(name).keys() <= {"ids"}]
    return [name for name in names[:MOST_POSSIBLE_KEYS] if _could_be_key(table.head[name])]


def _could_be_key(column: pl.Series) -> bool:
    if column.dtype.is_nested():
        return False
    text = as_ids(column).cast(pl.String)
    return text.n_unique() == len(text) and not text.str.contains(r"^-?\d*[.,]\d+$").any()


def _forms(table: Table, names: list[str]) -> dict[str, Forms]:
    """Of whole columns, since the first rows of two shuffled files have little in common."""
    forms = {}
    for column in table.read(names):
        text = as_ids(column).cast(pl.String)
        stem = text.str.replace_all(r"^.*[/\\]|(\.[A-Za-z]\w{0,4})+$", "").str.to_lowercase()
        forms[column.name] = [text, stem, stem.str.extract(r"0*(\d+)\D*$")]
    return forms


def _reordered(own: pl.Series, other: pl.Series, alike: bool = False) -> bool:
    rows = min(len(own), len(other))
    if own[:rows].equals(other[:rows]):
        return False
    met = own.is_in(other.implode()).fill_null(False)
    return bool(met.any() if alike else met.all() and own.n_unique() == len(own))


def _in_step(own: pl.Series, other: pl.Series) -> bool:
    """Whether each row's text holds its partner's, which bears the order out."""
    rows = min(len(own), len(other))
    a, b = pl.lit(own[:rows]), pl.lit(other[:rows])
    held = a.str.contains(b, literal=True) | b.str.contains(a, literal=True)
    return bool(pl.select(held.fill_null(False).all()).item())
