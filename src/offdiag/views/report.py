"""The report on an evaluation: what was read, the verdict, and then the detail."""

from offdiag.analysis.estimates import FROM_SCORES
from offdiag.views import cells
from offdiag.views.cells import Names, Summary, in_percent, percent_interval
from offdiag.views.document import Block, Heading, Paragraph, Table, Text, quiet, strong
from offdiag.views.report_classes import class_blocks, confusion_blocks, matrix_blocks
from offdiag.views.report_decisions import choice_blocks, cost_blocks
from offdiag.views.report_segments import segment_blocks
from offdiag.wording import amount, counted, figure, listing, percent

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


def what_was_read(summary: Summary) -> str:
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
