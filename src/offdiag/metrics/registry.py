"""Every metric's one declaration. The command line, the docs and the tests all read it."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, partial
from importlib import import_module
from math import inf
from typing import Any, Literal, TypeVar, overload

import numpy as np

from offdiag.errors import InputError
from offdiag.metrics.counts import Cells, Counts, covered_classes, mean_over_classes, pooled
from offdiag.types import Array
from offdiag.wording import suggestion

Scope = Literal["class", "overall", "ranking", "row", "calibration", "label_sets"]
"""What a formula takes: `Counts` element-wise, `Counts` of all classes, a `Ranking`, `Rows` with
scores, reliability bins, or each multi-label row's `Counts`."""

Better = Literal["higher", "lower"] | None
Formula = TypeVar("Formula", bound=Callable[..., Any])
Proportion = Callable[[Counts], tuple[Array, Array]]


_EVERYDAY = ("per_class", "overall", "areas", "probabilities")
_RARE = ("diagnostic", "agreement", "entropies", "amounts")
_RANKING_AVERAGES = ("macro", "weighted", "micro", "worst")
_SHORTHAND = {
    "roc_auc_ovr": "macro_roc_auc",
    "miou": "macro_iou",
    "mean_iou": "macro_iou",
    "map": "macro_average_precision",
}
AVERAGES = {
    "macro": "The plain mean over the classes of {}.",
    "weighted": "The mean of {} over the classes, weighted by their rows.",
    "micro": "The {} of all classes' counts pooled.",
    "worst": "The worst {} of any class.",
    "samples": "The mean over multi-label rows of each row's {}, with 0/0 counted as 0.",
}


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
        return _unpickle, (self.name, dict(self.parameters))

    def given(self, **parameters: Any) -> "Metric":
        """The same metric with other values for its parameters, such as `beta`."""
        if unknown := set(parameters) - set(self.parameters):
            takes = ", ".join(self.parameters) or "no parameters"
            raise InputError(f"{self.name} takes {takes}, not {', '.join(sorted(unknown))}.")
        return replace(self, parameters={**self.parameters, **parameters})


_metrics: dict[str, Metric] = {}
_by_alias: dict[str, Metric] = {}


def normal_name(name: str) -> str:
    """A name as the registry keys it, whatever its case and separators."""
    return re.sub(r"[\s_]+|-(?=.)", "_", name.strip().lower())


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


def find_metric(name: str) -> Metric:
    """As `match_metric`, but an unknown name is refused, with a suggestion."""
    found = match_metric(name)
    if found is None:
        averages = [f"{how}_{base}" for how in AVERAGES for base in ("precision", "recall", "f1")]
        near = suggestion(normal_name(str(name)), [*by_alias(), *averages])
        raise InputError(f"There is no metric {name!r}.{near} `offdiag metrics` lists them all.")
    return found


def match_metric(name: str) -> Metric | None:
    """The metric with this name or alias, if there is one."""
    for modules in (_EVERYDAY, _RARE):
        _load(modules)
        if found := _match(normal_name(str(name))):
            return found
    return None


def all_metrics() -> list[Metric]:
    """Every registered metric: the everyday ones first, and users' own last."""
    _load(_EVERYDAY + _RARE)
    place = {f"offdiag.metrics.{module}": at for at, module in enumerate(_EVERYDAY + _RARE)}
    return sorted(
        _metrics.values(), key=lambda entry: place.get(entry.formula.__module__, len(place))
    )


def _unpickle(name: str, parameters: dict[str, object]) -> Metric:
    return find_metric(name).given(**parameters)


@cache
def _load(modules: tuple[str, ...]) -> None:
    for module in modules:
        import_module(f"offdiag.metrics.{module}")


def _match(name: str) -> Metric | None:
    known, name = by_alias(), _SHORTHAND.get(name, name)
    if name in known:
        return known[name]
    if beta := re.fullmatch(r"f_?(\d{1,3}(\.\d{1,3})?)", name):
        value = 0.5 if name == "f05" else float(beta[1])
        return replace(known["fbeta"].given(beta=value), name=f"f{value:g}", title=f"F{value:g}")
    if top := re.fullmatch(r"top_?([1-9]\d{0,5})(_accuracy)?", name):
        entry = known["top_k_accuracy"].given(k=int(top[1]))
        return replace(entry, name=f"top_{top[1]}_accuracy", title=f"top-{top[1]} accuracy")
    words = name.split("_")
    if len(words) > 8:
        return None
    for how, rest in ((words[0], words[1:]), (words[-1], words[:-1])):
        base = _match("_".join(rest)) if how in AVERAGES else None
        ways = {"class": AVERAGES, "ranking": _RANKING_AVERAGES}
        if base and not base.average and how in ways.get(base.scope, ()):
            return averaged(how, base)
    return None


_POOLED_PROPORTIONS: dict[str, Proportion] = {
    "precision": lambda c: (pooled(c).tp, pooled(c).fp),
    "recall": lambda c: (pooled(c).tp, pooled(c).fn),
    "f1": lambda c: (pooled(c).tp, (pooled(c).fp + pooled(c).fn) / 2),
}


def averaged(how: str, base: Metric, covers_predicted: bool = True) -> Metric:
    """The overall metric `how_base`, such as `macro_f1`."""
    formula: Callable[..., Any] = base.formula
    scope, parts = base.scope, None
    if base.scope == "class":
        scope = "label_sets" if how == "samples" else "overall"

        def formula(counts: Counts, **parameters: Any) -> Array:
            return _average(how, base.given(**parameters), counts, covers_predicted)

        parts = _POOLED_PROPORTIONS.get(base.name) if how == "micro" else None
    return replace(
        base,
        name=f"{how}_{base.name}",
        title=f"{how} {base.title}",
        about=AVERAGES[how].format(base.title),
        formula=formula,
        scope=scope,
        aliases=(),
        proportion=parts,
        link=None,
        undefined=f"{base.title} is undefined for a class that it covers",
        average=(how, base),
        covers_predicted=covers_predicted,
    )


def over_actual_classes(metric: Metric) -> Metric:
    """The same average without the classes that are only predicted, as suits a segment."""
    if metric.scope != "overall" or not metric.average:
        return metric
    return averaged(*metric.average, covers_predicted=False).given(**metric.parameters)


def _average(how: str, base: Metric, counts: Counts, covers_predicted: bool) -> Array:
    if how == "micro":
        return np.asarray(base(pooled(counts)))
    classes = counts.classes
    values = base(classes)
    occurs = covered_classes(classes, covers_predicted)
    if how == "samples":
        return _undefined_as_worst(base, values)
    if how == "worst":
        worst = np.fmax if base.better == "lower" else np.fmin
        if base.name == "precision":
            values = _undefined_as_worst(base, values)
        return np.asarray(worst.reduce(np.where(occurs, values, np.nan), axis=0))
    weights = classes.actual if how == "weighted" else occurs
    return mean_over_classes(_undefined_as_worst(base, values), weights)


def _undefined_as_worst(base: Metric, values: Array) -> Array:
    """So that never predicting a class cannot improve a score. Other undefined values spread."""
    if base.range != (0, 1) or base.better is None:
        return values
    return np.where(np.isnan(values), float(base.better == "lower"), values)
