"""Every metric's one declaration. The command line, the docs and the tests all read it."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal, TypeVar

import numpy as np

from offdiag.errors import InputError
from offdiag.metrics.counts import Counts
from offdiag.types import Array

Scope = Literal["class", "overall", "ranking", "row", "calibration", "label_sets"]
"""What a formula takes: `Counts` element-wise, `Counts` of all classes, a `Ranking`, `Rows` with
scores, reliability bins, or each multi-label row's `Counts`."""

Better = Literal["higher", "lower"] | None
Formula = TypeVar("Formula", bound=Callable[..., Any])
Proportion = Callable[[Counts], tuple[Array, Array]]


@dataclass(frozen=True)
class Metric:
    """A formula, and what a report needs to know about it."""

    name: str
    formula: Callable[..., Any]
    scope: Scope
    about: str
    title: str
    aliases: tuple[str, ...] = ()
    range: tuple[float, float] = (0, 1)
    better: Better = "higher"
    undefined: str = "its formula divides by zero"
    proportion: Proportion | None = None
    """Hits and misses, if the metric is their proportion or rises with it (see `link`)."""
    link: Callable[[Array], Array] | None = None
    parameters: Mapping[str, Any] = field(default_factory=dict)
    exact: bool = False
    """A plain fact about the rows, such as a count, which has no interval."""
    average: "tuple[str, Metric] | None" = None
    """For `macro_f1` and its kind: how it averages, and what."""
    covers_predicted: bool = True
    """Whether an average covers a class that is predicted but is no row's actual class."""
    ordered: bool = False
    """Whether the order of the classes matters to it."""
    plain_rows: bool = False
    """Whether it takes a count for that many independent rows, as a p-value does."""
    own: bool = False
    """Whether a user registered it."""

    def __call__(self, tally: Any) -> Any:
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            return self.formula(tally, **self.parameters)

    def __reduce__(self) -> tuple[Any, ...]:
        """By name, since a decorator has replaced the function that pickle would look for."""
        return _named, (self.name, dict(self.parameters))

    def given(self, **parameters: Any) -> "Metric":
        """The same metric with other values for its parameters, such as `beta`."""
        if unknown := set(parameters) - set(self.parameters):
            takes = ", ".join(self.parameters) or "no parameters"
            raise InputError(f"{self.name} takes {takes}, not {', '.join(sorted(unknown))}.")
        return replace(self, parameters={**self.parameters, **parameters})


_metrics: dict[str, Metric] = {}
_by_alias: dict[str, Metric] = {}


def _named(name: str, parameters: dict[str, Any]) -> Metric:
    from offdiag.metrics.names import find_metric

    return find_metric(name).given(**parameters)


def normal_name(name: str) -> str:
    """A name as the registry keys it, whatever its case and separators."""
    return re.sub(r"[\s_]+|-(?=.)", "_", name.strip().lower())


def registered() -> Iterator[Metric]:
    return iter(list(_metrics.values()))


def by_alias() -> Mapping[str, Metric]:
    return _by_alias


def register(entry: Metric) -> None:
    keys = [normal_name(name) for name in (entry.name, *entry.aliases)]
    for key in keys:
        taken = _by_alias.get(key)
        if taken and not (taken.own and taken.name == entry.name):
            raise InputError(f"The name {key!r} already stands for the metric {taken.name}.")
    if replaced := _metrics.get(entry.name):  # As when a notebook's cell is run again.
        for alias in replaced.aliases:
            _by_alias.pop(normal_name(alias), None)
    _metrics[entry.name] = entry
    _by_alias.update(dict.fromkeys(keys, entry))


def described(formula: Callable[..., Any], name: str) -> dict[str, Any]:
    """The fields of a `Metric` that its function gives."""
    return {
        "name": name,
        "formula": formula,
        "title": name.replace("_", " "),
        "about": " ".join((formula.__doc__ or "").split()),
        "parameters": getattr(formula, "__kwdefaults__", None) or {},
    }


def metric(scope: Scope, *aliases: str, **facts: Any) -> Callable[[Formula], Formula]:
    """Declare a formula. Its name is the function's, and its docstring explains it to users."""

    def declare(formula: Formula) -> Formula:
        known = described(formula, formula.__name__) | facts
        register(Metric(scope=scope, aliases=aliases, **known))
        return formula

    return declare


def proportion(
    scope: Scope, *aliases: str, **facts: Any
) -> Callable[[Proportion], Callable[[Counts], Array]]:
    """Declare a metric by its hits and misses, which gives it Wilson's interval."""

    def declare(parts: Proportion) -> Callable[[Counts], Array]:
        formula: Any = partial(_share, parts, facts.get("link"))
        formula.__name__, formula.__doc__ = parts.__name__, parts.__doc__
        formula.__module__ = parts.__module__
        return metric(scope, *aliases, proportion=parts, **facts)(formula)  # type: ignore[no-any-return]

    return declare


def _share(parts: Proportion, link: Callable[[Array], Array] | None, counts: Counts) -> Array:
    hits, misses = parts(counts)
    share: Array = hits / (hits + misses)
    return share if link is None else link(share)
