"""Read a training log, from a file or from what a framework returns.

The log first becomes named columns of numbers. The words in each name then tell what the column
means, whichever tool wrote it, and the columns become curves with one value an epoch.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby, pairwise
from math import isfinite
from pathlib import Path
from statistics import fmean
from typing import Any, Literal, NamedTuple

from offdiag.api.result import keeps_files_read
from offdiag.errors import InputError
from offdiag.io.files_read import record
from offdiag.report.history import TITLES
from offdiag.training.estimators import optional
from offdiag.training.history.curves import Curves, Points, tidy
from offdiag.training.history.history import History
from offdiag.validate.containers import is_a
from offdiag.wording import counted, listing, quoted, shortened

Values = Sequence[float | None]
Stage = Literal["train", "validation", "test"]
LARGEST = 1e100  # A loss past this has diverged, and sums of such would overflow.
_USUAL_COLUMNS = ("epoch", "step", "loss", "val_loss", "train_loss", "train/loss", "val_accuracy")
_USUAL_FILES = ("trainer_state.json", "metrics.csv", "results.csv")
_STAGE_COLUMNS = (["phase"], ["split"], ["stage"], ["mode"], ["set"], ["subset"])
_NAME_COLUMNS = (["metric"], ["key"], ["tag"], ["name"])
_RUN_COLUMNS = (["run"], ["run", "id"], ["run", "name"], ["fold"], ["seed"], ["model"], ["trial"])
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
_FILLER_WORDS = {
    *("", "1", "epoch", "metrics", "metric", "mean", "avg", "average", "total", "running", "top"),
    *("sparse", "categorical", "binary", "multiclass", "overall", "vs", "per", "percent"),
}
_OTHER_QUANTITIES = {
    *("best", "min", "max", "std", "scale", "weight", "lr", "time", "runtime", "grad", "k"),
    *("top2", "top3", "top5", "top10", "acc5", "balanced"),
}


class Logged(NamedTuple):
    """A log's name and its columns, all of one length, with None where a row has no value."""

    name: str
    columns: Mapping[str, Values]


@keeps_files_read
def read_history(log: object) -> History:
    """Read a training log. Epochs keep the log's numbers, and count from 0 if it has none.

    Args:
        log: The path of a table (Keras's CSVLogger, Lightning's metrics.csv, Ultralytics'
            results.csv, Hugging Face's trainer_state.json), of TensorBoard events, or of one run's
            folder. In memory: what Keras's `fit` returns, a Trainer, a data frame, a dict of lists
            or a list of dicts. Columns are found by what their names mean.

    >>> import offdiag as od
    >>> od.read_history({"loss": [0.9, 0.5, 0.3], "val_loss": [0.8, 0.6, 0.7]}).best_loss_epoch
    1
    """
    if not isinstance(log, str | os.PathLike):
        return History(curves_of(_widen("The log", _plain_columns(log))))
    path = Path(log).expanduser()
    if os.path.isdir(path):
        path = next((path / name for name in _USUAL_FILES if (path / name).is_file()), path)
    if os.path.isdir(path) or "tfevents" in path.name:
        return History(curves_of(_read_events(path)), str(path))
    return History(curves_of(_widen(str(path), _file_columns(path))), str(path))


def _file_columns(path: Path) -> dict[str, Sequence[object]]:
    """Read a table's columns: as numbers where the name has a meaning, and else as they are."""
    import polars as pl

    from offdiag.io.cells import numbers
    from offdiag.io.formats.readers import open_table
    from offdiag.io.origin import FileOptions

    table = open_table(path, FileOptions(expected=_USUAL_COLUMNS))
    frame = table.read(list(table.head.columns))

    def cells(column: pl.Series) -> Sequence[object]:
        wanted = (
            _meaning(column.name) or _unit_counted(column.name) or _words(column.name) == ["value"]
        )
        if not wanted or column.dtype.is_nested() or column.dtype == pl.Object:
            return [None] * len(column) if wanted else column.to_list()
        # An empty cell was not logged, but "nan" was.
        stated = column.cast(pl.String).str.contains(r"(?i)^\W*(nan|inf)").fill_null(False)
        values = numbers(column, table.place).tolist()
        return [v if v == v or nan else None for v, nan in zip(values, stated, strict=True)]

    return {column.name: cells(column) for column in frame}


