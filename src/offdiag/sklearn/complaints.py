"""Warnings that users' filters for scikit-learn's catch, and the refusal of bad options."""

import sys
import warnings
from functools import cache
from numbers import Integral, Real
from typing import Any

from offdiag.errors import InputError
from offdiag.wording import listing


class UndefinedMetricWarning(UserWarning):
    """A metric divides by zero, so a stand-in value is returned."""


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the caller's own line, however deep the cause was found."""
    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("offdiag."):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, category, stacklevel=level)


def warn_undefined(message: str) -> None:
    # Nobody can have a filter for scikit-learn's class without having imported it.
    theirs = getattr(sys.modules.get("sklearn.exceptions"), "UndefinedMetricWarning", None)
    warn(message, _also(theirs) if theirs else UndefinedMetricWarning)


@cache
def _also(theirs: type[Warning]) -> type[Warning]:
    """A class that is both ours and theirs. It pickles as theirs, to leave a worker process."""
    members = {"__module__": __name__, "__reduce__": lambda self: (theirs, self.args)}
    return type("UndefinedMetricWarning", (UndefinedMetricWarning, theirs), members)


def check_choice(name: str, value: Any, *choices: object) -> None:
    if getattr(value, "ndim", 0) or value not in choices:
        raise InputError(f"{name} must be {listing(map(repr, choices), last='or')}, not {value!r}.")


def check_whole_number(name: str, value: Any, least: int) -> None:
    if not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of {least} or more, not {value!r}.")


def check_number(name: str, value: Any, low: float, high: float, *, or_nan: bool = False) -> None:
    if not (
        isinstance(value, Real) and (low <= float(value) <= high or (or_nan and value != value))
    ):
        raise InputError(f"{name} must be a number from {low:g} to {high:g}, not {value!r}.")
