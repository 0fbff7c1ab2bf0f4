"""Find the header below whatever title a spreadsheet put above it."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from offdiag.sources.columns import NAMES, has_role, squeezed

MOST_TITLE_ROWS = 30


def known_names(cells: Sequence[str], expected: Sequence[Any]) -> int:
    """How many kinds of column these cells name."""
    wanted = {
        squeezed(part) for name in expected for part in str(name).split(",") if not part.isdigit()
    }
    names = {squeezed(cell) for cell in cells[:200] if len(cell) < 100} - {"", "true", "y", "real"}
    roles = sum(any(has_role(name, role) for name in names - wanted) for role in NAMES)
    return roles + len(names & wanted)


def find_header(records: Sequence[Sequence[str]], expected: Sequence[Any]) -> int:
    """The position of the header among the first records, none of them blank."""
    top = records[:MOST_TITLE_ROWS]
    known = [known_names(record, expected) for record in top]
    if max(known) >= 2:
        return known.index(max(known))
    filled = [sum(bool(cell.strip()) for cell in record) for record in records]
    usual = max(Counter(reversed(filled)).most_common(1)[0][0], 1)
    # A header may leave an index column unnamed, but has more than a title's one cell.
    least = usual if usual <= 2 else usual - 1
    for position, record in enumerate(top):
        if filled[position] >= least or (len(record) == 2 and not record[0].strip()):
            return position
    return 0
