"""The rows that a page holds: a few of each cell, and their content only if it was asked for."""

import base64
import io
import re
from collections.abc import Mapping, Set
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from markupsafe import Markup

from offdiag.analysis.dataset import Dataset
from offdiag.analysis.mistakes import (
    Selection,
    most_confident_first,
    other_columns,
    stated_probability,
)
from offdiag.core.rows import Details, Rows
from offdiag.errors import InputError, option
from offdiag.io.frames import FrameDetails, columns_of
from offdiag.render.blocks import visible
from offdiag.render.html.frame import rendered
from offdiag.render.plots.chart import sureness
from offdiag.types import Array
from offdiag.validate.containers import check_alignment, is_a, is_missing
from offdiag.wording import as_given, counted, listing, shortened

if TYPE_CHECKING:
    from offdiag.io.images import Images


def shown_columns(show: Any, dataset: Dataset, rows: Rows) -> tuple[Details | None, list[str]]:
    """The table to take values from, and which of its columns."""
    if isinstance(show, str | int):
        return rows.details, other_columns(dataset, rows, [show])
    length = rows.input_length or len(rows)
    if isinstance(show, Mapping) or hasattr(show, "columns") or hasattr(show, "column_names"):
        columns = columns_of(show)
    elif _are_names(show, rows.details.columns if rows.details else [], length):
        return rows.details, other_columns(dataset, rows, list(show))
    else:
        columns = {getattr(show, "name", None) or "value": show}
    for column in columns.values():
        if (size := _size(column)) != length:
            raise InputError(
                f"show has {counted(size, 'value')} for {counted(length, 'row')}. Give one for "
                "each row, in the same order, or the names of columns of the data."
            )
        check_alignment({"actual": rows.index, "show": column})
    arrays = {name: c if hasattr(c, "__array__") else list(c) for name, c in columns.items()}
    details = FrameDetails(arrays, length)
    return details, details.columns


def _are_names(show: Any, known: list[str], length: int) -> bool:
    if is_a(show, "pandas", "Series") or (size := _size(show)) > len(known):
        return False
    return size != length or all(isinstance(each, str) and each in known for each in show)


def _size(column: Any) -> int:
    try:
        if not isinstance(column, str | bytes | Set | Mapping):
            return len(column)
    except TypeError:
        pass
    raise InputError(
        f"show takes names of columns, or a value for each row, not a {type(column).__name__}."
    )


LISTED = 18
"""So many mistakes are listed apart from their cells. They are always among the rows kept."""
HEAD = 1 << 16
MOST_SCREENED_CLASSES = 1000


def of_each_cell(dataset: Dataset, rows: Rows, most: tuple[int, int], budget: int) -> Selection:
    """Cell by cell, at `most` so many of a wrong one and of a right one.

    If that is more than `budget` in all, the larger errors keep more.
    """
    ranked = most_confident_first(dataset, rows.take(_contenders(rows, max(most))))
    order, rank, size = _by_cell(cell_keys(ranked.rows))
    is_wrong = ranked.rows.actual != ranked.rows.predicted
    is_right, is_listed = ~is_wrong[order], (is_wrong & (is_wrong.cumsum() <= LISTED))[order]
    kept = (rank < np.where(is_right, most[1], most[0])).nonzero()[0]
    turn = ~is_listed * (rank + 1) / np.where(is_right, 0.9, np.sqrt(size))
    kept = order[np.sort(kept[turn[kept].argsort(kind="stable")[:budget]])]
    numbers = {name: values[kept] for name, values in ranked.numbers.items()}
    return replace(ranked, rows=ranked.rows.take(kept), numbers=numbers)


def cell_keys(rows: Rows) -> Array:
    size = len(rows.labels)
    return np.asarray(rows.actual.astype(np.min_scalar_type(size * size)) * size + rows.predicted)


def _by_cell(keys: Array) -> tuple[Array, Array, Array]:
    """The positions sorted by cell, each one's rank in its cell, and that cell's size."""
    order = keys.argsort(kind="stable")
    starts, sizes = np.unique(keys[order], return_index=True, return_counts=True)[1:]
    return order, np.arange(len(order)) - starts.repeat(sizes), sizes.repeat(sizes)


