"""Line up several models' rows, and make sure that they are the same rows."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np

from offdiag.analysis.alike import judged_alike, shared_costs
from offdiag.analysis.estimates import FROM_SCORES
from offdiag.analysis.evidence import Evidence
from offdiag.analysis.scanned import Scanned
from offdiag.errors import InputError, option
from offdiag.kernels.codes import recode
from offdiag.kernels.pairs import count_pairs
from offdiag.sources.alignment import check_alignment
from offdiag.tally.labels import positions, union
from offdiag.tally.rows import Coded, Rows
from offdiag.types import Array, Label
from offdiag.wording import counted, quoted


def can_pair(*models: Evidence) -> bool:
    """Whether each has rows, or can read them."""
    return all(model.rows is not None or isinstance(model, Scanned) for model in models)


def paired(models: Sequence[Evidence], names: Sequence[str]) -> list[Evidence]:
    """The models with one set of labels, their rows in the first one's order."""
    if any(isinstance(model, Scanned) for model in models):
        from offdiag.analysis.joint import ready_to_pair

        models = ready_to_pair(models)
        own = [model.rows for model in models if model.rows is not None]
    else:
        own = [model.each_row("A comparison") for model in models]
    models = judged_alike(models, names)
    labels = reduce(union, (rows.labels for rows in own))
    first = _relabelled(own[0], labels)
    lined_up = [first]
    for rows, name in zip(own[1:], names[1:], strict=True):
        lined_up.append(_in_order_of(first, _relabelled(rows, labels), (names[0], name)))
        _check_same_truth(first, lined_up[-1], (names[0], name))
    shared = {
        "positive": next((m.positive for m in models if m.positive is not None), None),
        "costs": shared_costs(models, labels),
        "level": max(model.level for model in models),
    }
    cluster = _shared_cluster(lined_up, names)
    return [
        replace(model.of(replace(rows, cluster=cluster), **shared), known=_unpaired(model, rows))
        for model, rows in zip(models, lined_up, strict=True)
    ]


def _shared_cluster(lined_up: Sequence[Rows], names: Sequence[str]) -> Coded | None:
    """The clusters that any model has. Their names may differ, but not which rows they hold."""
    clusters = {name: r.cluster for name, r in zip(names, lined_up, strict=True) if r.cluster}
    for (name, first), (other, second) in pairwise(clusters.items()):
        shape = len(first.values), len(second.values)
        pairs = count_pairs(first.codes, second.codes, shape)
        if any(len(np.unique(side)) < len(side) for side in np.divmod(pairs.keys, pairs.width)):
            raise InputError(
                f"{name} and {other} put the rows in different clusters. Pass the same "
                f"{option('cluster')} to each."
            )
    return next(iter(clusters.values()), None)


def _unpaired(model: Evidence, rows: Rows) -> dict[str, Any]:
    """The estimates from scores that the paired rows do not have."""
    known = {} if rows.scores else model.known
    return {key: each for key, each in known.items() if key.partition("[")[0] in FROM_SCORES}


def _relabelled(rows: Rows, labels: tuple[Label, ...]) -> Rows:
    if rows.labels == labels:
        return rows
    moved = positions(rows.labels, labels)

    def move(codes: Array) -> Array:
        if not rows.multilabel:
            return recode(codes, moved, len(labels))
        table = np.zeros((len(labels), len(rows)), bool)
        table[moved] = codes
        return table

    scores = rows.scores
    if scores and rows.multilabel:  # Its columns must stay those of the labels.
        whole = len(moved) == len(labels)
        scores = (
            replace(scores, columns=scores.columns[moved.argsort()], classes=labels)
            if whole
            else None
        )
    moves = {
        name: move(codes)
        for name in ("actual", "predicted", "final_predicted")
        if (codes := getattr(rows, name)) is not None
    }
    return replace(rows, labels=labels, scores=scores, **moves)  # type: ignore[arg-type]


def _in_order_of(first: Rows, rows: Rows, names: tuple[str, str]) -> Rows:
    if first.ids is None or rows.ids is None:
        if len(first) != len(rows) or not np.array_equal(first.positions, rows.positions):
            raise InputError(
                f"{names[0]} has {counted(first.size, 'row')} and {names[1]} has {rows.size:,}"
                f"{', but not the same ones' if first.size == rows.size else ''}. Compare models "
                f"on the same rows; for missing predictions, pass {option('missing', 'wrong')}."
            )
        try:
            check_alignment({"old": first.index, "new": rows.index})
        except InputError:
            raise InputError(
                f"{names[0]} and {names[1]} come from frames whose indexes differ. To pair rows "
                "by index, evaluate each with ids=frame.index; by position, reset the indexes."
            ) from None
        return rows
    if np.array_equal(first.ids, rows.ids):
        return rows
    same_kind = first.ids.dtype.kind in "iuf" and rows.ids.dtype.kind in "iuf"
    ids = [side if same_kind else side.astype(str) for side in (first.ids, rows.ids)]
    orders = [side.argsort() for side in ids]
    if not np.array_equal(ids[0][orders[0]], ids[1][orders[1]]):
        lone = [np.setdiff1d(own, other).tolist() for own, other in (ids, ids[::-1])]
        found = [
            f"{counted(len(only), 'id')} only in {name} ({quoted(only, 3)})"
            for only, name in zip(lone, names, strict=True)
            if only
        ]
        raise InputError(f"The models were not run on the same rows: {'; '.join(found)}.")
    order = np.empty(len(rows), np.int64)
    order[orders[0]] = orders[1]
    return rows.take(order)


def _check_same_truth(first: Rows, rows: Rows, names: tuple[str, str]) -> None:
    differs = np.atleast_2d(first.actual != rows.actual).any(axis=0)
    if differs.any():
        at = int(differs.argmax())
        by_id = first.ids is not None and rows.ids is not None
        where = (
            f"id {first.ids[at]}"
            if first.ids is not None and by_id
            else f"row {first.positions[at]:,} (counting from 0)"
        )
        raise InputError(
            f"The actual labels of {names[0]} and {names[1]} differ in "
            f"{counted(differs.sum(), 'row')}, first at {where}. "
            "Models are compared on the same rows"
            + ("." if by_id else f", in the same order or with {option('ids')}.")
        )
    if not (first.weights is rows.weights or np.allclose(first.mass, rows.mass, rtol=1e-9, atol=0)):
        raise InputError(
            f"{names[0]} and {names[1]} weight the rows differently. Use the same weights."
        )
