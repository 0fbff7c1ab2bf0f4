"""Polars' threads do not survive a fork, and a child would wait for them for ever."""

import io
import os
import sys
import threading
from contextlib import suppress
from pathlib import Path

from offdiag.errors import InputError

PATIENCE = 5.0  # Seconds, for a query that takes a few milliseconds on an idle machine.

_FORKED_WITHOUT_EXEC = 0x40  # Linux's PF_FORKNOEXEC, among the flags in proc_pid_stat(5).
_IMPORTED_BY = os.getpid()
_polars_runs: dict[int, bool] = {}
"""By process id. A child inherits the entries of its parents."""


def check_not_forked() -> None:
    """Refuse to use Polars in a process that was forked after Polars had started its threads."""
    if (process := os.getpid()) not in _polars_runs:
        _polars_runs[process] = not _may_be_forked() or _trial_query_ends()
    if not _polars_runs[process]:
        raise InputError(
            "This process was forked from one that had used Polars, as reading a file does, and "
            "Polars would hang in it. Use the spawn start method, as in "
            "multiprocessing.get_context('spawn')."
        )


def _may_be_forked() -> bool:
    """The fork may have come before offdiag was imported, so the process id alone cannot tell."""
    multiprocessing = sys.modules.get("multiprocessing")
    if os.getpid() != _IMPORTED_BY or (multiprocessing and multiprocessing.parent_process()):
        return True
    with suppress(OSError, ValueError, IndexError):
        flags = Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[6]
        return bool(int(flags) & _FORKED_WITHOUT_EXEC)
    return False


def _trial_query_ends() -> bool:
    """Polars does not say whether its threads are there, so give each of its pools some work."""
    import polars as pl

    def query() -> None:
        file = io.BytesIO()
        pl.DataFrame({"a": [1, 2], "b": [0.5, 0.5]}).sort("b", "a").write_parquet(file)
        pl.scan_parquet(file.getvalue()).group_by("a").len().collect(engine="streaming")

    trial = threading.Thread(target=query, daemon=True)
    trial.start()
    trial.join(PATIENCE)
    return not trial.is_alive()
