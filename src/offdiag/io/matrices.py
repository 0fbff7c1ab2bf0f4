"""Read a matrix that is already counted: an array, a frame, typed text or a file."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from offdiag.core.labels import as_number, positions
from offdiag.core.matrix import ConfusionMatrix
from offdiag.errors import InputError, option
from offdiag.io.formats.json_files import parse, read_json
from offdiag.io.formats.numpy_files import load_arrays, read_numpy
from offdiag.io.formats.readers import reader_for
from offdiag.io.formats.text_files import read_text, small_table
from offdiag.io.formats.workbooks import read_workbook, sheet_records
from offdiag.io.origin import FileOptions, origins
from offdiag.types import Array, Label
from offdiag.validate.classes import as_labels, as_list, ordered
from offdiag.validate.containers import column_names, is_a, to_array, to_numbers
from offdiag.validate.forks import check_not_forked
from offdiag.validate.side_columns import MOST_ROWS
from offdiag.validate.spelling import read_labels
from offdiag.validate.vocabulary import roles_of, squeezed
from offdiag.wording import quoted

TOTAL = re.compile(r"(grand |row |column )?(totals?|sum|all|__all__|support|σ)", re.IGNORECASE)
_AXIS_WORD = re.compile(r"(actual|true|truth|pred|predicted|prediction)[ _:]+(?=\S)", re.IGNORECASE)


class Labelled(NamedTuple):
    numbers: Array
    side: list[Any] | None = None
    top: list[Any] | None = None
    rows: str | None = None
    """Which class the rows are, where the table itself says so."""

    def check_rows(self, rows: str) -> None:
        if self.rows not in (None, rows):
            raise InputError(
                f"The table's own labels say that its rows are the {self.rows} class, not the "
                f"{rows} one. Correct whichever is wrong."
            )


def ends_in_sums(lines: Array) -> bool:
    return bool((lines[:-1].sum(axis=0) == lines[-1]).all())


def without_axis_words(side: Sequence[Any], top: Sequence[Any]) -> tuple[list[Any], list[Any]]:
    """ "Actual: cat" and "Predicted: cat" as "cat", unless both axes have them as they are."""
    if set(side) & set(top) - {label for label in side if TOTAL.fullmatch(str(label))}:
        return list(side), list(top)
    bare = [
        [_AXIS_WORD.sub("", c.strip(), 1) if isinstance(c, str) else c for c in axis]
        for axis in (side, top)
    ]
    return bare[0], bare[1]


def rows_are(side: Sequence[Any], top: Sequence[Any], title: object = "") -> str | None:
    """What the rows are by the words before the labels, or by the title of the side."""
    words = [_AXIS_WORD.match(str(axis[0])) if axis else None for axis in (side, top)]
    word = words[0][1] if words[0] and side[0] not in top else re.split(r"[\\/]", str(title))[0]
    roles = roles_of(word)
    sure = [role for role in ("actual", "predicted") if roles.get(role) == 0]
    return sure[0] if sure else None


_MEASURE = re.compile(
    r"(class|row|col|column|grand|sub|users?|producers?)?"
    r"(recall|precision|sensitivity|specificity|acc|accuracy|f1?(score|measure)|f1|iou|dice|kappa"
    r"|[tf][pn]r|[pn]pv|err|error|errors|(error|hit|miss)?rate|percent|percentage|pct"
    r"|n|counts?|freq|frequency|samples|support|totals?|sum)(pct|percent)?"
)
_OTHER_TOTALS = {"overall", "n", "subtotal", "gesamt", "summe", "totale", "totaal", "合计"}
_ALSO_CLASSES = ("all", "support")


def totals_last(table: Labelled, listed: Sequence[Any]) -> Labelled:
    """A total that both axes have is moved to their ends. Sorting puts pandas' All first."""
    numbers, side, top, _ = table
    if side is None or top is None:
        return table
    for label in set(side).intersection(top).difference(listed):
        if TOTAL.fullmatch(str(label).strip()):
            rows, columns = (
                np.argsort([each == label for each in own], stable=True) for own in (side, top)
            )
            moved = numbers[rows][:, columns]
            if ends_in_sums(moved) and ends_in_sums(moved.T):
                return Labelled(
                    moved, [side[i] for i in rows], [top[i] for i in columns], table.rows
                )
    return table


