"""The other columns of a file, for showing mistakes and for segments."""

from typing import Any

import polars as pl

from offdiag.io.origin import SMALL_BYTES
from offdiag.io.table import Table, chosen, named_columns
from offdiag.types import Array
from offdiag.validate.forks import check_not_forked

KEPT_BYTES = SMALL_BYTES


def columns_to_keep(table: Table, needed: list[str]) -> list[str]:
    """Every column of a small file, so that the result does not depend on the file afterwards."""
    small = sum(origin.size for origin in table.origins) <= KEPT_BYTES
    return table.columns if small else needed


class FileDetails:
    """Columns that were kept are given from memory; the rest are read again when asked for."""

    def __init__(
        self, table: Table, kept: pl.DataFrame | None = None, order: Array | None = None
    ) -> None:
        self.table, self._kept, self._order = table, kept, order
        self.columns = [] if table.bare else named_columns(table)

    def check_unchanged(self) -> None:
        check_not_forked()
        for origin in self.table.origins:
            origin.check_unchanged()

    def frame(self, names: list[str]) -> pl.DataFrame:
        check_not_forked()
        if self._kept is not None and set(names) <= set(self._kept.columns):
            frame = chosen(self._kept, names)
        else:
            self.check_unchanged()
            frame = self.table.read(names)
            self.check_unchanged()
        return frame if self._order is None else frame[self._order]

    def column(self, name: str) -> pl.Series:
        return self.frame([name]).to_series()

    def records(self, rows: Array, names: list[str]) -> list[dict[str, Any]]:
        return self.frame(names)[rows].to_dicts() if names else [{} for _ in rows]


class JoinedDetails:
    """The columns of the predictions' file, then those that only the truth's file has."""

    def __init__(self, *parts: FileDetails) -> None:
        self._owner = {name: part for part in reversed(parts) for name in part.columns}
        self.columns = list(dict.fromkeys(name for part in parts for name in part.columns))

    def column(self, name: str) -> pl.Series:
        return self._owner[name].column(name)

    def records(self, rows: Array, names: list[str]) -> list[dict[str, Any]]:
        columns = [self._owner[name].records(rows, [name]) for name in names]
        return [
            {key: cell for column in columns for key, cell in column[i].items()}
            for i in range(len(rows))
        ]
