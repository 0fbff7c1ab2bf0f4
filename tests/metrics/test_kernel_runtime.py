"""Compiled loops in the places where users run them: threads, forks, read-only installs."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import offdiag

COUNT = """
import sys
import numpy as np
from offdiag.validate.counting import count_directly

def count(_=None):
    actual = np.arange(1_200_000) % 3
    right = np.asarray(count_directly(actual, actual[::-1].copy())).tolist()
    return right == [[0, 0, 400_000], [0, 400_000, 0], [400_000, 0, 0]] and "numba" in sys.modules
"""


def run(script, **environment):
    command = [sys.executable, "-c", COUNT + script]
    done = subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_threads_may_count_at_once_even_while_compiling():
    script = """
from concurrent.futures import ThreadPoolExecutor
with ThreadPoolExecutor(6) as pool:
    print(all(pool.map(count, range(24))))
"""
    assert run(script) == "True"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_child_forked_after_counting_can_count():
    script = """
import multiprocessing
before = count()
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(before, all(pool.map_async(count, range(4)).get(60)), count())
"""
    assert run(script) == "True True True"


def test_counting_works_where_no_cache_can_be_written(tmp_path):
    package = tmp_path / "offdiag"
    skipped = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(offdiag.__file__).parent, package, ignore=skipped)
    # A file where each folder would go stops even root, whom permissions do not.
    blocked = package / "kernels" / "__pycache__"
    blocked.touch()
    homes = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocked))
    script = "import offdiag; print(count(), offdiag.__path__[0])"
    assert run(script, PYTHONPATH=str(tmp_path), **homes) == f"True {package}"
    assert not list(tmp_path.rglob("*.nbi"))


def test_a_cache_that_cannot_be_saved_does_not_stop_the_count(tmp_path):
    script = """
from numba.core.caching import IndexDataCacheFile
def disk_is_full(*_):
    raise OSError(28, "No space left on device")
IndexDataCacheFile.save = disk_is_full
print(count())
"""
    assert run(script, NUMBA_CACHE_DIR=str(tmp_path)) == "True"


def test_small_inputs_never_load_numba():
    script = """
for _ in range(2000):
    count_directly(np.arange(1000) % 3, np.arange(1000) % 2)
print("numba" in sys.modules)
"""
    assert run(script) == "False"
