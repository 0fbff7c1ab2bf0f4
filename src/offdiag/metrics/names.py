"""From what someone typed to a metric, including `macro_f2` and `top_5_accuracy`."""

import re
from dataclasses import replace
from functools import cache
from importlib import import_module

from offdiag.errors import InputError
from offdiag.metrics.averages import AVERAGES, averaged
from offdiag.metrics.registry import Metric, by_alias, normal_name, registered
from offdiag.wording import suggestion

_EVERYDAY = ("per_class", "overall", "areas", "probabilities")
_RARE = ("diagnostic", "agreement", "entropies", "amounts")
_RANKING_AVERAGES = ("macro", "weighted", "micro", "worst")
_SHORTHAND = {
    "roc_auc_ovr": "macro_roc_auc",
    "miou": "macro_iou",
    "mean_iou": "macro_iou",
    "map": "macro_average_precision",
}


@cache
def _load(modules: tuple[str, ...]) -> None:
    for module in modules:
        import_module(f"offdiag.metrics.{module}")


def all_metrics() -> list[Metric]:
    """Every registered metric: the everyday ones first, and users' own last."""
    _load(_EVERYDAY + _RARE)
    place = {f"offdiag.metrics.{module}": at for at, module in enumerate(_EVERYDAY + _RARE)}
    return sorted(registered(), key=lambda entry: place.get(entry.formula.__module__, len(place)))


def match_metric(name: str) -> Metric | None:
    """The metric with this name or alias, if there is one."""
    for modules in (_EVERYDAY, _RARE):
        _load(modules)
        if found := _match(normal_name(str(name))):
            return found
    return None


def find_metric(name: str) -> Metric:
    """As `match_metric`, but an unknown name is refused, with a suggestion."""
    found = match_metric(name)
    if found is None:
        averages = [f"{how}_{base}" for how in AVERAGES for base in ("precision", "recall", "f1")]
        near = suggestion(normal_name(str(name)), [*by_alias(), *averages])
        raise InputError(f"There is no metric {name!r}.{near} `offdiag metrics` lists them all.")
    return found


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