def _contenders(rows: Rows, most: int) -> Array:
    """To spare a sort of all rows: the first ones, and any later one that might displace them."""
    if len(rows) <= HEAD or len(rows.labels) > MOST_SCREENED_CLASSES:
        return np.arange(len(rows))
    keys = cell_keys(rows)
    # Without scores, the earlier row wins.
    merit = stated_probability(rows, rows.predicted) if rows.scores else -np.arange(len(rows))
    best = (-merit[:HEAD]).argsort(kind="stable")
    order, rank, _ = _by_cell(keys[best])
    last, bar = best[order[rank == most - 1]], np.full(len(rows.labels) ** 2, -np.inf)
    bar[keys[last]] = merit[last]
    return np.asarray((merit >= bar[keys]).nonzero()[0])


PER_CELL = 30, 10  # Of a wrong cell, and of a right one.
THUMBNAIL = 112
LONGEST_TEXT = 600
MOST_WITH_CONTENT = 1200
LIST_BYTES = 20_000
FEW_CLASSES_BYTES, MANY_CLASSES_BYTES = 80_000, 330_000

_ABSOLUTE = re.compile(r"/|~/|[A-Za-z]:[/\\]|\\\\")


@dataclass(frozen=True)
class Content:
    """What the user lets a page hold. `per_cell` is None unless they chose it."""

    dataset: Dataset
    images: Any = None
    show: Any = None
    per_cell: int | None = None

    def __post_init__(self) -> None:
        most = self.per_cell
        if most is not None and (not isinstance(most, int) or most < 0):
            raise InputError(f"examples must be a whole number from 0, not {most!r}.")
        if self.is_asked_for:
            self.dataset.each_row("Showing images or columns")
            if self.dataset.sample is None:
                raise InputError(
                    f"Plain scores make no mistakes to show until you pass {option('threshold')}."
                )

    @property
    def is_asked_for(self) -> bool:
        return self.images is not None or self.show is not None

    @cached_property
    def rows(self) -> Rows | None:
        """The rows one by one, unless there is only their tally."""
        dataset = self.dataset
        if (
            not (dataset.has_rows or self.is_asked_for)
            or dataset.sample is None
            or self.per_cell == 0
        ):
            return None
        rows = self.dataset.each_row("Showing rows")
        return rows if rows.repeats is None else None

    @cached_property
    def _shown(self) -> tuple[Details | None, list[str]]:
        if self.rows is None or self.show is None:
            return None, []
        return shown_columns(self.show, self.dataset, self.rows)

    @property
    def columns(self) -> list[str]:
        return self._shown[1]

    @property
    def goes_by_position(self) -> bool:
        """Whether images or values were passed themselves, and not as columns of the data."""
        assert self.rows is not None
        has_values = bool(self.columns) and self._shown[0] is not self.rows.details
        return has_values or (self.pictures is not None and self.pictures.goes_by_position)

    @cached_property
    def pictures(self) -> "Images | None":
        if self.images is None or self.rows is None:
            return None
        from offdiag.io.images import Images

        return Images(self.images, self.rows, self.dataset.provenance.source)

    @property
    def _holds_ids(self) -> bool:
        """Ids may be personal, so they need to have been named, or content to be asked for."""
        rows = self.rows
        assert rows is not None
        return rows.ids is not None and (rows.guessed_id_column is None or self.is_asked_for)

    def described(self) -> str:
        """What of each row the page holds."""
        assert self.rows is not None
        held = ["id" if self._holds_ids else "position"]
        if kind := self.dataset.kind:
            held.append("score" if kind == "scores" else "confidence")
        held += ["image"] * (self.pictures is not None) + [repr(name) for name in self.columns]
        column = None if self._holds_ids else self.rows.guessed_id_column
        return listing(held, 20) + (f" (for ids, pass {option('ids', column)})" if column else "")

    def table(self, selection: Selection) -> dict[str, Any]:
        """Some rows as columns of text."""
        found, rows = selection.columns([]), selection.rows
        details, names = self._shown
        records = details.records(rows.positions, names) if details and names else []
        numbers = [[sureness(name, value) for value in found[name]] for name in selection.numbers]
        return {
            "idName": "id" if self._holds_ids else "row",
            "ids": self._ids(rows),
            "numberName": next(iter(selection.numbers), None),
            "numbers": numbers[0] if numbers else None,
            "fields": [[name, [_text(each[name]) for each in records]] for name in names],
            "images": self.pictures and [_embedded(self.pictures, row) for row in found["row"]],
        }

    def by_cell(self, selection: Selection, keys: Array) -> dict[str, Any]:
        """The table of rows that are sorted by cell, with where those of these cells lie in it."""
        held = cell_keys(selection.rows)
        starts, stops = held.searchsorted(keys), held.searchsorted(keys, "right")
        sizes = stops - starts
        return {**self.table(selection), "starts": starts.tolist(), "sizes": sizes.tolist()}

    def cards(self, selection: Selection, more_ids: bool = False) -> Markup:
        """The first of these rows, with their labels, in a form that needs no script.

        With `more_ids`, the ids to copy go on past the cards.
        """
        shown = selection.first(min(self.per_cell or LISTED, LISTED if self.pictures else 12))
        found, name = shown.columns([]), selection.dataset.name
        actual, predicted = (
            [
                listing(map(name, each if isinstance(each, list) else [each])) or "none"
                for each in side
            ]
            for side in (found["actual"], found["predicted"])
        )
        count = f"{len(shown.rows):,} of {counted(selection.total, 'row')}"
        most = self.per_cell or int(LIST_BYTES / self._id_bytes(selection.rows))
        ids = self._ids((selection.first(most) if more_ids else shown).rows)
        return rendered(
            "cards.html",
            rows=self.table(shown),
            actual=actual,
            predicted=predicted,
            count=count,
            ids=ids,
            share=f"{'all' if len(ids) == selection.total else 'the first'} {len(ids):,}",
        )

    def of_each_cell(
        self, rows: Rows, most: tuple[int, int] = PER_CELL, share: float = 1
    ) -> Selection:
        """`share` is how much of the page's room for rows these may take."""
        if self.per_cell is not None:
            return of_each_cell(self.dataset, rows, (self.per_cell,) * 2, len(rows))
        return of_each_cell(self.dataset, rows, most, int(share * self._budget))

    @property
    def _budget(self) -> float:
        rows = self.rows
        assert rows is not None
        if self.pictures or self.columns:
            return MOST_WITH_CONTENT
        each = self._id_bytes(rows) + 9 * (rows.scores is not None)
        return (FEW_CLASSES_BYTES if len(rows.labels) <= 40 else MANY_CLASSES_BYTES) / each

    def _ids(self, rows: Rows) -> list[Any]:
        """An absolute path keeps only the folders that tell the ids apart, as a page is shared."""
        if rows.ids is None or not self._holds_ids:
            return list(rows.positions.tolist())
        ids = list(map(str, rows.ids.tolist()))
        return [_tail(each, self._depth) if _ABSOLUTE.match(each) else each for each in ids]

    def _id_bytes(self, rows: Rows) -> float:
        ids = rows.ids if rows.ids is not None and self._holds_ids else rows.positions
        return float(np.mean([len(ascii(str(name))) for name in ids[:: len(ids) // 200 + 1]])) + 1

    @cached_property
    def _depth(self) -> int:
        """How many parts at the end of a path it takes to tell all the ids apart."""
        assert self.rows is not None and self.rows.ids is not None
        ids = set(map(str, self.rows.ids.tolist()))
        paths = set(filter(_ABSOLUTE.match, ids))
        others, depth = ids - paths, 1
        while len(others.union(_tail(path, depth) for path in paths)) < len(ids):
            depth += 1
        return depth


def _tail(path: str, depth: int) -> str:
    """The last `depth` parts of a path, or all of it if it has no more."""
    parts = path.replace("\\", "/").rstrip("/").rsplit("/", depth)
    return path[len(parts[0]) + 1 :] if len(parts) > depth else path


def _text(value: object) -> str:
    text = "" if is_missing(value) else as_given(value)
    return "\n".join(map(visible, shortened(text, LONGEST_TEXT).splitlines()))


def _embedded(images: "Images", row: int) -> str | None:
    image, out = images.thumbnail(row, THUMBNAIL), io.BytesIO()
    if image is None:
        return None
    kind = "png" if max(image.size) <= 48 else "jpeg"
    image.save(out, kind, quality=80)
    return f"data:image/{kind};base64,{base64.b64encode(out.getvalue()).decode()}"
