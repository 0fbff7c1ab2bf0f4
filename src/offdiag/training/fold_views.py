"""What the report on a cross-validation adds: the folds, and what they show."""

from collections.abc import Iterator, Sequence
from statistics import fmean, stdev

from offdiag.analysis.findings import Finding
from offdiag.views import cells
from offdiag.views.cells import Summary
from offdiag.views.document import Block, Heading, Paragraph, Table, Text, quiet
from offdiag.wording import amount, figure, listing, percent

CLEAR_GAP = 0.05
MOST_LISTED_FOLDS = 10


def spread(values: Sequence[float | None]) -> dict[str, float | None]:
    defined = [value for value in values if value is not None]
    return {
        "mean": fmean(defined) if defined else None,
        "sd": stdev(defined) if len(defined) > 1 else None,
    }


def fold_findings(summary: Summary, about: Summary) -> Iterator[Finding]:
    trained, held_out = about["training_accuracy"], summary["metrics"]["accuracy"]
    if trained is not None and trained > max(held_out["value"] + CLEAR_GAP, held_out["high"]):
        yield Finding(
            "training_gap",
            "note",
            f"Accuracy is {percent(trained)} on training rows and {percent(held_out['value'])} on "
            "held-out ones. Forests and nearest neighbours always show such a gap; other models "
            "may gain from more rows or more regularisation.",
        )
    if about["untrained"]:
        yield Finding(
            "class_not_trained",
            "warning",
            f"A fold tested {listing(map(cells.Names(summary), about['untrained']), 5)} without "
            "a row of it to train on, so those rows had to be wrong. Use stratified folds, or "
            "more rows of it.",
        )


def fold_blocks(summary: Summary) -> list[Block]:
    about = summary["cross_validation"]
    names, folds = list(about["spread"]), about["folds"]
    rows: list[list[Text]] = [
        [str(number), amount(fold["rows"]), *(_number(fold[name]) for name in names)]
        for number, fold in enumerate(folds if len(folds) <= MOST_LISTED_FOLDS else [])
    ]
    rows += [
        [title, "", *(_number(about["spread"][name][key]) for name in names)]
        for key, title in (("mean", "mean"), ("sd", "standard deviation"))
    ]
    trained, held_out = about["training_accuracy"], summary["metrics"]["accuracy"]["value"]
    gap = "" if trained is None else f", and {percent(trained)} on a sample of the training rows"
    return [
        Heading("Folds"),
        Table(["fold", "rows", *map(cells.title, names)], rows),
        Paragraph(
            f"Accuracy is {percent(held_out)} on held-out rows{gap}. A dummy that says each "
            f"fold's commonest training class gets {percent(about['dummy_accuracy'])}."
        ),
        Paragraph(
            quiet(
                "The intervals cover the choice of test rows, and leave out the variation from "
                "training again."
                + " Areas are means over folds; curves pool the scores."
                * bool(summary["scores"])
            )
        ),
    ]


def _number(value: float | None) -> str:
    return "undefined" if value is None else figure(value)
