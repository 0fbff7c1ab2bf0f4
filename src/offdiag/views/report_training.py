"""What the report adds for a cross-validation or an accumulator."""

from offdiag.views import cells
from offdiag.views.cells import Summary
from offdiag.views.document import Block, Heading, Paragraph, Table, Text, quiet
from offdiag.wording import amount, figure, percent

MOST_LISTED_FOLDS = 10


def training_blocks(summary: Summary) -> list[Block]:
    if (loss := summary.get("loss")) is not None:
        return [Paragraph(f"The loss, weighted by batch size, is {figure(loss, 4)}.")]
    return _fold_blocks(summary) if summary.get("cross_validation") else []


def _fold_blocks(summary: Summary) -> list[Block]:
    about = summary["cross_validation"]
    names, folds = list(about["spread"]), about["folds"]
    rows: list[list[Text]] = [
        [str(number), amount(fold.get("rows") or 0), *(_number(fold.get(name)) for name in names)]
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
