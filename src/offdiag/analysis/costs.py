"""What the errors cost, and what other decisions would."""

from dataclasses import replace
from typing import Any

import numpy as np

from offdiag.analysis.dataset import Dataset
from offdiag.core.labels import positions
from offdiag.core.rows import Rows
from offdiag.kernels.codes import code_type
from offdiag.metrics.counts import Counts
from offdiag.metrics.overall import cost
from offdiag.metrics.probabilities import as_probability
from offdiag.types import Array

LISTED = 10


def constant_costs(dataset: Dataset) -> Array:
    """The cost per row of always predicting each class."""
    assert dataset.sample is not None and dataset.costs is not None
    actual = dataset.sample.counts.actual
    return np.asarray(actual @ dataset.costs[:, : len(dataset.classes)] / actual.sum())


def cheapest_decisions(dataset: Dataset) -> Rows | None:
    """The rows, each given the class of the lowest expected cost under its own probabilities."""
    rows, costs = dataset.rows, dataset.costs
    if rows is None or rows.scores is None or costs is None or dataset.prevalence is not None:
        return None
    if rows.scores.kind not in ("probabilities", "logits"):
        return None
    stated = as_probability(rows.scores.columns, rows.scores.kind)
    scored, classes = positions(rows.scores.classes, rows.labels), len(dataset.classes)
    if len(scored) == 1:
        stated, scored = np.vstack([stated, 1 - stated]), np.append(scored, 1 - scored)
    decided = (stated.T @ costs[scored, :classes]).argmin(axis=1)
    return replace(rows, predicted=decided.astype(code_type(classes)))


def cost_summary(dataset: Dataset) -> dict[str, Any]:
    matrix, costs, labels = dataset.matrix, dataset.costs, dataset.labels
    assert matrix is not None and costs is not None
    actual, predicted, counts = matrix.cells
    totals = counts * costs[actual, predicted]
    wrong = ((actual != predicted) & (totals > 0)).nonzero()[0]
    worst = wrong[(-totals[wrong]).argsort(kind="stable")[:LISTED]]
    always = constant_costs(dataset)
    summary = {
        "confusions": [
            {
                "actual": labels[actual[i]],
                "predicted": labels[predicted[i]],
                "count": counts[i].item(),
                "cost": float(totals[i]),
                "share": float(totals[i] / totals[wrong].sum()),
            }
            for i in worst
        ],
        "always": [
            {"predicted": c, "cost": float(v)} for c, v in zip(labels, always, strict=False)
        ],
    }
    if (cheapest := cheapest_decisions(dataset)) is not None and cheapest.matrix is not None:
        return {**summary, "minimum_expected": float(cost(Counts.of(cheapest.matrix), costs=costs))}
    return summary
