"""The top of a page: a few large numbers, the result in words, and the findings."""

from collections.abc import Sequence
from typing import NamedTuple

from markupsafe import Markup

from offdiag.views import cells
from offdiag.views.cells import Summary
from offdiag.views.document import Block
from offdiag.views.page.frame import blocks_html, rendered
from offdiag.views.page.methods import about
from offdiag.views.plots.chart import capital
from offdiag.wording import percent

_IN_PERCENT = {"accuracy", "subset_accuracy", "balanced_accuracy", "recall", "precision"}


class Tile(NamedTuple):
    title: str
    value: str
    detail: str
    about: str = ""


def tile(name: str, estimate: Summary, of: str = "") -> Tile:
    value, span = cells.number(estimate), cells.interval(estimate)
    if name in _IN_PERCENT and span:
        value = percent(estimate["value"])
        span = f"{percent(estimate['low'])} to {percent(estimate['high'])}"
    return Tile(
        capital(cells.title(name)) + of, value, span or estimate.get("reason", ""), about(name)
    )


def verdict_html(tiles: Sequence[Tile], blocks: Sequence[Block]) -> Markup:
    return rendered("verdict.html", tiles=tiles, words=blocks_html(blocks))
