"""The standard streams, which may be closed, full or unable to encode a label."""

import os
import sys
from contextlib import suppress

from offdiag.render.blocks import visible


def prepare() -> None:
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
        getattr(sys, name).reconfigure(errors="backslashreplace")


def tell(message: str) -> None:
    """A line on standard error. If that cannot be written, the exit status still tells."""
    with suppress(OSError):
        print(visible(message), file=sys.stderr, flush=True)
