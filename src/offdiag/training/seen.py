"""What an accumulator holds: batches reduced to something that adds up."""

from dataclasses import dataclass, field, replace
from typing import TypeVar

import numpy as np

from offdiag.analysis.dataset import Dataset, InMemory
from offdiag.analysis.dataset import Settings as Judging
from offdiag.analysis.grouping import counted_cells
from offdiag.analysis.mistakes import mistakes
from offdiag.analysis.tallied import Tallied
from offdiag.core.labels import classes_among, evident_positive, find_label
from offdiag.core.matrix import ConfusionMatrix
from offdiag.core.rows import Coded, Rows
from offdiag.core.tally import ScoreTally, Tally, bounded
from offdiag.core.transforms import joined
from offdiag.errors import InputError, option
from offdiag.training.batches import Settings
from offdiag.training.distributed import unknown_order_error
from offdiag.types import Label
from offdiag.validate.classes import attach_names
from offdiag.validate.inputs import Checked, Provenance
from offdiag.validate.labels import check_case
from offdiag.validate.side_columns import has_repeats

MAPS = "label maps read element by element, each taken as independent"  # A note for the report.
UNWEIGHTED = ("no weights",)  # The `form` of batches that are plain counts.
MOST_UNSORTED = 1 << 19  # Scores that wait to be sorted together, which costs far less each.

Addable = TypeVar("Addable", Tally, ScoreTally)


@dataclass(frozen=True)
class Seen:
    """Any number of batches, reduced to what the accumulator keeps. `followed_by` adds two."""

    tally: Tally | None = None
    """The counts of the labels, without scores."""
    rows: Rows | None = None
    """All the rows, or the worst mistakes, if either was asked for."""
    offered: int = 0
    """How many rows came, with those that were left out."""
    provenance: Provenance = field(default_factory=Provenance)
    positive: Label | None = None
    threshold: float | None = None
    form: tuple[str, ...] = ()
    """The kept columns beside the labels, in words. All batches must have the same."""
    scores: ScoreTally | None = None
    unsorted: Rows | None = None
    """The rows whose scores are not yet in `scores`."""
    clusters: Rows | None = None
    """The cells of each cluster's matrix, unless all rows are kept."""

    @classmethod
    def of(cls, checked: Checked, settings: Settings, clustered: bool) -> "Seen":
        """Reduce one batch. Without `clustered`, clusters implied by label maps are left out."""
        rows = checked.rows if clustered else replace(checked.rows, cluster=None)
        by_cell = clustered and settings.keep != "rows"
        if by_cell and ((settings.keep == "scores" and rows.scores) or rows.multilabel):
            raise InputError(
                f"With scores or sets of labels, clusters need {option('keep', 'rows')}."
            )
        return cls(
            InMemory(replace(rows, scores=None)).tally(),
            _kept(rows, settings),
            rows.input_length,
            checked.provenance,
            checked.positive if rows.scores else None,
            checked.threshold,
            _form(rows, settings),
            unsorted=replace(rows, ids=None) if settings.keep == "scores" and rows.scores else None,
            clusters=_by_cluster(rows) if by_cell else None,
        )._sorted(MOST_UNSORTED)

    @classmethod
    def of_counts(
        cls, matrix: ConfusionMatrix, ignored: int, threshold: float | None = None
    ) -> "Seen":
        """Batches that were counted straight into a matrix, by a kernel or on a device."""
        size = int(matrix.total)
        tally = Tally(matrix.labels, size, matrix) if size else None
        provenance, form = Provenance(ignored=ignored), UNWEIGHTED if size else ()
        return cls(tally, None, size + ignored, provenance, threshold=threshold, form=form)

    def dataset(self, settings: Settings, level: float) -> Dataset:
        """The dataset of these batches, with the names and positive class that they settle."""
        tally, options = self.tally, settings.options
        if tally is None:
            ignored = f"all were left out by {option('ignore')}"
            why = ignored if self.offered else "call update first"
            raise InputError(f"There are no rows to evaluate: {why}.")
        classes = classes_among(tally.labels)
        if options.classes is None:  # The two spellings may have come in different batches.
            check_case(classes)
        names = attach_names(options.names, classes, options.classes is not None)
        positive = self.positive
        if options.positive is not None:
            positive = classes[find_label(options.positive, classes, names)]
        elif positive is None and tally.label_sets is None:
            positive = evident_positive(classes)
        judging = Judging(names, positive, self.threshold, level=level)
        if settings.keep != "rows" or self.rows is None:
            scores = self._sorted(0).scores
            return Tallied(
                replace(tally, scores=scores),
                lost_parts=frozenset() if scores else frozenset(["scores"]),
                worst=self.rows,
                groups=self.clusters,
                settings=judging,
                provenance=self.provenance,
                reduction="accumulated",
            )
        if self.rows.ids is not None and has_repeats(self.rows.ids):
            raise InputError(
                "An id came in more than one batch. Give each row its own, and call reset() "
                "after each epoch."
            )
        return InMemory(self.rows, settings=judging, provenance=self.provenance)

    def noting(self, note: str) -> "Seen":
        """The same batches with a remark for the report's first line."""
        notes = (*self.provenance.notes, note)
        return replace(self, provenance=replace(self.provenance, notes=notes))

    def renumbered(self, places: list[int], length: int) -> "Seen":
        """The batches with each kept row at its sample's place in a data set of this length."""
        if self.rows is None or (places == list(range(length)) and length != self.offered):
            return self
        if len(places) != self.offered:  # As for label maps, where a sample is many rows.
            raise unknown_order_error()
        origin = np.array(places)[self.rows.positions]
        rows = replace(self.rows, origin=origin, input_length=length)
        return replace(self, rows=rows.take(origin.argsort()))

    def followed_by(self, later: "Seen", settings: Settings) -> "Seen":
        """These batches and the later ones together."""
        check_alike(self.form, later.form)
        offered = self.offered + later.offered
        moved = later.rows and replace(later.rows, origin=later.rows.positions + self.offered)
        rows, clusters = _both(self.rows, moved), _both(self.clusters, later.clusters)
        sources = self.provenance, later.provenance
        return Seen(
            _sum(self.tally, later.tally),
            rows and _kept(replace(rows, input_length=offered), settings),
            offered,
            Provenance(
                notes=tuple(dict.fromkeys(note for source in sources for note in source.notes)),
                ignored=sum(source.ignored for source in sources),
                dropped=sum(source.dropped for source in sources),
                default_decisions=any(source.default_decisions for source in sources),
            ),
            later.positive if self.positive is None else self.positive,
            later.threshold if self.threshold is None else self.threshold,
            self.form or later.form,
            _bounded(_sum(self.scores, later.scores)),
            _both(self.unsorted, later.unsorted),
            clusters and _by_cluster(clusters),
        )._sorted(MOST_UNSORTED)

    def _sorted(self, most_waiting: int) -> "Seen":
        """Move the waiting scores into the tally, if there are more than `most_waiting`."""
        rows = self.unsorted
        if rows is None or rows.scores is None or rows.scores.columns.size <= most_waiting:
            return self
        scores = InMemory(rows, settings=Judging(positive=self.positive)).tally().scores
        return replace(self, scores=_bounded(_sum(self.scores, scores)), unsorted=None)


