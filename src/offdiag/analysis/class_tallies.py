"""The tally of an engine's rows that have a score for each class."""

from dataclasses import replace

import numpy as np
import polars as pl

from offdiag.analysis.dataset import Dataset
from offdiag.analysis.segment_tallies import MOST_SCORED_SEGMENTS, whole_tally
from offdiag.core.rows import Rows, Scores
from offdiag.core.tally import Moments, ScoreTally, Tally
from offdiag.io.lazy import class_scores
from offdiag.io.lazy.groups import Counted, mean_scores, segments_of
from offdiag.metrics.names import find_metric


def with_class_scores(counted: Counted) -> Tally:
    tally = whole_tally(Dataset(counted.rows))
    class_scores.check_scores(counted)
    columns = segments_of(counted.plan, counted.table)
    scored = [name for name in columns if len(tally.segments[name]) <= MOST_SCORED_SEGMENTS]
    keys = {name: f"by{at}" for at, name in enumerate(columns)}
    table = class_scores.score_groups(counted, [keys[name] for name in scored])
    segments = dict(tally.segments)
    for name in scored:
        key, column = keys[name], columns[name]
        codes = counted.table[[key]].with_columns(segment=column.codes).unique()
        coded = table.join(codes, key, nulls_equal=True, maintain_order="left")
        found = {column.values[at]: part for (at,), part in coded.group_by("segment")}
        segments[name] = {
            value: replace(part, scores=_scores(counted, found[value]))
            for value, part in segments[name].items()
        }
    return replace(tally, scores=_scores(counted, table), segments=segments)


def _scores(counted: Counted, table: pl.DataFrame) -> ScoreTally:
    plan, marks = counted.plan, counted.checked.rows.scores
    assert marks is not None
    series = {name: part for (name,), part in table.partition_by("series", as_dict=True).items()}
    classes = {label: series[f"class{at}"] for at, label in enumerate(marks.classes)}
    rankings = {label: class_scores.ranking_of(part, plan) for label, part in classes.items()}
    if marks.kind == "scores":
        return ScoreTally(marks.kind, rankings, None, {})
    # The log loss needs only the score of each row's own class, as if that were the positive one.
    own, errors = pl.concat(classes.values()).filter(hit=1), series[class_scores.BRIER]
    stated = Scores(marks.kind, mean_scores(own, plan.precision)[None], (1,))
    losses = find_metric("log_loss")(Rows((0, 1), np.ones(len(own), np.uint8), scores=stated))
    means = {
        name: Moments.of(values, *class_scores.weights_of(part, plan))
        for name, values, part in (
            ("log_loss", losses, own),
            ("brier", mean_scores(errors, np.dtype(float)), errors),
        )
    }
    top_label = class_scores.ranking_of(series[class_scores.STATED], plan)
    return ScoreTally(marks.kind, rankings, top_label, means)
