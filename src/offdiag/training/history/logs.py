"""Read a training log, from a file or from what a framework hands back."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from offdiag.api.result import keeps_files_read
from offdiag.errors import InputError
from offdiag.io.files_read import record
from offdiag.training.estimators import optional
from offdiag.training.history.history import History
from offdiag.training.history.log_columns import (
    Column,
    Logged,
    counter,
    curves_of,
    is_known_word,
    meaning,
    name_words,
    stage_in,
)
from offdiag.validate.containers import is_a
from offdiag.wording import listing, quoted, shortened


def read_events(path: Path) -> Logged:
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
            name = tag if counter(tag) else "/".join([*stage, tag])
            if not records or records[-1]["step"] != step or name in records[-1]:
                records.append({"step": step})
            records[-1][name] = value
    names = dict.fromkeys(name for row in records for name in row)
    epochs = next((name for name in names if counter(name) == "epoch"), None)
    # Without logged epochs, a tag that says so has them as its steps.
    by_epoch = [] if epochs else [name for name in names if "epoch" in name_words(name)]
    columns: dict[str, Column] = {
        name: [row.get(name) for row in records] for name in by_epoch or names
    }
    if by_epoch:
        columns["epoch"] = [row["step"] for row in records]
    return Logged(str(path), columns)


def _names_a_run(folder: str) -> bool:
    return not all(is_known_word(word) and not word.isdigit() for word in name_words(folder))


def _scalars(file: Path) -> Iterator[tuple[int, str, float]]:
    purpose = "Reading TensorBoard's events"
    loader = optional("tensorboard.backend.event_processing.event_file_loader", purpose)
    to_array: Any = optional("tensorboard.util.tensor_util", purpose).make_ndarray
    from google.protobuf.message import DecodeError  # type: ignore[import-untyped,unused-ignore]

    try:
        # An absolute path, which the library cannot take for a URL.
        for event in loader.EventFileLoader(str(file.absolute())).Load():
            for value in event.summary.value:
                wanted = meaning(value.tag) or counter(value.tag) == "epoch"
                if wanted and value.metadata.plugin_data.plugin_name in ("scalars", ""):
                    number = to_array(value.tensor)
                    if number.size == 1 and number.dtype.kind in "fiu":
                        yield event.step, value.tag, float(number.item())
    except (DecodeError, OSError, ValueError, TypeError) as error:
        raise InputError(f"Cannot read {file} as TensorBoard events: {error}.") from None


_USUAL_COLUMNS = ("epoch", "step", "loss", "val_loss", "train_loss", "train/loss", "val_accuracy")
_USUAL_FILES = ("trainer_state.json", "metrics.csv", "results.csv")
_STAGE_COLUMNS = (["phase"], ["split"], ["stage"], ["mode"], ["set"], ["subset"])
_NAME_COLUMNS = (["metric"], ["key"], ["tag"], ["name"])
_RUN_COLUMNS = (["run"], ["run", "id"], ["run", "name"], ["fold"], ["seed"], ["model"], ["trial"])


@keeps_files_read
def read_history(log: Any) -> History:
    """The history in a log, whose columns are found by what their names mean.

    `log` is the path of a table (Keras's CSVLogger, Lightning's metrics.csv, Ultralytics'
    results.csv, Hugging Face's trainer_state.json), of TensorBoard events, or of the folder of one
    run. In memory it is what Keras's `fit` returns, a Trainer, a data frame, a dict of lists or a
    list of dicts. Epochs keep the log's numbers, and count from 0 if it has none.

    >>> import offdiag as od
    >>> od.read_history({"loss": [0.9, 0.5, 0.3], "val_loss": [0.8, 0.6, 0.7]}).best_loss_epoch
    1
    """
    if not isinstance(log, str | os.PathLike):
        return History(curves_of(_logged("The log", _plain_columns(log))))
    path = Path(log).expanduser()
    if os.path.isdir(path):
        path = next((path / name for name in _USUAL_FILES if (path / name).is_file()), path)
    if os.path.isdir(path) or "tfevents" in path.name:
        return History(curves_of(read_events(path)), str(path))
    return History(curves_of(_logged(str(path), _file_columns(path))), str(path))


def _file_columns(path: Path) -> dict[str, Sequence[Any]]:
    """Columns that could matter as numbers, and all others as they are."""
    import polars as pl

    from offdiag.io.cells import numbers
    from offdiag.io.formats.readers import open_table
    from offdiag.io.origin import FileOptions

    table = open_table(path, FileOptions(expected=_USUAL_COLUMNS))
    frame = table.read(list(table.head.columns))

    def cells(column: pl.Series) -> Sequence[Any]:
        wanted = (
            meaning(column.name) or counter(column.name) or name_words(column.name) == ["value"]
        )
        if not wanted or column.dtype.is_nested() or column.dtype == pl.Object:
            return [None] * len(column) if wanted else column.to_list()
        # An empty cell was not logged, but "nan" was.
        stated = column.cast(pl.String).str.contains(r"(?i)^\W*(nan|inf)").fill_null(False)
        values = numbers(column, table.place).tolist()
        return [v if v == v or nan else None for v, nan in zip(values, stated, strict=True)]

    return {column.name: cells(column) for column in frame}


def _plain_columns(log: Any) -> dict[str, Sequence[Any]]:
    log = getattr(log, "state", log)
    log = getattr(log, "log_history", log)
    if isinstance(getattr(log, "history", None), Mapping):
        log = {**log.history, **({"epoch": log.epoch} if getattr(log, "epoch", None) else {})}
    elif is_a(log, "pandas", "DataFrame"):
        log = log.reset_index(drop=not counter(log.index.name))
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


def _logged(source: str, columns: Mapping[str, Sequence[Any]]) -> Logged:
    """With a column for each series, also where the log has a row for each stage or metric."""

    def find(options: tuple[list[str], ...]) -> Sequence[Any] | None:
        return next((own for name, own in columns.items() if name_words(name) in options), None)

    if (
        len(runs := dict.fromkeys(str(run) for run in find(_RUN_COLUMNS) or () if run is not None))
        > 1
    ):
        raise InputError(f"{source} holds several runs ({quoted(runs, 4)}). Keep the rows of one.")
    names, values = find(_NAME_COLUMNS), find((["value"],))
    if names and values:
        columns = {**columns, **_spread(values, [str(name) for name in names])}
    stages = [stage_in(cell) for cell in find(_STAGE_COLUMNS) or ()]
    wide: dict[str, Sequence[Any]] = {}
    for name, column in columns.items():
        unstated = any(stages) and meaning(name) and not stage_in(name)
        wide |= (
            _spread(column, [f"{s or ''} {name}" for s in stages]) if unstated else {name: column}
        )
    return Logged(source, {name: _numbers(name, column, source) for name, column in wide.items()})


def _spread(values: Sequence[Any], names: list[str]) -> dict[str, Sequence[Any]]:
    return {
        name: [value if own == name else None for value, own in zip(values, names, strict=True)]
        for name in dict.fromkeys(names)
        if meaning(name)
    }


def _numbers(name: str, column: Sequence[Any], source: str) -> Column:
    if not (meaning(name) or counter(name)):
        return [None] * len(column)
    try:
        return [v if v is None else float(v.item() if hasattr(v, "item") else v) for v in column]
    except (TypeError, ValueError, OverflowError, RuntimeError) as error:
        raise InputError(f"{name!r} in {source} must be one number an epoch: {error}.") from None
