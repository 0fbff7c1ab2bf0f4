"""The report on an evaluation: what was read, the verdict, and then the detail."""

from collections.abc import Sequence
from itertools import groupby
from math import ceil, sqrt
from typing import Any

from offdiag.analysis.estimates import FROM_SCORES
from offdiag.render import cells
from offdiag.render.blocks import (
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
from offdiag.render.cells import Names, Summary, in_percent, percent_interval, with_interval
from offdiag.report.model import Report, to_plain
from offdiag.wording import amount, counted, figure, listing, percent, shortened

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
                _class_table(summary, names, classes, ["roc_auc", "average_precision"], 0),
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
    blocks: list[Block] = [heading, _class_table(summary, names, shown, _USUAL, 0)]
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


def _class_table(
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
        return [_class_table(summary, names, classes, metrics, squeeze + 1)]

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
        return [_class_table(summary, names, classes, asked, 0)] if asked else []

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


def choice_sentence(summary: Summary) -> Text:
    choice, name = summary["choice"], Names(summary)(summary["positive"])
    low, high = choice["near_best"]
    scale = f" (a probability of {choice['probability']:.3g})" if "probability" in choice else ""
    others = f" Thresholds from {low!r} to {high!r} do about as well." if low < high else ""
    return [
        strong(f"Predict {name} when the score is at least {choice['shortest']!r}"),
        f"{scale}. That gives {choice['goal']}.{others}",
    ]


def choice_blocks(summary: Summary, names: Names) -> list[Block]:
    if "choice" not in summary:
        return []
    choice, held_out = summary["choice"], summary["held_out"]
    if not held_out:
        note = "There are too few rows to try the choice on others, so these results flatter it."
        return [Paragraph(choice_sentence(summary)), Paragraph(note)]
    sides = [_of_the_positive(side, summary["positive"]) for side in (summary, held_out)]
    shown = dict.fromkeys(
        [choice["objective"], *choice["limits"], "recall", "precision", "specificity"]
    )

    def table(intervals: bool) -> Table:
        rows = [
            [cells.title(name), *(with_interval(side.get(name), intervals) for side in sides)]
            for name in shown
        ]
        if not intervals:
            return Table(["", "chose", "held out"], rows)
        header = ["", "on the rows that chose", "on held-out rows"]
        return Table(header, rows, left=3, narrower=lambda: [table(False)])

    note = (
        "Expect the second column on new data. There, each fifth of the rows got the threshold "
        "that the other four chose."
    )
    return [Paragraph(choice_sentence(summary)), table(True), Paragraph(quiet(note))]


def _of_the_positive(measured: Summary, positive: object) -> Summary:
    own = next(each for each in measured["classes"] if each["label"] == positive)
    return {**measured["metrics"], **own["metrics"]}


def cost_sentence(summary: Summary) -> str:
    costs, names, paid = summary["costs"], Names(summary), summary["metrics"]["cost"]["value"]
    always = {each["predicted"]: figure(each["cost"]) for each in costs["always"]}
    text = f"The cost is {figure(paid)} a row. "
    if len(always) == 2 and summary["positive"] is not None:
        everything, nothing = always.pop(summary["positive"]), always.popitem()[1]
        text += f"Flagging nothing would cost {nothing}, and flagging everything {everything}."
    else:
        best = min(costs["always"], key=lambda each: each["cost"])["predicted"]
        text += f"The best without a model, always {names(best)}, would cost {always[best]}."
    if (least := costs.get("minimum_expected")) is not None and "choice" not in summary:
        saving = f"which saves {figure(paid - least)}" if least < paid else "which saves nothing"
        text += (
            f" Deciding each row by its lowest expected cost would cost {figure(least)}, {saving}."
        )
    return text


def cost_blocks(summary: Summary, names: Names) -> list[Block]:
    if "costs" not in summary:
        return []
    items = [
        f"{names(each['actual'])} taken for {names(each['predicted'])}: "
        f"{cells.how_often(summary, each['count'])}, costing {amount(each['cost'])} "
        f"({percent(each['share'], 0)} of the errors' cost)"
        for each in summary["costs"]["confusions"][:5]
    ]
    return [
        Heading("Costs"),
        Paragraph(cost_sentence(summary)),
        *([Bullets(items)] if items else []),
    ]


MOST_SHOWN = 20


def segment_name(value: object) -> str:
    return "(missing)" if value is None else shortened(str(value), cells.LONGEST_NAME)


def marked_name(segment: Summary) -> str:
    reason = cells.title(segment["weak_in"]).replace("_", " ") if segment.get("weak") else ""
    return segment_name(segment["value"]) + (reason and f" (weak: {reason})")


def segment_columns(summary: Summary, segment: Summary) -> dict[str, Summary]:
    """The estimates that describe a segment, by name. Those that it is judged by come first."""
    metrics, positive = segment["metrics"], summary["positive"]
    of_positive: Summary = next(
        (each["metrics"] for each in segment["classes"] if each["label"] == positive), {}
    )
    lead = [name for name in ("accuracy", "micro_f1") if name in metrics][:1]
    if "recall" in of_positive:
        # A result that was saved without the false positive rate has its complement.
        rest = ["recall", "fpr" if "fpr" in of_positive else "specificity", "precision"]
    else:
        rest = ["macro_f1", "roc_auc"]
    if cells.has_finding(summary, "no_threshold") and "roc_auc" in metrics:
        lead = ["roc_auc"] + ([] if "recall" in of_positive else lead)
    known = {**of_positive, **metrics}
    return {name: known[name] for name in (*lead, *rest) if name in known}


def gap_sentences(summary: Summary, column: str) -> list[str]:
    """The clear gaps in the metrics that the column's table shows, unless nobody chose its cut."""
    if cells.has_finding(summary, "no_threshold"):
        return []
    first = next(segment for segment in summary["segments"] if segment["by"] == column)
    shown = segment_columns(summary, first)
    # Accuracy mostly follows the mix of classes, so it yields to the rates within them.
    told = {"recall", "fpr"} if "recall" in shown else shown
    gaps = (gap for gap in summary.get("gaps", []) if gap["by"] == column)
    return [_gap_sentence(gap) for gap in gaps if gap["metric"] in told and gap["low"] > 0]


def _gap_sentence(gap: Summary) -> str:
    values = [f"{percent(end)} " for end in gap["ends"]] if "ends" in gap else ["", ""]
    lower, higher = (
        f"{value}for {segment_name(gap[end])}"
        for value, end in zip(values, ("lowest", "highest"), strict=True)
    )
    return (
        f"The clearest gap in {cells.title(gap['metric'])} is {gap['value'] * 100:.1f} points "
        f"({gap['low'] * 100:.1f} to {percent(gap['high'])[:-1]}): {lower}, against {higher}."
    )


def order_note(shown: int, segments: int) -> str:
    start = "worst first" if segments <= shown else f"the {shown:,} worst of {segments:,}"
    return f"{start}, allowing for each one's mix of classes"


def segment_blocks(summary: Summary, names: Names) -> list[Block]:
    blocks: list[Block] = []
    for column, group in groupby(summary["segments"], lambda segment: segment["by"]):
        segments = list(group)
        heading = Heading(f"By {column}", order_note(MOST_SHOWN, len(segments)))
        blocks += [heading, _segment_table(summary, column, segments[:MOST_SHOWN], 4)]
        if gaps := gap_sentences(summary, column):
            blocks.append(Bullets(gaps))
    return blocks


def expected_accuracies(summary: Summary, segments: list[Summary]) -> dict[str, list[str]]:
    """The column of what each segment's classes get elsewhere, where no rates show that."""
    shown = segment_columns(summary, segments[0])
    if "recall" in shown or "expected_accuracy" not in segments[0]:
        return {}
    values = [segment["expected_accuracy"] for segment in segments]
    return {"expected": ["" if value is None else figure(value) for value in values]}


def _segment_table(summary: Summary, column: str, segments: list[Summary], intervals: int) -> Table:
    """The first so many metrics show their intervals."""
    asked = [name for name in summary.get("asked", []) if name in segments[0]["metrics"]][:3]
    measured = [
        segment_columns(summary, segment) | {name: segment["metrics"][name] for name in asked}
        for segment in segments
    ]
    facts = {"rows": [amount(segment["rows"]) for segment in segments]}
    facts |= expected_accuracies(summary, segments)
    rows: list[list[Text]] = [
        [
            Styled(marked_name(segment), "bad" if segment.get("weak") else ""),
            *known,
            *(with_interval(own.get(name), i < intervals) for i, name in enumerate(measured[0])),
        ]
        for segment, own, *known in zip(segments, measured, *facts.values(), strict=True)
    ]
    titles = [cells.title(name).ljust(18 * (i < intervals)) for i, name in enumerate(measured[0])]
    narrower = (
        (lambda: [_segment_table(summary, column, segments, intervals - 1)]) if intervals else None
    )
    return Table([shortened(column, 20), *facts, *titles], rows, narrower=narrower)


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


_IN_OTHER_TABLES = {"baseline_accuracy", "weighted_f1"} | {
    f"{how}_{name}" for how in ("micro", "macro") for name in ("precision", "recall", "f1")
}
_MISCALIBRATED = ("miscalibrated", "overconfident", "underconfident", "probabilities_biased")
_ROLES = {"ids": "id", "by": "segments"}


def report(summary: Summary) -> list[Block]:
    names = Names(summary)
    return [
        Paragraph(quiet(what_was_read(summary))),
        *choice_blocks(summary, names),
        Paragraph(verdict(summary)),
        *cells.finding_blocks(summary["findings"]),
        *matrix_blocks(summary, names),
        *confusion_blocks(summary, names),
        *class_blocks(summary, names),
        *_overall_blocks(summary),
        *cost_blocks(summary, names),
        *segment_blocks(summary, names),
    ]


def what_was_read(outline: Report | Summary) -> str:
    summary = to_plain(outline) if isinstance(outline, Report) else outline
    read, names = summary.get("input", {}), Names(summary)
    kind = "label" if summary.get("multilabel") else "class"
    facts = [counted(summary["rows"], "row"), counted(len(summary["classes"]), kind)]
    if summary["positive"] is not None:
        facts.append(f"positive class {names(summary['positive'])}")
    if summary["threshold"] is not None and not read.get("default_decisions"):
        scale = " on the log-odds" if summary.get("scores") == "logits" else ""
        facts.append(f"threshold {cells.stated_threshold(summary)!r}{scale}")
    if read.get("tuned") and "choice" not in summary:
        facts.append("chosen on these rows at their own prevalence and costs")
    facts += [
        f"{counted(read[key], 'row')} {key}" for key in ("ignored", "dropped") if read.get(key)
    ]
    if mix := summary.get("prevalence"):
        shown = [each for each in mix if each["label"] == summary["positive"]] or mix
        facts.append(
            "reweighted to "
            + listing(f"{percent(each['share'], 2)} {names(each['label'])}" for each in shown)
        )
    elif read.get("weighted"):
        facts.append("sampling weights")
    sentences = [(f"{read['source']}: " if read.get("source") else "") + ", ".join(facts)]
    if columns := read.get("columns"):
        sentences.append(
            "Read "
            + ", ".join(f"{name} as {_ROLES.get(role, role)}" for role, name in columns.items())
        )
    return ". ".join(["; ".join([". ".join(sentences), *read.get("notes", [])]), ""]).strip()


def verdict(summary: Summary) -> Text:
    """The result in a sentence or two."""
    metrics, names = summary["metrics"], Names(summary)
    if cells.has_finding(summary, "no_threshold"):
        return _on_risks(summary)
    if "subset_accuracy" in metrics:
        exact, f1 = metrics["subset_accuracy"], cells.number(metrics["macro_f1"])
        lead = strong(f"Every label is right in {percent(exact['value'])} of rows")
        return [lead, f" ({percent_interval(summary, exact)}). Macro F1 is {f1}."]
    if "accuracy" not in metrics:
        return _on_scores_alone(summary)
    accuracy, baseline = metrics["accuracy"], percent(metrics["baseline_accuracy"]["value"])
    commonest = max(summary["classes"], key=lambda each: each["support"])
    return [
        strong(f"Accuracy {percent(accuracy['value'])}"),
        f" ({percent_interval(summary, accuracy)}){_rows_wrong(summary)}. ",
        f"Always guessing {names(commonest['label'])} would get {baseline}.",
        *_on_the_positive(summary, names),
        *_on_the_change(summary),
    ]


def _on_risks(summary: Summary) -> Text:
    """How well the scores rank, and whether they come true."""
    metrics, classes = summary["metrics"], summary["classes"]
    area, precision = metrics["roc_auc"], cells.number(metrics["average_precision"])
    span = area.get("reason") or f"{cells.level(summary)} {cells.interval(area)}"
    words = f" ({span}). Average precision is {precision}"
    positive = [each for each in classes if each["label"] == summary["positive"]]
    if len(classes) == 2 and positive and not summary["multilabel"]:
        share = positive[0]["support"] / sum(each["support"] for each in classes)
        words += f", where chance would get {figure(share)}."
    else:
        words += f". Both are means over the {'labels' if summary['multilabel'] else 'classes'}."
    if "ece" in metrics:
        words += f" The calibration error (ECE) is {cells.number(metrics['ece'])}"
        faulty = any(cells.has_finding(summary, code) for code in _MISCALIBRATED)
        words += "." if faulty else ", with no clear sign of miscalibration."
    return [strong(f"ROC AUC {cells.number(area)}"), words]


def _on_scores_alone(summary: Summary) -> Text:
    area, ending = summary["metrics"].get("roc_auc"), "There is no matrix without a threshold."
    if area is None:
        return ending
    span = area.get("reason") or f"{cells.level(summary)} {cells.interval(area)}"
    return [strong(f"ROC AUC {cells.number(area)}"), f" ({span}). {ending}"]


def _rows_wrong(summary: Summary) -> str:
    if cells.weighted(summary):
        return ""
    wrong, rows = sum(each["fn"] for each in summary["classes"]), counted(summary["rows"], "row")
    return f": {amount(wrong)} of {rows} {'is' if wrong == 1 else 'are'} wrong"


def _on_the_positive(summary: Summary, names: Names) -> list[str]:
    for entry in summary["classes"]:
        if entry["label"] == summary["positive"]:
            recall, precision = (
                in_percent(entry["metrics"][name]) for name in ("recall", "precision")
            )
            return [f" For {names(entry['label'])}, recall is {recall} and precision {precision}."]
    return []


def _on_the_change(summary: Summary) -> list[str]:
    before = summary.get("before")
    if not before or before["threshold"] == summary["threshold"]:
        return []
    now = next(each for each in summary["classes"] if each["label"] == summary["positive"])
    earlier = (
        "the predictions as given"
        if before["threshold"] is None
        else f"a threshold of {before['threshold']:g}"
    )
    fp, fn = (f"{amount(before[key])} to {amount(now[key])}" for key in ("fp", "fn"))
    return [f" Against {earlier}, Type I errors go from {fp} and Type II errors from {fn}."]


def _overall_blocks(summary: Summary) -> list[Block]:
    rows: list[list[Text]] = []
    metrics = summary["metrics"]
    leading = FROM_SCORES if cells.has_finding(summary, "no_threshold") else ()
    for name, estimate in ({n: metrics[n] for n in leading if n in metrics} | metrics).items():
        if name not in _IN_OTHER_TABLES:
            remark = estimate.get("reason") or estimate.get("note") or ""
            if estimate.get("bound"):
                remark = f"within {figure(estimate['bound'], 5)}, from a summary of the scores"
            span = cells.interval(estimate)
            rows.append(
                [cells.title(name), cells.number(estimate), quiet(f"{span}  {remark}".strip())]
            )
    width = max((len(row[1]) for row in rows), default=0)
    aligned = [[name, f"{value:>{width}}", rest] for name, value, rest in rows]
    header = ["metric", "value".rjust(width), cells.level(summary)]
    return [Heading("Overall"), Table(header, aligned, left=3)] if rows else []