def _plain_columns(log: Any) -> dict[str, Sequence[object]]:
    """Turn a framework's object, a data frame or a list of dicts into a dict of lists."""
    log = getattr(log, "state", log)
    log = getattr(log, "log_history", log)
    if isinstance(getattr(log, "history", None), Mapping):
        log = {**log.history, **({"epoch": log.epoch} if getattr(log, "epoch", None) else {})}
    elif is_a(log, "pandas", "DataFrame"):
        log = log.reset_index(drop=not _unit_counted(log.index.name))
        log = log.astype(object).where(log.notna(), None).to_dict("list")
    elif is_a(log, "polars", "DataFrame"):
        log = log.to_dict(as_series=False)
    elif isinstance(log, Mapping):
        log = log.get("log_history", log)
    if isinstance(log, list | tuple) and all(isinstance(record, Mapping) for record in log):
        names = dict.fromkeys(name for record in log for name in record)
        log = {name: [record.get(name) for record in log] for name in names}
    if not isinstance(log, Mapping):
        raise InputError(
            f"A log is a path, a dict of lists or a list of dicts, not {shortened(repr(log), 60)}."
        )
    columns = {
        str(name): list(values)
        for name, values in log.items()
        if isinstance(values, list | tuple | range) or getattr(values, "ndim", 0) > 0
    }
    if len({len(values) for values in columns.values()}) > 1:
        lengths = {name: len(values) for name, values in columns.items()}
        raise InputError(
            f"The log's lists have different lengths ({shortened(str(lengths)[1:-1], 200)}), so "
            "their epochs are unknown. Put None where an epoch has no value."
        )
    return dict(columns)


def _widen(source: str, columns: Mapping[str, Sequence[object]]) -> Logged:
    """Give each series a column of its own, where the log has a row for each stage or metric."""

    def find(options: tuple[list[str], ...]) -> Sequence[object] | None:
        return next((cells for name, cells in columns.items() if _words(name) in options), None)

    runs = dict.fromkeys(str(run) for run in find(_RUN_COLUMNS) or () if run is not None)
    if len(runs) > 1:
        raise InputError(f"{source} holds several runs ({quoted(runs, 4)}). Keep the rows of one.")
    names, values = find(_NAME_COLUMNS), find((["value"],))
    if names and values:
        columns = {**columns, **_spread(values, [str(name) for name in names])}
    stages = [_stage_in(cell) for cell in find(_STAGE_COLUMNS) or ()]
    wide: dict[str, Sequence[object]] = {}
    for name, column in columns.items():
        unstated = any(stages) and _meaning(name) and not _stage_in(name)
        wide |= (
            _spread(column, [f"{s or ''} {name}" for s in stages]) if unstated else {name: column}
        )
    return Logged(source, {name: _numbers(name, column, source) for name, column in wide.items()})


def _spread(values: Sequence[object], names: list[str]) -> dict[str, Sequence[object]]:
    return {
        name: [
            value if row_name == name else None
            for value, row_name in zip(values, names, strict=True)
        ]
        for name in dict.fromkeys(names)
        if _meaning(name)
    }


def _numbers(name: str, column: Sequence[Any], source: str) -> Values:
    if not (_meaning(name) or _unit_counted(name)):
        return [None] * len(column)
    try:
        return [v if v is None else float(v.item() if hasattr(v, "item") else v) for v in column]
    except (TypeError, ValueError, OverflowError, RuntimeError) as error:
        raise InputError(f"{name!r} in {source} must be one number an epoch: {error}.") from None


