"""The part of the report that is about segments."""

from itertools import groupby

from offdiag.views import cells
from offdiag.views.cells import Names, Summary, with_interval
from offdiag.views.document import Block, Bullets, Heading, Styled, Table, Text
from offdiag.wording import amount, figure, percent, shortened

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
        blocks += [heading, _table(summary, column, segments[:MOST_SHOWN], 4)]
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


def _table(summary: Summary, column: str, segments: list[Summary], intervals: int) -> Table:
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
    narrower = (lambda: [_table(summary, column, segments, intervals - 1)]) if intervals else None
    return Table([shortened(column, 20), *facts, *titles], rows, narrower=narrower)
