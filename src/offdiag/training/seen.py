"""What an accumulator holds: batches reduced to something that adds up."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from offdiag.analysis.dataset import Dataset, InMemory
from offdiag.analysis.dataset import Settings as Judging
from offdiag.analysis.mistakes import mistakes
from offdiag.analysis.tallied import Tallied
from offdiag.core.labels import classes_among, evident_positive, find_label, positions, union
from offdiag.core.matrix import ConfusionMatrix
from offdiag.core.rows import Rows, Scores
from offdiag.core.tally import Tally, bounded
from offdiag.errors import InputError, option
from offdiag.training.batches import Settings
from offdiag.training.distributed import unknown_order
from offdiag.types import Label
from offdiag.validate.classes import attach_names
from offdiag.validate.inputs import Checked, Provenance
from offdiag.validate.labels import check_case
from offdiag.validate.side_columns import has_repeats

MAPS = "label maps read element by element, each taken as independent"
UNWEIGHTED = ("no weights",)


@dataclass(frozen=True)
class Seen:
    tally: Tally | None = None
    rows: Rows | None = None
    """All of them, or the worst mistakes, if either was asked for."""
    offered: int = 0
    """How many rows came, with those that were left out."""
    provenance: Provenance = Provenance()  # noqa: RUF009
    positive: Label | None = None
    threshold: float | None = None
    form: tuple[str, ...] = ()
    """What came with the labels, where that is kept and so must be alike in all batches."""

    @classmethod
    def of(cls, checked: Checked, settings: Settings) -> "Seen":
        rows = replace(checked.rows, cluster=None)
        tally = InMemory(rows if settings.keep == "scores" else replace(rows, scores=None)).tally()
        return cls(
            bounded(tally) if tally.scores else tally,
            _kept(rows, settings),
            rows.input_length,
            checked.provenance,
            checked.positive if rows.scores else None,
            checked.threshold,
            _form(rows, settings),
        )

    @classmethod
    def of_counts(
        cls, matrix: ConfusionMatrix, ignored: int, threshold: float | None = None
    ) -> "Seen":
        size = int(matrix.total)
        tally = Tally(matrix.labels, size, matrix) if size else None
        provenance, form = Provenance(ignored=ignored), UNWEIGHTED if size else ()
        return cls(tally, None, size + ignored, provenance, threshold=threshold, form=form)

    def dataset(self, settings: Settings, level: float) -> Dataset:
        """What was kept, with the names and the positive class that all the batches settle."""
        tally, options = self.tally, settings.options
        if tally is None:
            why = (
                f"all were left out by {option('ignore')}" if self.offered else "call update first"
            )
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
        judged = Judging(names, positive, self.threshold, level=level)
        if settings.keep != "rows" or self.rows is None:
            return Tallied(
                tally,
                lost_parts=frozenset() if tally.scores else frozenset(["scores"]),
                worst=self.rows,
                settings=judged,
                provenance=self.provenance,
                reduction="accumulated",
            )
        if self.rows.ids is not None and has_repeats(self.rows.ids):
            raise InputError(
                "An id came in more than one batch. Give each row its own, and call reset() "
                "after each epoch."
            )
        return InMemory(self.rows, settings=judged, provenance=self.provenance)

    def noting(self, note: str) -> "Seen":
        return replace(
            self, provenance=replace(self.provenance, notes=(*self.provenance.notes, note))
        )

    def renumbered(self, places: list[int], length: int) -> "Seen":
        """With each row at its place in a data set of this length, given those of the samples."""
        if self.rows is None or (places == list(range(length)) and length != self.offered):
            return self
        if len(places) != self.offered:  # As for label maps, where a sample is many rows.
            raise unknown_order()
        origin = np.array(places)[self.rows.positions]
        rows = replace(self.rows, origin=origin, input_length=length)
        return replace(self, rows=rows.take(origin.argsort()))

    def followed_by(self, later: "Seen", settings: Settings) -> "Seen":
        check_alike(self.form, later.form)
        tallies = [part.tally for part in (self, later) if part.tally is not None]
        tally = sum(tallies[1:], tallies[0]) if tallies else None
        moved = later.rows and replace(later.rows, origin=later.rows.positions + self.offered)
        offered = self.offered + later.offered
        parts = [rows for rows in (self.rows, moved) if rows is not None]
        readings = self.provenance, later.provenance
        return Seen(
            bounded(tally) if tally and tally.scores else tally,
            _kept(_joined(parts, offered), settings) if parts else None,
            offered,
            Provenance(
                notes=tuple(dict.fromkeys(note for each in readings for note in each.notes)),
                ignored=sum(each.ignored for each in readings),
                dropped=sum(each.dropped for each in readings),
                default_decisions=any(each.default_decisions for each in readings),
            ),
            later.positive if self.positive is None else self.positive,
            later.threshold if self.threshold is None else self.threshold,
            self.form or later.form,
        )


def check_alike(first: tuple[str, ...], second: tuple[str, ...]) -> None:
    if first and second and first != second:
        raise InputError(
            f"Some batches have {' and '.join(first)}, but others {' and '.join(second)}. "
            "Pass the same for each."
        )


def _form(rows: Rows, settings: Settings) -> tuple[str, ...]:
    if settings.counts_only:
        return UNWEIGHTED if rows.weights is None else ("weights",)
    scores = rows.scores
    outputs = f"{scores.kind} in {len(scores.columns):,} columns" if scores else "labels alone"
    outputs += " without predictions" * (rows.predicted is None)
    return (outputs, *(name for name in ("weights", "ids") if getattr(rows, name) is not None))


def _kept(rows: Rows, settings: Settings) -> Rows | None:
    if settings.keep == "rows":
        return rows
    worst = mistakes(InMemory(rows)).first(settings.worst).rows if settings.worst else None
    return worst or None


def _joined(parts: Sequence[Rows], offered: int) -> Rows:
    labels = union(parts[0].labels, parts[-1].labels)
    first = parts[0].scores

    def recoded(rows: Rows, codes: Any) -> Any:
        moved = positions(rows.labels, labels)
        if codes is None or not rows.multilabel:
            return codes if codes is None else moved.astype(np.min_scalar_type(len(labels)))[codes]
        table = np.zeros((len(labels), len(rows)), bool)
        table[moved] = codes
        return table

    def columns(scores: Scores | None) -> Any:
        if scores is None or first is None or scores.classes == first.classes:
            return scores and scores.columns
        if set(scores.classes) != set(first.classes):
            raise InputError("Cannot merge scores that are for different classes.")
        return scores.columns[positions(first.classes, scores.classes)]

    def stacked(arrays: list[Any]) -> Any:
        return None if arrays[0] is None else np.concatenate(arrays, axis=-1)

    return Rows(
        labels,
        stacked([recoded(rows, rows.actual) for rows in parts]),
        stacked([recoded(rows, rows.predicted) for rows in parts]),
        first and replace(first, columns=stacked([columns(rows.scores) for rows in parts])),
        weights=stacked([rows.weights for rows in parts]),
        squares=stacked([rows.squares for rows in parts]),
        ids=stacked([rows.ids for rows in parts]),
        origin=stacked([rows.positions for rows in parts]),
        input_length=offered,
    )
