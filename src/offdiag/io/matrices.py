"""Read a matrix that is already counted: an array, a frame, typed text or a file."""

import os
import re
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np

from offdiag.core.labels import as_number, positions
from offdiag.core.matrix import ConfusionMatrix
from offdiag.errors import InputError, option
from offdiag.io.origin import FileOptions, origins
from offdiag.types import Array, Label
from offdiag.validate.classes import as_labels, as_list, order_labels
from offdiag.validate.containers import check_not_forked, column_names, is_a, to_array, to_numbers
from offdiag.validate.side_columns import MOST_ROWS
from offdiag.validate.spelling import read_labels, trim
from offdiag.validate.totals import SUMMARIES, TOTALS, is_summary
from offdiag.validate.vocabulary import bare_name, roles_of
from offdiag.wording import quoted

_AXIS_WORD = re.compile(r"(actual|true|truth|pred|predicted|prediction)[ _:]+(?=\S)", re.IGNORECASE)
_MARGINS = SUMMARIES | {"all", "__all__", "n", "support", "σ", "row total", "column total"}
"""What a line that holds the sums of the others may be called."""
_METRIC = re.compile(
    r"(class|row|col|column|grand|sub|users?|producers?)?"
    r"(recall|precision|sensitivity|specificity|acc|accuracy|f1?(score|measure)|f1|iou|dice|kappa"
    r"|[tf][pn]r|[pn]pv|err|error|errors|(error|hit|miss)?rate|percent|percentage|pct"
    r"|n|counts?|freq|frequency|samples|support|totals?|sum)(pct|percent)?"
)
_TYPED = re.compile(r"(?:(?:np\.)?array\(|tensor\()?[\s\[]*[-+.\d][-+\d\s.,;\[\]e]*\)?")
_GROUPED = re.compile(r"-?[1-9]\d{0,2}([,.\s])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")

Records = list[list[str]]


class Labelled(NamedTuple):
    """A table of numbers, with the labels down its side and along its top if it has any."""

    numbers: Array
    side: Sequence[Any] = ()
    top: Sequence[Any] = ()
    rows: str | None = None
    """Whether the rows are the actual or the predicted class, where the table itself says so."""
    is_text: bool = False
    """Whether the labels are still a file's text, which may stand for numbers."""

    @classmethod
    def of(
        cls, numbers: Array, side: Sequence[object], top: Sequence[object], title: object
    ) -> Self:
        """Tell what the rows are from the side's title, or from labels like "Actual: cat"."""
        prefix = _AXIS_WORD.match(str(side[0])) if side and side[0] not in top else None
        roles = roles_of(prefix[1] if prefix else re.split(r"[\\/]", str(title))[0])
        rows = next((role for role in ("actual", "predicted") if roles.get(role) == 0), None)
        if all(is_summary(label, _MARGINS) for label in set(side).intersection(top)):
            side, top = (
                [_AXIS_WORD.sub("", c.strip(), 1) if isinstance(c, str) else c for c in axis]
                for axis in (side, top)
            )
        return cls(numbers, side, top, rows)

    def with_typed_labels(self) -> Self:
        """The table with its labels read as those in a file of predictions are."""
        if not self.is_text:
            return self
        axes = self.side, self.top
        side, top = read_labels(axes, None, declared=set(chain(*axes)) - {""})
        return self._replace(side=side, top=top, is_text=False)


