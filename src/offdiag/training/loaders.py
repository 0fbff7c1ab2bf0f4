"""Which of a data set's samples a PyTorch loader gives, and in what order."""

from copy import copy
from typing import Any, NamedTuple

import numpy as np

from offdiag.errors import InputError, option
from offdiag.training.ranks import distributed_sampler


class Drawn(NamedTuple):
    """A loader, and the place among `length` of each sample that it will give."""

    loader: Any
    places: list[int]
    length: int


def refuse_dropping(loader: Any) -> None:
    """Refuse `drop_last`, unless it is known to leave no sample out."""
    batches, dealer = getattr(loader, "batch_sampler", None), distributed_sampler(loader)
    for owner, source, size in (
        (dealer, "dataset", "num_replicas"),
        (batches or getattr(loader, "sampler", None), "sampler", "batch_size"),
    ):
        if not getattr(owner, "drop_last", False):
            continue
        try:
            left = len(getattr(owner, source)) % getattr(owner, size)
        except (AttributeError, TypeError):  # A stream has no length.
            left = None
        if left != 0:
            raise InputError(
                f"{option('drop_last', True)} leaves out {f'{left:,}' if left else 'some'} of the "
                f"samples. To evaluate, make the {'sampler' if owner is dealer else 'loader'} "
                f"with {option('drop_last', False)}."
            )


def in_known_order(loader: Any) -> bool:
    """Whether samples come as the data set has them, or as a DistributedSampler deals them."""
    from torch.utils import data

    if not isinstance(loader, data.DataLoader):
        return isinstance(loader, list | tuple)
    if isinstance(loader.dataset, data.IterableDataset):
        return bool(loader.num_workers <= 1)
    if loader.num_workers > 1 and not getattr(loader, "in_order", True):
        return False
    source: Any = loader.sampler if loader.batch_sampler is None else loader.batch_sampler
    source = source.sampler if type(source) is data.BatchSampler else source
    return type(source) in (data.SequentialSampler, data.DistributedSampler)


def unknown_order() -> InputError:
    return InputError(
        "The rows to keep cannot be traced to their places in the data set, so the mistakes would "
        "point at other samples. Pass a plain DataLoader that does not shuffle, or use "
        f"{option('keep', 'scores')} without {option('worst')}."
    )


def drawn(loader: Any) -> Drawn | None:
    """A copy of the loader with its sampler's choices made ahead, if they are positions."""
    from torch.utils import data

    plain = getattr(type(loader), "__iter__", None) is data.DataLoader.__iter__
    if not plain or isinstance(loader.dataset, data.IterableDataset) or distributed_sampler(loader):
        return None
    role = "sampler" if loader.batch_sampler is None else "batch_sampler"
    batches = list(getattr(loader, role))
    keys = [key for batch in batches for key in np.atleast_1d(batch).tolist()]
    length = len(loader.dataset) if hasattr(loader.dataset, "__len__") else 0
    if not all(isinstance(key, int) and 0 <= key < length for key in keys):
        return None
    if repeats := len(keys) - len(set(keys)):
        raise InputError(
            f"The loader's sampler repeats {repeats:,} of its {len(keys):,} draws, which would "
            "count again. To evaluate, make a loader without that sampler."
        )
    fixed = copy(loader)  # A DataLoader lets no sampler be assigned.
    vars(fixed).update({role: batches}, persistent_workers=False, _iterator=None, in_order=True)
    return Drawn(fixed, keys, length)
