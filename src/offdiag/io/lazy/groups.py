"""Run a plan's query, and check the groups that it gives as rows in memory are checked."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from math import log2
from operator import add
from typing import Any

import numpy as np
import polars as pl

from offdiag.core.rows import Coded, Rows
from offdiag.core.sketch import EXACT, MOST_SCORES, Spans
from offdiag.errors import InputError
from offdiag.io.formats.stored import PEEKED_ROWS
from offdiag.io.lazy.plan import FRACTION, MISSING, NO_WEIGHT, Plan
from offdiag.io.lazy.scan import POSITION, ROWS, Field, Query, Scan, check_unchanged, row_where
from offdiag.io.reader import check_chosen
from offdiag.types import Array
from offdiag.validate.inputs import Argmax, Checked, Groups, Inputs
from offdiag.validate.side_columns import in_ranges, segment_column

MOST_GROUPS = 1 << 22  # They take some hundreds of MiB.
MOST_EXACT_GROUPS = 1 << 17
"""Scores are exact if there are no more distinct rows than this, however often each repeats."""
FINEST_START, COARSEST = 15, 2  # Bits of the grid: the most on a first scan, and the fewest.

SUM_ROUNDING = 1e-9  # An engine adds floats in another order each time.


def groups(scan: Scan, query: Query) -> pl.DataFrame:
    """Run a query, and sort its groups so that they come in the same order every time."""
    table = scan.grouped(query, MOST_GROUPS)
    if table is None:
        raise _too_many(scan, query)
    return table.sort(query.keys)


def finest_groups(scan: Scan, on_grid: Callable[[int], Query]) -> tuple[pl.DataFrame, int]:
    """Group scores on the finest grid that fits. Gives the groups and the bits of that grid.

    The first rows suggest a grid, and for many rows of ordinary scores that one scan is all.
    """
    bits, shrunk = _first_bits(scan, on_grid(0)), False
    while True:
        table = scan.grouped(query := on_grid(bits), MOST_GROUPS)
        if table is None and bits <= COARSEST:
            raise _too_many(scan, query)
        if table is None:
            bits, shrunk = max(min(bits, FINEST_START + 4) - 4, COARSEST), True
            continue
        mixed = table[ROWS].filter(table["low"] < table["high"])
        if shrunk or not len(mixed):
            break
        if len(table) - len(mixed) + int(mixed.sum()) <= MOST_SCORES:
            bits = EXACT
        elif len(table) <= MOST_EXACT_GROUPS:
            bits += int(log2(MOST_SCORES / len(table)))
        else:
            break
    return table.sort(query.keys), bits


def mean_scores(table: pl.DataFrame, precision: np.dtype[Any]) -> Array:
    """Each group's mean score. A smooth loss at it is off by the square of a cell's width."""
    low, high, moment = (table[name].to_numpy() for name in ("low", "high", "moment"))
    weights = table["weight" if "weight" in table.columns else ROWS].to_numpy()
    with np.errstate(all="ignore"):
        return np.asarray(np.nan_to_num(moment / weights).clip(low, high), precision)


def _first_bits(scan: Scan, coarsest: Query) -> int:
    if len(scan.head) < PEEKED_ROWS // 2:  # Probably all the rows there are.
        return EXACT
    seen = len(coarsest.grouped(scan.head_fields(coarsest)).collect())
    return min(max(int(log2(MOST_SCORES / max(seen, 1))), COARSEST), FINEST_START)


def _too_many(scan: Scan, query: Query) -> InputError:
    labels = [field.column for field in query.fields.values() if not field.number]
    widest = max(labels or scan.columns, key=lambda name: scan.first(name).n_unique())
    return InputError(
        f"There are more than {MOST_GROUPS:,} different rows to count, which is past the limit. "
        f"{widest!r} has the most values. If it is an id column, choose another."
    )


@dataclass(frozen=True, eq=False)
class Counted:
    """The groups of a plan. Each is an entry of the checked rows, unless it was left out."""

    plan: Plan
    table: pl.DataFrame
    bits: int | None = None

    @classmethod
    def of(cls, plan: Plan) -> Counted:
        """Run the plan's query."""
        if plan.has_lone_score:
            return cls(plan, *finest_groups(plan.scan, plan.query))
        return cls(plan, groups(plan.scan, plan.query(None)))

    @cached_property
    def checked(self) -> Checked:
        """The groups as checked rows. Of several columns of scores they hold only the classes."""
        choice, scan = self.plan.choice, self.plan.scan
        notes = list(scan.notes)
        if "ids" in choice.guessed:
            notes += scan.id_notes(choice.ids[0], int(self.table[ROWS].sum()))
            choice = replace(choice, ids=())
        return check_chosen(self.inputs, choice, self.plan.options, scan.name, notes)

    @cached_property
    def rows(self) -> Rows:
        """The checked groups with their segments, and with a lone score if there is one."""
        rows, plan = self.checked.rows, self.plan
        scores = rows.scores
        if scores is not None and plan.width > 1:
            if plan.focus is None:
                scores = None
            else:
                means = mean_scores(self.table, plan.precision)[None, rows.positions]
                scores = replace(scores, columns=means, classes=(scores.classes[plan.focus],))
        segments = segments_of(plan, self.table)
        segments = {name: column.take(rows.positions) for name, column in segments.items()}
        return replace(rows, scores=scores, segments=segments)

    @cached_property
    def kept(self) -> Array:
        """A mask of the groups that `ignore` and `missing` left in."""
        return np.bincount(self.checked.rows.positions, minlength=len(self.table)) > 0

    @cached_property
    def mixed(self) -> Spans:
        """The stretches of a lone score within which the order of rows is not known."""
        if not self.plan.has_lone_score:
            return Spans(np.zeros(0), np.zeros(0))
        return spans_of(self.table.filter(self.kept), self.plan).mixed

    def check_same_rows(self, other: Counted) -> None:
        """Refuse a later scan whose labels, weights or scores do not add up as they did."""
        shared = set(self.table.columns) & set(other.table.columns)
        keys = sorted(shared & {"actual", "predicted", "best", "flaw"})
        sums = sorted(shared & {ROWS, "weight", "moment"})
        if self.plan.focus != other.plan.focus:  # The scores are then those of different classes.
            sums = [name for name in sums if name != "moment"]
        totals = pl.col(sums).sum(), pl.col(sums).abs().sum().name.suffix(" size")
        before, after = (c.table.group_by(keys).agg(*totals).sort(keys) for c in (self, other))
        check_unchanged(before[[*keys, ROWS]].equals(after[[*keys, ROWS]]))
        for name in sums:
            gap = (before[name] - after[name]).abs()
            check_unchanged(not (gap > SUM_ROUNDING * before[f"{name} size"]).any())

    def is_exact_at(self, threshold: float) -> bool:
        """Whether no group has scores on both sides of the threshold."""
        at = self.plan.in_precision(threshold)
        return not ((self.table["low"] < at) & (self.table["high"] >= at)).any()

    def keyed_at(self, threshold: float | None) -> Counted:
        """Add a threshold that cuts through no group to the keys, without a new query."""
        plan = self.plan.cut_at(threshold)
        if plan is self.plan:
            return self
        passed = (pl.col("low") >= plan.in_precision(cut) for cut in plan.cuts)
        return replace(
            self, plan=plan, table=self.table.with_columns(cuts=pl.sum_horizontal(passed))
        )

    @cached_property
    def inputs(self) -> Inputs:
        """The groups in the form that the checks take."""
        plan, table = self.plan, self.table
        groups, weights = Groups(table[ROWS].to_numpy(), self._first_place), None
        if plan.choice.weights:
            flaws, weights = table["weight_flaw"].to_numpy(), table["weight"].to_numpy()
            groups = replace(
                groups,
                squares=table["square"].to_numpy(),
                bad_weights=flaws == NO_WEIGHT,
                fractional_weights=flaws == FRACTION,
            )
        labels = {
            role: plan.scan.in_order(column, table[role])
            for role, column in plan.label_columns.items()
        }
        return Inputs(
            labels["actual"],
            labels.get("predicted"),
            self._scores(),
            plan.choice.kind,
            plan.score_fields[1] or None,
            weights,
            cluster=table.get_column("cluster", default=None),
            groups=groups,
            from_file=plan.scan.name is not None,
        )

    def _scores(self) -> Array | Argmax | None:
        plan, table = self.plan, self.table
        if plan.width > 1:
            return Argmax(table["best"].to_numpy(), plan.width, table["flaw"].to_numpy() == MISSING)
        return mean_scores(table, plan.precision) if plan.width else None

    def _first_place(self, entries: Array) -> str:
        """Where to find a row of these groups: a file's line, or the labels of an engine's row."""
        plan = self.plan
        if plan.scan.name is not None:
            first = Query({POSITION: Field(POSITION)}, totals={POSITION: "min"})
            query = replace(plan, tag="").query(self.bits) + first
            wanted = self.table.filter(entries)[list(query.keys)]
            firsts = groups(plan.scan, query).join(wanted, query.keys, "semi", nulls_equal=True)
            return plan.scan.place(int(firsts[POSITION].to_numpy().min()))
        group = self.table.row(int(entries.argmax()), named=True)
        return row_where({column: group[role] for role, column in plan.label_columns.items()})


