"""Complete a plan with what takes a look at the data: its ids, and the edges of its segments."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from offdiag.errors import InputError
from offdiag.io.columns import Choice
from offdiag.io.lazy.groups import finest_groups
from offdiag.io.lazy.plan import Plan
from offdiag.io.lazy.scan import ROWS, Field, Query
from offdiag.types import Array
from offdiag.validate.check import DEFAULT_THRESHOLDS
from offdiag.validate.side_columns import Bins, bin_edges, repeated_ids, segment_column
from offdiag.wording import counted

MOST_LISTED_VALUES = 200  # A measurement with more is cut into ranges inside the engine.


def completed(plan: Plan, threshold: float | None) -> Plan:
    """Check the plan's ids, and add its thresholds and the edges of its segments."""
    rows, examples = plan.scan.repeats(plan.choice.ids[0]) if plan.choice.named_ids else (0, [])
    if rows:
        problem, way_out = repeated_ids(examples)
        raise InputError(f"{problem} in {counted(rows, 'row')}. {way_out}")
    plan = plan.cut_at(DEFAULT_THRESHOLDS.get(plan.choice.kind)).cut_at(threshold)
    return segmented(plan, plan.choice.by, plan.options.bins)


def segmented(plan: Plan, columns: Sequence[Any], bins: Bins) -> Plan:
    """The plan with these segment columns, whose measurements are cut into ranges."""
    edges_by_name = {name: _edges(plan, name, bins) for name in columns}
    return replace(
        plan,
        choice=replace(plan.choice, by=columns),
        options=replace(plan.options, bins=bins),
        edges={
            name: edges for name, edges in edges_by_name.items() if edges is not None and len(edges)
        },
    )


def _edges(plan: Plan, name: str, bins: Bins) -> Array | None:
    """Where a measurement is cut, or None to keep its values. Quantiles take another scan."""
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