def check_alike(first: tuple[str, ...], second: tuple[str, ...]) -> None:
    """Refuse batches that came with different columns, as their `Seen.form` tells."""
    if first and second and first != second:
        raise InputError(
            f"Some batches have {' and '.join(first)}, but others {' and '.join(second)}. "
            "Pass the same for each."
        )


def _form(rows: Rows, settings: Settings) -> tuple[str, ...]:
    """The kept columns beside the labels, in words, since a refusal quotes them."""
    beside = {"weights": rows.weights, "clusters": rows.cluster, "ids": rows.ids}
    given = [name for name, column in beside.items() if column is not None]
    if settings.counts_only:
        return tuple(name for name in given if name != "ids") or UNWEIGHTED
    scores = rows.scores
    outputs = f"{scores.kind} in {len(scores.columns):,} columns" if scores else "labels alone"
    return (f"{outputs} without predictions" if rows.predicted is None else outputs, *given)


def _kept(rows: Rows, settings: Settings) -> Rows | None:
    """The rows to keep: all, the worst mistakes, or none."""
    if settings.keep == "rows":
        return rows
    if not settings.worst:
        return None
    return mistakes(InMemory(replace(rows, cluster=None))).first(settings.worst).rows or None


def _by_cluster(rows: Rows) -> Rows:
    """The rows reduced to the cells of each cluster's matrix."""
    assert rows.cluster is not None
    cells, cluster = counted_cells(rows, rows.cluster)
    return replace(cells, cluster=Coded(cluster, rows.cluster.values))


def _both(first: Rows | None, second: Rows | None) -> Rows | None:
    return joined(first, second) if first and second else first or second


def _sum(first: Addable | None, second: Addable | None) -> Addable | None:
    return first + second if first and second else first or second


def _bounded(scores: ScoreTally | None) -> ScoreTally | None:
    return scores and bounded(Tally((), 0, scores=scores)).scores
