"""The cost of other decisions than the model's: constant ones, and the cheapest for each row."""

from dataclasses import replace

import numpy as np

from offdiag.analysis.dataset import Dataset
from offdiag.core.labels import positions
from offdiag.core.rows import Rows
from offdiag.kernels.codes import code_type
from offdiag.metrics.counts import Counts
from offdiag.metrics.overall import cost
from offdiag.metrics.probabilities import as_probability
from offdiag.types import Array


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


def minimum_expected_cost(dataset: Dataset) -> float | None:
    """The cost per row of deciding each by its lowest expected cost, if that can be told."""
    cheapest = cheapest_decisions(dataset)
    if cheapest is None or cheapest.matrix is None:
        return None
    return float(cost(Counts.of(cheapest.matrix), costs=dataset.costs))
