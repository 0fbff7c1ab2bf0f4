"""Whole processes: the import, and the command beside the script that it replaces."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from harness import Race, run

SCRIPT = """
import sys, pandas
from sklearn.metrics import accuracy_score, classification_report, confusion_matrix
table = pandas.read_csv(sys.argv[1])
print(confusion_matrix(table.actual, table.predicted))
print(classification_report(table.actual, table.predicted))
print(accuracy_score(table.actual, table.predicted))
"""
POLARS = """
import sys, polars
cells = polars.scan_csv(sys.argv[1]).group_by("actual", "predicted").len()
cells = cells.collect(engine="streaming")
print(cells.filter(actual=polars.col("predicted"))["len"].sum() / cells["len"].sum())
"""
ANIMALS = (
    "aardvark butterfly crocodile dragonfly elephant flamingo goldfish hedgehog jellyfish kangaroo"
)


def python(*arguments, **environment):
    return subprocess.check_output(
        [sys.executable, *map(str, arguments)], env=os.environ | environment, text=True
    )


def predictions(path, rows):
    rng, names = np.random.default_rng(0), pl.Series(ANIMALS.split())
    actual = rng.integers(0, 10, rows)
    predicted = np.where(rng.random(rows) < 0.9, actual, rng.integers(0, 10, rows))
    pl.DataFrame({"actual": names[actual], "predicted": names[predicted]}).write_csv(path)
    return path


def report(path):
    """Always a first run: nothing that Numba compiled before can be found."""
    with tempfile.TemporaryDirectory() as cache:
        output = python("-m", "offdiag", "report", path, "--format", "json", NUMBA_CACHE_DIR=cache)
    return json.loads(output)["metrics"]["accuracy"]["value"]


def races():
    def importing(module):
        return lambda: len(python("-c", f"import {module}"))

    yield Race(
        "`import offdiag`", importing("offdiag"), {"`import numpy`": importing("numpy")}, 1 / 1.5
    )
    with tempfile.TemporaryDirectory() as folder:
        for rows, name, script, target in (
            (10_000, "pandas and scikit-learn", SCRIPT, 2),
            (10_000_000, "a bare Polars count", POLARS, 1 / 1.5),
        ):
            path = predictions(Path(folder, f"{rows}.csv"), rows)
            peers = {
                name: lambda path=path, script=script: float(python("-c", script, path).split()[-1])
            }
            yield Race(
                f"`offdiag report`, {rows:,}-row CSV, first run",
                lambda path=path: report(path),
                peers,
                target,
            )


if __name__ == "__main__":
    run(races())
