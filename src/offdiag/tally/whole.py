"""Everything that rows are reduced to. Tallies of separate rows add up to the tally of them all."""

from collections.abc import Callable, Mapping
from dataclasses import astuple, dataclass, field, replace
from typing import Any, TypeVar

import numpy as np

from offdiag.errors import InputError
from offdiag.tally.label_sets import LabelSetTally
from offdiag.tally.labels import positions, union
from offdiag.tally.matrix import ConfusionMatrix
from offdiag.tally.moments import Moments
from offdiag.tally.ranking import Ranking, Sorted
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

    def less_sure(self, effect: float) -> "ScoreTally":
        def side(own: Sorted) -> Sorted:
            weights = np.ones(len(own.values)) if own.weights is None else own.weights
            squares = weights if own.squares is None else own.squares
            return Sorted(own.values, weights, squares * effect)

        def ranked(own: Ranking) -> Ranking:
            sides = side(own.positives), side(own.negatives)
            return replace(own, positives=sides[0], negatives=sides[1], _results={})

        def mean(own: Moments) -> Moments:
            return Moments(*np.multiply(astuple(own), [1, 1, effect, effect, effect, 1]).tolist())

        return ScoreTally(
            self.kind,
            {label: ranked(own) for label, own in self.rankings.items()},
            self.top_label and ranked(self.top_label),
            {name: mean(own) for name, own in self.means.items()},
        )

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

    def renamed(self, spelling: Mapping[Label, Label]) -> "Tally":
        """The same counts under other labels, which must stay distinct."""
        labels = tuple(spelling.get(label, label) for label in self.labels)
        matrix, sets, scores = self.matrix, self.label_sets, self.scores
        if matrix is not None:
            matrix = matrix.from_cells(labels, *matrix.cells, matrix.squares)
        if scores is not None:
            rankings = {spelling.get(c, c): own for c, own in scores.rankings.items()}
            scores = replace(scores, rankings=rankings)
        return replace(
            self.each_segment(lambda part: part.renamed(spelling)),
            labels=labels,
            matrix=matrix,
            label_sets=sets and replace(sets, labels=labels),
            scores=scores,
        )

    def without_scores(self) -> "Tally":
        return replace(self.each_segment(Tally.without_scores), scores=None)

    def less_sure(self, effect: float) -> "Tally":
        """The same values from rows that are worth fewer: variances grow by the design effect."""
        matrix, sets, scores = self.matrix, self.label_sets, self.scores
        if matrix is not None:
            squares = matrix.cells[2] if matrix.squares is None else matrix.squares
            matrix = matrix.from_cells(self.labels, *matrix.cells, squares * effect)
        if sets is not None:
            squares = sets.outcomes.sum(axis=2) if sets.squares is None else sets.squares
            weights = sets.pattern_weights * [[1], [effect]]
            sets = replace(sets, squares=squares * effect, pattern_weights=weights)
        wider = self.each_segment(lambda part: part.less_sure(effect))
        return replace(
            wider, matrix=matrix, label_sets=sets, scores=scores and scores.less_sure(effect)
        )

    def each_segment(self, change: Callable[["Tally"], "Tally"]) -> "Tally":
        segments = {
            name: {value: change(part) for value, part in parts.items()}
            for name, parts in self.segments.items()
        }
        return replace(self, segments=segments)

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
