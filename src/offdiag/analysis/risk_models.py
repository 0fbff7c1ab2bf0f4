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
    """Whether the scores await a threshold: they are of two classes, or of sets of labels."""
    return _is_undecided(dataset) and (len(dataset.classes) <= 2 or dataset.multilabel)


def is_risk_model(dataset: Dataset) -> bool:
    """Whether the default decisions say little: the scores are uncut, or the argmax misleads."""
    if is_uncut(dataset) or not _is_undecided(dataset):
        return _is_undecided(dataset)
    if dataset.sample is None:
        return True
    counts = dataset.sample.counts.classes
    accuracy, baseline, balanced = (
        estimate(dataset, name) for name in ("accuracy", "baseline_accuracy", "balanced_accuracy")
    )
    ignored = np.mean(counts.predicted[counts.actual > 0] == 0)
    return bool(accuracy.low <= baseline.value or max(accuracy - balanced, ignored) >= FLATTERY)


def ranking_comes_first(models: Sequence[Dataset]) -> bool:
    """Whether all have a ranking, and one has decisions that its user did not make."""
    ranked = all(model.scored or "roc_auc" in model.stated for model in models)
    return ranked and any(
        model.provenance.default_decisions or not model.sample for model in models
    )


def _is_undecided(dataset: Dataset) -> bool:
    return ranking_comes_first([dataset])
