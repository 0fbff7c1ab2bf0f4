"""Groups go through the same checks as rows do, so that refusals are the same everywhere."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from offdiag.sources.engines.groups import finest_groups, groups, mean_scores
from offdiag.sources.engines.plan import FRACTION, MISSING, NO_WEIGHT, Plan
from offdiag.sources.engines.scan import POSITION, ROWS, Field, Query, check_unchanged
from offdiag.sources.found import check_found
from offdiag.sources.inputs import Checked, Inputs
from offdiag.sources.segments import segment_column
from offdiag.tally.rows import Coded, Rows
from offdiag.tally.sketch import EXACT, Spans
from offdiag.types import Array

SUM_ROUNDING = 1e-9  # An engine adds floats in another order each time.


@dataclass(frozen=True, eq=False)
class Counted:
    """The groups of a plan. Each is an entry of the checked rows, unless it was left out."""

    plan: Plan
    table: pl.DataFrame
    bits: int | None = None

    @classmethod
    def of(cls, plan: Plan) -> "Counted":
        if plan.has_lone_score:
            return cls(plan, *finest_groups(plan.scan, plan.query))
        return cls(plan, groups(plan.scan, plan.query(None)))

    @cached_property
    def checked(self) -> Checked:
        """With several columns of scores, these rows' scores only mark the highest column."""
        plan, scan = self.plan, self.plan.scan
        choice = replace(plan.choice, ids=plan.given.ids and plan.choice.ids)
        notes = list(scan.notes)
        if plan.choice.ids and not plan.given.ids:
            notes += scan.id_notes(plan.choice.ids[0], int(self.table[ROWS].sum()))
        return check_found(self.inputs, plan.options, plan.given, choice, scan.name, notes)

    @cached_property
    def rows(self) -> Rows:
        rows, plan = self.checked.rows, self.plan
        scores = rows.scores
        if scores is not None and plan.width > 1:
            if plan.focus is None:
                scores = None
            else:
                own = mean_scores(self.table, plan.precision)[None, rows.positions]
                scores = replace(scores, columns=own, classes=(scores.classes[plan.focus],))
        segments = segments_of(plan, self.table)
        segments = {name: column.take(rows.positions) for name, column in segments.items()}
        return replace(rows, scores=scores, segments=segments)

    @cached_property
    def kept(self) -> Array:
        return np.bincount(self.checked.rows.positions, minlength=len(self.table)) > 0

    @cached_property
    def mixed(self) -> Spans:
        """The stretches of a lone score within which the order of rows is not known."""
        if not self.plan.has_lone_score:
            return Spans(np.zeros(0), np.zeros(0))
        return spans_of(self.table.filter(self.kept), self.plan).mixed

    def check_same_rows(self, other: "Counted") -> None:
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
        at = self.plan.in_precision(threshold)
        return not ((self.table["low"] < at) & (self.table["high"] >= at)).any()

    def keyed_at(self, threshold: float | None) -> "Counted":
        """With a threshold that cuts through no group among the keys, without a new query."""
        plan = self.plan.cut_at(threshold)
        if plan is self.plan:
            return self
        passed = (pl.col("low") >= plan.in_precision(cut) for cut in plan.cuts)
        return replace(
            self, plan=plan, table=self.table.with_columns(cuts=pl.sum_horizontal(passed))
        )

    @cached_property
    def inputs(self) -> Inputs:
        plan, table = self.plan, self.table
        weights = squares = None
        if plan.choice.weights:
            flaw, sums = table["weight_flaw"].to_numpy(), table["weight"].to_numpy()
            weights = np.select([flaw == NO_WEIGHT, flaw == FRACTION], [np.nan, 0.5], sums)
            squares = table["square"].to_numpy()
        return Inputs(
            plan.scan.in_order(plan.choice.actual[0], table["actual"]),
            plan.scan.in_order(plan.choice.predicted[0], table["predicted"])
            if plan.choice.predicted
            else None,
            self._scores(),
            plan.choice.kind,
            plan.score_fields[1] or None,
            weights,
            cluster=table.get_column("cluster", default=None),
            repeats=table[ROWS].to_numpy(),
            squares=squares,
            from_file=plan.scan.name is not None,
            first_place=self._first_place,
        )

    def _scores(self) -> Array | None:
        if self.plan.width < 2:
            return mean_scores(self.table, self.plan.precision) if self.plan.width else None
        marks: Array = np.eye(self.plan.width, dtype=np.float32)[self.table["best"].to_numpy()]
        marks[self.table["flaw"].to_numpy() == MISSING] = np.nan
        return marks

    def _first_place(self, entries: Array) -> str:
        """A file is read again for the line. An engine's rows have no order, but can be found."""
        plan = self.plan
        if plan.scan.name is not None:
            first = Query({POSITION: Field(POSITION)}, totals={POSITION: "min"})
            query = replace(plan, tag="").query(self.bits) + first
            wanted = self.table.filter(entries)[list(query.keys)]
            found = groups(plan.scan, query).join(wanted, query.keys, "semi", nulls_equal=True)
            return plan.scan.place(int(found[POSITION].to_numpy().min()))
        group = self.table.row(int(entries.argmax()), named=True)
        named = {"actual": plan.choice.actual, "predicted": plan.choice.predicted}
        facts = (f"{names[0]} is {group[role]!r}" for role, names in named.items() if names)
        return f"one where {' and '.join(facts)}"


def spans_of(table: pl.DataFrame, plan: Plan) -> Spans:
    lows, highs = (table[end].to_numpy().astype(plan.precision) for end in ("low", "high"))
    return Spans.of(lows, highs, EXACT)


def segments_of(plan: Plan, table: pl.DataFrame) -> dict[str, Coded]:
    segments, from_file = {}, plan.scan.name is not None
    for at, column in enumerate(plan.choice.by):
        name, values = str(column).strip(), table[f"by{at}"]
        if (edges := plan.edges.get(column)) is None:
            repeats, values = table[ROWS].to_numpy(), plan.scan.in_order(column, values)
            segments[name] = segment_column(name, values, from_file, plan.options.bins, repeats)
        else:  # The engine gave each row's range, and -1 if it has none.
            inside = np.append(edges, [edges[-1] + abs(edges[-1]) + 1, np.nan])[values.to_numpy()]
            segments[name] = segment_column(name, inside, False, edges.tolist())
    return segments
