"""A history as plain values: its JSON, and what its other views draw."""

from collections.abc import Mapping
from math import isfinite

from offdiag.core.labels import classes_among
from offdiag.core.matrix import ConfusionMatrix
from offdiag.metrics.counts import Counts
from offdiag.metrics.names import find_metric
from offdiag.report.build import FORMAT, Plain, cell_lists
from offdiag.training.history.curves import Curves
from offdiag.training.history.diagnosis import diagnose
from offdiag.types import Label
from offdiag.wording import file_names


def summarize(
    curves: Curves,
    source: str | None,
    matrices: Mapping[float, ConfusionMatrix],
    test: Mapping[str, float] | None,
) -> Plain:
    findings = diagnose(curves)
    overfitting = any(finding.code == "overfitting" for finding in findings)
    best = curves.best("val_loss" if curves.trained("val_loss") else "val_accuracy")
    columns = {
        series: parts.get("") or next(iter(parts.values()))
        for series, parts in curves.columns.items()
        if "" in parts or len(parts) == 1
    }
    return {
        "format": FORMAT,
        "input": {
            "source": source and file_names(source),
            "columns": columns,
            "notes": list(dict.fromkeys(curves.notes)),
        },
        "unit": curves.unit,
        "best_loss_epoch": curves.best("val_loss"),
        "best_accuracy_epoch": curves.best("val_accuracy"),
        "overfitting_after": best if overfitting else None,
        "untrained_epoch": next(iter(curves.after_training), None),
        "untrained_epochs": curves.untrained,
        "series": {name: _series(points) for name, points in curves.series.items()},
        "classes": _recalls(matrices),
        "matrices": [
            {
                "epoch": at,
                "labels": list(m.labels),
                "rows": "actual",
                "cells": list(map(list, cell_lists(*m.cells))),
            }
            for at, m in sorted(matrices.items())
        ],
        "test": {name: _finite(value) for name, value in (test or curves.test).items()} or None,
        "findings": [finding._asdict() for finding in findings],
    }


def per_class(matrix: ConfusionMatrix, metric: str) -> dict[Label, float | None]:
    values = find_metric(metric)(Counts.of(matrix)).tolist()
    return dict(zip(classes_among(matrix.labels), map(_finite, values), strict=False))


def _series(points: Mapping[float, float]) -> Plain:
    epochs = sorted(points)
    return {"epochs": epochs, "values": [_finite(points[at]) for at in epochs]}


def _finite(value: float) -> float | None:
    return value if isfinite(value) else None


def _recalls(matrices: Mapping[float, ConfusionMatrix]) -> list[Plain]:
    recalls: dict[Label, dict[float, float]] = {}
    names: dict[Label, str] = {}
    for at, matrix in matrices.items():
        names |= matrix.names
        for label, value in per_class(matrix, "recall").items():
            if value is not None:
                recalls.setdefault(label, {})[at] = value
    return [
        {"label": label, "name": names.get(label, str(label)), "recall": _series(points)}
        for label, points in recalls.items()
    ]
