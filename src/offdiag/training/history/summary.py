"""Build the report on a training run, and the matrices that its page follows through the epochs."""

from collections.abc import Mapping
from functools import reduce
from math import isfinite

from offdiag.core.labels import classes_among, union
from offdiag.core.matrix import ConfusionMatrix
from offdiag.metrics.counts import Counts
from offdiag.metrics.registry import find_metric
from offdiag.report.build import cell_lists
from offdiag.report.grid import EpochGrids, Grid
from offdiag.report.history import (
    ClassRecall,
    EpochMatrix,
    EpochSeries,
    HistoryReport,
    Log,
    thinned,
)
from offdiag.report.model import FORMAT, Note
from offdiag.training.history.curves import Curves
from offdiag.training.history.diagnosis import diagnose
from offdiag.types import Label
from offdiag.wording import without_folders

# A page holds a table for each epoch, so these two limit its size.
MOST_GRIDS = 60
MOST_CLASSES = 12

Matrices = Mapping[float, ConfusionMatrix]


def build_history(
    curves: Curves, source: str | None, matrices: Matrices, test: Mapping[str, float] | None
) -> HistoryReport:
    """The report on a run. The values in `test` replace any that its log had."""
    findings = diagnose(curves)
    overfitting = any(finding.code == "overfitting" for finding in findings)
    best = curves.best("val_loss" if curves.trained("val_loss") else "val_accuracy")
    columns = {
        series: parts.get("") or next(iter(parts.values()))
        for series, parts in curves.columns.items()
        if "" in parts or len(parts) == 1
    }
    return HistoryReport(
        format=FORMAT,
        input=Log(source and without_folders(source), columns, list(dict.fromkeys(curves.notes))),
        unit=curves.unit,
        best_loss_epoch=curves.best("val_loss"),
        best_accuracy_epoch=curves.best("val_accuracy"),
        overfitting_after=best if overfitting else None,
        untrained_epoch=next(iter(curves.after_training), None),
        untrained_epochs=curves.untrained,
        series={name: _series(points) for name, points in curves.series.items()},
        classes=_recalls(matrices),
        matrices=[
            EpochMatrix(at, [*matrix.labels], "actual", [*map(list, cell_lists(*matrix.cells))])
            for at, matrix in sorted(matrices.items())
        ],
        test={name: _finite(value) for name, value in (test or curves.test).items()} or None,
        findings=list(map(Note.of, findings)),
    )


def epoch_grids(matrices: Matrices, best: float | None) -> EpochGrids | None:
    """The matrices of evenly spaced epochs. They start at the `best`, or else at the last."""
    if not matrices:
        return None
    start = best if best is not None and best in matrices else max(matrices)
    epochs = thinned(sorted(matrices), MOST_GRIDS, [start])
    labels = reduce(union, (matrices[at].labels for at in epochs))
    grids = {at: _grid(matrices[at].relabelled(labels)) for at in epochs}
    if len(labels) > MOST_CLASSES:
        shown = sorted(grids[start].most_confused(MOST_CLASSES))
        grids = {at: grid.among(shown) for at, grid in grids.items()}
    return EpochGrids(grids, start, len(labels))


def _grid(matrix: ConfusionMatrix) -> Grid:
    names = [matrix.names.get(label, str(label)) for label in matrix.labels]
    margins = {name: list(_per_class(matrix, name).values()) for name in ("recall", "precision")}
    return Grid.of_cells(names, cell_lists(*matrix.cells), margins)


def _per_class(matrix: ConfusionMatrix, metric: str) -> dict[Label, float]:
    values = find_metric(metric)(Counts.of(matrix)).tolist()
    return dict(zip(classes_among(matrix.labels), values, strict=False))


def _series(points: Mapping[float, float]) -> EpochSeries:
    epochs = sorted(points)
    return EpochSeries(epochs, [_finite(points[at]) for at in epochs])


def _finite(value: float) -> float | None:
    return value if isfinite(value) else None


def _recalls(matrices: Matrices) -> list[ClassRecall]:
    recalls: dict[Label, dict[float, float]] = {}
    names: dict[Label, str] = {}
    for at, matrix in matrices.items():
        names |= matrix.names
        for label, value in _per_class(matrix, "recall").items():
            if isfinite(value):
                recalls.setdefault(label, {})[at] = value
    return [
        ClassRecall(label, names.get(label, str(label)), _series(points))
        for label, points in recalls.items()
    ]
