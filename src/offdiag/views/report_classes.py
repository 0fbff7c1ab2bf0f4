"""The parts of the report that are about classes: the matrix, the confusions and the table."""

from collections.abc import Sequence
from math import ceil, sqrt
from typing import Any

from offdiag.views import cells
from offdiag.views.cells import Names, Summary, with_interval
from offdiag.views.document import (
    Block,
    Bullets,
    Heading,
    Paragraph,
    Styled,
    Table,
    Text,
    quiet,
    strong,
)
from offdiag.wording import amount, counted, listing, percent

MOST_IN_MATRIX = 40
MOST_IN_TABLE = 40
WORST_SHOWN = 15
OUTCOMES = {
    (True, True): "true positive",
    (True, False): "false negative, Type II",
    (False, True): "false positive, Type I",
    (False, False): "true negative",
}
_USUAL = ["precision", "recall", "f1"]
# To fit a narrow terminal: the longest name, and which metrics keep their intervals.
_SQUEEZES = [(32, "all"), (20, "all"), (20, "recall"), (14, "none")]
_ONLY_IN_JSON = {"specificity", "npv", "roc_auc", "average_precision"}


def matrix_blocks(summary: Summary, names: Names) -> list[Block]:
    if not summary["matrix"]:
        return []
    size = len(summary["labels"])
    heading = Heading("Confusion matrix")
    if size > MOST_IN_MATRIX:
        return [heading, *_too_large(size)]
    if size == 2 and summary["positive"] is not None:
        return [heading, _matrix(summary, names, (20, 20, 8), named=True)]
    return [heading, _matrix(summary, names, (12, 6, 4))]


def _too_large(size: int) -> list[Block]:
    return [
        Paragraph(
            quiet(f"  {size:,} classes do not fit here. The HTML page and the plot show them all.")
        )
    ]


def _matrix(summary: Summary, names: Names, widths: Sequence[int], named: bool = False) -> Table:
    """`widths` are those of the column titles, to be tried in turn."""
    labels, counts = summary["labels"], {(a, p): n for a, p, n in summary["matrix"]["cells"]}
    largest = max((count for (a, p), count in counts.items() if a != p), default=1)
    sides = [label == summary["positive"] for label in labels]

    def cell(actual: int, predicted: int) -> Styled:
        count = counts.get((actual, predicted), 0)
        style = "strong" if actual == predicted else f"heat{ceil(5 * sqrt(count / largest))}"
        return Styled(amount(count), style) if count else quiet("0" if len(labels) == 2 else "·")

    def named_cell(actual: int, predicted: int) -> Text:
        count, room = cell(actual, predicted), max(len(cell(a, predicted).text) for a in (0, 1))
        outcome = OUTCOMES[sides[actual], sides[predicted]]
        return [" " * (room - len(count.text)), count, quiet(f" {outcome}")]

    def narrower() -> Sequence[Block]:
        return [_matrix(summary, names, widths[1:])] if widths[1:] else _too_large(len(labels))

    titles, stubs = ([names(label, most) for label in labels] for most in (widths[0], 24))
    if len(set(titles)) < len(titles) or (widths[0] < 6 and "…" in "".join(titles)):
        titles = [f"#{i + 1}" for i in range(len(labels))]
        stubs = [f"{number} {stub}" for number, stub in zip(titles, stubs, strict=True)]
    write = named_cell if named else cell
    rows = [[stub, *(write(a, p) for p in range(len(labels)))] for a, stub in enumerate(stubs)]
    header = ["actual", *(Styled(title, "") for title in titles)]
    return Table(header, rows, 3 if named else 1, "predicted", narrower)


def confusion_blocks(summary: Summary, names: Names) -> list[Block]:
    size, confusions = len(summary["labels"]), summary["confusions"]
    if not confusions or (size == 2 and summary["positive"] is not None):
        return []
    items = [
        f"{names(each['actual'])} was taken for {names(each['predicted'])}: "
        + cells.how_often(summary, each["count"])
        + (
            f", {percent(each['share'])} of {_rows_of(names(each['actual']))}"
            if "share" in each
            else ""
        )
        for each in confusions[: 5 if size <= 12 else 10]
    ]
    blocks: list[Block] = [Heading("Largest confusions"), Bullets(items)]
    if groups := summary.get("groups"):
        listed = [listing((names(label, 20) for label in group), 5) for group in groups[:8]]
        note = f"{len(listed)} of {len(groups)} groups" if len(groups) > len(listed) else ""
        blocks += [Heading("Classes that are confused with each other", note), Bullets(listed)]
    return blocks


