"""The page of a comparison."""

from collections.abc import Mapping, Sequence
from itertools import takewhile

import numpy as np
from markupsafe import Markup

from offdiag.analysis.calibration import calibration
from offdiag.analysis.dataset import Dataset
from offdiag.analysis.mistakes import Selection
from offdiag.errors import InputError, option
from offdiag.render import cells
from offdiag.render.blocks import Heading
from offdiag.render.cells import Summary
from offdiag.render.comparison import comparison_document, what_was_compared
from offdiag.render.html.charts import chart_html, forest_html, side_by_side
from offdiag.render.html.examples import Content
from offdiag.render.html.frame import blocks_html, section, whole_page
from offdiag.render.html.moves import moves_section
from offdiag.render.html.threshold import has_threshold
from offdiag.render.html.verdict import (
    Tile,
    change_and_interval,
    glossary,
    methods_section,
    tile,
    verdict_html,
)
from offdiag.render.plots import curves, deciding, forests
from offdiag.render.plots.chart import MOST_SERIES, brief_names
from offdiag.report.build import outline
from offdiag.report.model import to_plain
from offdiag.wording import amount, counted, listing

MOST_CLASSES = 200


def comparison_page(
    summary: Summary,
    models: Mapping[str, Dataset],
    changed: Sequence[tuple[Content, Selection]],
    title: str | None = None,
) -> str:
    """`changed` has the rows that were fixed and those that were broken, if they are known."""
    opening = takewhile(lambda b: not isinstance(b, Heading), comparison_document(summary))
    words, is_pair = list(opening)[2:], "pairs" not in summary
    read = " ".join(what_was_compared(summary))
    contents, first = [content for content, _ in changed], next(iter(models.values()))
    _check_one_order(contents)
    summary = {
        **summary,
        "input": to_plain(outline(first))["input"],
    }  # It says whether rows are weighted.
    matrix = moves_section(summary, list(models.values()), contents) if is_pair else Markup()
    held = (
        f"This page holds the {contents[0].described()} of some rows whose prediction changed."
        if contents
        else ""
    )
    sections = [
        verdict_html(_tiles(summary) if is_pair else [], words),
        _differences(summary),
        *([matrix, _classes(summary), _rows(changed)] if is_pair else []),
        _curves(summary, dict(list(models.items())[:MOST_SERIES])),
        methods_section(summary, read, summary["differences"], held),
    ]
    facts = f"{listing(brief_names(summary['models']))} on {counted(summary['rows'], 'row')}"
    scripts = ["tables.js", *["cells.js", "rows.js", "moves.js"] * bool(matrix)]
    return whole_page(title or "Comparison", sections, facts, scripts)


def _tiles(summary: Summary) -> list[Tile]:
    name = summary["decided_by"]
    change = summary["differences"][name]
    tiles = [
        tile(name, change[side], f" of {model}") for side, model in forests.sides(summary).items()
    ]
    if change["value"] is not None:
        tiles.append(Tile(f"Change in {cells.title(name)}", *change_and_interval(name, change)))
    if summary["fixed"] is not None and not cells.has_finding(summary, "no_threshold"):
        tiles.append(
            Tile("Rows fixed", amount(summary["fixed"]), f"and {amount(summary['broken'])} broken")
        )
    return tiles


def _differences(summary: Summary) -> Markup:
    parts = []
    for pair in summary.get("pairs", [summary]):
        forest = forests.differences(summary, pair)
        parts += [
            blocks_html([Heading(forest.title, "new minus old")]),
            forest_html(forest, "metric"),
        ]
    note = f"{forest.note} One that crosses the upright zero line shows no clear change."
    return section("Differences", *parts, glossary(list(summary["differences"])), note=note)


def _classes(summary: Summary) -> Markup:
    forest = forests.class_differences(summary, summary, MOST_CLASSES)
    table = forest_html(forest, "class", searchable=len(forest.names) > 20)
    return section("Classes", table, note=f"{forest.title}. {forest.note}")


def _check_one_order(contents: Sequence[Content]) -> None:
    if contents and contents[0].goes_by_position:
        old, new = (content.rows.positions for content in contents if content.rows)
        if not np.array_equal(old, new):
            raise InputError(
                "The models have their rows in different orders, so one array cannot match both. "
                f"Give {option('images')} and {option('show')} columns of the data, or sort the "
                "rows alike."
            )


def _rows(changed: Sequence[tuple[Content, Selection]]) -> Markup:
    headings = (
        Heading("Fixed", "with the old model's wrong prediction"),
        Heading("Broken", "with the new model's wrong prediction"),
    )
    parts = [
        blocks_html([heading]) + content.cards(selection, more_ids=True)
        for heading, (content, selection) in zip(headings, changed, strict=False)
        if len(selection.rows)
    ]
    return section("Rows", *parts)


def _curves(summary: Summary, models: Mapping[str, Dataset]) -> Markup:
    charts = []
    if all(map(has_threshold, models.values())):
        subjects = curves.models_to_trace(models)
        charts += [curves.traced(kind, subjects) for kind in ("roc", "precision_recall")]
    if all(each.has_probabilities for each in models.values()):
        tables = {name: calibration(each).to_dict() for name, each in models.items()}
        if len({table["label"] for table in tables.values()}) == 1:
            charts.append(deciding.calibration(summary, tables))
    return section("Curves", side_by_side(*map(chart_html, charts)))
