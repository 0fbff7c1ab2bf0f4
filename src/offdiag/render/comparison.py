"""A comparison of models, as plain values and as a document."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from offdiag.analysis.comparison import Pair, best_of, lead_on, models_in, verdict_on
from offdiag.analysis.differences import fixed_and_broken
from offdiag.analysis.estimates import estimate
from offdiag.kernels.pairs import count_pairs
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
from offdiag.render.cells import Names, Summary
from offdiag.render.evaluation import what_was_read
from offdiag.report.build import FORMAT, Plain, cell_lists, outline, plain_counts
from offdiag.report.model import to_plain
from offdiag.wording import amount, counted, listing, signed

MOST_CLASSES = 20


def summarize_pairs(pairs: Sequence[Pair]) -> Plain:
    """With more than two models, `pairs` has every pair, and the top has the first's figures."""
    entries, first = [_pair(pair) for pair in pairs], pairs[0].new
    models = models_in(pairs)
    return {
        "format": FORMAT,
        "rows": first.size,
        "labels": list(first.labels),
        "positive": first.positive,
        "level": first.level,
        "models": list(models),
        "paired_by": "id"
        if all(m.rows and m.rows.ids is not None for m in models.values())
        else "position",
        "read": {name: what_was_read(to_plain(outline(model))) for name, model in models.items()},
        **entries[0],
        "verdict": verdict_on(pairs),
        "winner": best_of(pairs),
        "findings": [finding for entry in entries for finding in entry["findings"]],
        **({"lead": lead_on(pairs), "pairs": entries} if len(pairs) > 1 else {}),
    }


def _pair(pair: Pair) -> Plain:
    old, new = pair.old, pair.new
    changes = pair.class_changes()
    entry: Plain = {
        "old": pair.names[0],
        "new": pair.names[1],
        "verdict": pair.verdict,
        "winner": pair.winner,
        "decided_by": pair.deciding.name,
        "rows_to_settle": pair.rows_to_settle,
        "fixed": None,
        "broken": None,
        "differences": {
            subject.name: {
                **pair.differences[subject.name].to_dict(),
                "old": estimate(old, *subject).to_dict(),
                "new": estimate(new, *subject).to_dict(),
            }
            for subject in pair.subjects
        },
        "classes": [
            {
                "label": label,
                "name": new.name(label),
                "support": support,
                "differences": {
                    name: change.to_dict() for name, change in changes.get(label, {}).items()
                },
            }
            for label, support in zip(new.classes, plain_counts(new.supports), strict=False)
        ],
        "matrix": None,
        "findings": [finding._asdict() for finding in pair.findings()],
    }
    if changes and new.rows is not None:
        repeats = np.ones(len(new.rows), int) if new.rows.repeats is None else new.rows.repeats
        entry["fixed"], entry["broken"] = (
            int(repeats[mask].sum()) for mask in fixed_and_broken(old, new)
        )
    if old.matrix is not None and new.matrix is not None:
        sides = zip(new.matrix.cells, old.matrix.cells, (1, 1, -1), strict=True)
        actual, predicted, counts = (
            np.append(after, sign * before) for after, before, sign in sides
        )
        moved = count_pairs(actual, predicted, new.matrix.shape, counts)
        entry["matrix"] = {
            "rows": "actual",
            "cells": list(map(list, cell_lists(*np.divmod(moved.keys, moved.width), moved.totals))),
        }
    return entry


def what_was_compared(summary: Summary) -> list[str]:
    lead = f"{listing(summary['models'])} on the same rows, paired by {summary['paired_by']}."
    if pairs := len(summary.get("pairs", ())):
        lead += f" P-values have Holm's correction for the {pairs} pairs; intervals do not."
    each = summary["read"].items()
    return [
        lead,
        *(text if name in text.split(" ")[0] else f"{name}: {text}" for name, text in each),
    ]


