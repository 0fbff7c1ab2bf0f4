"""Find the header below whatever title a spreadsheet put above it."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from offdiag.sources.vocabulary import roles_of, squeezed

MOST_TITLE_ROWS = 30
_ALSO_LABELS = {"", "true", "y", "real"}


def known_names(cells: Sequence[str], expected: Sequence[Any]) -> int:
    """How many kinds of column these cells name."""
    typed = [part for name in expected for part in str(name).split(",") if not part.isdigit()]
    wanted = {squeezed(part) for part in typed}
    names = {squeezed(cell) for cell in cells[:200] if len(cell) < 100} - _ALSO_LABELS
    roles = {role for name in names - wanted for role in roles_of(name)}
    return len(roles) + len(names & wanted)


def named_header(records: Sequence[Sequence[str]], expected: Sequence[Any]) -> int | None:
    """The position of the first record with the most known names, if it has two."""
    known = [known_names(record, expected) for record in records[:MOST_TITLE_ROWS]]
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