def spans_of(table: pl.DataFrame, plan: Plan) -> Spans:
    """The ranges of scores that the groups cover."""
    lows, highs = (table[end].to_numpy().astype(plan.precision) for end in ("low", "high"))
    return Spans.of(lows, highs, EXACT)


def segments_of(plan: Plan, table: pl.DataFrame) -> dict[str, Coded]:
    """The segment of each group, for each column of the plan's `by`."""
    segments, from_file = {}, plan.scan.name is not None
    for at, column in enumerate(plan.choice.by):
        name, values = str(column).strip(), table[f"by{at}"]
        if (edges := plan.edges.get(column)) is None:
            repeats, values = table[ROWS].to_numpy(), plan.scan.in_order(column, values)
            segments[name] = segment_column(name, values, from_file, plan.options.bins, repeats)
        else:  # The engine gave each row's range, and -1 if it has none.
            segments[name] = in_ranges(values.to_numpy(), edges)
    return segments


def counted_together(plans: Sequence[Plan], with_scores: bool) -> list[Counted]:
    """Count several models in one query. If their scores are too many to pair, `bits` is None."""
    plans = [replace(plan, choice=replace(plan.choice, by=())) for plan in plans]
    tagged = [replace(plan, tag=f"model{at}_") for at, plan in enumerate(plans)]
    scan, table, bits = plans[0].scan, None, None
    if with_scores:
        query = reduce(add, (plan.query(EXACT) for plan in tagged))
        if (table := scan.grouped(query, MOST_SCORES)) is not None:
            table, bits = table.sort(query.keys), EXACT
    if table is None:
        table = groups(scan, reduce(add, (plan.query(None) for plan in tagged)))
    counted = []
    for plan, tag in zip(plans, (model.tag for model in tagged), strict=True):
        untagged = {name: name.removeprefix(tag) for name in table.columns if name.startswith(tag)}
        counted.append(Counted(plan, table[[ROWS, *untagged]].rename(untagged), bits))
    return counted
