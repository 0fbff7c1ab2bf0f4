"""Cells of text, typed or from a file, as a labelled table of numbers."""

import re
from typing import Any

import numpy as np

from offdiag.errors import InputError
from offdiag.sources.labelled import TOTAL, Labelled, ends_in_sums, rows_are, without_axis_words
from offdiag.sources.spelling import read_labels
from offdiag.sources.vocabulary import roles_of
from offdiag.tally.labels import as_number
from offdiag.types import Array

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
