"""What every file format is read as."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property

import polars as pl

from offdiag.errors import InputError
from offdiag.sources.columns import is_index
from offdiag.sources.files.origin import Origin

BATCH_ROWS = 1 << 19
PEEKED_ROWS = 10_000


class Table(ABC):
    """Named columns, read a batch of rows at a time."""

    name: str
    columns: list[str]
    origins: list[Origin]
    notes: tuple[str, ...] = ()
    bare: bool = False
    """Whether it is one array or list with no name but the file's."""

    @abstractmethod
    def batches(self, columns: Sequence[str], rows: int = BATCH_ROWS) -> Iterator[pl.DataFrame]:
        """All rows in order, about `rows` at a time."""

    @abstractmethod
    def place(self, row: int) -> str:
        """Where a person finds a row: "line 4 of p.csv"."""

    @cached_property
    def head(self) -> pl.DataFrame:
        """The first rows. A table without any is refused."""
        for batch in self.batches(self.columns, PEEKED_ROWS):
            if len(batch):
                return batch
        raise InputError(f"{self.name} has no rows of data.")

    def read(self, columns: Sequence[str]) -> pl.DataFrame:
        return stacked(self.batches(columns), self.name)


class FrameTable(Table):
    """A table that Polars holds or can scan."""

    def __init__(
        self, origin: Origin, frame: pl.LazyFrame, place: Callable[[int], str] | None = None
    ) -> None:
        self.name, self.origins, self._frame = origin.name, [origin], frame
        self._place = place or (lambda row: f"row {row + 1}")
        with readable(self.name):
            self.columns = frame.collect_schema().names()

    def batches(self, columns: Sequence[str], rows: int = BATCH_ROWS) -> Iterator[pl.DataFrame]:
        chosen = self._frame.select(pl.nth([self.columns.index(name) for name in columns]))
        with readable(self.name):
            yield from chosen.collect_batches(chunk_size=rows)

    def place(self, row: int) -> str:
        return f"{self._place(row)} of {self.name}"


class Stacked(Table):
    """Several files as one set. Their columns are matched by name."""

    def __init__(self, parts: list[Table]) -> None:
        self._parts, first = parts, parts[0]
        self.name = (
            f"{first.name} and {len(parts) - 1:,} more"
            if len(parts) > 2
            else f"{first.name} and {parts[1].name}"
        )
        self.origins = [origin for part in parts for origin in part.origins]
        self.notes = tuple(dict.fromkeys(note for part in parts for note in part.notes))
        self.bare = all(part.bare for part in parts)
        self.columns = first.columns

    def batches(self, columns: Sequence[str], rows: int = BATCH_ROWS) -> Iterator[pl.DataFrame]:
        for part in self._parts:
            spelled = {name.casefold(): name for name in part.columns} | {
                name: name for name in part.columns
            }
            own = [spelled.get(name, spelled.get(name.casefold())) for name in columns]
            present = {
                mine: name
                for mine, name in zip(part.columns if self.bare else own, columns, strict=True)
                if mine is not None
            }
            if not present:
                raise InputError(f"{part.name} has none of the columns of {self._parts[0].name}.")
            absent = [pl.lit(None).alias(name) for name in columns if name not in present.values()]
            for batch in part.batches(list(present), rows):
                yield batch.rename(present).with_columns(absent)[list(columns)]

    def place(self, row: int) -> str:
        for part in self._parts[:-1]:
            rows = sum(map(len, part.batches(part.columns[:1])))
            if row < rows:
                return part.place(row)
            row -= rows
        return self._parts[-1].place(row)


def stacked(batches: Iterable[pl.DataFrame], name: str) -> pl.DataFrame:
    with readable(name):
        return pl.concat(list(batches), how="vertical_relaxed")


@contextmanager
def readable(name: str) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise InputError(f"Cannot read {name}: {str(error).partition(chr(10))[0][:200]}") from None


def distinct_names(header: Sequence[str]) -> list[str]:
    """Header cells as column names. A repeated name gets spaces, which matching ignores."""
    seen: Counter[str] = Counter()
    names = []
    for name in (cell.strip() for cell in header):
        names.append(name + " " * seen[name])
        seen[name] += 1
    return names


def named_columns(table: Table) -> list[str]:
    return [name for name in table.columns if not is_index(name)]