def check_no_measures(table: Labelled, listed: Sequence[Any]) -> None:
    """Refuse a line such as Recall, which the other axis does not have. A total may stay."""
    numbers, side, top, _ = table
    if side is None or top is None:
        return
    for along, own, other, lines in (("row", side, top, numbers), ("column", top, side, numbers.T)):
        total = ends_in_sums(lines) or _is_surely_total(own[-1])
        known = {*other, *listed}
        for label in own[:-1] if total else own:
            if label not in known and _MEASURE.fullmatch(squeezed(label)):
                raise InputError(
                    f"The {along} {label!r} is on one axis only, and is named like a metric or a "
                    f"count. Remove it; or if it is a class, list it in {option('classes')}."
                )


def without_totals(table: Labelled, listed: Sequence[Any]) -> Labelled:
    numbers, side, top, _ = table
    both = ends_in_sums(numbers) and ends_in_sums(numbers.T) and max(numbers.shape) > 2
    if side is None and top is None:
        if both and len(numbers) not in (1, 2, len(listed)) and numbers[-1, -1]:
            raise InputError(
                "The last row and column of the matrix are the sums of the others. Leave them "
                f"out; or if they are a class, list all the classes in {option('classes')}."
            )
        return table

    def is_total(along: str, own: list[Any], lines: Array) -> bool:
        label, summed = own[-1], ends_in_sums(lines)
        if len(own) < 2 or not isinstance(label, str):
            return False
        if _is_surely_total(label) and not summed:
            raise InputError(
                f"The {along} {label!r} is not the sum of the others. Correct or remove it."
            )
        if not summed or TOTAL.fullmatch(label.strip()):
            return summed
        if label in listed or not (both or len(own) > 2):  # Two lines may be equal by chance.
            return False
        if label.strip().casefold() not in _OTHER_TOTALS:
            raise InputError(
                f"The {along} {label!r} is the sum of the others. If it is a total, remove it or "
                f"call it Total; if it is a class, list it in {option('classes')}."
            )
        return True

    height, width = numbers.shape
    height -= bool(side and is_total("row", side, numbers))
    width -= bool(top and is_total("column", top, numbers.T))
    return Labelled(numbers[:height, :width], side and side[:height], top and top[:width])


def _is_surely_total(label: Any) -> bool:
    word = str(label).strip().casefold()
    return bool(TOTAL.fullmatch(word)) and word not in _ALSO_CLASSES


_TYPED = re.compile(r"(?:(?:np\.)?array\(|tensor\()?[\s\[]*[-+.\d][-+\d\s.,;\[\]e]*\)?")
_GROUPED = re.compile(r"-?[1-9]\d{0,2}([,.\s])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")

Records = list[list[str]]


def is_typed(text: str) -> bool:
    """Whether this is a matrix such as "3 2; 1 4", and not the name of a file."""
    return bool(_TYPED.fullmatch(text[:500].strip()))


def from_typed(text: str) -> Labelled:
    inner = text.rpartition("(")[2].strip().rstrip(")")
    lines = [line.strip("[, \t") for line in re.split(r"[\];\n]", inner)]
    # Where spaces alone part the cells, a comma within one marks its thousands.
    spaced = any(re.search(r"\d\s+\d", line) for line in lines)
    cells = [line.split() if spaced else re.findall(r"[^\s,]+", line) for line in lines]
    return Labelled(_numbers([record for record in cells if record], "the matrix"))


def from_records(records: Records, name: str) -> Labelled:
    records, title = _trimmed([[cell.strip() for cell in record] for record in records])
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
    title = title or (first[0] if has_top and has_side and len(first) == width else "")
    return Labelled(numbers, *_spelled(side, top, numbers), rows=rows_are(side, top, title))


def _trimmed(records: Records) -> tuple[Records, str]:
    """Without titles and empty margins; and the side's title, which pandas puts under the top."""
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
    """An empty cell is 0, as in a pivot table."""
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


def _total(axis: list[str], lines: Array) -> list[str]:
    summed = len(axis) > 2 and ends_in_sums(lines) and as_number(axis[-1]) is None
    return axis[-1:] if summed or (axis and TOTAL.fullmatch(axis[-1])) else []


