"""Evaluate batch by batch."""

from collections.abc import Sequence
from copy import copy
from functools import reduce
from threading import RLock
from typing import Any, Literal, Self

from offdiag.errors import InputError, option
from offdiag.sources.classes import as_list, load_names
from offdiag.sources.files_read import recording
from offdiag.sources.inputs import Options
from offdiag.training.accumulated import Accumulated
from offdiag.training.batches import Batch, Keep, Settings, size_of
from offdiag.training.mean_loss import MeanLoss
from offdiag.training.pile import Pile
from offdiag.training.ranks import Share, distributed_sampler, from_all_ranks, rank_count
from offdiag.training.seen import Seen


class Accumulator:
    """Adds up batches. By default it keeps only counts, so its memory does not grow with them.

    Several threads may share one: they take turns.

    Args:
        classes: The classes in the order of the model's columns. By default these are 0, 1, ...
        keep: `counts`; `scores`, for areas, log loss and calibration from a summary of bounded
            size; or `rows`, for all that `evaluate` gives.
        worst: How many of the most confident mistakes to keep, for `errors()`.
        sampler: This rank's DistributedSampler or its DataLoader, whose padding is left out.
        names, positive, threshold, ignore, missing, multilabel: As for `evaluate`.

    >>> import offdiag as od
    >>> acc = od.Accumulator()
    >>> acc.update([0, 1, 1], logits=[[2, 0], [0, 1], [3, 1]], loss=0.5)
    >>> acc.update([0], logits=[[1, 0]], loss=0.25)
    >>> ev = acc.evaluate()
    >>> ev.matrix.tolist(), ev.loss
    ([[2, 0], [1, 1]], 0.4375)
    """

    def __init__(
        self,
        classes: Sequence[Any] | None = None,
        *,
        keep: Keep = "counts",
        worst: int = 0,
        sampler: Any = None,
        names: Any = None,
        positive: Any = None,
        threshold: float | None = None,
        ignore: Any = None,
        missing: Literal["drop", "wrong"] | None = None,
        multilabel: bool | None = None,
    ) -> None:
        if isinstance(classes, int):
            classes = range(classes)
        listed, left_out = (None if each is None else as_list(each) for each in (classes, ignore))
        with recording() as self._files_read:
            names = load_names(names)
        options = Options(listed, names, positive, threshold, left_out, missing, multilabel)
        self._settings = Settings(options, keep, worst)
        self._share = None if sampler is None else Share.of(sampler)
        self._sampler = distributed_sampler(sampler)
        self._lock = RLock()
        self.reset()

    def reset(self) -> None:
        """Forget every batch, as at the start of an epoch."""
        with self._lock:
            self._pile, self._loss = Pile(self._settings), MeanLoss()
            self._batches = self._samples = 0

    def update(
        self,
        actual: Any,
        predicted: Any = None,
        *,
        probabilities: Any = None,
        logits: Any = None,
        scores: Any = None,
        confidence: Any = None,
        weights: Any = None,
        ids: Any = None,
        loss: Any = None,
    ) -> None:
        """Add a batch, in any form that `evaluate` takes. One that is refused changes nothing.

        `loss` is the batch's mean, or a value for each sample.
        """
        batch = Batch.of(actual, predicted, probabilities, logits, scores, confidence, weights, ids)
        size = real = size_of(actual)
        with self._lock:
            if self._share and (real := self._share.real_among(size, self._samples)) < size:
                batch = batch.first(real)
            mean_loss = None if loss is None else MeanLoss.of(loss, size, real)
            if real:
                self._pile.add(batch, self._batches + 1)
            if mean_loss:
                self._loss += mean_loss
            self._batches += 1
            self._samples += size

    def merge(self, other: "Accumulator") -> Self:
        """Add what another has seen, as if its batches had followed. Classes match by label."""
        if not isinstance(other, Accumulator) or other is self:
            raise InputError("An accumulator merges with another accumulator.")
        self._settings.check_same(other._settings)
        seen, loss = other._totals()  # Holding both locks at once could deadlock.
        with self._lock:
            self._pile.push(seen)
            self._loss += loss
        return self

    def gathered(self, group: Any = None, *, padded: bool = True) -> "Accumulator":
        """A new accumulator of what all `torch.distributed` ranks have seen. All must call this.

        It needs the `sampler` to have been given, or `padded=False` if no sample was repeated.
        """
        if rank_count(group) > 1 and padded and self._share is None:
            raise InputError(
                "A DistributedSampler repeats samples, which would count twice. Make the "
                f"accumulator with {option('sampler')}, or pass {option('padded', False)} if none "
                "is repeated."
            )
        if self._share and self._share.ranks != rank_count(group):
            raise InputError(
                f"The sampler deals to {self._share.ranks} ranks, but the process group has "
                f"{rank_count(group)}. Start torch.distributed, or gather over the sampler's ranks "
                f"with gathered({option('group')})."
            )
        with self._lock:
            parts = from_all_ranks(lambda: (*self._totals(), self._drawn()), group)
        whole = copy(self)
        whole._share = whole._sampler = None
        whole.reset()
        seen = reduce(lambda a, b: a.followed_by(b, self._settings), (part[0] for part in parts))
        places = [at for *_, drawn in parts for at in drawn]
        whole._pile.push(seen.renumbered(places, max(places, default=-1) + 1))
        whole._loss = sum((loss for _, loss, _ in parts), MeanLoss())
        return whole

    def evaluate(self, level: float = 0.95) -> Accumulated:
        """The evaluation of every batch so far. Later batches do not change it."""
        seen, loss = self._totals()
        result = Accumulated(seen, self._settings, loss.value, level)
        result._files_read = frozenset(self._files_read)
        return result

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:  # The sampler is left out because it holds the whole data set.
            return vars(self) | {"_pile": copy(self._pile), "_sampler": None, "_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=RLock())

    def __repr__(self) -> str:
        return f"<Accumulator that keeps {self._settings.keep}; evaluate() gives the result>"

    def _totals(self) -> tuple[Seen, MeanLoss]:
        """The rows and the loss of the same batches, whatever other threads are adding."""
        with self._lock:
            return self._pile.total(), self._loss

    def _placed(self, places: list[int], length: int) -> None:
        """Put the samples so far at these places in a data set of this length."""
        seen = self._pile.total().renumbered(places, length)
        if len(places) < length:
            seen = seen.noting(f"the loader gave {len(places):,} of {length:,} samples")
        self._pile = Pile(self._settings)
        self._pile.push(seen)

    def _drawn(self) -> list[int]:
        """Which of the data set's samples this rank has seen, if any rows are kept."""
        if not self._settings.keeps_rows or self._share is None or self._sampler is None:
            return []
        return list(self._sampler)[: min(self._samples, self._share.real)]
