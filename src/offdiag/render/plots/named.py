"""What the plots of every result share: being asked for by name, and checking their options."""

from collections.abc import Sequence
from inspect import signature
from typing import Any

from matplotlib.axes import Axes

from offdiag.errors import InputError
from offdiag.render.plots import style
from offdiag.wording import listing, suggestion

MOST_ROWS = 20


class Named:
    """Each public method draws a plot, on `ax` or in a new figure, and returns the axes."""

    def __call__(self, plot: str | None = None, *, ax: Axes | None = None, **options: Any) -> Axes:
        """Draw the plot of this name, or else the one that a saved picture would show."""
        name = str(plot or self._usual("images" in options)).lower().replace("-", "_")
        if name not in (names := self._names()):
            raise InputError(
                f"There is no plot {plot!r}. The plots are {listing(names, 20)}."
                + suggestion(name, names)
            )
        draw = getattr(self, name)
        takes = [each for each in signature(draw).parameters if each != "ax"]
        if "images" not in takes:
            options.pop("images", None)  # They may be meant for a page written alongside.
        if unknown := set(options) - set(takes):
            raise InputError(
                f"The {name} plot takes {listing(takes) or 'no options'}, "
                f"not {listing(sorted(unknown))}."
            )
        drawn: Axes = draw(ax=ax, **options)
        return drawn

    def __repr__(self) -> str:
        return f"<Plots: {', '.join(self._names())}>"

    def _names(self) -> list[str]:
        return [name for name in vars(type(self)) if not name.startswith("_")]

    def _usual(self, with_images: bool) -> str:
        return self._names()[0]

    def _picture(self, kind: str, **options: Any) -> bytes:
        if "ax" in options:
            raise InputError("A saved picture has its own figure, and takes no ax.")
        return style.to_bytes(self(**options), kind)


def one_of(name: str, value: object, choices: Sequence[object]) -> None:
    if value not in choices:
        raise InputError(f"{name} is {listing(map(repr, choices), last='or')}, not {value!r}.")


def at_least_one(name: str, value: int) -> int:
    if not isinstance(value, int) or value < 1:
        raise InputError(f"{name} must be a whole number from 1, not {value!r}.")
    return value
