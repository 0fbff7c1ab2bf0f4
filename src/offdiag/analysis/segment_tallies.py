"""Segments without rows: each is a tally of its own, so that they can be saved and merged."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from offdiag.analysis.dataset import Dataset
from offdiag.analysis.segments import Segmentation, segmentations
from offdiag.core.rows import Coded
from offdiag.core.tally import Tally
from offdiag.metrics.counts import Counts

MOST_SCORED_SEGMENTS = 100  # With more, the report gives only what counts can tell.


def whole_tally(dataset: Dataset) -> Tally:
    """The tally, with that of each segment."""
    if isinstance(dataset.source, Tally):
        return dataset.source
    segments = {}
    for by in segmentations(dataset):
        parts = by.parts()
        if len(parts) > MOST_SCORED_SEGMENTS and dataset.sample is not None:
            parts = [part.of(replace(part.source, scores=None)) for part in parts]
        segments[by.name] = {v: p.tally() for v, p in zip(by.column.values, parts, strict=True)}
    return replace(dataset.tally(), segments=segments)


@dataclass(frozen=True)
class TalliedSegmentation(Segmentation):
    tallies: list[Tally]

    @classmethod
    def of(cls, name: str, tallies: Mapping[Any, Tally], dataset: Dataset) -> Segmentation:
        column = Coded(np.arange(len(tallies)), list(tallies))
        return cls(name, column, dataset, [t.among(dataset.labels) for t in tallies.values()])

    @cached_property
    def sizes(self) -> Any:
        return np.array([tally.size for tally in self.tallies])

    def parts(self) -> list[Dataset]:
        segments = zip(self.column.values, self.tallies, strict=True)
        return [self.dataset.of_segment(self.name, *each) for each in segments]

    @cached_property
    def _squares(self) -> Counts | None:
        sample = self.dataset.sample
        return None if sample is None or sample.squares is None else self._outcomes(squared=True)

    def _outcomes(self, squared: bool) -> Counts:
        samples = [part.sample for part in self.parts() if part.sample]
        each = [(squared and sample.squares) or sample.counts for sample in samples]
        tp, fp, fn, tn = np.array([(own.tp, own.fp, own.fn, own.tn) for own in each]).transpose(
            1, 2, 0
        )
        return Counts(tp, fp, fn, tn)
