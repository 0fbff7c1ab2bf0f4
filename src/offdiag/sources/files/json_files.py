"""JSON and JSON Lines."""

import json
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl

from offdiag.errors import InputError
from offdiag.sources.files.origin import Origin
from offdiag.sources.files.table import FrameTable, Table


def parse(text: str, name: str, first_line: int = 1) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{name} is not valid JSON at line {error.lineno + first_line - 1}: {error.msg}."
        ) from None
    except (RecursionError, ValueError):
        raise InputError(
            f"{name} holds JSON that is nested too deeply, or too long a number."
        ) from None


def read_json(origin: Origin) -> Table:
    text = origin.whole_text()
    first, _, rest = text.strip().partition("\n")
    if first.startswith("{") and first.rstrip().endswith("}") and rest.lstrip().startswith("{"):
        return read_json_lines(origin)
    return _table(origin, parse(text, origin.name))


def read_json_lines(origin: Origin) -> Table:
    def numbered_lines() -> Any:
        with origin.text() as text:
            yield from ((number, line) for number, line in enumerate(text, 1) if line.strip())

    def place(row: int) -> str:
        return f"line {next(islice(numbered_lines(), row, None))[0]}"

    if origin.encoding == "utf-8" and origin.stamp[0] > 1 << 20:
        try:
            return FrameTable(
                origin, pl.scan_ndjson(origin.for_library(), infer_schema_length=None), place
            )
        except InputError:
            pass  # Python's parser takes NaN, and names the line of anything worse.
    items = [parse(line, origin.name, number) for number, line in numbered_lines()]
    return _table(origin, items, place)


def _table(origin: Origin, content: Any, place: Any = lambda row: f"item {row + 1}") -> Table:
    columns = _columns(content, origin.name)
    bare = columns is None
    if columns is None:
        columns = {Path(origin.name).stem: content}
    if len(lengths := {len(column) for column in columns.values()}) > 1:
        raise InputError(f"The lists in {origin.name} have different lengths: {sorted(lengths)}.")
    if lengths <= {0}:
        raise InputError(f"{origin.name} has no rows of data.")
    frame = pl.DataFrame({name: _series(values) for name, values in columns.items()})
    table = FrameTable(origin, frame.lazy(), place)
    table.bare = bare
    return table


def _columns(content: Any, name: str) -> dict[str, list[Any]] | None:
    """The columns in any of the layouts that pandas writes, or None for a plain list."""
    if isinstance(content, list):
        if not any(isinstance(item, dict) for item in content):
            return None
        if not all(isinstance(item, dict) for item in content):
            raise InputError(f"Some items of {name} are objects and others are not.")
        keys = dict.fromkeys(key for item in content for key in item)
        return {key: [item.get(key) for item in content] for key in keys}
    if not isinstance(content, dict) or not content:
        raise InputError(f"{name} holds no list of rows.")
    lists = {key: value for key, value in content.items() if isinstance(value, list)}
    if {"columns", "data"} <= lists.keys():
        names = list(map(str, lists["columns"]))
        if not all(isinstance(row, list) and len(row) == len(names) for row in lists["data"]):
            raise InputError(f"Each row of the data in {name} must have {len(names)} values.")
        return {key: [row[at] for row in lists["data"]] for at, key in enumerate(names)}
    of_objects = [items for items in lists.values() if items and isinstance(items[0], dict)]
    if len(of_objects) == 1:
        return _columns(of_objects[0], name)
    if lists:
        return lists
    if not all(isinstance(value, dict) for value in content.values()):
        return {"id": list(content), "label": list(content.values())}
    inner = dict.fromkeys(key for value in content.values() for key in value)
    if all(key.isdigit() for key in inner) or len(inner) > 100:
        return {key: [value.get(row) for row in inner] for key, value in content.items()}
    return {"id": list(content)} | {
        key: [row.get(key) for row in content.values()] for key in inner
    }


def _series(values: list[Any]) -> pl.Series:
    """A typed column, or text where the types are mixed, so that no value is lost."""
    kinds = set(map(type, values)) - {type(None)}
    try:
        if kinds <= {int, float} and float in kinds:
            return pl.Series(values, dtype=pl.Float64, strict=False)
        if len(kinds) == 1 and not kinds & {list, dict}:
            return pl.Series(values)
    except (OverflowError, TypeError, UnicodeError):
        pass
    text = [
        v if v is None or isinstance(v, str) else json.dumps(v, ensure_ascii=False) for v in values
    ]
    return pl.Series(
        [v and v.encode(errors="backslashreplace").decode() for v in text], dtype=pl.String
    )
