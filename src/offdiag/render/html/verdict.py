"""The parts of a page that state results: the verdict, the metrics and the methods."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from markupsafe import Markup

from offdiag.errors import InputError
from offdiag.metrics.names import find_metric
from offdiag.render import cells
from offdiag.render.blocks import Block, Bullets, Paragraph, quiet, strong
from offdiag.render.cells import Summary
from offdiag.render.html.frame import blocks_html, rendered, section
from offdiag.render.plots.chart import capital
from offdiag.wording import listing, percent, signed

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


NO_ROWS = "This page holds no individual rows."


def about(name: str) -> str:
    """What a metric means. A saved result may have one that is unknown here."""
    try:
        return find_metric(name).about
    except InputError:
        return ""


def glossary(names: list[str]) -> Markup:
    return rendered("glossary.html", terms=[(capital(cells.title(n)), about(n)) for n in names])


def metrics_section(summary: Summary) -> Markup:
    rows = [
        (
            capital(cells.title(name)),
            *value_and_interval(name, estimate),
            about(name),
            estimate.get("reason") or estimate.get("note") or "",
        )
        for name, estimate in summary["metrics"].items()
    ]
    return section("Metrics", rendered("metrics.html", rows=rows, level=cells.level(summary)))


def methods_section(summary: Summary, read: str, estimates: Summary, held: str) -> Markup:
    """`read` says what was read, and `held` which rows the page holds."""
    by_method = defaultdict(list)
    for name, estimate in estimates.items():
        if estimate.get("method") not in (None, "exact"):
            by_method[estimate["method"]].append(cells.title(name))
    blocks: list[Block] = [
        Paragraph([strong("Input. "), read]),
        Paragraph([strong("Rows. "), held or NO_ROWS]),
        Paragraph(
            [
                strong("Intervals. "),
                f"A {cells.level(summary)} shows how far a result could move on other rows of "
                "the same kind. It does not cover training the model again.",
            ]
        ),
        Bullets(
            [[capital(how), quiet(f": {listing(titles, 30)}")] for how, titles in by_method.items()]
        ),
    ]
    return section("Methods", blocks_html(blocks))


class Tile(NamedTuple):
    title: str
    value: str
    detail: str
    about: str = ""
    held_out: str = ""


def tile(name: str, estimate: Summary, of: str = "", held_out: Summary | None = None) -> Tile:
    value, span = value_and_interval(name, estimate)
    expected = value_and_interval(name, held_out)[0] if held_out else ""
    title = capital(cells.title(name)) + of
    return Tile(title, value, span or estimate.get("reason", ""), about(name), expected)


def verdict_html(tiles: Sequence[Tile], blocks: Sequence[Block]) -> Markup:
    return rendered("verdict.html", tiles=tiles, words=blocks_html(blocks))
