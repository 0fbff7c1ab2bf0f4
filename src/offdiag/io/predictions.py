"""Read predictions from one table, or from one with the truth in another."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import polars as pl

from offdiag.errors import InputError, option
from offdiag.io import columns as naming
from offdiag.io.columns import Choice
from offdiag.io.details import FileDetails, columns_to_keep
from offdiag.io.footers import checked_batches
from offdiag.io.formats.readers import open_table
from offdiag.io.found import check_found
from offdiag.io.join import read_with_truth
from offdiag.io.lazy.progress import with_progress
from offdiag.io.origin import FileOptions
from offdiag.io.roles import all_labels_in, as_inputs, labels_in
from offdiag.io.table import Table, stacked, unchanged
from offdiag.validate.inputs import Checked, Options

if TYPE_CHECKING:
    from offdiag.io.lazy.plan import Plan

WHOLE_ROWS = 1 << 19


def read_predictions(
    paths: Any, truth: Any, given: Choice, options: Options, file_options: FileOptions
) -> "Checked | Plan":
    """The rows of a file that is small enough to hold, or else the plan for counting them."""
    file_options = replace(file_options, expected=given.columns)
    table = open_table(paths, file_options)
    if truth is not None:
        return read_with_truth(table, open_table(truth, file_options), given, options)
    if table.bare and len(table.origins) == 2:
        first, second = (origin.name for origin in table.origins)
        raise InputError(
            f"If {first} holds the true labels, pass {option('truth', first)} with {second} "
            "alone, or the other way round. Several files are read as one set, and these have "
            "one column each."
        )
    head = table.head
    if options.multilabel:
        given = naming.label_families(given, table.columns)
    choice = naming.choose(
        given,
        table.columns,
        table.name,
        lambda name: labels_in(head[name]),
        partial(all_labels_in, table),
    )
    choice = _with_found_id(choice, table)
    columns = columns_to_keep(table, choice.columns)
    labels = [*choice.actual, *choice.predicted] if options.classes is None else []
    batches = checked_batches(table, columns, labels)
    held, rows = [], 0
    for batch in with_progress(batches, table.name):
        held.append(batch)
        rows += len(batch)
        if rows >= WHOLE_ROWS:
            from offdiag.io.lazy.files import FileScan
            from offdiag.io.lazy.plan import Plan
            from offdiag.io.lazy.reading import obstacle

            scan = FileScan(table, partial(_whole, table), (columns, _resumed(held, batches)))
            plan = Plan(scan, given, choice, options)
            # Groups lose nothing of labels. Other columns are held for as long as they fit.
            worth_holding = (choice.scores or given.ids or choice.cluster) and scan.fits(
                choice, rows
            )
            if not (worth_holding or (choice.scores and choice.cluster) or obstacle(plan)):
                return plan
    return _whole(table, given, choice, options, _resumed(held, batches))


def _resumed(held: list[pl.DataFrame], rest: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Each held batch is let go as it is passed on."""
    while held:
        yield held.pop(0)
    yield from rest


def _whole(
    table: Table,
    given: Choice,
    choice: Choice,
    options: Options,
    batches: Iterable[pl.DataFrame] | None = None,
) -> Checked:
    batches = batches or with_progress(unchanged(table, table.batches(choice.columns)), table.name)
    frame = stacked(batches, table.name)
    inputs = as_inputs(
        choice, lambda _, name: (frame[name], table.place), options.multilabel, table.likely_mark
    )
    inputs = replace(inputs, place=table.place, details=FileDetails(table, frame))
    return check_found(inputs, options, given, choice, table.name, table.notes)


def _with_found_id(choice: Choice, table: Table) -> Choice:
    if choice.ids:
        return choice
    free = [name for name in table.columns if name not in choice.columns]
    return replace(choice, ids=naming.find_role("ids", free, table.name))
