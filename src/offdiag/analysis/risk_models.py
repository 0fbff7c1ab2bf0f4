"""Scores that nobody has turned into decisions are judged by their ranking and calibration.

A cut at 0.5, or the argmax, is only there so that a matrix can be shown. For a rare outcome it
flags next to nothing, however good the model is.
"""

from collections.abc import Sequence

import numpy as np

from offdiag.analysis.dataset import Dataset
from offdiag.analysis.estimates import estimate

FLATTERY = 0.1  # Accuracy misleads once it exceeds balanced accuracy by this much.


def is_uncut(dataset: Dataset) -> bool:
    """Whether binary or multi-label scores still await a threshold of the user's choice."""
    undecided = dataset.provenance.default_decisions or ranking_comes_first([dataset])
    return undecided and (len(dataset.classes) <= 2 or dataset.multilabel)


def is_risk_model(dataset: Dataset) -> bool:
    """Whether the default decisions say little: no threshold was chosen, or the argmax misleads."""
    if is_uncut(dataset):
        return True
    if not ranking_comes_first([dataset]):
        return False
    if dataset.sample is None:
        return True
    counts = dataset.sample.counts.classes
    accuracy, baseline, balanced = (
        estimate(dataset, name) for name in ("accuracy", "baseline_accuracy", "balanced_accuracy")
    )
    unpredicted = np.mean(counts.predicted[counts.actual > 0] == 0)
    return bool(accuracy.low <= baseline.value or max(accuracy - balanced, unpredicted) >= FLATTERY)


def ranking_comes_first(models: Sequence[Dataset]) -> bool:
    """Whether to judge by ROC AUC: every model has one, and some lack decisions of the user's."""
    ranked = all(model.scored or "roc_auc" in model.stated for model in models)
    return ranked and any(
        model.provenance.default_decisions or not model.sample for model in models
    )
