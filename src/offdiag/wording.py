"""Numbers and lists as a sentence needs them."""

import os
from collections.abc import Iterable
from itertools import islice

import numpy as np


def amount(value: float) -> str:
    """A count or a sum of weights, never in exponent form."""
    if value == round(value) or abs(value) >= 1000:
        return f"{round(value):,}"
    return f"{value:.1f}" if abs(value) >= 100 else f"{value:.3g}"


def counted(number: float, noun: str) -> str:
    """A number with its noun: 1 row, 2 rows, 3 classes."""
    ending = "" if number == 1 else "es" if noun.endswith(("s", "tch")) else "s"
    return f"{amount(number)} {noun}{ending}"


def percent(share: float, digits: int = 1) -> str:
    """A percentage that shows 0% or 100% only when it is exactly that."""
    while digits < 6 and share not in (0, 1) and round(abs(share) * 100, digits) in (0, 100):
        digits += 1
    return f"{round(share, digits + 2) * 100:.{digits}f}%"


def listing(items: Iterable[object], most: int = 8, *, last: str = "and") -> str:
    """The first few items, and how many more there are."""
    rest = iter(items)
    shown = [shortened(str(item), 60) for item in islice(rest, most)]
    if more := sum(1 for _ in rest):
        return f"{', '.join(shown)} and {more:,} more"
    return f"{', '.join(shown[:-1])} {last} {shown[-1]}" if len(shown) > 1 else "".join(shown)


def quoted(items: Iterable[object], most: int = 8) -> str:
    """A listing in which 1 and '1' can be told apart."""
    return listing(map(repr, items), most)


def shortened(text: str, most: int) -> str:
    """Cut from the middle, since long names tend to share their start or their end."""
    if len(text) <= most:
        return text
    tail = (most - 1) // 3
    return f"{text[: most - 1 - tail]}…{text[len(text) - tail :]}"


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known word, or nothing."""
    from difflib import get_close_matches

    near = get_close_matches(word[:100], list(islice(known, 5000)), n=1, cutoff=0.65)
    return f" Did you mean {near[0]!r}?" if near else ""


def figure(value: float, digits: int = 3) -> str:
    """A metric's value. It reads 0 or 1 only if it is exactly that."""
    if abs(value) >= 1000 or value != value:
        return f"{value:,.0f}"
    while digits < 6 and abs(value) not in (0, 1) and round(abs(value), digits) in (0, 1):
        digits += 1
    if 0 < value < 1 and round(value, digits) in (0, 1):
        return "<0.000001" if value < 0.5 else ">0.999999"
    return f"{value + 0:.{digits}f}"


def as_given(value: object) -> str:
    """A value of the user's data, unrounded, but without the digits that binary fractions add."""
    if not isinstance(value, float):
        return str(value)
    if value.is_integer() and abs(value) < 1e16:
        return str(int(value))
    text = f"{value:.15g}"
    # A float32 arrives widened: 1234.56 as 1234.56005859375.
    is_widened = len(text) > 12 and abs(value) < 1e38 and float(np.float32(value)) == value
    return str(np.float32(value)) if is_widened else text


def p_value(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.2g}"


def times(count: float) -> str:
    return {1: "once", 2: "twice"}.get(count, f"{amount(count)} times")  # type: ignore[call-overload,no-any-return]


def signed(value: float) -> str:
    return f"+{figure(value)}" if value > 0 else figure(value)


def file_names(source: str) -> str:
    """A path, or "path and 2 more", without the folders, which a report should not give away."""
    return os.path.basename(source.rstrip("/"))
