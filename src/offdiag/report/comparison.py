"""The report on a comparison of models: its typed values, its JSON, and how it is built."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from offdiag.analysis.comparison import Pair, best_of, lead_on, models_in, verdict_on
from offdiag.analysis.differences import fixed_and_broken
from offdiag.analysis.estimates import estimate
from offdiag.core.matrix import ConfusionMatrix
from offdiag.kernels.pairs import count_pairs
from offdiag.report.build import cell_lists, outline, plain_counts
from offdiag.report.description import what_was_read
from offdiag.report.model import FORMAT, Label, Metrics, Note, Part, Report, to_plain
from offdiag.stats.estimate import Estimate


class Difference(Part, frozen=True):
    """One metric of two models, and its `change`: new minus old."""

    metric: str
    """The metric's name without any class, where the report's key has one, as in `recall[cat]`."""
    title: str
    better: str | None
    old: Estimate
    new: Estimate
    change: Estimate


class ClassChange(Part, frozen=True):
    """The change in one class's precision and recall. Without decisions there is none."""

    label: Label
    name: str
    support: float
    differences: Metrics


class SegmentChange(Part, frozen=True):
    """The deciding metric of two models where the column `by` has `value`, and its change."""

    by: str
    value: Label | None
    rows: int
    old: Estimate
    new: Estimate
    change: Estimate


class PairReport(Part, frozen=True, kw_only=True):
    """A later model against an earlier one."""

    old: str
    new: str
    conclusion: str
    evidence: str
    winner: str | None
    decided_by: str
    rows_to_settle: int | None
    fixed: int | None
    broken: int | None
    differences: dict[str, Difference]
    classes: list[ClassChange]
    segments: list[SegmentChange]
    cells: list[tuple[int, int, float]] | None
    """The change in each cell of the matrix, after the positions of its two labels."""
    findings: list[Note]
    """The first is the verdict."""

    @property
    def verdict(self) -> str:
        """The conclusion and its evidence, as a sentence."""
        return f"{self.conclusion}: {self.evidence}"

    @property
    def has_chosen_decisions(self) -> bool:
        """Whether the rows fixed and broken mean much: they are known, and not of a default cut."""
        uncut = any(finding.code == "no_threshold" for finding in self.findings)
        return self.fixed is not None and not uncut

    def to_dict(self) -> dict[str, Any]:
        """Plain values, as in the JSON."""
        cells = self.cells
        return {
            "old": self.old,
            "new": self.new,
            "verdict": self.verdict,
            "winner": self.winner,
            "decided_by": self.decided_by,
            "rows_to_settle": self.rows_to_settle,
            "fixed": self.fixed,
            "broken": self.broken,
            "differences": {
                name: metric.change.to_dict()
                | {"old": metric.old.to_dict(), "new": metric.new.to_dict()}
                for name, metric in self.differences.items()
            },
            "classes": list(map(to_plain, self.classes)),
            **({"segments": list(map(to_plain, self.segments))} if self.segments else {}),
            "matrix": None if cells is None else {"rows": "actual", "cells": [*map(list, cells)]},
            "findings": list(map(to_plain, self.findings)),
        }


class ComparisonReport(Part, frozen=True, kw_only=True):
    """Everything that is said about two or more models on the same rows."""

    outline: Report
    """The rows, classes and settings that the models share."""
    models: dict[str, Report]
    """What was read for each model, by its name."""
    paired_by: str
    pairs: list[PairReport]
    lead: str
    """Which model is the best, if there are more than two."""
    verdict: str
    winner: str | None

    def to_dict(self) -> dict[str, Any]:
        """Plain values, as in the JSON. Its top has the first pair's figures."""
        shared = self.outline
        content = {
            "format": FORMAT,
            "rows": shared.rows,
            "labels": list(shared.labels),
            "positive": shared.positive,
            "level": shared.level,
            "models": list(self.models),
            "paired_by": self.paired_by,
            "read": {name: what_was_read(model) for name, model in self.models.items()},
            **self.pairs[0].to_dict(),
            "verdict": self.verdict,
            "winner": self.winner,
            "findings": [to_plain(finding) for pair in self.pairs for finding in pair.findings],
        }
        if len(self.pairs) > 1:
            content |= {"lead": self.lead, "pairs": [pair.to_dict() for pair in self.pairs]}
        return content


def build_comparison(pairs: Sequence[Pair]) -> ComparisonReport:
    """The report on every pair of some models."""
    models = models_in(pairs)
    outlines = {name: outline(model) for name, model in models.items()}
    have_ids = all(model.rows and model.rows.ids is not None for model in models.values())
    return ComparisonReport(
        outline=outlines[pairs[0].names[1]],
        models=outlines,
        paired_by="id" if have_ids else "position",
        pairs=list(map(_pair_report, pairs)),
        lead=lead_on(pairs),
        verdict=verdict_on(pairs),
        winner=best_of(pairs),
    )


def _pair_report(pair: Pair) -> PairReport:
    old, new, changes = pair.old, pair.new, pair.class_changes()
    fixed = broken = None
    if changes and new.rows is not None:
        repeats = np.ones(len(new.rows), int) if new.rows.repeats is None else new.rows.repeats
        fixed, broken = (int(repeats[mask].sum()) for mask in fixed_and_broken(old, new))
    return PairReport(
        old=pair.names[0],
        new=pair.names[1],
        conclusion=pair.conclusion,
        evidence=pair.evidence,
        winner=pair.winner,
        decided_by=pair.deciding.name,
        rows_to_settle=pair.rows_to_settle,
        fixed=fixed,
        broken=broken,
        differences={
            subject.name: Difference(
                subject.metric.name,
                subject.title,
                subject.metric.better,
                estimate(old, *subject),
                estimate(new, *subject),
                pair.differences[subject.name],
            )
            for subject in pair.subjects
        },
        classes=[
            ClassChange(label, new.name(label), support, changes.get(label, {}))
            for label, support in zip(new.classes, plain_counts(new.supports), strict=False)
        ],
        segments=[SegmentChange(*change) for change in pair.segment_changes],
        cells=_changed_cells(old.matrix, new.matrix),
        findings=list(map(Note.of, pair.findings())),
    )


def _changed_cells(
    old: ConfusionMatrix | None, new: ConfusionMatrix | None
) -> list[tuple[int, int, float]] | None:
    if old is None or new is None:
        return None
    sides = zip(new.cells, old.cells, (1, 1, -1), strict=True)
    actual, predicted, counts = (np.append(after, sign * before) for after, before, sign in sides)
    change = count_pairs(actual, predicted, new.shape, counts)
    return cell_lists(*np.divmod(change.keys, change.width), change.totals)
