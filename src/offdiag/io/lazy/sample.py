"""A bounded sample of the rows behind some groups: the most confident of them."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from offdiag.core.rows import Rows
from offdiag.io.columns import is_index
from offdiag.io.lazy.groups import Counted
from offdiag.io.lazy.plan import flag, in_groups, in_unequal_groups
from offdiag.io.lazy.scan import POSITION, ROWS, Field, Query, adding, check_unchanged, keeping, nw
from offdiag.types import Array
from offdiag.validate.check import DEFAULT_THRESHOLDS
from offdiag.validate.forks import check_not_forked
from offdiag.validate.scores import log_odds

MOST_SAMPLED = 1000  # More mistakes than anyone reads.


class SampleDetails:
    """The columns of the sampled rows, which are in the order of their positions."""

    def __init__(self, frame: pl.DataFrame, positions: Array) -> None:
        self._frame, self._positions = frame, positions
        self.columns = [name for name in frame.columns if not is_index(name)]

    def column(self, name: str) -> pl.Series:
        return self._frame[name]

    def records(self, rows: Array, names: list[str]) -> list[dict[str, Any]]:
        return self._frame[names][self._positions.searchsorted(rows)].to_dicts()


def sample(counted: Counted, rows: Rows, chosen: Array, threshold: float | None) -> Rows:
    """Fetch the most confident rows behind some groups.

    `rows` are the groups as they are now decided, and `select_columns` is a mask of them.
    """
    check_not_forked()
    counted = counted.keyed_at(threshold)
    plan, scan, keys = counted.plan, counted.plan.scan, counted.plan.label_keys
    table = counted.table[keys]
    wanted = np.bincount(rows.positions[chosen], minlength=len(table)) > 0
    shown = {f"shown{at}": Field(name) for at, name in enumerate(scan.shown)}
    ordered = {POSITION: Field(POSITION)} if scan.name else {}
    steps = [keeping(in_unequal_groups(table, wanted, keys))]
    steps.append(adding({"sureness": _confidence(counted, rows, threshold)}))
    query = plan.each_row() + Query(shown | ordered, steps)
    sampled = scan.top(query, "sureness", MOST_SAMPLED)
    sampled = sampled.sort(POSITION) if ordered else sampled.with_row_index(POSITION)
    entries = table[rows.positions].with_row_index("entry").unique(keys, keep="first")
    sampled_keys = sampled[keys].cast(table.schema)
    entry = sampled_keys.join(entries, keys, "left", nulls_equal=True, maintain_order="left")[
        "entry"
    ]
    check_unchanged(not entry.has_nulls() and _could_be_among(sampled_keys, counted.table, wanted))
    origin = sampled[POSITION].to_numpy().astype(np.int64)
    columns = sampled[list(shown)].rename(dict(zip(shown, scan.shown, strict=True)))
    return replace(
        rows.take(entry.to_numpy()),
        scores=_scores(counted, rows, sampled),
        weights=sampled["weight"].to_numpy() if plan.choice.weights else None,
        squares=None,
        repeats=None,
        ids=columns[plan.choice.ids[0]].to_numpy() if plan.choice.named_ids else None,
        origin=origin,
        details=SampleDetails(columns, origin),
    )


def _could_be_among(sampled: pl.DataFrame, groups: pl.DataFrame, wanted: Array) -> bool:
    """Whether the sample is as large as the counts promised, and exceeds none of them."""
    keys, groups = sampled.columns, groups.filter(wanted)
    counts = groups.group_by(keys).agg(pl.col(ROWS).sum())
    both = sampled.group_by(keys).len().join(counts, keys, "left", nulls_equal=True)
    too_many = (both["len"] > both[ROWS].fill_null(0)).any()
    return not too_many and len(sampled) == min(int(groups[ROWS].sum()), MOST_SAMPLED)


def _confidence(counted: Counted, rows: Rows, threshold: float | None) -> nw.Expr:
    plan, scores = counted.plan, counted.checked.rows.scores
    if scores is None:
        return 0 - nw.col(POSITION) if plan.scan.name else flag(nw.col("actual").is_null())
    if rows.scores is None:
        return nw.max_horizontal(*map(plan.of_class, range(plan.width)))
    if scores.kind == "confidence":
        return nw.col("score")
    flagged = np.asarray(rows.predicted == rows.labels.index(rows.scores.classes[0]))
    middle = DEFAULT_THRESHOLDS.get(scores.kind, threshold or 0.0)
    if flagged.all() or not flagged.any():
        return (nw.col("score") - middle) * (1 if flagged.any() else -1)
    is_flagged = in_groups(counted.table[rows.positions], flagged, plan.label_keys)
    assert is_flagged is not None
    return (nw.col("score") - middle) * (2 * flag(is_flagged) - 1)


def _scores(counted: Counted, rows: Rows, sampled: pl.DataFrame) -> Any:
    plan, scores = counted.plan, counted.checked.rows.scores
    if rows.scores is not None:
        return replace(
            rows.scores, columns=sampled["score"].to_numpy().astype(plan.precision)[None]
        )
    if scores is None:
        return None
    columns = sampled[[f"score{i}" for i in range(plan.width)]].to_numpy().T
    return replace(scores, columns=log_odds(columns) if scores.kind == "logits" else columns)
