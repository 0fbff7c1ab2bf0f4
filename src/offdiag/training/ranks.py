"""Work that `torch.distributed` spreads over processes."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from offdiag.errors import InputError, option

Item = TypeVar("Item")


@dataclass(frozen=True)
class Share:
    """One rank's part of the samples. A DistributedSampler pads it, to make all parts one size."""

    real: int
    padded: int
    ranks: int

    @classmethod
    def of(cls, sampler: Any) -> "Share":
        if (found := distributed_sampler(sampler)) is None:
            raise InputError(
                f"{option('sampler')} must be a DistributedSampler or a DataLoader with one, "
                f"not {type(sampler).__name__}."
            )
        # Samples are dealt to the ranks in turn, and the padding comes last.
        dealt = len(range(found.rank, len(found.dataset), found.num_replicas))
        return cls(min(dealt, len(found)), len(found), found.num_replicas)

    def real_among(self, size: int, earlier: int) -> int:
        """How many of a batch's samples are not padding."""
        if earlier + size > self.padded:
            raise InputError(
                f"The sampler gives this rank {self.padded:,} samples, and more have come. Call "
                "reset() after each epoch, and pass batches with their samples on the first axis."
            )
        return max(min(size, self.real - earlier), 0)


def distributed_sampler(source: Any) -> Any:
    """The DistributedSampler that this is, or that this DataLoader draws from, or None."""
    batches = getattr(source, "batch_sampler", None)
    for each in (source, getattr(batches, "sampler", None), getattr(source, "sampler", None)):
        if all(hasattr(each, name) for name in ("rank", "num_replicas", "dataset", "__len__")):
            return each
    return None


def rank_count(group: Any = None) -> int:
    distributed = sys.modules.get("torch.distributed")
    if distributed is None or not (distributed.is_available() and distributed.is_initialized()):
        return 1
    return int(distributed.get_world_size(group))


def from_all_ranks(make: Callable[[], Item], group: Any = None) -> list[Item]:
    """What each rank makes, in their order. One rank's refusal is raised on all, so none hangs."""
    if rank_count(group) == 1:
        return [make()]
    own: Item | InputError
    try:
        own = make()
    except InputError as error:
        own = error
    everyone: list[Any] = [None] * rank_count(group)
    sys.modules["torch.distributed"].all_gather_object(everyone, own, group)
    for rank, each in enumerate(everyone):
        if isinstance(each, InputError):
            raise InputError(f"On rank {rank}: {each}")
    return everyone
