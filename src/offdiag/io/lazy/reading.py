"""From a scan and the user's choice of columns to a plan."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from offdiag.errors import InputError, option
from offdiag.io import cells
from offdiag.io import columns as naming
from offdiag.io.columns import Choice
from offdiag.io.lazy.groups import finest_groups
from offdiag.io.lazy.plan import Plan
from offdiag.io.lazy.scan import ROWS, Field, Query, Scan
from offdiag.types import Array, Label
from offdiag.validate.check import DEFAULT_THRESHOLDS
from offdiag.validate.coding import code
from offdiag.validate.inputs import Options
from offdiag.validate.labels import labels_of
from offdiag.validate.side_columns import Bins, bin_edges, segment_column
from offdiag.wording import counted, quoted

MOST_SCORE_COLUMNS = 256
MOST_LISTED_VALUES = 200  # A measurement with more is cut into ranges inside the engine.


def choose(scan: Scan, given: Choice) -> Choice:
    def labels_in(name: str) -> list[Label]:
        column = scan.first(name)
        return [] if column.dtype.is_nested() else labels_of(code(column))

    def all_labels_in(name: str) -> list[Label]:
        query = Query({"label": Field(name)}, keys=["label"])
        seen = labels_in(name)
        groups = scan.grouped(query, MOST_SCORE_COLUMNS) if seen else None
        return seen if groups is None else labels_of(code(groups["label"]))

    scan.peek(given.resolved(scan.columns, "the data").columns)  # In one look, if all are named.
    choice = naming.choose(given, scan.columns, "the data", labels_in, all_labels_in)
    for role, names in choice.by_role().items():
        naming.check_one_column(role, names)
    free = [name for name in scan.shown if name not in choice.columns]
    with_id = replace(choice, ids=choice.ids or naming.find_role("ids", free, "the data"))
    with suppress(InputError):  # An id that was only found by its name never blocks the report.
        scan.peek(with_id.columns)
        return with_id
    scan.peek(choice.columns)
    return choice


def obstacle(plan: Plan) -> str | None:
    """Why the rows cannot be reduced to groups, if they cannot."""
    choice = plan.choice
    labels = [plan.scan.first(name) for name in (*choice.actual, *choice.predicted)]
    several = len(choice.actual) > 1 or len(choice.predicted) > 1
    if plan.options.multilabel or several or any(map(cells.holds_lists, labels)):
        return "rows that do not have one actual and one predicted label"
    if any(column.dtype.is_nested() for column in labels):
        return "labels in lists"
    if plan.width > MOST_SCORE_COLUMNS:
        return f"more than {MOST_SCORE_COLUMNS} columns of scores"
    return "clusters with several columns of scores" if plan.width > 1 and choice.cluster else None


def completed(plan: Plan, threshold: float | None) -> Plan:
    """With its thresholds and its segments' edges, and its ids checked."""
    if plan.given.ids:
        _check_ids(plan.scan, plan.choice.ids[0])
    plan = plan.cut_at(DEFAULT_THRESHOLDS.get(plan.choice.kind)).cut_at(threshold)
    return segmented(plan, plan.choice.by, plan.options.bins)


def segmented(plan: Plan, columns: Sequence[Any], bins: Bins) -> Plan:
    found = {name: _edges(plan, name, bins) for name in columns}
    return replace(
        plan,
        choice=replace(plan.choice, by=columns),
        options=replace(plan.options, bins=bins),
        edges={name: edges for name, edges in found.items() if edges is not None and len(edges)},
    )


def _edges(plan: Plan, name: str, bins: Bins) -> Array | None:
    """Where a measurement is cut. Equal parts take a scan of their own."""
    scan, sample = plan.scan, plan.scan.first(name)
    ranges = segment_column(str(name), sample, scan.name is not None, bins).values
    if not len(ranges) <= MOST_LISTED_VALUES < sample.n_unique():
        return None
    if not (bins is None or isinstance(bins, int)):
        return bin_edges(np.zeros(1), bins, None)
    alone = replace(plan, choice=Choice())
    measured = Query({"score": Field(name, True)})
    table = finest_groups(scan, lambda bits: measured + alone.in_cells(bits))[0]
    return bin_edges(table["low"].to_numpy(), bins, table[ROWS].to_numpy())


def _check_ids(scan: Scan, column: str) -> None:
    rows, examples = scan.repeats(column)
    if rows:
        raise InputError(
            f"An id ({quoted(examples, 3)}) is repeated in {counted(rows, 'row')}. Give each row "
            f"its own id. For rows that share a subject, use {option('cluster')}."
        )


def plan_for_engine(data: Any, given: Choice, options: Options) -> Plan:
    from offdiag.io.lazy.engines import EngineScan

    scan = EngineScan(data)
    plan = Plan(scan, given, choose(scan, given), options)
    if reason := obstacle(plan):
        raise InputError(
            f"An engine cannot count {reason}. Collect the columns into memory, or evaluate the "
            "parts one by one, save each result as JSON and merge those."
        )
    return plan
