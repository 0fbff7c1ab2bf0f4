"""The page of an evaluation, from the verdict down to the methods."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import PurePath

from markupsafe import Markup

from offdiag.analysis.dataset import Dataset
from offdiag.analysis.mistakes import mistakes
from offdiag.render import cells
from offdiag.render.blocks import Block, Bullets, Heading, Paragraph
from offdiag.render.cells import Names, Summary
from offdiag.render.evaluation import (
    choice_blocks,
    cost_blocks,
    gap_sentences,
    training_blocks,
    verdict,
    what_was_read,
)
from offdiag.render.html.charts import chart_html, forest_html, side_by_side
from offdiag.render.html.examples import Content
from offdiag.render.html.frame import blocks_html, section, whole_page
from offdiag.render.html.matrix import confusions_html, matrix_section
from offdiag.render.html.threshold import has_threshold, sliders_html
from offdiag.render.html.verdict import (
    glossary,
    methods_section,
    metrics_section,
    tile,
    verdict_html,
)
from offdiag.render.plots import curves, deciding, forests
from offdiag.render.plots.stops import has_both_sides

MOST_CLASSES = 1000
MOST_SEGMENTS = 100
MOST_TRACED = 100
_EXPLORER = ["cells.js", "rows.js", "matrix.js", "map.js", "explorer.js"]
_LEADING_SCORES = ("roc_auc", "average_precision", "ece", "brier")
_LEADING = (
    *("accuracy", "subset_accuracy", "cost", "recall", "precision", "macro_f1", "roc_auc"),
    *("average_precision", "balanced_accuracy", "micro_f1", "mcc"),
)


def evaluation_page(
    summary: Summary,
    content: Content,
    title: str | None = None,
    history: Markup | None = None,
) -> str:
    dataset, read = content.dataset, what_was_read(summary)
    matrix, held = matrix_section(summary, content)
    if content.rows and not held:
        held = f"This page holds the {content.described()} of the mistakes that it lists."
    estimates = {**summary["metrics"], **summary["classes"][-1]["metrics"]}
    sections = [
        _verdict(summary),
        matrix,
        _classes(summary),
        _mistakes(summary, content),
        _threshold(summary, dataset),
        _curves(dataset),
        _calibration(summary, dataset),
        _segments(summary),
        _more(training_blocks(summary)),
        history or Markup(),
        metrics_section(summary),
        methods_section(summary, read, estimates, held),
    ]
    source = summary.get("input", {}).get("source")
    title = title or (PurePath(source).name if source else "Evaluation")
    facts = read.removeprefix(f"{source}: ").partition(". Read ")[0].removesuffix(".")
    scripts = ["tables.js", *_EXPLORER * bool(matrix)]
    return whole_page(title, sections, facts, scripts + ["threshold.js"] * has_threshold(dataset))


def _verdict(summary: Summary) -> Markup:
    names, positive = Names(summary), summary["positive"]
    own, held_out = (_with_the_positive(m, positive) for m in (summary, summary.get("held_out")))
    of = f" of {names(positive, 16)}"
    tiles = [
        tile(name, own[name], of * (name not in summary["metrics"]), held_out.get(name))
        for name in (_LEADING_SCORES if cells.has_finding(summary, "no_threshold") else _LEADING)
        if name in own
    ]
    blocks = [
        Paragraph(verdict(summary)),
        *choice_blocks(summary, names)[:1],
        *cells.finding_blocks(summary["findings"]),
    ]
    return verdict_html(tiles[:4], blocks)


def _with_the_positive(measured: Summary | None, positive: object) -> Summary:
    """The overall metrics, and the others of the positive class."""
    if not measured:
        return {}
    own = (each["metrics"] for each in measured["classes"] if each["label"] == positive)
    return {**next(own, {}), **measured["metrics"]}


def _classes(summary: Summary) -> Markup:
    decided = "tp" in summary["classes"][0]
    usual = ["precision", "recall", "f1"] if decided else ["roc_auc", "average_precision"]
    asked = [name for name in summary.get("asked", ()) if name in summary["classes"][-1]["metrics"]]
    forest = forests.classes(
        summary, MOST_CLASSES, list(dict.fromkeys(usual + asked[:4])), usual[-1]
    )
    if len(forest.names) == 1 and not decided:  # The verdict has said it all.
        return Markup()
    kind = "label" if summary.get("multilabel") else "class"
    table = forest_html(forest, kind, searchable=len(forest.names) > 20)
    note = "Recall is a class's own accuracy. " * decided + forest.note
    return section(forest.title, table, table and glossary(usual + asked[:4]), note=note)


def _mistakes(summary: Summary, content: Content) -> Markup:
    confusions = confusions_html(summary)
    # Rows with nothing but a position are listed in their cells, if there are cells.
    says_more = content.is_asked_for or content.dataset.kind or not summary["matrix"]
    if not (content.rows and says_more and len((found := mistakes(content.dataset)).rows)):
        return section("Mistakes", confusions)
    title = "The most confident mistakes" if found.numbers else "The first mistakes"
    return section("Mistakes", confusions, blocks_html([Heading(title)]), content.cards(found))


def _threshold(summary: Summary, dataset: Dataset) -> Markup:
    names = Names(summary)
    choice = choice_blocks(summary, names)[1:]  # Its first sentence is in the verdict.
    choice = [Heading("The chosen threshold"), *choice] if choice else []
    told = blocks_html([*choice, *cost_blocks(summary, names)])
    if not has_threshold(dataset):
        return section("Decisions", told)
    note = "Try another threshold. The rest of the page stays as it was evaluated."
    return section("Threshold and cost", sliders_html(summary, dataset), told, note=note)


def _curves(dataset: Dataset) -> Markup:
    if has_threshold(dataset) or not 1 < len(dataset.scored) <= MOST_TRACED:
        return Markup()
    subjects, note = curves.classes_to_trace(dataset)
    if not all(has_both_sides(*each) for each in subjects.values()):
        return Markup()
    charts = (chart_html(curves.traced(kind, subjects)) for kind in ("roc", "precision_recall"))
    return section("Curves", side_by_side(*charts), note=f"Each class against the rest. {note}")


def _calibration(summary: Summary, dataset: Dataset) -> Markup:
    if "calibration" not in summary:
        return Markup()
    charts = [deciding.calibration(summary, {"observed": summary["calibration"]})]
    if dataset.top_label or (dataset.rows and dataset.matrix):
        charts.append(curves.abstention(dataset))
    note = "Of the rows given a probability of 80%, a calibrated model has 80% come true."
    return section("Calibration", side_by_side(*map(chart_html, charts)), note=note)


def _segments(summary: Summary) -> Markup:
    parts = []
    for by, _ in groupby(each["by"] for each in summary["segments"]):
        forest = forests.segments(summary, MOST_SEGMENTS, by)
        gaps = gap_sentences(summary, by)
        parts += [
            blocks_html([Heading(forest.title, forest.note)]),
            forest_html(forest, by),
            blocks_html([Bullets(gaps)] if gaps else []),
        ]
    return section("Segments", *parts)


def _more(blocks: Sequence[Block]) -> Markup:
    if blocks and isinstance(first := blocks[0], Heading):
        return section(first.text, blocks_html(blocks[1:]), note=first.note)
    return section("More", blocks_html(blocks))