def counted_matrix(
    counts: object,
    rows: str | None,
    classes: Sequence[object] | None,
    file_options: FileOptions | None = None,
) -> ConfusionMatrix:
    """Check a matrix of counts, whose `rows` are the actual or the predicted class."""
    if isinstance(counts, ConfusionMatrix):
        return counts.plain
    if rows not in ("actual", "predicted"):
        raise InputError(
            f"Say what the rows of this matrix are, with {option('rows', 'actual')} or "
            f"{option('rows', 'predicted')}: textbooks differ. scikit-learn's rows are actual, "
            "caret's predicted."
        )
    table = labelled_table(counts, file_options)
    if table.rows not in (None, rows):
        raise InputError(
            f"The table's own labels say that its rows are the {table.rows} class, not the "
            f"{rows} one. Correct whichever is wrong."
        )
    listed = None if classes is None else as_list(classes)
    table = _without_totals(table, listed or []).with_typed_labels()
    _check_counts(table.numbers)
    side, top = _axes(table, listed)
    order = order_labels([*side, *top], listed and as_labels(listed, [*side, *top]), side)
    row, column = table.numbers.nonzero()
    axes = positions(side, order)[row], positions(top, order)[column]
    actual, predicted = axes if rows == "actual" else axes[::-1]
    cells = table.numbers[row, column].astype(np.int64)
    return ConfusionMatrix.from_cells(order, actual, predicted, cells)


def _without_totals(table: Labelled, listed: Sequence[object]) -> Labelled:
    """Leave out each line that is named as a total and holds the sums of the others.

    A line that is only one of the two is refused, unless it is listed as a class.
    """
    numbers, side, top = table[:3]
    with np.errstate(all="ignore"):  # Faulty counts are refused later.
        sums = [
            np.isclose(2 * n, n.sum(axis=0), 1e-13, 0).all(axis=1) for n in (numbers, numbers.T)
        ]
    ends_in_sums = sums[0][-1] and sums[1][-1] and max(numbers.shape) > 2
    if (
        not side
        and not top
        and ends_in_sums
        and len(numbers) not in (1, 2, len(listed))
        and numbers[-1, -1]
    ):
        raise InputError(
            "The last row and column of the matrix are the sums of the others. Leave them "
            f"out; or if they are a class, list all the classes in {option('classes')}."
        )

    def is_class(line: str, at: int, labels: Sequence[object], others: Sequence[object]) -> bool:
        label, (along, across) = labels[at], sums if line == "row" else sums[::-1]
        if not isinstance(label, str) or label in listed or len(labels) < 2:
            return True
        or_list = f"if it is a class, list it in {option('classes')}."
        if is_summary(label, TOTALS | {"sum"}):
            if along[at]:
                return False
            raise InputError(
                f"The {line} {label!r} is not the sum of the others. Correct or remove it; "
                f"or {or_list}"
            )
        # Two lines are often equal by chance. "All" is the name of pandas' totals.
        if along[at] and (len(labels) > 2 or ends_in_sums or label == "All"):
            if is_summary(label, _MARGINS) and (label not in others or across[others.index(label)]):
                return False
            if at == len(labels) - 1 and as_number(label) is None:
                raise InputError(
                    f"The {line} {label!r} is the sum of the others. If it is a total, remove it "
                    f"or call it Total; {or_list}"
                )
        if others and label not in others and _METRIC.fullmatch(bare_name(label)):
            raise InputError(
                f"The {line} {label!r} is on one axis only, and is named like a metric or a "
                f"count. Remove it; or {or_list}"
            )
        return True

    rows = [at for at in range(numbers.shape[0]) if not side or is_class("row", at, side, top)]
    columns = [at for at in range(numbers.shape[1]) if not top or is_class("column", at, top, side)]
    return table._replace(
        numbers=numbers[rows][:, columns],
        side=side and [side[at] for at in rows],
        top=top and [top[at] for at in columns],
    )


def labelled_table(value: object, file_options: FileOptions | None = None) -> Labelled:
    """Read a table of numbers from a container, from text such as "3 2; 1 4", or from a file."""
    if isinstance(value, str) and _TYPED.fullmatch(value[:500].strip()):
        return _from_typed(value)
    if isinstance(value, str | os.PathLike):
        value = _read_file(value, file_options or FileOptions())
    if isinstance(value, Labelled):
        return value
    cells, side, top, title = _parts(value)
    numbers = to_numbers(cells, "The matrix").astype(float)
    if numbers.ndim != 2 or not numbers.size:
        raise InputError(f"The matrix must have rows and columns, not the shape {numbers.shape}.")
    return Labelled.of(numbers, as_list(side), as_list(top), title)


