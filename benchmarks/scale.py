"""Time and peak memory on large files, and the whole report on Spark beside MLlib's evaluators.

Words on the command line choose the work, as in `python benchmarks/scale.py spark`.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from harness import Race, duration, run
from scipy.special import expit

import offdiag as od

PART = 1_000_000
# A process reads its own peak, since a child's `ru_maxrss` starts at its parent's.
MEASURED = """
import sys
from offdiag.cli.main import main
status = main(sys.argv[1:])
print(next(line for line in open("/proc/self/status") if "VmHWM" in line), file=sys.stderr)
sys.exit(status)
"""


def labels(rng, classes=10, rivals=9):
    actual = rng.integers(0, classes, PART)
    slip = (rng.random(PART) < 0.1) * rng.integers(1, rivals + 1, PART)
    return {"label": actual, "prediction": (actual + slip) % classes}


def scores(rng):
    probability = expit(rng.normal(-2, 2, PART))
    return {"label": (rng.random(PART) < probability).astype(np.int8), "probability": probability}


def write_parts(folder, make, rows):
    rng = np.random.default_rng(0)
    for part in range(rows // PART):
        pl.DataFrame(make(rng)).write_parquet(Path(folder, f"{part}.parquet"), compression="lz4")
    return folder


def file_row(work, make, rows, most):
    with tempfile.TemporaryDirectory() as folder:
        write_parts(folder, make, rows)
        command = [sys.executable, "-c", MEASURED, "report", folder, "--format", "json"]
        start = time.perf_counter()
        done = subprocess.run(command, capture_output=True, text=True, check=True)
        seconds = time.perf_counter() - start
    report, peak = json.loads(done.stdout), int(done.stderr.split()[-2]) * 1.024 / 1000
    assert report["rows"] == rows
    areas = [report["metrics"].get(name, {}) for name in ("roc_auc", "average_precision")]
    bounds = ", ".join(f"{area['bound']:.1e}" for area in areas if "bound" in area) or "exact"
    target = f"{most:,} MB, {'met' if peak < most else '**missed**'}" if most else ""
    return f"| {work} | {duration(seconds)} | {peak:,.0f} MB | {bounds} | {target} |"


def file_table(only):
    jobs = [
        ("10M rows of Parquet, labels", labels, 10 * PART, None),
        ("100M rows of Parquet, labels", labels, 100 * PART, None),
        ("10M rows of Parquet, probabilities", scores, 10 * PART, None),
        ("100M rows of Parquet, probabilities", scores, 100 * PART, 1000),
        ("10M rows of Parquet, 100,000 classes", lambda r: labels(r, 100_000, 3), 10 * PART, 500),
    ]
    if chosen := [job for job in jobs if only.lower() in job[0].lower()]:
        print("| Work | Time | Peak memory | Bound on AUC, AP | Target |\n|:--|--:|--:|:--|:--|")
        for job in chosen:
            print(file_row(*job), flush=True)
        print()


def local_spark():
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    from pyspark.sql import SparkSession

    settings = {
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.memory": "4g",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    return SparkSession.builder.master("local[*]").config(map=settings).getOrCreate()


def spark_race(work, frame, peers):
    """`peers` has MLlib's evaluator for each of our metrics that it also offers."""

    def ours():
        ev = od.evaluate(data=frame)
        str(ev)
        return [ev.metric(name).value for name in peers]

    theirs = {
        f"MLlib's {len(peers)} evaluators": lambda: [e.evaluate(frame) for e in peers.values()]
    }
    return Race(work, ours, theirs, tolerance=2e-3)  # MLlib thins its curves to 1,000 points.


def spark_races():
    spark = local_spark()
    from pyspark.ml.evaluation import BinaryClassificationEvaluator as Binary
    from pyspark.ml.evaluation import MulticlassClassificationEvaluator as Multiclass

    def with_doubles(make):
        return lambda rng: {name: column.astype(float) for name, column in make(rng).items()}

    def decided(rng):
        columns = scores(rng)
        return columns | {"prediction": columns["probability"] >= 0.5}

    counts = {
        ours: Multiclass(metricName=theirs, probabilityCol="unused")
        for ours, theirs in (
            ("accuracy", "accuracy"),
            ("weighted_precision", "weightedPrecision"),
            ("weighted_recall", "weightedRecall"),
            ("weighted_f1", "f1"),
        )
    }
    areas = {
        "roc_auc": Binary(rawPredictionCol="probability"),
        "average_precision": Binary(rawPredictionCol="probability", metricName="areaUnderPR"),
    }
    for work, make, peers in (
        ("labels", labels, counts),
        ("probabilities", decided, counts | areas),
    ):
        with tempfile.TemporaryDirectory() as folder:
            frame = spark.read.parquet(write_parts(folder, with_doubles(make), 5 * PART))
            warming = spark_race(work, frame.limit(200_000), peers)  # Java compiles as it runs.
            for job in (warming.ours, *warming.peers.values()):
                job()
            yield spark_race(f"Spark, whole report, 5M rows, {work}", frame, peers)
    spark.stop()


if __name__ == "__main__":
    only = " ".join(sys.argv[1:])
    file_table(only)
    if only.lower() in ("", "spark"):
        run(spark_races(), only)
