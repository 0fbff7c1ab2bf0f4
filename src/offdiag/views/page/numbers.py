"""How a page writes a metric: in percent wherever its sentences do, and so too its change."""

from offdiag.views import cells
from offdiag.views.cells import Summary
from offdiag.wording import percent, signed

_IN_PERCENT = {
    *("accuracy", "subset_accuracy", "balanced_accuracy", "baseline_accuracy", "error_rate"),
    *("recall", "precision"),
}


def value_and_interval(name: str, estimate: Summary) -> tuple[str, str]:
    ends = [estimate.get(part) for part in ("value", "low", "high")]
    if not _is_in_percent(name) or None in ends:
        return cells.number(estimate), cells.interval(estimate)
    value, low, high = (percent(estimate[part]) for part in ("value", "low", "high"))
    return value, f"{low} to {high}"


def change_and_interval(name: str, change: Summary) -> tuple[str, str]:
    write, unit = (_points, " points") if _is_in_percent(name) else (signed, "")
    value, low, high = (write(change[part]) for part in ("value", "low", "high"))
    return value + unit, f"{low} to {high}"


def _is_in_percent(name: str) -> bool:
    return name.partition("[")[0] in _IN_PERCENT


def _points(change: float) -> str:
    return "+" * (change > 0) + percent(change).removesuffix("%")
