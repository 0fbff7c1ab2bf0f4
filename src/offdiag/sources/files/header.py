"""Find the header below whatever title a spreadsheet put above it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

from offdiag.sources.vocabulary import roles_of, squeezed

MOST_TITLE_ROWS = 30
_ALSO_LABELS = {"", "true", "y", "real"}


def named_header(records: Sequence[Sequence[str]], expected: Sequence[Any]) -> int | None:
    """The position of the first record that names the most kinds of column, if it names two."""
    typed = [part for name in expected for part in str(name).split(",") if not part.isdigit()]
    wanted = {squeezed(part) for part in typed}

    @cache
    def kinds(cell: str) -> Iterable[str]:
        name = squeezed(cell) if len(cell) < 100 else ""
        if name in _ALSO_LABELS or name.isdigit():
            return ()
        return [f"={name}"] if name in wanted else roles_of(name)

    top = records[:MOST_TITLE_ROWS]
    known = [len({kind for cell in record[:200] for kind in kinds(cell)}) for record in top]
    return known.index(max(known)) if known and max(known) >= 2 else None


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
