"""What the folders around Parquet parts say about them."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from offdiag.errors import InputError

_TABLE_LOGS = {
    "_delta_log": ("a Delta Lake", "polars.scan_delta(folder)"),
    "metadata/*.metadata.json": ("an Iceberg", "polars.scan_iceberg(table)"),
    ".hoodie": ("a Hudi", "spark.read.format('hudi').load(folder)"),
}
"""What marks a table whose log says which parts count, with its kind and how to open it."""


def check_no_table_log(names: Sequence[str]) -> None:
    """Refuse the parts of a table that keeps deleted and replaced rows among them."""
    folders = {Path(os.path.abspath(name)).parent for name in names if name.endswith(".parquet")}
    for folder in sorted(folders.union(*(each.parents for each in folders))):
        for mark, (kind, opening) in _TABLE_LOGS.items():
            if any(folder.glob(mark)):
                raise InputError(
                    f"{folder} is {kind} table, whose files also hold rows that were deleted or "
                    f"replaced. In Python, pass data={opening}; or write the table out as Parquet."
                )


def common_root(patterns: Sequence[str]) -> Path | None:
    """The deepest folder that holds whatever these paths, globs and folders stand for."""
    folders = []
    for pattern in patterns:
        fixed = pattern if os.path.exists(pattern) else re.split(r"[*?[]", pattern)[0]
        folders.append(fixed if os.path.isdir(pattern) else os.path.dirname(fixed))
    with suppress(ValueError):  # They are on different drives.
        return Path(os.path.commonpath(list(map(os.path.abspath, folders))))
    return None


def partition(name: str, root: Path | None) -> dict[str, str]:
    """The columns that folders such as label=cat give. Those down to the root are only a place."""
    below = Path(os.path.abspath(name)).parent.parts[len(root.parts) :] if root else ()
    pairs = (folder.partition("=") for folder in below if "=" in folder)
    return {key: unquote(value) for key, _, value in pairs}
