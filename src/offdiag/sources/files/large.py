"""Large files, in memory that does not grow with the rows: equal rows are counted as they pass."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from offdiag.sources.columns import Choice
from offdiag.sources.files import cells
from offdiag.sources.files.details import FileDetails
from offdiag.sources.files.roles import as_inputs
from offdiag.sources.files.table import Table, stacked
from offdiag.sources.found import check_found
from offdiag.sources.inputs import Checked, Options
from offdiag.types import Array

ROWS, WEIGHT, SQUARE, FAULTY = "\0rows", "\0weight", "\0square", "\0faulty"


def read_large(
    table: Table,
    batches: Iterator[pl.DataFrame],
    given: Choice,
    choice: Choice,
    options: Options,
    whole: Callable[[Iterator[pl.DataFrame]], Checked],
) -> Checked | None:
    """The distinct rows with their counts; None, with no batch taken, if rows must stay apart."""
    choice = replace(choice, ids=())
    nested = any(cells.holds_lists(table.head[name]) for name in choice.columns)
    if choice.scores or given.ids or options.multilabel or nested or len(choice.actual) > 1:
        return None
    keys = replace(choice, weights=()).columns
    details = FileDetails(table)
    counted = _count(_keyed(table, batches, keys, choice, options), table.name)

    def first_place(entries: Array) -> str:
        again = _keyed(table, table.batches(choice.columns), keys, choice, options)
        return table.place(_first_row_like(again, counted.filter(entries)))

    def expand() -> Checked:
        details.check_unchanged()
        return whole(table.batches(table.columns))

    inputs = as_inputs(
        replace(choice, weights=()), lambda _, name: (counted[name], table.place), None
    )
    inputs = replace(inputs, repeats=counted[ROWS].to_numpy(), first_place=first_place)
    if choice.weights:
        weights = np.where(counted[FAULTY], np.nan, counted[WEIGHT])
        inputs = replace(inputs, weights=weights, squares=counted[SQUARE].to_numpy())
    checked = check_found(inputs, options, given, choice, table.name, table.notes)
    return replace(checked, rows=replace(checked.rows, expand=lambda: expand().rows))


def _keyed(
    table: Table, batches: Iterator[pl.DataFrame], keys: list[str], choice: Choice, options: Options
) -> Iterator[pl.DataFrame]:
    """The columns that tell rows apart, and the weights. A sum must not hide a faulty weight."""
    done = 0
    for batch in batches:
        keyed = batch[keys]
        if choice.weights:
            weights = cells.numbers(
                batch[choice.weights[0]], lambda row, done=done: table.place(done + row)
            ).astype(float)  # type: ignore[misc]
            sound = np.isfinite(weights) & (weights >= 0)
            sound &= options.weights_are != "counts" or weights == weights.round()
            extra = {FAULTY: ~sound, WEIGHT: weights, SQUARE: weights**2}
            keyed = keyed.hstack(pl.DataFrame(extra))
        done += len(batch)
        yield keyed


def _key_columns(frame: pl.DataFrame) -> list[str]:
    return [name for name in frame.columns if name not in (ROWS, WEIGHT, SQUARE)]


def _count(batches: Iterator[pl.DataFrame], name: str) -> pl.DataFrame:
    def summed(frame: pl.DataFrame) -> pl.DataFrame:
        keys = pl.selectors.by_name(_key_columns(frame))
        rows = [] if ROWS in frame.columns else [pl.len().cast(pl.Int64).alias(ROWS)]
        sums = [pl.col(name).sum() for name in (WEIGHT, SQUARE, ROWS) if name in frame.columns]
        return frame.lazy().group_by(keys).agg(*sums, *rows).collect(engine="streaming")

    parts: list[pl.DataFrame] = []
    for batch in batches:
        parts.append(summed(batch))
        if sum(map(len, parts[1:])) > max(len(parts[0]), 1 << 18):
            parts = [summed(stacked(parts, name))]
    counted = summed(stacked(parts, name))
    return counted.sort(pl.selectors.by_name(_key_columns(counted)))  # The same order every time.


def _first_row_like(batches: Iterator[pl.DataFrame], wanted: pl.DataFrame) -> int:
    keys, done = _key_columns(wanted), 0
    for batch in batches:
        numbered = batch[keys].cast(wanted[keys].schema).with_row_index(ROWS)
        found = numbered.join(wanted[keys], on=keys, how="semi", nulls_equal=True)
        if len(found):
            return done + int(found[ROWS].to_numpy().min())
        done += len(batch)
    return 0