def _read_file(path: str | os.PathLike[str], options: FileOptions) -> object:
    """A file of text as a labelled table; any other as the container that it holds."""
    from offdiag.io.formats import json_files, readers, text_files, workbooks

    origin, *more = origins(path, options)
    if more:
        raise InputError(f"{path} matches {len(more) + 1} files. Name one.")
    reader = readers.reader_for(origin)
    if reader is workbooks.read_workbook:
        return _from_records(workbooks.sheet_records(origin), origin.name)
    if reader is text_files.read_text:
        records = text_files.small_table(origin)
        if all(len(record) == 1 for record in records):  # Spaces alone, as NumPy and R print.
            records = [cell.replace("[", " ").replace("]", " ").split() for (cell,) in records]
        return _from_records(records, origin.name)
    if reader is json_files.read_json:
        return json_files.parse(origin.whole_text(), origin.name)
    if reader is not readers.read_numpy:
        check_not_forked()
        table = reader(origin)
        return table.read(table.columns)
    if len(arrays := readers.load_arrays(origin)) != 1:
        raise InputError(f"{origin.name} must hold one array, not {len(arrays)}.")
    return next(iter(arrays.values()))


def _from_typed(text: str) -> Labelled:
    inner = text.rpartition("(")[2].strip().rstrip(")")
    lines = [line.strip("[, \t") for line in re.split(r"[\];\n]", inner)]
    # Where spaces alone part the cells, a comma within one marks its thousands.
    spaced = any(re.search(r"\d\s+\d", line) for line in lines)
    cells = [line.split() if spaced else re.findall(r"[^\s,]+", line) for line in lines]
    return Labelled(_numbers([record for record in cells if record], "the matrix"))


def _from_records(records: Records, name: str) -> Labelled:
    records, title = _trimmed([[trim(cell) for cell in record] for record in records])
    if not records:
        raise InputError(f"{name} has no rows of numbers.")
    first, width = records[0], len(records[-1])
    has_top = _has_top(records)
    body = records[has_top:]
    corner = has_top and (len(first) < width or len(body) < width or not first[0])
    has_side = corner or any(_number(record[0]) is None for record in body)
    numbers = _numbers([record[has_side:] for record in body], name)
    side = [record[0] for record in body] if has_side else []
    top = first[len(first) - width + has_side :] if has_top else []
    if has_top and len(top) != numbers.shape[1]:
        raise InputError(f"The first row of {name} must have a label for each column of numbers.")
    title = title or (first[0] if has_top and has_side and len(first) == width else "")
    return Labelled.of(numbers, side, top, title)._replace(is_text=True)


def _trimmed(records: Records) -> tuple[Records, str]:
    """Remove titles and empty margins. Gives the side's title too, as pandas prints it."""
    records = [record for record in records if any(record)]
    while len(records) > 1 and sum(map(bool, records[0])) == 1:
        records = records[1:]
    for edge in (0, -1):
        while records and not any(record[edge] for record in records):
            records = [record[1:] if edge == 0 else record[:-1] for record in records]
    if len(records) > 2 and roles_of(records[1][0]) and not any(records[1][1:]):
        return [records[0], *records[2:]], records[1][0]
    return records, ""


def _has_top(records: Records) -> bool:
    first, width = records[0], len(records[-1])
    numbered = len(records) == width + 1 and first == [str(i) for i in range(width)]
    if len(first) == width - 1 or numbered:
        return True
    if all(_number(cell) is not None for cell in first):
        return False
    return _number(first[-1]) is None or not first[0] or len(records) >= width


