"""Build the report on an evaluation."""

from collections.abc import Sequence
from dataclasses import replace
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from typing import Any

import numpy as np

from offdiag.analysis import estimates
from offdiag.analysis.calibration import calibration
from offdiag.analysis.class_groups import class_groups
from offdiag.analysis.costs import cost_summary
from offdiag.analysis.dataset import Dataset
from offdiag.analysis.findings import findings
from offdiag.analysis.pairing import is_weighted
from offdiag.analysis.segments import MOST_FULL_SEGMENTS, Segmentation, segmentations
from offdiag.analysis.thresholds import ThresholdChoice
from offdiag.analysis.weak_segments import assessments
from offdiag.core.matrix import ConfusionMatrix
from offdiag.metrics.averages import over_actual_classes
from offdiag.metrics.names import all_metrics, find_metric
from offdiag.metrics.probabilities import as_probability
from offdiag.metrics.registry import Metric
from offdiag.types import Array
from offdiag.wording import file_names

FORMAT = 1
MOST_CONFUSIONS = 1000

Plain = dict[str, Any]


def outline(dataset: Dataset) -> Plain:
    """What was read and how it is judged, without any result."""
    provenance = dataset.provenance
    mix = [{"label": label, "share": share} for label, share in (dataset.prevalence or {}).items()]
    return {
        "format": FORMAT,
        "rows": dataset.source.size,
        "labels": list(dataset.labels),
        "positive": dataset.positive,
        "threshold": dataset.threshold,
        "level": dataset.level,
        "multilabel": dataset.multilabel,
        "scores": dataset.kind,
        "input": {
            "source": provenance.source and file_names(provenance.source),
            "tuned": provenance.tuned,
            "default_decisions": provenance.default_decisions,
            "columns": dict(provenance.columns),
            "notes": list(provenance.notes),
            "ignored": provenance.ignored,
            "dropped": provenance.dropped,
            "weighted": is_weighted(dataset),
        },
        "prevalence": mix or None,
        "classes": [{"label": label, "name": dataset.name(label)} for label in dataset.classes],
    }


def summarize(dataset: Dataset, extra: Sequence[str] = ()) -> Plain:
    """`extra` names metrics to add to the default ones, or is `all`."""
    matrix = dataset.matrix
    summary: Plain = {
        **outline(dataset),
        "asked": [metric.name for metric in asked_metrics(dataset, extra)],
        "matrix": None
        if matrix is None
        else {"rows": "actual", "cells": cell_lists(*matrix.cells)},
        **measurements(dataset, extra),
        "averages": _averages(dataset),
        "confusions": [] if matrix is None else confusions(matrix, MOST_CONFUSIONS),
        "segments": [each for by in segmentations(dataset) for each in _segments(by, extra)],
        "findings": [finding._asdict() for finding in findings(dataset)],
    }
    if summary["segments"]:
        gaps = (by.gap(*watched) for by in segmentations(dataset) for watched in by.watched())
        summary["gaps"] = [gap for gap in gaps if gap]
    if matrix is not None:
        groups = dataset.remembered("class groups", lambda: class_groups(matrix)).groups
        summary["groups"] = [[dataset.labels[i] for i in group] for group in groups]
    if dataset.has_probabilities:
        summary["calibration"] = calibration(dataset).to_dict()
    if dataset.costs is not None and matrix is not None:
        summary["costs"] = cost_summary(dataset)
    return summary


def measurements(dataset: Dataset, extra: Sequence[str] = (), segment: bool = False) -> Plain:
    """The `metrics` and the `classes`. A segment's averages cover the classes that it has."""
    asked = asked_metrics(dataset, extra)
    overall = estimates.default_metrics(dataset) + [m for m in asked if m.scope != "class"]
    usual = [find_metric(name) for name in (*estimates.PER_CLASS, "roc_auc", "average_precision")]
    own = [m for m in asked if m.scope == "class"]
    if segment:
        overall = [over_actual_classes(metric) for metric in overall]
        usual += [find_metric("fpr")] * (dataset.positive is not None)
    columns = {m.name: _per_class(dataset, m) for m in estimates.applicable(dataset, usual) + own}
    return {
        "metrics": {m.name: estimates.estimate(dataset, m).to_dict() for m in overall},
        "classes": _classes(dataset, columns),
    }


def asked_metrics(dataset: Dataset, extra: Sequence[str]) -> list[Metric]:
    asked = [estimates.resolved(dataset, name) for name in extra if name != "all"]
    return asked + (estimates.applicable(dataset, all_metrics()) if "all" in extra else [])


def _per_class(dataset: Dataset, metric: Metric) -> list[Plain | None]:
    if metric.scope == "class":
        return list(estimates.class_estimates(dataset, metric).to_dicts())
    scored = set(dataset.scored)
    return [
        estimates.estimate(dataset, metric, c).to_dict() if c in scored else None
        for c in dataset.classes
    ]


def _classes(dataset: Dataset, columns: dict[str, list[Plain | None]]) -> list[Plain]:
    if dataset.sample is None:
        counted = {"support": plain_counts(dataset.supports)}
    else:
        counts = dataset.sample.counts
        outcomes = counts.actual, counts.tp, counts.fp, counts.fn, counts.tn
        counted = dict(
            zip(("support", "tp", "fp", "fn", "tn"), map(plain_counts, outcomes), strict=True)
        )
    return [
        {
            "label": label,
            "name": dataset.name(label),
            **{key: values[i] for key, values in counted.items()},
            "metrics": {name: values[i] for name, values in columns.items() if values[i]},
        }
        for i, label in enumerate(dataset.classes)
    ]


