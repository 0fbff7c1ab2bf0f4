"""Everything that rows are reduced to. Tallies of separate rows add up to the tally of them all."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np

from offdiag.errors import InputError
from offdiag.tally.label_sets import LabelSetTally
from offdiag.tally.labels import positions, union
from offdiag.tally.matrix import ConfusionMatrix
from offdiag.tally.moments import Moments
from offdiag.tally.ranking import Ranking
from offdiag.tally.rows import ScoreKind
from offdiag.types import Array, Label

Key = TypeVar("Key")


@dataclass(frozen=True)
class ScoreTally:
    kind: ScoreKind
    rankings: Mapping[Label, Ranking]
    """Each scored class against the rest."""
    top_label: Ranking | None
    """The probability of the predicted class, with the rows that it got right as positives."""
    means: Mapping[str, Moments]
    """By the name of the metric, such as `log_loss`."""

    def __add__(self, other: "ScoreTally") -> "ScoreTally":
        if self.kind != other.kind:
            raise InputError(f"Cannot merge {self.kind} with {other.kind}. Pass one kind.")
        return ScoreTally(
            self.kind,
            _shared_sums(self.rankings, other.rankings),
            _sum(self.top_label, other.top_label),
            _shared_sums(self.means, other.means),
        )


@dataclass(frozen=True)
class Tally:
    """A sum keeps what both parts have."""

    labels: tuple[Label, ...]
    size: int
    matrix: ConfusionMatrix | None = None
    label_sets: LabelSetTally | None = None
    scores: ScoreTally | None = None
    segments: Mapping[str, Mapping[Any, "Tally"]] = field(default_factory=dict)
    """For each column that the rows were broken down by, the tally of each value."""

    def among(self, labels: tuple[Label, ...]) -> "Tally":
        """The same counts among other labels, which must include these."""
        if labels == self.labels:
            return self
        matrix, sets = self.matrix, self.label_sets
        if sets is not None:
            at = positions(sets.labels, labels)

            def moved(table: Array) -> Array:
                wider = np.zeros((3, len(labels), *table.shape[2:]))
                wider[:, at] = table
                return wider

            squares = None if sets.squares is None else moved(sets.squares)
            sets = replace(sets, labels=labels, outcomes=moved(sets.outcomes), squares=squares)
        matrix = None if matrix is None else matrix.relabelled(labels)
        return replace(self, labels=labels, matrix=matrix, label_sets=sets)

    def __add__(self, other: "Tally") -> "Tally":
        if (self.label_sets is None) != (other.label_sets is None):
            raise InputError("Cannot merge multi-label rows with rows that have one label each.")
        return Tally(
            union(self.labels, other.labels),
            self.size + other.size,
            _sum(self.matrix, other.matrix),
            _sum(self.label_sets, other.label_sets),
            _sum(self.scores, other.scores),
            {
                name: {**own, **other.segments[name], **_shared_sums(own, other.segments[name])}
                for name, own in self.segments.items()
                if name in other.segments
            },
        )


def _sum(first: Any, second: Any) -> Any:
    return None if first is None or second is None else first + second


def _shared_sums(first: Mapping[Key, Any], second: Mapping[Key, Any]) -> dict[Key, Any]:
    return {key: first[key] + second[key] for key in first if key in second}