def _rows_of(name: str) -> str:
    return f"the {name}s" if name.isdigit() else "its rows"


def class_blocks(summary: Summary, names: Names) -> list[Block]:
    classes = summary["classes"]
    if "tp" not in classes[0]:
        return (
            []
            if len(classes) <= 2
            else [
                Heading("Classes"),
                _table(summary, names, classes, ["roc_auc", "average_precision"], 0),
            ]
        )
    ranked = sorted(
        (each for each in classes if each["metrics"]["f1"]["value"] is not None),
        key=lambda each: (each["metrics"]["f1"]["value"], -each["support"]),
    )
    kind = "Labels" if summary.get("multilabel") else "Classes"
    note = f"with {cells.level(summary)}s; recall is per-class accuracy"
    heading, shown = Heading(kind, note), classes
    if len(classes) > MOST_IN_TABLE:
        heading = Heading(
            f"The {WORST_SHOWN} worst of {len(classes):,} {kind.lower()}, by F1", note
        )
        shown = ranked[:WORST_SHOWN]
    blocks: list[Block] = [heading, _table(summary, names, shown, _USUAL, 0)]
    if (
        len(ranked) > 2
        and ranked[0]["metrics"]["f1"]["value"] < ranked[-1]["metrics"]["f1"]["value"]
    ):
        best, worst = (
            f"{names(each['label'])} (F1 {cells.number(each['metrics']['f1'])})"
            for each in (ranked[-1], ranked[0])
        )
        blocks.append(Paragraph(f"Best: {best}. Worst: {worst}."))
    return blocks + _asked_blocks(summary, names, shown)


def _table(
    summary: Summary, names: Names, classes: Sequence[Summary], metrics: list[str], squeeze: int
) -> Table:
    """`squeeze` is which of `_SQUEEZES` to try."""
    outcomes = ["tp", "fp", "fn", "tn"] if summary.get("multilabel") and "tp" in classes[0] else []
    longest, with_intervals = _SQUEEZES[squeeze]

    def row(name: Text, numbers: list[str], found: Summary) -> list[Text]:
        estimates = (with_interval(found.get(m), with_intervals in ("all", m)) for m in metrics)
        return [name, *numbers, *estimates]

    counted_keys = ["support", *outcomes]
    rows = [
        row(names(each["label"], longest), [amount(each[k]) for k in counted_keys], each["metrics"])
        for each in classes
    ]
    for how, found in summary.get("averages", {}).items() if metrics == _USUAL else ():
        rows.append(
            row(strong(how if squeeze else f"{how} average"), [""] * len(counted_keys), found)
        )
    size = "weight" if cells.weighted(summary) else "rows"
    header = ["class", size, *map(str.upper, outcomes), *map(cells.title, metrics)]
    header = [_over_value(title, rows[0][i]) for i, title in enumerate(header)]

    def narrower() -> list[Block]:
        return [_table(summary, names, classes, metrics, squeeze + 1)]

    return Table(header, rows, narrower=narrower if _SQUEEZES[squeeze + 1 :] else None)


def _over_value(title: str, cell: Any) -> str:
    """A title that starts where the values do, not above their intervals."""
    wide = isinstance(cell, list) or (isinstance(cell, Styled) and cell.text.endswith(" "))
    return title.ljust(18) if wide else title


def _asked_blocks(summary: Summary, names: Names, classes: Sequence[Summary]) -> list[Block]:
    """The other per-class metrics that were asked for: as columns if few, else one a row."""
    unasked = _ONLY_IN_JSON.difference(summary.get("asked", ()))
    asked = [name for name in classes[-1]["metrics"] if name not in (*_USUAL, *unasked)]
    if len(asked) <= 3:
        return [_table(summary, names, classes, asked, 0)] if asked else []

    def by_metric(part: Sequence[Summary]) -> list[Block]:
        rows = [
            [cells.title(m), *(with_interval(c["metrics"].get(m), False) for c in part)]
            for m in asked
        ]
        halves = part[: len(part) // 2], part[len(part) // 2 :]
        narrower = (
            (lambda: [*by_metric(halves[0]), *by_metric(halves[1])]) if len(part) > 1 else None
        )
        return [Table(["", *(names(each["label"], 12) for each in part)], rows, narrower=narrower)]

    return [Heading(f"{counted(len(asked), 'more metric')} of each class"), *by_metric(classes)]
