"""Class names from a file: one a line, a table of ids and names, or JSON."""

import re
from os import PathLike
from typing import Any

from offdiag.errors import InputError
from offdiag.sources.columns import squeezed
from offdiag.sources.files.delimited import find_separator, first_lines, records
from offdiag.sources.files.json_files import parse
from offdiag.sources.files.origin import FileOptions, Origin, origins

_NAME = re.compile(r"(class|label|category|display)?names?|description|title")
_LABEL = re.compile(r"(class|label|category)?(id|idx|index|code|number)?")


def read_names(path: str | PathLike[str]) -> dict[Any, Any] | list[Any]:
    origin = origins(path, FileOptions())[0]
    if origin.suffix == ".json":
        return _from_json(origin)
    lines = [line.strip() for line in origin.whole_text().strip().splitlines()]
    numbered = [re.fullmatch(r"(-?\d+)(?:\s*[:,;\t]\s*|\s+)(\S.*)", line) for line in lines if line]
    if origin.suffix not in (".csv", ".tsv"):
        if numbered and all(numbered):
            return _mapping(origin, [(found[1], found[2]) for found in numbered if found])
        if not (len(numbered) > 1 and all(numbered[1:])):
            return _listed(origin, lines)
    table = [
        [cell.strip() for cell in cells]
        for _, cells in records(origin, find_separator(origin, first_lines(origin)))
    ]
    header = [squeezed(cell) for cell in table[0]]
    headed = any(_NAME.fullmatch(cell) or (cell and _LABEL.fullmatch(cell)) for cell in header)
    if len(header) == 1:
        return _listed(origin, [row[0] for row in table[headed:]])
    name = next((at for at, cell in enumerate(header) if headed and _NAME.fullmatch(cell)), 1)
    label = next(
        (at for at, cell in enumerate(header) if at != name and _LABEL.fullmatch(cell)),
        int(name == 0),
    )
    if any(len(row) != len(header) for row in table):
        raise InputError(
            f"Each row of {origin.name} must have {len(header)} fields. Put a name with a comma in quotes."
        )
    return _mapping(origin, [(row[label], row[name]) for row in table[headed:]])


def _listed(origin: Origin, names: list[str]) -> list[str]:
    if "" in names or not names:
        raise InputError(
            f"{origin.name} has an empty line, so the names after it could belong to the wrong labels."
        )
    return names[1:] if _NAME.fullmatch(squeezed(names[0])) else names


def _mapping(origin: Origin, pairs: list[tuple[str, str]]) -> dict[str, str]:
    if len(dict(pairs)) < len(set(pairs)):
        raise InputError(f"{origin.name} gives one label two names.")
    return dict(pairs)


def _from_json(origin: Origin) -> dict[Any, Any] | list[Any]:
    content = parse(origin.whole_text(), origin.name)
    if isinstance(content, dict):
        content = content.get("id2label", content)  # A Hugging Face config.json.
    if isinstance(content, dict):  # ImageNet's index gives [synset, name].
        return {
            key: name[-1] if isinstance(name, list) and name else name
            for key, name in content.items()
        }
    if not isinstance(content, list):
        raise InputError(
            f"{origin.name} must hold a list of names, or an object from label to name."
        )
    if content and all(
        isinstance(item, dict) and {"id", "name"} <= item.keys() for item in content
    ):
        return {str(item["id"]): item["name"] for item in content}
    return content
