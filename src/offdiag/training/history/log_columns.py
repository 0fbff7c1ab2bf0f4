"""From a log's columns, whichever tool named them, to curves with one value for each epoch."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import groupby, pairwise
from math import isfinite
from statistics import fmean
from typing import Literal, NamedTuple

from offdiag.errors import InputError
from offdiag.training.history.curves import TITLES, Curves, Points, tidy
from offdiag.wording import counted, listing, quoted

Stage = Literal["train", "validation", "test"]

_QUANTITIES = {
    "loss": {"loss", "losses", "crossentropy", "nll"},
    "accuracy": {"accuracy", "accuracies", "acc", "acc1", "top1"},
}
_STAGES: dict[Stage, set[str]] = {  # In this order, since `eval_train_loss` is of training rows.
    "train": {"train", "training", "trn", "tr"},
    "test": {"test", "testing"},
    "validation": {"val", "valid", "validation", "validate", "eval", "evaluation", "dev"},
}
_OF_A_BATCH = {"step", "batch", "iter", "iteration", "iterations"}
_IDLE = {
    *("", "1", "epoch", "metrics", "metric", "mean", "avg", "average", "total", "running", "top"),
    *("sparse", "categorical", "binary", "multiclass", "overall", "vs", "per", "percent"),
}
_ANOTHER_THING = {
    *("best", "min", "max", "std", "scale", "weight", "lr", "time", "runtime", "grad", "k"),
    *("top2", "top3", "top5", "top10", "acc5", "balanced"),
}


class Meaning(NamedTuple):
    quantity: str
    stage: Stage
    part: str
    """Which of several evaluation sets or terms of the loss, or nothing for the whole."""
    of_a_batch: bool


def name_words(name: object) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name)[:300]).casefold()
    joined = re.sub(r"(top|acc)[ _@-]?(?=\d)", r"\1", spaced).replace(
        "cross entropy", "crossentropy"
    )
    return [word for word in re.split(r"[\W_]+", joined) if word]


def meaning(name: object) -> Meaning | None:
    """None for anything but a loss or an accuracy.

    >>> meaning("eval_news_loss")
    Meaning(quantity='loss', stage='validation', part='news', of_a_batch=False)
    """
    listed = name_words(name)
    words = set(listed)
    quantity = next((key for key, known in _QUANTITIES.items() if words & known), None)
    if quantity is None or words & _ANOTHER_THING:
        return None
    # Where a tool files something under "metrics" and names no stage, it has validated.
    unstated: Stage = "validation" if listed[0] == "metrics" else "train"
    part = "_".join(word for word in listed if not is_known_word(word))
    return Meaning(quantity, stage_in(name) or unstated, part, bool(words & _OF_A_BATCH))


def stage_in(name: object) -> Stage | None:
    words = set(name_words(name))
    return next((stage for stage, known in _STAGES.items() if words & known), None)


def is_known_word(word: str) -> bool:
    groups = _OF_A_BATCH, _IDLE, *_QUANTITIES.values(), *_STAGES.values()
    return any(word in group for group in groups)


def counter(name: object) -> Literal["epoch", "step"] | None:
    """Whether the column counts epochs or steps."""
    words = set(name_words(name)) - {"train", "trainer", "global", "current", "number", "no"}
    if words in ({"epoch"}, {"epochs"}):
        return "epoch"
    return "step" if len(words) == 1 and words <= {"steps", *_OF_A_BATCH} else None


Column = Sequence[float | None]
LARGEST = 1e100  # A loss past this has diverged, and sums of such would overflow.


class Logged(NamedTuple):
    """Columns of one length, with None where a row has no value."""

    name: str
    columns: Mapping[str, Column]


class _Entry(NamedTuple):
    row: int
    at: float
    value: float


def curves_of(log: Logged) -> Curves:
    notes: list[str] = []
    chosen = _chosen(log)
    unit, axis = _axis(log, chosen)
    entries = {name: _entries(log.columns[name], axis, name, notes) for name in chosen.values()}
    entries = _after_restarts(entries, chosen, unit, notes)
    curves = Curves(unit=unit, notes=notes)
    validated = any(key.stage == "validation" for key in chosen)
    parts: dict[str, dict[str, Points]] = defaultdict(dict)
    for key, name in chosen.items():
        points = _points(entries[name], averaged=key.stage == "train" or key.of_a_batch)
        if key.quantity == "accuracy":
            points = _as_shares(points, name, log.name, notes)
        if key.stage == "test" and (validated or len(points) == 1):
            curves.test |= {key.quantity: [*points.values()][-1]} if points and not key.part else {}
        elif points:
            series = key.quantity if key.stage == "train" else f"val_{key.quantity}"
            parts[series][key.part] = points
            curves.columns.setdefault(series, {})[key.part] = name.strip()
            if key.stage == "test":
                notes.append("the test set was watched during training, so it served as validation")
    for series in filter(parts.__contains__, TITLES):
        curves.series |= _with_whole(series, parts[series], notes)
    if not curves.series:
        raise InputError(f"{log.name} has a test result, but no loss or accuracy during training.")
    return curves


def _chosen(log: Logged) -> dict[Meaning, str]:
    """The best column for each meaning: that of whole epochs, and else the fullest."""
    ranked = sorted(
        (found.of_a_batch, -filled, position, found, name)
        for position, (name, column) in enumerate(log.columns.items())
        if (found := meaning(name)) and (filled := sum(value is not None for value in column))
    )
    best: dict[tuple[str, str, str], tuple[Meaning, str]] = {}
    for *_, found, name in ranked:
        best.setdefault(found[:3], (found, name))
    if not best:
        raise InputError(
            f"{log.name} has no values of loss or accuracy. They need names such as loss, "
            f"val_loss or eval_accuracy, and it has {quoted(log.columns) or 'none'}."
        )
    # Beside "train_loss" and "valid_loss", as fastai writes, a bare "accuracy" is of validation.
    stated = {key[1] for key, (_, name) in best.items() if key[0] == "loss" and stage_in(name)}
    bare, key = best.get(("accuracy", "train", "")), ("accuracy", "validation", "")
    if bare and not stage_in(bare[1]) and {"train", "validation"} <= stated and key not in best:
        best["accuracy", "train", ""] = bare[0]._replace(stage="validation"), bare[1]
    return dict(sorted(best.values(), key=lambda pair: list(log.columns).index(pair[1])))


def _axis(log: Logged, chosen: Mapping[Meaning, str]) -> tuple[str, Column]:
    """Epochs, unless there are only steps, or validation usually ran several times an epoch."""
    logged = [
        any(value is not None for value in row)
        for row in zip(*(log.columns[name] for name in chosen.values()), strict=True)
    ]
    counters: dict[str | None, Column] = {}
    for name, column in log.columns.items():
        if counter(name) and any(value is not None for value in column):
            counters.setdefault(counter(name), column)
    epochs, steps = counters.get("epoch"), counters.get("step")
    watched = [name for key, name in chosen.items() if key.stage != "train" and not key.of_a_batch]
    if epochs and steps and watched:
        rows = zip(epochs, steps, log.columns[watched[0]], strict=True)
        moments = {(epoch, step) for epoch, step, value in rows if value is not None}
        if len(moments) > 2 and len(moments) > 1.5 * len({epoch for epoch, _ in moments}):
            epochs = None
    if epochs is None and steps is None:
        return "epoch", range(len(logged))
    unit, axis = ("epoch", epochs) if epochs else ("step", steps or [])
    known = [value for value in axis if value is not None]
    if not all(isfinite(value) and abs(value) < 2**53 for value in known):
        raise InputError(f"The {unit}s in {log.name} must be ordinary numbers.")
    latest = known[0]  # A row without its own belongs to that of the row above.
    return unit, [latest := (latest if value is None else value) for value in axis]


def _entries(column: Column, axis: Column, name: str, notes: list[str]) -> list[_Entry]:
    """NaN that numbers follow is a gap. A longer stretch of it at the end is a divergence."""
    entries = [
        _Entry(row, tidy(at), value if abs(value) < LARGEST else float("nan"))
        for row, (at, value) in enumerate(zip(axis, column, strict=True))
        if value is not None and at is not None
    ]
    runs = [list(run) for _, run in groupby(entries, lambda entry: isfinite(entry.value))]
    gaps = [run for run in runs[:-1] if not isfinite(run[0].value)]
    ending = [] if isfinite(runs[-1][0].value) else runs[-1]
    if len(ending) <= max(map(len, gaps), default=0):
        gaps, ending = [*gaps, ending], []
    if skipped := sum(map(len, gaps)):
        notes.append(f"{counted(skipped, 'NaN')} in {name.strip()} read as not logged")
    return [entry for entry in entries if isfinite(entry.value)] + ending


def _after_restarts(
    entries: dict[str, list[_Entry]], chosen: Mapping[Meaning, str], unit: str, notes: list[str]
) -> dict[str, list[_Entry]]:
    """Where training went back, as from a checkpoint, it replaces what it does again."""
    trained = next((entries[name] for key, name in chosen.items() if key.stage == "train"), [])
    for before, after in pairwise(trained):
        if after.at < before.at:
            if before.at == trained[0].at:
                raise InputError(f"The {unit}s run backwards. Sort the log from first to last.")
            notes.append(
                f"training started again at {unit} {after.at:g}, and the later values count"
            )
            entries = {
                name: [entry for entry in own if entry.row >= after.row or entry.at < after.at]
                for name, own in entries.items()
            }
    return entries


def _points(entries: list[_Entry], averaged: bool) -> Points:
    """Batches are averaged. Of two validations the first counts: a later one follows training."""
    values = defaultdict(list)
    for entry in entries:
        values[entry.at].append(entry.value)
    return {at: fmean(values[at]) if averaged else values[at][0] for at in sorted(values)}


def _as_shares(points: Points, column: str, source: str, notes: list[str]) -> Points:
    finite = [value for value in points.values() if isfinite(value)]
    if not all(0 <= value <= 100 for value in finite):
        raise InputError(
            f"{column.strip()!r} in {source} runs from {min(finite):g} to {max(finite):g}, so "
            "it is no accuracy. Rename the column, or write it as a share."
        )
    if max(finite, default=0) <= 1.001:
        return points
    notes.append("accuracy read as a percentage")
    return {at: value / 100 for at, value in points.items()}


def _with_whole(series: str, parts: dict[str, Points], notes: list[str]) -> dict[str, Points]:
    """The series that is judged, and any parts of it. Without a whole, that is their mean."""
    named = {f"{series}[{part}]": points for part, points in parts.items() if part}
    if "" in parts or len(parts) == 1:
        return {series: parts.get("") or next(iter(parts.values()))} | (
            named if len(parts) > 1 else {}
        )
    shared = sorted(set.intersection(*(set(points) for points in parts.values())))
    if not shared:
        raise InputError(
            f"The log has {series} for {listing(parts, 4)}, never together, as if from different "
            "runs. Keep the columns of one."
        )
    notes.append(f"{series} is the mean over {listing(parts, 4)}")
    return {series: {at: fmean(points[at] for points in parts.values()) for at in shared}, **named}
