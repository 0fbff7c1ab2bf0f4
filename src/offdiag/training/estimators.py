"""What a fitted scikit-learn-style classifier says about rows, with scores attached by class."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from offdiag.sources.classes import as_list
from offdiag.sources.containers import to_numbers
from offdiag.tally.labels import positions
from offdiag.tally.rows import ScoreKind
from offdiag.types import Array, Label


def score_kind(model: Any) -> ScoreKind | None:
    """The best kind of number that the fitted model gives for each class, if any."""
    if not hasattr(model, "classes_"):
        return None
    if hasattr(model, "predict_proba"):
        return "probabilities"
    settings = model.get_params() if hasattr(model, "get_params") else {}
    by_pairs = any(name.endswith("function_shape") and settings[name] == "ovo" for name in settings)
    if hasattr(model, "decision_function") and not (by_pairs and len(model.classes_) > 2):
        return "scores"
    return None


def score_table(model: Any, kind: ScoreKind, rows: Any, labels: Sequence[Label]) -> Array:
    """A column for each label. One that the model never saw gets the least there is."""
    method = model.predict_proba if kind == "probabilities" else model.decision_function
    own = to_numbers(method(rows), kind)
    if own.ndim == 1:  # The second of two classes against the first.
        own = np.column_stack([(kind == "probabilities") - own, own])
    least = 0 if kind == "probabilities" else np.nextafter(own.min(), -np.inf)
    table = np.full((len(own), len(labels)), least, own.dtype)
    table[:, positions(as_list(model.classes_), labels)] = own
    return table


def by_class(table: Array, labels: Sequence[Label]) -> dict[Label, Array]:
    """The columns under their labels, which no order of `classes` can then shift."""
    return dict(zip(labels, table.T, strict=True))
