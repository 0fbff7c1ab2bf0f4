"""A matrix laid out to be looked at: its order, names, shades and margins."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from offdiag.analysis.class_groups import grouped_order
from offdiag.errors import InputError, option
from offdiag.render.blocks import visible
from offdiag.render.cells import Summary
from offdiag.render.evaluation import OUTCOMES
from offdiag.render.plots.chart import distinct_names
from offdiag.types import Array
from offdiag.wording import amount, percent

MOST_NAMED = 40
"""Up to so many classes, each has its name and each cell its number."""
SHARES = ("actual", "predicted", "all")


@dataclass(frozen=True)
class Grid:
    """Cells refer to classes by their position in `names`."""

    names: list[str]
    actual: Array
    predicted: Array
    counts: Array
    wholes: dict[str, Array]
    """For each kind of share, what each cell is a share of."""
    margins: dict[str, list[str]]
    groups: list[list[int]]
    positive: int | None = None
    signed: bool = False
    """Whether the counts are changes from one model to another."""

    @classmethod
    def of(cls, summary: Summary, signed: bool = False) -> Self:
        if not summary["matrix"]:
            if summary.get("multilabel"):
                raise InputError("Multi-label rows have a matrix for each label: pass label=.")
            raise InputError(f"Plain scores have no matrix until you pass {option('threshold')}.")
        labels, entries = summary["labels"], summary["classes"]
        table = np.array(summary["matrix"]["cells"], float).reshape(-1, 3)
        table = table[table[:, 2] != 0]
        actual, predicted, counts = table[:, 0].astype(int), table[:, 1].astype(int), table[:, 2]
        wholes = {
            "actual": np.bincount(actual, counts)[actual],
            "predicted": np.bincount(predicted, counts)[predicted],
            "all": np.full(len(counts), counts.sum()),
        }
        unanswered = labels[len(entries) :]
        margins = {
            name: [_share(each["metrics"][name]) for each in entries] + [""] * len(unanswered)
            for name in (() if signed else ("recall", "precision"))
        }
        position = {label: at for at, label in enumerate(labels)}
        groups = [[position[label] for label in group] for group in summary.get("groups", [])]
        positive = position.get(summary["positive"]) if len(labels) == 2 else None
        names = [each["name"] for each in entries] + unanswered
        return cls(names, actual, predicted, counts, wholes, margins, groups, positive, signed)

    @property
    def grouped_order(self) -> list[int]:
        return grouped_order(self.groups, self.actual, self.predicted, self.counts, len(self.names))

    @property
    def headings(self) -> list[str]:
        """The names, short enough for the side of a matrix and still distinct."""
        return distinct_names([visible(name) for name in self.names], 24)

    @property
    def outcomes(self) -> list[list[str]] | None:
        is_pair = len(self.names) == 2
        return [[self.outcome(a, p) for p in (0, 1)] for a in (0, 1)] if is_pair else None

    @property
    def good(self) -> Array:
        """The cells that are good news: right answers, or more of them, or fewer errors."""
        return np.asarray((self.actual == self.predicted) == (self.counts > 0))

    def among(self, order: Sequence[int]) -> Self:
        """These classes alone, in this order. Shares and margins still count all of them."""
        place = np.full(len(self.names), -1)
        place[list(order)] = np.arange(len(order))
        kept = self.taken((place[self.actual] >= 0) & (place[self.predicted] >= 0))
        groups = ([int(at) for at in place[group] if at >= 0] for group in self.groups)
        return replace(
            kept,
            names=[self.names[at] for at in order],
            actual=place[kept.actual],
            predicted=place[kept.predicted],
            margins={name: [texts[at] for at in order] for name, texts in self.margins.items()},
            groups=[group for group in groups if group],
            positive=order.index(self.positive) if self.positive in order else None,
        )

    def taken(self, cells: Array) -> Self:
        return replace(
            self,
            actual=self.actual[cells],
            predicted=self.predicted[cells],
            counts=self.counts[cells],
            wholes={name: whole[cells] for name, whole in self.wholes.items()},
        )

    def largest_errors(self) -> Array:
        wrong = (self.actual != self.predicted).nonzero()[0]
        return np.asarray(wrong[(-abs(self.counts[wrong])).argsort(kind="stable")])

    def most_confused(self, most: int) -> list[int]:
        """The classes of the largest errors, each beside the one it is taken for."""
        cells = self.largest_errors()[: most * most]
        pairs = np.column_stack([self.actual[cells], self.predicted[cells]])
        return list(dict.fromkeys([*pairs.ravel().tolist(), *range(len(self.names))]))[:most]

    def values(self, share: str | None = None) -> Array:
        return self.counts if share is None else np.asarray(self.counts / self.wholes[share])

    def texts(self, share: str | None = None) -> list[str]:
        distinct, at = np.unique(self.values(share), return_inverse=True)
        write = percent if share else _with_sign if self.signed else amount
        return list(np.array([write(value) for value in distinct.tolist()], object)[at])

    def tops(self, share: str | None = None) -> tuple[float, float]:
        """Where the two scales end. Errors have their own, or the diagonal would take it all."""
        sizes = abs(self.values(share))
        sides = (sizes, sizes) if self.signed else (sizes[self.good], sizes[~self.good])
        return float(sides[0].max(initial=0)), float(sides[1].max(initial=0))

    def shades(self, share: str | None = None) -> Array:
        """From 0 to 1. The square root keeps small cells in sight."""
        return np.asarray(np.sqrt(abs(self.values(share)) / np.where(self.good, *self.tops(share))))

    def outcome(self, actual: int, predicted: int) -> str:
        """Such as "false positive, Type I", where there is a positive class."""
        sides = actual == self.positive, predicted == self.positive
        return "" if self.positive is None else OUTCOMES[sides]


def against_the_rest(summary: Summary, position: int) -> Grid:
    """The 2x2 table of one class or label."""
    own = summary["classes"][position]
    if "tp" not in own:
        raise InputError(f"Plain scores have no matrix until you pass {option('threshold')}.")
    metrics = own["metrics"]
    rest = {"recall": metrics["specificity"], "precision": metrics["npv"]}
    cells = [[0, 0, own["tn"]], [0, 1, own["fp"]], [1, 0, own["fn"]], [1, 1, own["tp"]]]
    classes = [{"name": f"not {own['name']}", "metrics": rest}, own]
    return Grid.of(
        {"labels": [0, 1], "positive": 1, "matrix": {"cells": cells}, "classes": classes}
    )


def _share(estimate: Summary) -> str:
    return "–" if estimate["value"] is None else percent(estimate["value"])


def _with_sign(change: float) -> str:
    return f"{'+' if change > 0 else '−'}{amount(abs(change))}"
