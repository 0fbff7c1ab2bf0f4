"""Polars' threads do not survive a fork, and a child would wait for them for ever."""

import os
from functools import cache

from offdiag.errors import InputError


@cache
def _first_reader() -> int:
    return os.getpid()


def check_not_forked() -> None:
    if _first_reader() != os.getpid():
        raise InputError(
            "This process was forked from one that had read a file, and Polars would hang in it. "
            "Use the spawn start method, as in multiprocessing.get_context('spawn')."
        )
