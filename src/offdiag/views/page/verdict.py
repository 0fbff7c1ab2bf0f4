"""The top of a page: a few large numbers, the result in words, and the findings."""

from collections.abc import Sequence
from typing import NamedTuple

from markupsafe import Markup

from offdiag.views import cells
from offdiag.views.cells import Summary
from offdiag.views.document import Block
from offdiag.views.page.frame import blocks_html, rendered
from offdiag.views.page.methods import about
from offdiag.views.page.numbers import value_and_interval
from offdiag.views.plots.chart import capital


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