def _numbers(body: Records, name: str) -> Array:
    """Parse the cells. An empty one is 0, as in a pivot table."""
    if not body or not body[0]:
        raise InputError(f"{name} has no rows of numbers.")
    if any(len(record) != len(body[0]) for record in body):
        raise InputError(f"The rows of {name} must each have as many numbers as the first.")
    values = [[_number(cell) if cell else 0 for cell in record] for record in body]
    for record, numbers in zip(body, values, strict=True):
        if None in numbers:
            raise InputError(
                f"{name} has {record[numbers.index(None)][:60]!r} where a number should be. "
                "Only the first row and the first column may hold labels."
            )
    doubtful = [
        cell for record in body for cell in record if re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", cell)
    ]
    if doubtful and sum("." in cell for record in body for cell in record) == len(doubtful):
        raise InputError(
            f"In {name}, the point in {doubtful[0]!r} could mark decimals or thousands. Write "
            "thousands without it, or decimals with another number of digits."
        )
    return np.array(values, float)


def _number(cell: str) -> float | None:
    grouped = _GROUPED.fullmatch(cell)
    if grouped and not (grouped[1] == "." and cell.count(".") == 1 and "," not in cell):
        cell = cell.replace(grouped[1], "")
    number = as_number(cell.replace(",", "."))
    return None if number is None or isinstance(number, bool) else float(number)


def _parts(value: Any) -> tuple[Any, Any, Any, Any]:
    """A container's cells, side, top, and the title of its side."""
    if isinstance(value, Mapping) and all(isinstance(row, Mapping) for row in value.values()):
        top = dict.fromkeys(key for row in value.values() for key in row)
        return [[row.get(key, 0) for key in top] for row in value.values()], value, top, ""
    if isinstance(value, Mapping) and all(isinstance(k, tuple) and len(k) == 2 for k in value):
        both = dict.fromkeys(label for pair in value for label in pair)
        return [[value.get((row, column), 0) for column in both] for row in both], both, both, ""
    if isinstance(value, Mapping | list):
        return value, [], [], ""
    names = column_names(value) or []
    if names and isinstance(next(iter(to_array(value[names[0]])), None), str):
        return {name: value[name] for name in names[1:]}, value[names[0]], names[1:], names[0]
    if not is_a(value, "pandas", "DataFrame"):
        return value, [], names, ""
    unlabelled = value.index.name is None and list(value.index) == list(range(len(value)))
    if unlabelled and not (names and set(names) <= set(value.index)):
        return value, [], names, ""
    return value, value.index, value.columns, value.index.name or ""


def _axes(table: Labelled, listed: list[Label] | None) -> tuple[list[Label], list[Label]]:
    """The class of each row and of each column."""
    (height, width), side, top = table.numbers.shape, table.side, table.top
    if not side or not top:
        side = top = side or top or listed or list(range(height))
        if (height, width) != (len(side), len(top)):
            raise InputError(
                f"The matrix is {height} by {width}, for the classes {quoted(side)}. "
                "Give it one row and one column for each class, without totals."
            )
    for labels in (side, top):
        if len(set(labels)) < len(labels) or None in labels:
            raise InputError(f"Each row and column needs its own class, not {quoted(labels)}.")
    if not set(side) & set(top):
        raise InputError(
            f"The rows are {quoted(side)} and the columns {quoted(top)}. "
            "Name both for the same classes."
        )
    return list(side), list(top)


def _check_counts(numbers: Array) -> None:
    if not (np.isfinite(numbers) & (numbers >= 0)).all():
        raise InputError("The matrix has a negative or missing count. Each must be 0 or more.")
    if (numbers % 1 > 0).any():
        raise InputError(
            "The matrix holds shares or other fractions, not counts. How sure a result is depends "
            "on the number of rows, so give the counts."
        )
    if not 0 < numbers.max(initial=0) <= numbers.clip(max=2 * MOST_ROWS).sum() <= MOST_ROWS:
        raise InputError("The counts must add up to between 1 and 2**53 rows.")
