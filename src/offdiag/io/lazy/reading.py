"""From a scan and the user's choice of columns to a plan."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from offdiag.errors import InputError, option
from offdiag.io.columns import Choice
from offdiag.io.lazy.groups import finest_groups
from offdiag.io.lazy.plan import Plan
from offdiag.io.lazy.scan import ROWS, Field, Query, Scan
from offdiag.types import Array
from offdiag.validate.check import DEFAULT_THRESHOLDS
from offdiag.validate.side_columns import Bins, bin_edges, segment_column
from offdiag.wording import counted, quoted

MOST_LISTED_VALUES = 200  # A measurement with more is cut into ranges inside the engine.


def completed(plan: Plan, threshold: float | None) -> Plan:
    """With its thresholds and its segments' edges, and its ids checked."""
    if plan.choice.named_ids:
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
