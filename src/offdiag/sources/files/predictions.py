"""Read predictions from one table, or from one with the truth in another."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import polars as pl

from offdiag.sources import columns as naming
from offdiag.sources.columns import Choice
from offdiag.sources.files.details import FileDetails, columns_to_keep
from offdiag.sources.files.formats import open_table
from offdiag.sources.files.large import read_large
from offdiag.sources.files.origin import FileOptions
from offdiag.sources.files.roles import as_inputs, labels_in
from offdiag.sources.files.table import Table, stacked
from offdiag.sources.files.two_files import read_with_truth
from offdiag.sources.found import check_found
from offdiag.sources.inputs import Checked, Options

WHOLE_ROWS = 1 << 19


def read_predictions(
    paths: Any, truth: Any, given: Choice, options: Options, file_options: FileOptions
) -> Checked:
    file_options = replace(file_options, expected=given.columns)
    table = open_table(paths, file_options)
    if truth is not None:
        return read_with_truth(table, open_table(truth, file_options), given, options)
    head = table.head
    if options.multilabel:
        given = naming.label_families(given, table.columns)
    choice = naming.choose(given, table.columns, table.name, lambda name: labels_in(head[name]))
    choice = _with_found_id(choice, table)

    def whole(batches: Iterator[pl.DataFrame]) -> Checked:
        frame = stacked(batches, table.name)
        inputs = as_inputs(choice, lambda _, name: (frame[name], table.place), options.multilabel)
        inputs = replace(inputs, place=table.place, details=FileDetails(table, frame))
        return check_found(inputs, options, given, choice, table.name, table.notes)

    batches = table.batches(columns_to_keep(table, choice.columns))
    first, rows = [], 0
    for batch in batches:
        first.append(batch)
        rows += len(batch)
        if rows >= WHOLE_ROWS:
            large = read_large(table, chain(first, batches), given, choice, options, whole)
            if large is not None:
                return large
            break
    return whole(chain(first, batches))


def _with_found_id(choice: Choice, table: Table) -> Choice:
    if choice.ids:
        return choice
    free = [name for name in table.columns if name not in choice.columns]
    return replace(choice, ids=naming.find_role("ids", free, table.name))
