"""Find the header below whatever title a spreadsheet put above it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

from offdiag.sources.vocabulary import roles_of, squeezed
from offdiag.tally.labels import as_number

MOST_TITLE_ROWS = 30
_ALSO_LABELS = {"", "true", "y", "real"}


def named_header(records: Sequence[Sequence[str]], expected: Sequence[Any]) -> int | None:
    """The position of the first record that names two kinds of column."""
    typed = [part for name in expected for part in str(name).split(",") if not part.isdigit()]
    wanted = {squeezed(part) for part in typed}

    @cache
    def kinds(cell: str) -> Iterable[str]:
        name = squeezed(cell) if len(cell) < 100 else ""
        if name in _ALSO_LABELS or name.isdigit():
            return ()
        return [f"={name}"] if name in wanted else roles_of(name)

    widths_with_a_name: dict[int, int] = {}
    for position, record in enumerate(records[:MOST_TITLE_ROWS]):
        known = {kind for cell in record[:200] for kind in kinds(cell)}
        width = sum(bool(cell.strip()) for cell in record)
        if len(known) >= 2:
            # Below a header with one known name, such words are data, unless the user typed them.
            typed_here = len(known & {f"={name}" for name in wanted}) == len(wanted) > 0
            return position if typed_here else widths_with_a_name.get(width, position)
        if known and not record[0].startswith("#"):
            widths_with_a_name.setdefault(width, position)
    return None


def completed(header: list[str], body: Sequence[list[str]], quoted: bool) -> list[str]:
    """The header with an empty name for a column that every row has and that it leaves out.

    `quoted` is whether the rows start with a quote, as R's names of rows do.
    """
    beyond = {tuple(record[len(header) :]) for record in body}
    if len(beyond) == 1 and not any(empty := next(iter(beyond))):  # Trailing separators.
        return [*header, *empty]
    names = [record[0] for record in body]
    if set(map(len, beyond)) != {1} or len(set(names)) < len(names):
        return header
    # Without a sign of an index, the extra field could as well be the last, or a split cell.
    roles = roles_of(header[0]).keys()
    counted = len(names) > 2 and names == [str(row + 1) for row in range(len(names))]
    as_r_quotes = quoted and ("ids" not in roles or "".join(names).isdigit())
    too_many_for_labels = len(names) >= 20 and roles & {"actual", "predicted"}
    return ["", *header] if counted or as_r_quotes or too_many_for_labels else header


def looks_like_data(header: Sequence[str], body: Sequence[Sequence[str]]) -> bool:
    """Whether a header has no known name, and most of its cells are such as those below them."""
    if any(map(roles_of, header)):
        return False
    columns = list(zip(*(record for record in body if record != header), strict=False))
    labels = {cell for below in filter(_holds_words, columns) for cell in below}
    alike = [
        bool(cell)
        and (
            cell in (labels if _holds_words(below) else below)
            or isinstance(as_number(cell[:100]), float)
        )
        for cell, below in zip(header, columns, strict=False)
    ]
    return 2 * sum(alike) > len(header)


def _holds_words(column: Sequence[str]) -> bool:
    return as_number(column[0][:100].replace(",", ".")) is None


def find_header(records: Sequence[Sequence[str]], expected: Sequence[Any]) -> int:
    """The position of the header among the first records, none of them blank."""
    if (named := named_header(records, expected)) is not None:
        return named
    filled = [sum(bool(cell.strip()) for cell in record) for record in records]
    usual = max(Counter(reversed(filled)).most_common(1)[0][0], 1)
    # A header may leave an index column unnamed, but has more than a title's one cell.
    least = usual if usual <= 2 else usual - 1
    for position, record in enumerate(records[:MOST_TITLE_ROWS]):
        if filled[position] >= least or (len(record) == 2 and not record[0].strip()):
            return position
    return 0
