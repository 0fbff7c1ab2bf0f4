"""The part of the report that is about segments."""

from itertools import groupby

from offdiag.views import cells
from offdiag.views.cells import Names, Summary, with_interval
from offdiag.views.document import Block, Bullets, Heading, Table, Text
from offdiag.wording import amount, percent, shortened

MOST_SHOWN = 20


def segment_name(value: object) -> str:
    return "(missing)" if value is None else shortened(str(value), cells.LONGEST_NAME)


def segment_columns(segment: Summary, positive: object) -> dict[str, Summary]:
    """The estimates that describe a segment, by name."""
    metrics = segment["metrics"]
    lead = [name for name in ("accuracy", "micro_f1") if name in metrics][:1]
    own: Summary = next(
        (each["metrics"] for each in segment["classes"] if each["label"] == positive), {}
    )
    if "recall" in own:
        rest = {name: own[name] for name in ("recall", "specificity", "precision")}
    else:
        rest = {name: metrics[name] for name in ("macro_f1", "roc_auc") if name in metrics}
    return {name: metrics[name] for name in lead} | rest


def gap_sentence(gap: Summary) -> str:
    return (
        f"The gap in {cells.title(gap['metric'])} is {gap['value'] * 100:.1f} points "
        f"({gap['low'] * 100:.1f} to {percent(gap['high'])[:-1]}): lowest for "
        f"{segment_name(gap['lowest'])}, highest for {segment_name(gap['highest'])}."
    )


def segment_blocks(summary: Summary, names: Names) -> list[Block]:
    blocks: list[Block] = []
    for column, group in groupby(summary["segments"], lambda segment: segment["by"]):
        segments = list(group)
        note = (
            "worst first"
            if len(segments) <= MOST_SHOWN
            else f"the {MOST_SHOWN} worst of {len(segments):,}"
        )
        blocks += [Heading(f"By {column}", note), _table(summary, column, segments[:MOST_SHOWN], 4)]
        if gaps := [gap_sentence(gap) for gap in summary.get("gaps", []) if gap["by"] == column]:
            blocks.append(Bullets(gaps))
    return blocks


def _table(summary: Summary, column: str, segments: list[Summary], intervals: int) -> Table:
    """The first so many metrics show their intervals."""
    found = [segment_columns(segment, summary["positive"]) for segment in segments]
    asked = [name for name in summary.get("asked", []) if name in segments[0]["metrics"]][:3]
    found = [
        own | {name: s["metrics"][name] for name in asked}
        for own, s in zip(found, segments, strict=True)
    ]
    rows: list[list[Text]] = [
        [
            segment_name(segment["value"]),
            amount(segment["rows"]),
            *(with_interval(own.get(name), i < intervals) for i, name in enumerate(found[0])),
        ]
        for segment, own in zip(segments, found, strict=True)
    ]
    titles = [cells.title(name).ljust(18 * (i < intervals)) for i, name in enumerate(found[0])]
    narrower = (lambda: [_table(summary, column, segments, intervals - 1)]) if intervals else None
    return Table([shortened(column, 20), "rows", *titles], rows, narrower=narrower)