def comparison_document(summary: Summary) -> list[Block]:
    lead, *each = map(quiet, what_was_compared(summary))
    blocks: list[Block] = [Paragraph(lead), Bullets(each)]
    if "pairs" not in summary:
        return blocks + _pair_blocks(summary, summary)
    verdicts = [pair["verdict"] for pair in summary["pairs"]]
    blocks += [Paragraph(strong(summary["lead"])), Bullets(verdicts, [quiet("-")] * len(verdicts))]
    for pair in summary["pairs"]:
        blocks += [
            Heading(f"{pair['new']} against {pair['old']}"),
            _differences(summary, pair, True),
        ]
    return blocks


def _pair_blocks(summary: Summary, pair: Summary) -> list[Block]:
    lead, _, rest = pair["verdict"].rpartition(": ")
    verdict: list[str | Styled] = [strong(lead), f": {rest}"]
    if pair["fixed"] is not None and not cells.has_finding(pair, "no_threshold"):
        verdict.append(
            f" It fixes {counted(pair['fixed'], 'row')} and breaks {amount(pair['broken'])}."
        )
    blocks: list[Block] = [Paragraph(verdict), *cells.finding_blocks(pair["findings"][1:])]
    blocks += [Heading("Overall", "changes are new minus old"), _differences(summary, pair, True)]
    return blocks + _class_blocks(summary, pair) + _cell_blocks(summary, pair)


def _change(change: Summary, better: str | None = "higher") -> list[Text]:
    """The value, coloured only if it is clear, and its interval."""
    if change["value"] is None:
        return [quiet("undefined"), ""]
    if change["method"] == "exact":
        return [f"{change['value']:+,g}", ""]
    clear = better and not change["low"] <= 0 <= change["high"]
    style = ("good" if (change["value"] > 0) == (better == "higher") else "bad") if clear else ""
    return [
        Styled(signed(change["value"]), style),
        quiet(f"{signed(change['low'])} to {signed(change['high'])}"),
    ]


def _differences(summary: Summary, pair: Summary, with_values: bool) -> Table:
    rows: list[list[Any]] = []
    for name, change in pair["differences"].items():
        values = [cells.number(change[side]) for side in ("old", "new")] * with_values
        p = cells.p_cell(change)
        rows.append([cells.title(name), *values, *_change(change, cells.better(name)), p])
    sides = [pair["old"], pair["new"]]
    sides = (sides if max(map(len, sides)) <= 20 else ["old", "new"]) * with_values
    narrower = (lambda: [_differences(summary, pair, False)]) if with_values else None
    return Table(["", *sides, "change", cells.level(summary), "p"], rows, narrower=narrower)


def _class_blocks(summary: Summary, pair: Summary) -> list[Block]:
    classes, names, note = (
        [each for each in pair["classes"] if each["differences"]],
        Names(pair),
        "",
    )
    if len(classes) > MOST_CLASSES:
        classes.sort(
            key=lambda each: min(change.get("p", 1) for change in each["differences"].values())
        )
        classes, note = classes[:MOST_CLASSES], f"the {MOST_CLASSES} clearest of {len(classes):,}"
    rows = [
        [
            names(each["label"], 20),
            *_change(each["differences"]["precision"]),
            *_change(each["differences"]["recall"]),
        ]
        for each in classes
    ]
    header = ["class", "precision", cells.level(summary), "recall", cells.level(summary)]
    return [Heading("Change in each class", note), Table(header, rows)] if rows else []


def _cell_blocks(summary: Summary, pair: Summary) -> list[Block]:
    names, labels = Names(pair), summary["labels"]
    moved = [cell for cell in (pair["matrix"] or {"cells": []})["cells"] if cell[0] != cell[1]]
    items: list[Text] = [
        [
            f"{names(labels[a])} taken for {names(labels[p])}: ",
            Styled(
                f"{amount(abs(by))} {'more' if by > 0 else 'fewer'}", "bad" if by > 0 else "good"
            ),
        ]
        for a, p, by in sorted(moved, key=lambda cell: -abs(cell[2]))[:6]
    ]
    return [Heading("Largest changes in the matrix"), Bullets(items)] if items else []
