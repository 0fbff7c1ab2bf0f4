"""The report on a history: what was read, the verdict, and then the epochs."""

from collections.abc import Sequence

import numpy as np

from offdiag.render.blocks import Block, Heading, Paragraph, Styled, Table, Text, quiet, strong
from offdiag.render.cells import LONGEST_NAME, Summary, finding_blocks
from offdiag.training.history.curves import TITLES, numbered
from offdiag.wording import counted, figure, percent, shortened

MOST_EPOCHS = 20
MOST_CLASSES = 12
RECALL_EPOCHS = 6
_BESTS = {"val_loss": "best_loss_epoch", "val_accuracy": "best_accuracy_epoch"}


def history_report(summary: Summary) -> list[Block]:
    if not summary["series"]:
        return verdict_blocks(summary)
    return [*verdict_blocks(summary), *epoch_blocks(summary), *_recall_blocks(summary)]


def verdict_blocks(summary: Summary) -> list[Block]:
    if not summary["series"]:
        return [Paragraph("No epoch has been added yet.")]
    verdict = _verdict(summary)
    return [
        Paragraph(quiet(_what_was_read(summary))),
        *([Paragraph(verdict)] if verdict else []),
        *finding_blocks(summary["findings"]),
    ]


def epoch_blocks(summary: Summary) -> list[Block]:
    unit = summary["unit"]
    series = {
        name: by_epoch(summary["series"][name]) for name in TITLES if name in summary["series"]
    }
    validated = {at for name in _BESTS for at in series.get(name, ())}
    every = sorted({at for points in series.values() for at in points})
    listed = every if len(every) <= MOST_EPOCHS or not validated else sorted(validated)
    shown = thinned(listed, MOST_EPOCHS, [summary[key] for key in _BESTS.values()])

    def cell(name: str, at: float) -> Text:
        if at not in series[name]:
            return ""
        text = _value(name, series[name][at])
        return Styled(f"best {text}", "good") if at == summary.get(_BESTS.get(name, "")) else text

    def heading(at: float) -> str:
        return (
            f"{numbered(at)} (no training)" if at in summary["untrained_epochs"] else numbered(at)
        )

    rows = [[heading(at), *(cell(name, at) for name in series)] for at in shown]
    note = f"{len(shown):,} of {len(every):,}" if len(shown) < len(every) else ""
    return [
        Heading(f"{unit.title()}s", note),
        Table([unit, *map(TITLES.__getitem__, series)], rows),
    ]


def by_epoch(series: Summary) -> dict[float, float | None]:
    return dict(zip(series["epochs"], series["values"], strict=True))


def thinned(epochs: Sequence[float], most: int, kept: Sequence[float | None]) -> list[float]:
    """Evenly spaced ones with the first and the last, and those that must be kept."""
    places = np.linspace(0, len(epochs) - 1, min(most, len(epochs))).round().astype(int)
    return sorted({epochs[at] for at in places} | {at for at in epochs if at in kept})


def weakest_classes(summary: Summary, most: int) -> list[Summary]:
    """Those with the lowest recall at the end, in the classes' own order."""
    classes = summary["classes"]
    last = np.array([entry["recall"]["values"][-1] for entry in classes])
    return [classes[at] for at in np.sort(last.argsort(kind="stable")[:most])]


def _what_was_read(summary: Summary) -> str:
    read, unit = summary["input"], summary["unit"]
    epochs = [at for series in summary["series"].values() for at in series["epochs"]]
    first, last = numbered(min(epochs)), numbered(max(epochs))
    span = f"{unit} {first}" if first == last else f"{unit}s {first} to {last}"
    if unit == "epoch" and min(epochs) == 0 and 0 not in summary["untrained_epochs"]:
        span += ", counting from 0 (a progress bar may count from 1)"
    text = f"{read['source']}: {span}" if read["source"] else span.capitalize()
    if columns := [f"{column} as {TITLES[name]}" for name, column in read["columns"].items()]:
        text += f". Read {', '.join(columns)}"
    return "; ".join([text, *read["notes"]]) + "."


def _verdict(summary: Summary) -> list[str | Styled]:
    parts: list[str | Styled] = []
    for name, key in _BESTS.items():
        if (at := summary[key]) is not None:
            extreme = "lowest" if "loss" in name else "highest"
            sentence = (
                f"{TITLES[name].capitalize()} is {extreme} at {summary['unit']} {numbered(at)}"
            )
            points = by_epoch(summary["series"][name])
            parts += [" " * bool(parts), strong(sentence), f" ({_value(name, points[at])})."]
    if test := summary["test"]:
        said = (f"{name} is {_value(name, value)}" for name, value in sorted(test.items()))
        parts += [" " * bool(parts), f"On the test rows, {' and '.join(said)}."]
    return parts


def _value(name: str, value: float | None) -> str:
    if value is None:
        return "NaN"
    if "accuracy" in name:
        return percent(value, 2)
    return f"{value:.2e}" if abs(value) >= 1e6 or 0 < abs(value) < 1e-4 else f"{value:,.4f}"


def _recall_blocks(summary: Summary) -> list[Block]:
    classes = weakest_classes(summary, MOST_CLASSES)
    if not classes:
        return []
    epochs = [each["epoch"] for each in summary["matrices"]]
    shown = thinned(epochs, RECALL_EPOCHS, [summary["best_loss_epoch"]])
    rows: list[list[Text]] = []
    for entry in classes:
        recall = by_epoch(entry["recall"])
        values = ("" if (value := recall.get(at)) is None else figure(value) for at in shown)
        rows.append([shortened(entry["name"], LONGEST_NAME), *values])
    total = len(summary["classes"])
    note = (
        f"the {len(classes)} weakest of {counted(total, 'class')}" if total > len(classes) else ""
    )
    table = Table(["class", *map(numbered, shown)], rows, above=summary["unit"])
    return [Heading("Validation recall", note), table]