def _read_events(path: Path) -> Logged:
    """Read the scalars in a file, or in one run's folder, of TensorBoard events."""
    files = sorted(filter(Path.is_file, path.rglob("*tfevents*") if path.is_dir() else [path]))
    if not files:
        raise InputError(
            f"There is no log at {path}. Name the log's file, or a folder of TensorBoard events."
        )
    # Keras and add_scalars make a folder for each stage. Any other folder is a run of its own.
    folders = {file: file.relative_to(path).parts[:-1] for file in files}
    runs = {"/".join(filter(_names_a_run, parts)) or "." for parts in folders.values()}
    if len(runs) > 1:
        raise InputError(
            f"{path} holds several runs: {listing(sorted(runs), 5)}. Name one's folder."
        )
    records: list[dict[str, float]] = []
    for file, parts in folders.items():
        record(file)
        stage = [part for part in parts if not _names_a_run(part)]
        for step, tag, value in _scalars(file):
            name = tag if _unit_counted(tag) else "/".join([*stage, tag])
            if not records or records[-1]["step"] != step or name in records[-1]:
                records.append({"step": step})
            records[-1][name] = value
    names = dict.fromkeys(name for row in records for name in row)
    epochs = next((name for name in names if _unit_counted(name) == "epoch"), None)
    # Without logged epochs, a tag that says so has them as its steps.
    by_epoch = [] if epochs else [name for name in names if "epoch" in _words(name)]
    columns: dict[str, Values] = {
        name: [row.get(name) for row in records] for name in by_epoch or names
    }
    if by_epoch:
        columns["epoch"] = [row["step"] for row in records]
    return Logged(str(path), columns)


def _names_a_run(folder: str) -> bool:
    return not all(_is_known_word(word) and not word.isdigit() for word in _words(folder))


def _scalars(file: Path) -> Iterator[tuple[int, str, float]]:
    purpose = "Reading TensorBoard's events"
    loader = optional("tensorboard.backend.event_processing.event_file_loader", purpose)
    to_array: Any = optional("tensorboard.util.tensor_util", purpose).make_ndarray
    from google.protobuf.message import DecodeError  # type: ignore[import-untyped,unused-ignore]

    try:
        # An absolute path, which the library cannot take for a URL.
        for event in loader.EventFileLoader(str(file.absolute())).Load():
            for value in event.summary.value:
                wanted = _meaning(value.tag) or _unit_counted(value.tag) == "epoch"
                if wanted and value.metadata.plugin_data.plugin_name in ("scalars", ""):
                    number = to_array(value.tensor)
                    if number.size == 1 and number.dtype.kind in "fiu":
                        yield event.step, value.tag, float(number.item())
    except (DecodeError, OSError, ValueError, TypeError) as error:
        raise InputError(f"Cannot read {file} as TensorBoard events: {error}.") from None


class Meaning(NamedTuple):
    """What a column of a log holds."""

    quantity: str
    stage: Stage
    part: str
    """Which of several evaluation sets or terms of the loss, or nothing for the whole."""
    of_a_batch: bool


def _words(name: object) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name)[:300]).casefold()
    joined = re.sub(r"(top|acc)[ _@-]?(?=\d)", r"\1", spaced).replace(
        "cross entropy", "crossentropy"
    )
    return [word for word in re.split(r"[\W_]+", joined) if word]


def _meaning(name: object) -> Meaning | None:
    """Tell what a column holds from its name; None for anything but a loss or an accuracy.

    >>> _meaning("eval_news_loss")
    Meaning(quantity='loss', stage='validation', part='news', of_a_batch=False)
    """
    listed = _words(name)
    words = set(listed)
    quantity = next((key for key, known in _QUANTITIES.items() if words & known), None)
    if quantity is None or words & _OTHER_QUANTITIES:
        return None
    # Where a tool files something under "metrics" and names no stage, it has validated.
    unstated: Stage = "validation" if listed[0] == "metrics" else "train"
    part = "_".join(word for word in listed if not _is_known_word(word))
    return Meaning(quantity, _stage_in(name) or unstated, part, bool(words & _OF_A_BATCH))


def _stage_in(name: object) -> Stage | None:
    words = set(_words(name))
    return next((stage for stage, known in _STAGES.items() if words & known), None)


def _is_known_word(word: str) -> bool:
    groups = _OF_A_BATCH, _FILLER_WORDS, *_QUANTITIES.values(), *_STAGES.values()
    return any(word in group for group in groups)


def _unit_counted(name: object) -> Literal["epoch", "step"] | None:
    """Tell whether a column counts epochs or steps; None if it does neither."""
    words = set(_words(name)) - {"train", "trainer", "global", "current", "number", "no"}
    if words in ({"epoch"}, {"epochs"}):
        return "epoch"
    return "step" if len(words) == 1 and words <= {"steps", *_OF_A_BATCH} else None


class _Entry(NamedTuple):
    row: int
    at: float
    value: float


def curves_of(log: Logged) -> Curves:
    """Turn a log's columns into curves, with notes on how they were read."""
    notes: list[str] = []
    chosen = _choose_columns(log)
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
            if points and not key.part:
                curves.test[key.quantity] = [*points.values()][-1]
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


