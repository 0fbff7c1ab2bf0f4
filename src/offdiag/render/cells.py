"""The pieces that every document writes alike: an estimate, a class's name, the findings."""

from collections.abc import Mapping, Sequence
from typing import Any

from offdiag.errors import InputError
from offdiag.metrics.names import find_metric
from offdiag.render.blocks import Block, Bullets, Styled, Text, quiet
from offdiag.wording import amount, figure, percent, shortened, times

Summary = Mapping[str, Any]

LONGEST_NAME = 32


def title(name: str) -> str:
    """A metric's name as people write it. A saved result may have one that is unknown here."""
    metric, _, label = name.removesuffix("]").partition("[")
    try:
        return find_metric(metric).title + (label and f" of {label}")
    except InputError:
        return name


def better(name: str) -> str | None:
    return find_metric(name.partition("[")[0]).better


def number(estimate: Summary) -> str:
    value = estimate["value"]
    if value is None:
        return "undefined"
    if estimate.get("method") != "exact":
        return figure(value)
    return amount(value) if value == round(value) or abs(value) >= 100 else f"{value:.3g}"


def interval(estimate: Summary) -> str:
    low, high = estimate.get("low"), estimate.get("high")
    if low is None or estimate.get("method") == "exact":
        return ""
    return f"{figure(low)} to {'infinity' if high is None else figure(high)}"


def with_interval(estimate: Summary | None, shown: bool = True) -> Text:
    if estimate is None:
        return ""
    if estimate["value"] is None:
        return quiet("undefined" + " " * 13 * shown)
    span = shown and interval(estimate).replace(" to ", "–")
    return [number(estimate), quiet(f" {span:>12}")] if span else number(estimate)


def in_percent(estimate: Summary) -> str:
    """As "70.0% (39.7% to 89.2%)"."""
    if estimate["value"] is None:
        return "undefined"
    return (
        f"{percent(estimate['value'])} ({percent(estimate['low'])} to {percent(estimate['high'])})"
    )


def weighted(summary: Summary) -> bool:
    return bool(summary.get("input", {}).get("weighted"))


def has_finding(summary: Summary, code: str) -> bool:
    return any(finding["code"] == code for finding in summary["findings"])


def how_often(summary: Summary, count: float) -> str:
    return f"a weight of {amount(count)}" if weighted(summary) else times(count)


def level(summary: Summary) -> str:
    return f"{summary.get('level', 0.95) * 100:g}% interval"


def percent_interval(summary: Summary, estimate: Summary) -> str:
    return f"{level(summary)} {percent(estimate['low'])} to {percent(estimate['high'])}"


def p_cell(change: Summary) -> str:
    """For a column that is headed "p"."""
    p = change.get("p")
    return "" if p is None else "<0.001" if p < 0.001 else figure(p)


def stated_threshold(summary: Summary) -> float | None:
    """The threshold as the report writes it. A chosen one has no more digits than it needs."""
    threshold: float | None = summary.get("choice", {}).get("shortest", summary["threshold"])
    return threshold


class Names(dict[Any, str]):
    """Each class's name, short enough for a table."""

    def __init__(self, summary: Summary) -> None:
        super().__init__({entry["label"]: entry["name"] for entry in summary["classes"]})

    def __call__(self, label: Any, most: int = LONGEST_NAME) -> str:
        return shortened(self.get(label, str(label)), most)


def finding_blocks(findings: Sequence[Summary]) -> list[Block]:
    marks = [
        Styled("!", "warning") if each["level"] == "warning" else quiet("-") for each in findings
    ]
    items: list[Text] = [[each["message"], quiet(f" [{each['code']}]")] for each in findings]
    return [Bullets(items, marks)] if findings else []
