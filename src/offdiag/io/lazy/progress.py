"""How far a long read has come, on standard error, if a person is watching."""

import sys
import time
from collections.abc import Iterable, Iterator, Sized
from typing import TypeVar

from offdiag.wording import shortened

Batch = TypeVar("Batch", bound=Sized)

PATIENCE, REFRESH = 1.0, 0.2  # Seconds.
_CLEAR = "\r\x1b[K"


def with_progress(batches: Iterable[Batch], name: str) -> Iterator[Batch]:
    """One line that rewrites itself, and is gone when the reading ends in any way."""
    watched = sys.stderr is not None and sys.stderr.isatty()
    start = time.monotonic()
    rows, due, shown = 0, start + PATIENCE, False
    try:
        for batch in batches:
            rows += len(batch)
            if watched and (now := time.monotonic()) >= due:
                plain = shortened("".join(filter(str.isprintable, name)), 30)
                line = f"{_CLEAR}Reading {plain}: {rows:,} rows in {now - start:.0f} s"
                due, shown = now + REFRESH, True
                print(line, end="", file=sys.stderr, flush=True)
            yield batch
    finally:
        if shown:
            print(_CLEAR, end="", file=sys.stderr, flush=True)