def _spelled(
    side: list[str], top: list[str], numbers: Array
) -> tuple[list[Any] | None, list[Any] | None]:
    """The labels as a file's are read. The word for a total stays as it is."""
    axes = without_axis_words(side, top)
    totals = [_total(axes[0], numbers), _total(axes[1], numbers.T)]
    classes = [axis[: len(axis) - len(total)] for axis, total in zip(axes, totals, strict=True)]
    spelled = read_labels(classes, None, declared={*classes[0], *classes[1]} - {""})
    return [*spelled[0], *totals[0]] or None, [*spelled[1], *totals[1]] or None


def counted_matrix(
    counts: Any, rows: str | None, classes: Sequence[Any] | None, file_options: Any = None
) -> ConfusionMatrix:
    if isinstance(counts, ConfusionMatrix):
        return counts.plain
    if rows not in ("actual", "predicted"):
        raise InputError(
            f"Say what the rows of this matrix are, with {option('rows', 'actual')} or "
            f"{option('rows', 'predicted')}: textbooks differ. scikit-learn's rows are actual, "
            "caret's predicted."
        )
    table = labelled_table(counts, file_options)
    table.check_rows(rows)
    listed = None if classes is None else as_list(classes)
    table = totals_last(table, listed or [])
    check_no_measures(table, listed or [])
    _check_counts(table.numbers)
    table = without_totals(table, listed or [])
    side, top = _axes(table, listed)
    order = ordered([*side, *top], listed and as_labels(listed, [*side, *top]), side)
    row, column = table.numbers.nonzero()
    axes = positions(side, order)[row], positions(top, order)[column]
    actual, predicted = axes if rows == "actual" else axes[::-1]
    cells = table.numbers[row, column].astype(np.int64)
    return ConfusionMatrix.from_cells(order, actual, predicted, cells)


def labelled_table(value: Any, file_options: Any = None) -> Labelled:
    """The numbers, and the labels down the side and along the top where there are any."""
    if isinstance(value, str) and is_typed(value):
        return from_typed(value)
    if isinstance(value, str | os.PathLike):
        value = read_grid(value, file_options)
    if isinstance(value, Labelled):
        return value
    cells, side, top, title = _parts(value)
    numbers = to_numbers(cells, "The matrix").astype(float)
    if numbers.ndim != 2 or not numbers.size:
        raise InputError(f"The matrix must have rows and columns, not the shape {numbers.shape}.")
    side, top = as_list(side), as_list(top)
    bare = without_axis_words(side, top)
    return Labelled(numbers, bare[0] or None, bare[1] or None, rows_are(side, top, title))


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
    if side is None or top is None:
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
    return side, top


def _check_counts(numbers: Array) -> None:
    if not (np.isfinite(numbers) & (numbers >= 0)).all():
        raise InputError("The matrix has a negative or missing count. Each must be 0 or more.")
    if (numbers % 1 > 0).any():
        raise InputError(
            "The matrix holds shares or other fractions, not counts. How sure a result is depends "
            "on the number of rows, so give the counts."
        )
    if not 0 < numbers.max() <= numbers.clip(max=2 * MOST_ROWS).sum() <= MOST_ROWS:
        raise InputError("The counts must add up to between 1 and 2**53 rows.")


def read_grid(path: Any, options: FileOptions | None) -> Labelled | Any:
    """A file of text as a labelled table; any other as the container that it holds."""
    origin, *more = origins(path, options or FileOptions())
    if more:
        raise InputError(f"{path} matches {len(more) + 1} files. Name one.")
    reader = reader_for(origin)
    if reader is read_workbook:
        return from_records(sheet_records(origin), origin.name)
    if reader is read_text:
        records = small_table(origin)
        if all(len(record) == 1 for record in records):  # Spaces alone, as NumPy and R print.
            records = [cell.replace("[", " ").replace("]", " ").split() for (cell,) in records]
        return from_records(records, origin.name)
    if reader is read_json:
        return parse(origin.whole_text(), origin.name)
    if reader is not read_numpy:
        check_not_forked()
        table = reader(origin)
        return table.read(table.columns)
    if len(arrays := load_arrays(origin)) != 1:
        raise InputError(f"{origin.name} must hold one array, not {len(arrays)}.")
    return next(iter(arrays.values()))
