"""Charts as plain descriptions. Matplotlib draws them in `draw`, and the page as SVG."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import ceil, floor, log10
from typing import Any, Literal, Self

import numpy as np

from offdiag.render.cells import Summary
from offdiag.types import Array
from offdiag.wording import figure, percent, shortened

MOST_SERIES = 8


@dataclass(frozen=True)
class Axis:
    title: str
    low: float
    high: float
    ticks: Sequence[tuple[float, str]]

    @classmethod
    def over(cls, title: str, *values: Any, percent: bool = False) -> Self:
        """An axis that holds all these values, and ends at round numbers.

        >>> [text for _, text in Axis.over("Recall", [0.925, 0.995], percent=True).ticks]
        ['92%', '94%', '96%', '98%', '100%']
        """
        joined = np.concatenate([np.ravel(np.array(part, float)) for part in values])
        finite = joined[np.isfinite(joined)]
        low, high = (float(finite.min()), float(finite.max())) if len(finite) else (0.0, 1.0)
        if high - low <= 1e-12 * abs(high):
            low, high = (min(low, 0), 1) if abs(low) <= 1 else sorted((0, 2 * low))
        power = floor(log10((high - low) / 5))
        step = next(s for m in (1, 2, 5, 10) if (s := m * 10.0**power) >= (high - low) / 6)
        places = range(floor(low / step + 1e-9), ceil(high / step - 1e-9) + 1)
        digits = max(-floor(log10(step) + 1e-9) - 2 * percent, 0)
        form = f",.{digits}{'%' if percent else 'f'}" if -7 < power < 8 else ".3g"
        ticks = [(at * step, format(at * step, form).replace("-", "−")) for at in places]
        return cls(title, ticks[0][0], ticks[-1][0], ticks)

    @classmethod
    def of_shares(cls, title: str) -> Self:
        return cls.over(title, 0, 1, percent=True)

    def place(self, values: Any) -> Array:
        """Where values lie, from 0 at the low end to 100 at the high one."""
        return np.asarray((np.asarray(values, float) - self.low) / (self.high - self.low) * 100)


@dataclass(frozen=True)
class Series:
    name: str
    """For the legend, which leaves out a series with no name."""
    x: Any
    y: Any
    colour: int = 0
    kind: Literal["line", "dotted line", "guide", "mark"] = "line"
    """A dotted line has a dot at each point, a guide is grey, and a mark is a ring alone."""
    band: tuple[Array, Array] | None = None
    """The x and y of the outline of its uncertainty."""


@dataclass(frozen=True)
class Chart:
    title: str
    x: Axis
    y: Axis
    series: Sequence[Series]
    note: str = ""


@dataclass(frozen=True)
class Forest:
    """Estimates with their intervals, in named rows and on one scale."""

    title: str
    axis: Axis
    names: Sequence[str]
    columns: Mapping[str, Sequence[Summary | None]]
    facts: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Columns of text that a table has room for, such as the number of rows."""
    reference: float | None = None
    note: str = ""


def ends(columns: Mapping[str, Sequence[Summary | None]]) -> list[float | None]:
    """Every value and every end of an interval, for an axis to hold."""
    estimates = (each for column in columns.values() for each in column if each)
    return [each.get(part) for each in estimates for part in ("value", "low", "high")]


def outline(upper: tuple[Array, Array], lower: tuple[Array, Array]) -> tuple[Array, Array]:
    """A band's outline: out along one edge, and back along the other."""
    x, y = (np.append(out, back[::-1]) for out, back in zip(upper, lower, strict=True))
    known = np.isfinite(x + y)
    return x[known], y[known]


def sureness(name: str, value: float) -> str:
    """A row's confidence or score, short enough to go under a thumbnail."""
    if name != "confidence":
        return figure(value)
    return ">99.9%" if 0.9995 <= value < 1 else percent(value)


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def distinct_names(names: Sequence[str], most: int) -> list[str]:
    """Shortened names. Those that would read the same are numbered."""
    short = [shortened(name, most) for name in names]
    times = Counter(short)
    return [f"#{at} {name}" if times[name] > 1 else name for at, name in enumerate(short, 1)]


def brief_names(models: Sequence[str]) -> list[str]:
    """The names of models, which are often paths, without the folder that they share."""
    paths = [re.split(r"(?<=[/\\])", name) for name in models]
    while all(len(path) > 1 and path[0] == paths[0][0] for path in paths):
        paths = [path[1:] for path in paths]
    return distinct_names(["".join(path) for path in paths], 24)
