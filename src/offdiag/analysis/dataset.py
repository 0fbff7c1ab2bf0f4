"""What an evaluation rests on: rows or their tally, and how they are to be judged."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, TypeVar

import numpy as np

from offdiag.core.labels import classes_among, find_label
from offdiag.core.matrix import ConfusionMatrix
from offdiag.core.ranking import Ranking
from offdiag.core.rows import Rows, ScoreKind
from offdiag.core.tally import LabelSetTally, Moments, ScoreTally, Tally
from offdiag.errors import InputError, option
from offdiag.kernels.runtime import in_threads
from offdiag.metrics.names import find_metric
from offdiag.metrics.probabilities import top_label_scores
from offdiag.metrics.registry import Metric
from offdiag.stats.resampling import Sample
from offdiag.types import Array, Label
from offdiag.validate.inputs import Provenance

Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class Dataset:
    """Each tally is made from the rows when it is first needed, and kept."""

    source: Rows | Tally
    names: Mapping[Label, str] = field(default_factory=dict)
    positive: Label | None = None
    threshold: float | None = None
    costs: Array | None = None
    """As [actual, predicted], in the order of `labels`."""
    level: float = 0.95
    prevalence: Mapping[Label, float] | None = None
    """Each class's share, if the rows were reweighted to another mix."""
    provenance: Provenance = field(default_factory=Provenance)
    known: Mapping[str, Any] = field(default_factory=dict)
    """Estimates that stand in for computed ones, under keys such as `recall[cat]`."""
    label_thresholds: Mapping[Label, float] | None = None
    """For multi-label rows, if each label was decided at a threshold of its own."""

    def __post_init__(self) -> None:
        if not isinstance(self.level, float) or not 0.5 <= self.level <= 0.9999:
            raise InputError(
                f"{option('level')} is a share from 0.5 to 0.9999, such as 0.95, not "
                f"{self.level!r}."
            )

    def __getstate__(self) -> dict[str, Any]:
        """Without what was worked out, which can be worked out again."""
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @property
    def size(self) -> int:
        return self.source.size

    @property
    def has_rows(self) -> bool:
        """Whether `each_row` would answer, and cheaply."""
        return self.rows is not None and self.rows.refuse_singly is None

    @property
    def labels(self) -> tuple[Label, ...]:
        return self.source.labels

    @cached_property
    def classes(self) -> tuple[Label, ...]:
        return classes_among(self.labels)

    @property
    def rows(self) -> Rows | None:
        return self.source if isinstance(self.source, Rows) else None

    @property
    def clustered_rows(self) -> Rows | None:
        return self.rows if self.rows is not None and self.rows.cluster else None

    @property
    def clustered(self) -> bool:
        """Whether the rows came in clusters, even if only their tally is left."""
        return self.clustered_rows is not None

    @property
    def matrix(self) -> ConfusionMatrix | None:
        return self.source.matrix

    @property
    def multilabel(self) -> bool:
        source = self.source
        return source.multilabel if isinstance(source, Rows) else source.label_sets is not None

    @property
    def kind(self) -> ScoreKind | None:
        return self.source.scores.kind if self.source.scores else None

    @property
    def has_probabilities(self) -> bool:
        return self.kind not in (None, "scores")

    @cached_property
    def label_sets(self) -> LabelSetTally | None:
        if isinstance(self.source, Tally):
            return self.source.label_sets
        decided = self.source.multilabel and self.source.predicted is not None
        return LabelSetTally.of(self.source) if decided else None

    @cached_property
    def sample(self) -> Sample | None:
        """The counts, unless there are only scores that no threshold has decided."""
        if self.label_sets is not None:
            return Sample.of_label_sets(self.label_sets, self.clustered_rows)
        return None if self.matrix is None else Sample.of_matrix(self.matrix, self.clustered_rows)

    @cached_property
    def supports(self) -> Array:
        """The weight of each label's actual rows."""
        if self.sample is not None:
            return self.sample.counts.actual
        if not self.scored and self.rows is not None:
            return np.bincount(self.rows.actual, self.rows.weights, len(self.labels))
        if len(self.scored) > 1:
            return np.array([self.ranking(label).positives.total for label in self.labels])
        ranking = self.ranking(self.scored[0])
        sides = ranking.negatives.total, ranking.positives.total
        return np.array([sides[label in self.scored] for label in self.labels])

    @property
    def scored(self) -> tuple[Label, ...]:
        """The classes that have scores of their own."""
        scores = self.source.scores
        if isinstance(scores, ScoreTally):
            return tuple(scores.rankings)
        return scores.classes if scores else ()

    def ranking(self, label: Label) -> Ranking:
        source = self.source
        if isinstance(source, Tally):
            assert source.scores is not None
            return source.scores.rankings[label]

        def rank() -> Ranking:
            assert source.scores is not None
            column = source.scores.columns[self._places[label][1]]
            is_positive = source.is_actually(self._places[label][0])
            return Ranking.of(column, is_positive, source.weights, source.squares)

        return self.remembered(("ranking", label), rank)

    def map_rankings(self, work: Callable[[Ranking], Result]) -> list[Result]:
        """Apply `work` to each scored class's ranking."""
        size = 0 if self.rows is None else len(self.rows) * len(self.scored)
        return in_threads(lambda label: work(self.ranking(label)), self.scored, size)

    @cached_property
    def top_label(self) -> Ranking | None:
        """The probability that each row's predicted class was given, split by right and wrong."""
        source = self.source
        if isinstance(source, Tally):
            return source.scores.top_label if source.scores else None
        if not self.has_probabilities or source.multilabel or len(self.scored) == 1:
            return None
        return Ranking.of(*top_label_scores(source), source.weights, source.squares)

    def moments(self, metric: Metric) -> Moments | None:
        source = self.source
        if isinstance(source, Tally):
            return source.scores.means.get(metric.name) if source.scores else None
        return Moments.of(metric(source), source.weights, source.squares)

    def tally(self) -> Tally:
        """All that can be kept, and merged, without the rows."""
        if isinstance(self.source, Tally):
            return self.source
        scores = None
        if self.kind is not None:
            losses = ["log_loss", "brier"] if self.kind in ("probabilities", "logits") else []
            means = {name: m for name in losses if (m := self.moments(find_metric(name)))}
            rankings = dict(zip(self.scored, self.map_rankings(lambda r: r), strict=True))
            scores = ScoreTally(self.kind, rankings, self.top_label, means)
        return Tally(self.labels, self.source.size, self.matrix, self.label_sets, scores)

    def each_row(self, purpose: str) -> Rows:
        """The rows one by one, for a job that a tally cannot do."""
        rows = self.rows
        if rows is None:
            need = (
                "the rows, and this result holds only their tally. Evaluate the predictions again"
            )
            raise self.lacks(purpose, need, "rows")
        return rows.refuse_singly() if rows.refuse_singly else rows

    def lacks(
        self, purpose: str, need: str, part: Literal["scores", "rows"] = "scores"
    ) -> InputError:
        """The refusal of a job that needs scores or rows. A subclass may know a better way out."""
        return InputError(f"{purpose} needs {need}.")

    def check_computable(self, metric: Metric, label: Label | None = None) -> None:
        """Refuse a metric that would come out otherwise than from the rows, as after saving."""

    def position(self, label: object) -> int:
        return find_label(label, self.classes, self.names)

    def label(self, key: object) -> Label | None:
        """The class that a label or a name stands for, or None if none was given."""
        return None if key is None else self.classes[self.position(key)]

    def name(self, label: Label) -> str:
        return self.names.get(label, str(label))

    def of(self, source: Rows | Tally, **changes: Any) -> "Dataset":
        """Other rows, judged in the same way."""
        return replace(self, source=source, known={}, **changes)

    def of_segment(self, by: str, value: Any, tally: Tally) -> "Dataset":
        """The rows that have this value in the column `by`."""
        return self.of(tally)

    def remembered(self, key: object, work: Callable[[], Result]) -> Result:
        results = vars(self).setdefault("_results", {})
        if key not in results:
            results[key] = work()
        return results[key]  # type: ignore[no-any-return]

    @cached_property
    def _places(self) -> dict[Label, tuple[int, int]]:
        """Each scored class's position among the labels and among the columns."""
        position = dict(zip(self.labels, np.arange(len(self.labels)).tolist(), strict=True))
        return {label: (position[label], column) for column, label in enumerate(self.scored)}
