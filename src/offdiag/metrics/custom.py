"""Users' own formulas, which then get everything that the built-in ones have."""

from collections.abc import Callable, Iterable
from math import inf
from typing import Any, Literal, overload

import numpy as np

from offdiag.errors import InputError
from offdiag.metrics.counts import Cells, Counts
from offdiag.metrics.names import match_metric
from offdiag.metrics.registry import Better, Formula, Metric, described, normal_name, register


@overload
def register_metric(formula: Formula, /, **facts: Any) -> Formula: ...
@overload
def register_metric(**facts: Any) -> Callable[[Formula], Formula]: ...
def register_metric(  # type: ignore[misc]
    formula: Formula | None = None,
    /,
    *,
    name: str | None = None,
    scope: Literal["class", "overall"] = "class",
    aliases: Iterable[str] = (),
    range: tuple[float, float] = (-inf, inf),
    better: Better = "higher",
) -> Formula | Callable[[Formula], Formula]:
    """Make a formula over counts a metric, with intervals, averages, sweeps and segments.

    The formula gets one argument, whose `tp`, `fp`, `fn`, `tn`, `actual`, `predicted` and `total`
    are arrays. Classes lie along axis 0, and resamples or thresholds along any others. A formula
    of scope "class" works element by element; an "overall" one sums axis 0 away.

        @od.register_metric(range=(0, 1), better="lower")
        def wasted_share(c):
            "The share of all rows that were flagged in vain."
            return c.fp / c.total
    """
    if scope not in ("class", "overall"):
        raise InputError(f"scope must be 'class' or 'overall', not {scope!r}.")
    if better not in ("higher", "lower", None):
        raise InputError(f"better must be 'higher', 'lower' or None, not {better!r}.")

    def declare(formula: Formula) -> Formula:
        facts = described(formula, normal_name(name or getattr(formula, "__name__", "")))
        others = (aliases,) if isinstance(aliases, str) else tuple(aliases)
        entry = Metric(**facts, scope=scope, aliases=others, range=range, better=better, own=True)
        _check_names(entry)
        _check_axes(entry)
        register(entry)
        return formula

    return declare if formula is None else declare(formula)


def _check_names(entry: Metric) -> None:
    if not entry.name.isidentifier():
        raise InputError(f"{entry.name!r} cannot name a metric. Pass name='some_word'.")
    for name in (entry.name, *entry.aliases):
        taken = match_metric(name)
        if taken and not (taken.own and taken.name == entry.name):
            raise InputError(f"The name {name!r} already stands for the metric {taken.name}.")


def _check_axes(entry: Metric) -> None:
    """Try the formula: one that mixes the axes would give wrong intervals and no error."""
    tables = np.arange(1.0, 19).reshape(9, 2) ** 2
    actual, predicted = np.divmod(np.arange(9), 3)
    both, first = (
        Counts.from_cells(Cells(actual, predicted, t), 3) for t in (tables, tables[:, 0])
    )
    rule = "work element by element" if entry.scope == "class" else "sum over axis=0 only"
    problem = f"{entry.name} has scope {entry.scope!r}, so its formula must {rule}"
    shape, part = ((3, 2), first[:1]) if entry.scope == "class" else ((2,), first)
    try:
        together, alone = np.asarray(entry(both), float), np.asarray(entry(part), float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{problem}, on arrays. It raised: {error}") from error
    if together.shape != shape or not np.allclose(together.flat[0], alone, equal_nan=True):
        raise InputError(f"{problem}: further axes hold resamples and thresholds.")