def _choose_columns(log: Logged) -> dict[Meaning, str]:
    """The best column for each meaning: that of whole epochs, and else the fullest."""
    ranked = sorted(
        (meaning.of_a_batch, -filled, position, meaning, name)
        for position, (name, column) in enumerate(log.columns.items())
        if (meaning := _meaning(name)) and (filled := sum(value is not None for value in column))
    )
    best: dict[tuple[str, str, str], tuple[Meaning, str]] = {}
    for *_, meaning, name in ranked:
        best.setdefault(meaning[:3], (meaning, name))
    if not best:
        raise InputError(
            f"{log.name} has no values of loss or accuracy. They need names such as loss, "
            f"val_loss or eval_accuracy, and it has {quoted(log.columns) or 'none'}."
        )
    # Beside "train_loss" and "valid_loss", as fastai writes, a bare "accuracy" is of validation.
    stated = {key[1] for key, (_, name) in best.items() if key[0] == "loss" and _stage_in(name)}
    bare, key = best.get(("accuracy", "train", "")), ("accuracy", "validation", "")
    if bare and not _stage_in(bare[1]) and {"train", "validation"} <= stated and key not in best:
        best["accuracy", "train", ""] = bare[0]._replace(stage="validation"), bare[1]
    return dict(sorted(best.values(), key=lambda pair: list(log.columns).index(pair[1])))


def _axis(log: Logged, chosen: Mapping[Meaning, str]) -> tuple[str, Values]:
    """Choose the unit, and give each row's position in it.

    It is epochs, unless there are only steps, or validation usually ran several times an epoch.
    """

    counters: dict[str | None, Values] = {}
    for name, column in log.columns.items():
        if _unit_counted(name) and any(value is not None for value in column):
            counters.setdefault(_unit_counted(name), column)
    epochs, steps = counters.get("epoch"), counters.get("step")
    watched = [name for key, name in chosen.items() if key.stage != "train" and not key.of_a_batch]
    if epochs and steps and watched:
        rows = zip(epochs, steps, log.columns[watched[0]], strict=True)
        moments = {(epoch, step) for epoch, step, value in rows if value is not None}
        if len(moments) > 2 and len(moments) > 1.5 * len({epoch for epoch, _ in moments}):
            epochs = None
    if epochs is None and steps is None:
        return "epoch", range(len(next(iter(log.columns.values()))))
    unit, axis = ("epoch", epochs) if epochs else ("step", steps or [])
    known = [value for value in axis if value is not None]
    if not all(isfinite(value) and abs(value) < 2**53 for value in known):
        raise InputError(f"The {unit}s in {log.name} must be ordinary numbers.")
    latest = known[0]  # A row without its own belongs to that of the row above.
    return unit, [latest := (latest if value is None else value) for value in axis]


def _entries(column: Values, axis: Values, name: str, notes: list[str]) -> list[_Entry]:
    """List a column's values. NaN is a gap, unless a longer run of it ends the column."""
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
    """Drop the values that training replaced after going back, as to a checkpoint."""
    trained = next((entries[name] for key, name in chosen.items() if key.stage == "train"), [])
    for before, after in pairwise(trained):
        if after.at < before.at:
            if before.at == trained[0].at:
                raise InputError(f"The {unit}s run backwards. Sort the log from first to last.")
            notes.append(
                f"training started again at {unit} {after.at:g}, and the later values count"
            )
            entries = {
                name: [entry for entry in logged if entry.row >= after.row or entry.at < after.at]
                for name, logged in entries.items()
            }
    return entries


def _points(entries: list[_Entry], averaged: bool) -> Points:
    """Reduce the entries to one value an epoch: their mean, or else the first.

    Of two validations in one epoch, the later is of the finished model.
    """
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
    if len(parts) == 1:
        return {series: next(iter(parts.values()))}
    if "" in parts:
        return {series: parts[""], **named}
    shared = sorted(set.intersection(*(set(points) for points in parts.values())))
    if not shared:
        raise InputError(
            f"The log has {series} for {listing(parts, 4)}, never together, as if from different "
            "runs. Keep the columns of one."
        )
    notes.append(f"{series} is the mean over {listing(parts, 4)}")
    return {series: {at: fmean(points[at] for points in parts.values()) for at in shared}, **named}
