"""A record of the files that were read, so that no output replaces one of them."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar

from offdiag.errors import InputError

_records: ContextVar[tuple[set[str], ...]] = ContextVar("files_read", default=())


@contextmanager
def recording() -> Iterator[set[str]]:
    """Collect the real paths of the files that are read inside the block."""
    paths: set[str] = set()
    token = _records.set((*_records.get(), paths))
    try:
        yield paths
    finally:
        _records.reset(token)


def record(path: str | os.PathLike[str]) -> None:
    """Note that a file is being read. Whatever opens a user's file calls this."""
    for paths in _records.get():
        paths.add(os.path.realpath(path))


def refuse_to_overwrite(path: str | os.PathLike[str], inputs: Iterable[str] = ()) -> None:
    """Refuse a path that leads to one of `inputs`, or to a file in an open recording."""
    target = os.path.expanduser(path)
    if not os.path.isfile(target):
        return
    for other in set(inputs).union(*_records.get()):
        with suppress(OSError):  # An input that is gone cannot be overwritten.
            if os.path.samefile(target, other):
                raise InputError(
                    f"{path} is an input, and would be overwritten. Choose another name."
                )