def _averages(dataset: Dataset) -> Plain:
    ways = [] if dataset.sample is None else ["micro"] * dataset.multilabel + ["macro", "weighted"]
    return {
        how: {
            name: estimates.estimate(dataset, f"{how}_{name}").to_dict()
            for name in ("precision", "recall", "f1")
        }
        for how in ways
    }


def plain_counts(counts: Array) -> list[Any]:
    """Whole numbers as integers."""
    whole = counts.dtype.kind == "f" and (counts % 1 == 0).all() and counts.max(initial=0) < 2**53
    return list((counts.astype(np.int64) if whole else counts).tolist())


def cell_lists(actual: Array, predicted: Array, counts: Array) -> list[list[Any]]:
    shared = np.arange(max(actual.max(initial=0), predicted.max(initial=0)) + 1).astype(object)
    return list(
        map(list, zip(shared[actual], shared[predicted], plain_counts(counts), strict=True))
    )


def confusions(matrix: ConfusionMatrix, most: int | None) -> list[Plain]:
    """The largest first, each with its share of the actual class."""
    actual, predicted, counts = matrix.cells
    wrong = (actual != predicted).nonzero()[0]
    top = wrong[(-counts[wrong]).argsort(kind="stable")[:most]]
    shares = counts[top] / np.bincount(actual, counts)[actual[top]]
    return [
        {"actual": matrix.labels[a], "predicted": matrix.labels[p], "count": count, "share": share}
        for (a, p, count), share in zip(
            cell_lists(actual[top], predicted[top], counts[top]), shares.tolist(), strict=True
        )
    ]


def _segments(by: Segmentation, extra: Sequence[str]) -> list[Plain]:
    """The weak and the worst first. Very many get only what comes for all of them at once."""
    if len(by.sizes) <= MOST_FULL_SEGMENTS or not by.watched():
        # Each part is measured as a copy, so that its draws are freed before the next one's.
        measured = [measurements(replace(part), extra, segment=True) for part in by.parts()]
    else:
        measured = _brief_measurements(by)
    weak, order, expected = assessments(by.dataset)[by.name]
    sizes = by.sizes.tolist()
    return [
        {
            "by": by.name,
            "value": by.column.values[at],
            "rows": sizes[at],
            "weak": at in weak,
            **({"weak_in": weak[at].metric} if at in weak else {}),
            **({} if expected is None else {"expected_accuracy": _finite(expected[at])}),
            **measured[at],
        }
        for at in order
    ]


def _finite(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None


def _brief_measurements(by: Segmentation) -> list[Plain]:
    dataset, (overall, _) = by.dataset, by.watched()[0]
    entries: list[Plain] = [
        {"metrics": {overall: each}, "classes": []} for each in by.proportions(overall).to_dicts()
    ]
    for position, label in enumerate(dataset.classes):
        counts = by.counts[position]
        is_positive = label == dataset.positive
        names = ("precision", "recall", "specificity", "fpr") if is_positive else ("recall",)
        present = ((counts.actual > 0) | (label == dataset.positive)).nonzero()[0]
        columns = [by.proportions(name, position).taken(present).to_dicts() for name in names]
        outcomes = (
            plain_counts(part[present])
            for part in (counts.actual, counts.tp, counts.fp, counts.fn, counts.tn)
        )
        name = dataset.name(label)
        for at, support, tp, fp, fn, tn, *found in zip(
            present.tolist(), *outcomes, *columns, strict=True
        ):
            counted = {"support": support, "tp": tp, "fp": fp, "fn": fn, "tn": tn}
            metrics = dict(zip(names, found, strict=True))
            entries[at]["classes"].append(
                {"label": label, "name": name, **counted, "metrics": metrics}
            )
    return entries


def change_summary(before: Dataset, after: Dataset) -> Plain:
    """The errors of each type that the earlier decisions made."""
    if before.sample is None or after.positive is None:
        return {}
    counts = before.sample.counts[before.position(after.positive)]
    return {
        "before": {"threshold": before.threshold, "fp": float(counts.fp), "fn": float(counts.fn)}
    }


def choice_summary(choice: ThresholdChoice, dataset: Dataset) -> Plain:
    written = [shortest(dataset, at) for at in (choice.threshold, *choice.near_best)]
    described = {
        "goal": str(choice.goal),
        "objective": choice.objective,
        "limits": choice.limits,
        "shortest": written[0],
        "near_best": written[1:],
    }
    if dataset.kind == "logits":
        described["probability"] = float(as_probability(np.asarray(choice.threshold), "logits"))
    counted = [choice.objective, *choice.limits]
    return {
        "choice": described,
        "findings": [each._asdict() for each in (*choice.findings(), *findings(dataset))],
        "held_out": choice.held_out and measurements(choice.held_out, counted),
    }


def shortest(dataset: Dataset, threshold: float) -> float:
    """The number with the fewest digits, from three, that flags the same rows."""
    assert dataset.positive is not None
    ranking = dataset.ranking(dataset.positive)
    flagged = np.array(ranking.flagged(np.array([threshold])))
    for digits in range(3, 18):
        rounding = ROUND_FLOOR if flagged.any() else ROUND_CEILING
        rounded = float(Context(digits, rounding).create_decimal(repr(threshold)))
        with np.errstate(over="ignore"):
            if np.array_equal(ranking.flagged(np.array([rounded])), flagged):
                return rounded
    return threshold
