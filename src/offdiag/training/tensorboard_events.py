"""TensorBoard's event files as a log's columns."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from offdiag.errors import InputError
from offdiag.sources.files_read import record
from offdiag.training.extras import optional
from offdiag.training.log_columns import Column, Logged
from offdiag.training.log_names import counter, is_known_word, meaning, name_words
from offdiag.wording import listing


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
