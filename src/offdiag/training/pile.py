"""Send each batch to the quickest way of counting it, and add up what comes of them."""

from copy import copy
from functools import reduce
from math import inf
from typing import Any

from offdiag.kernels.runtime import SMALL, worth_compiling
from offdiag.sources.inputs import Reading
from offdiag.sources.precounted import on_accelerator
from offdiag.tally.rows import Scores
from offdiag.tally.sketch import MOST_SCORES
from offdiag.training.batches import Batch, BatchReader, Settings, size_of
from offdiag.training.device_counts import DeviceCounts
from offdiag.training.quick_counts import QuickCounts
from offdiag.training.seen import MAPS, Seen, check_alike

# A part of half so many rows is added at once, which bounds how many parts there are.
_LARGEST_PENDING = {"counts": 0, "scores": MOST_SCORES, "rows": inf}


class Pile:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._reader = settings, BatchReader(settings)
        self._parts: list[Seen] = []
        self._quick: QuickCounts | None = None
        self._device = DeviceCounts(settings)

    def add(self, batch: Batch, number: int) -> None:
        if self._quick is not None and self._quick.add(batch):
            return
        output = batch.predicted if batch.scores is None else batch.scores
        if on_accelerator(output) and not self._weighted and self._device.add(batch):
            if self._device.full:
                self._collect()
            return
        checked = self._reader.checked(batch, number)
        if isinstance(checked, int):
            self.push(Seen(offered=checked, reading=Reading(ignored=checked)))
            return
        seen = Seen.of(checked, self._settings)
        self.push(seen.noting(MAPS) if seen.offered > size_of(batch.actual) else seen)
        # Checking a small batch in full costs as much as counting many rows.
        values = checked.rows.scores.columns.size if checked.rows.scores else seen.offered
        if self._settings.counts_only and worth_compiling(max(values, SMALL)):
            self._renew_quick(batch, checked.rows.scores)

    def push(self, seen: Seen) -> None:
        """Parts of like size are added, so that no row is copied or sorted again and again."""
        if "weights" in seen.form:  # Rows that wait on a device must be checked against these.
            self._collect()
        parts = list(self._parts)
        for earlier in parts:
            check_alike(earlier.form, seen.form)
        largest = _LARGEST_PENDING[self._settings.keep]
        while parts and min(parts[-1].offered, largest) <= 2 * seen.offered:
            seen = parts.pop().followed_by(seen, self._settings)
        self._parts = [*parts, seen]

    def total(self) -> Seen:
        self._collect()
        return reduce(lambda a, b: a.followed_by(b, self._settings), self._parts or [Seen()])

    def __getstate__(self) -> dict[str, Any]:
        """A state that shares nothing which later batches would change."""
        self._collect()
        return vars(self) | {"_reader": copy(self._reader), "_device": DeviceCounts(self._settings)}

    @property
    def _weighted(self) -> bool:
        return any("weights" in part.form for part in self._parts)

    def _collect(self) -> None:
        if self._device.rows:
            self.push(self._device.seen())
            self._device = DeviceCounts(self._settings)
        if self._quick is not None:
            self.push(self._quick.seen())
            self._quick = None

    def _renew_quick(self, batch: Batch, scores: Scores | None) -> None:
        tally = self._parts[-1].tally
        assert tally is not None
        labels = scores.classes if scores else tally.labels
        if quick := QuickCounts.after(batch, labels, self._settings):
            if self._quick is not None:
                self.push(self._quick.seen())
            self._quick = quick
