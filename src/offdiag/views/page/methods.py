"""The page's metrics, each explained in a line, and its account of the input and the methods."""

from collections import defaultdict

from markupsafe import Markup

from offdiag.errors import InputError
from offdiag.metrics.names import find_metric
from offdiag.views import cells
from offdiag.views.cells import Summary
from offdiag.views.document import Block, Bullets, Paragraph, quiet, strong
from offdiag.views.page.frame import blocks_html, rendered, section
from offdiag.views.page.numbers import value_and_interval
from offdiag.views.plots.chart import capital
from offdiag.wording import listing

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
