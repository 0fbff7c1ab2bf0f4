"""The evaluation of out-of-fold predictions."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from offdiag.analysis import estimates
from offdiag.analysis.dataset import Dataset
from offdiag.api.evaluation import Evaluation
from offdiag.core.labels import match_label
from offdiag.core.rows import ScoreKind
from offdiag.errors import InputError, option
from offdiag.metrics.names import find_metric
from offdiag.metrics.registry import Metric
from offdiag.report.build import Plain, asked_metrics
from offdiag.stats.estimate import ByClass, Estimate
from offdiag.training.fold_findings import fold_findings, spread
from offdiag.types import Array, Label

BY_FOLD = ("accuracy", "balanced_accuracy", "macro_f1", "roc_auc")
AREAS = [
    how + area for area in ("roc_auc", "average_precision") for how in ("", "macro_", "weighted_")
]


@dataclass(frozen=True)
class Folds:
    """What the fits showed beside their predictions. The lists have an item for each fold."""

    of_row: Array
    commonest: list[Label]
    """The commonest class of the training rows."""
    samples: list[Array]
    """Some of the training rows."""
    right_in_sample: list[Array]
    untrained: list[Label]
    """The classes that a fold tested without having trained on them."""


class Outputs(NamedTuple):
    """What the models gave for each row of the input."""

    predicted: Array
    kind: ScoreKind | None
    scores: dict[Label, Array] | None


class CrossValidated(Evaluation):
    """An evaluation whose areas are means over folds, since different fits' scores do not pool."""

    def __init__(self, ev: Evaluation, folds: Folds, outputs: Outputs) -> None:
        vars(self).update(vars(ev))
        self._folds, self._outputs = folds, outputs
        self._as_fitted = ev.threshold is None and ev._dataset.prevalence is None
        self._settle()

    @property
    def predicted(self) -> Array:
        """For each row of the input, its out-of-fold prediction, at the threshold if one is set."""
        if self.threshold is None:
            return self._outputs.predicted.copy()
        rows = self._dataset.each_row("Predictions")
        if len(rows) < rows.input_length:
            raise InputError(
                "Rows that were left out have no prediction at a threshold. Apply it to scores."
            )
        mixed = len(set(map(type, rows.labels))) > 1  # As 3 and "not 3".
        return np.array(rows.labels, object if mixed else None)[rows.predicted]

    @property
    def scores(self) -> Array:
        """For each row of the input, a probability or else a score for each of `labels`."""
        columns = self._outputs.scores
        if columns is None:
            raise InputError("The model gives no score for each class. Use predicted.")
        if not set(self.labels) <= set(columns):
            raise InputError(
                "The model has no scores for some of this result's labels. Take them from one "
                f"without other {option('classes')}, or a threshold for one class against the rest."
            )
        return np.column_stack([columns[label] for label in self.labels])

    @property
    def probabilities(self) -> Array:
        """`scores`, if they are probabilities."""
        if self._outputs.kind != "probabilities":
            raise InputError("The model has no predict_proba. Use scores or predicted.")
        return self.scores

    @property
    def fold(self) -> Array:
        """For each row of the input, the fold that tested it, counting from 0."""
        return self._folds.of_row.copy()

    @property
    def folds(self) -> list[Evaluation]:
        """Each fold's own evaluation."""
        return [Evaluation(part) for part in self._parts]

    @property
    def dummy(self) -> Evaluation:
        """The evaluation of always guessing the commonest class of each fold's training rows."""
        rows = self._dataset.each_row("A dummy")
        # After one class is set against the others, those are all the first label.
        guesses = np.array([match_label(c, rows.labels) or 0 for c in self._folds.commonest])
        predicted = guesses[self._folds.of_row[rows.positions]].astype(rows.actual.dtype)
        guessed = replace(rows, predicted=predicted, scores=None)
        return Evaluation(self._dataset.of(guessed, threshold=None))

    def metric(
        self, name: str, label: object = None, *, level: float | None = None, **parameters: Any
    ) -> Estimate:
        metric = find_metric(name)
        if metric.scope != "ranking":
            return super().metric(name, label, level=level, **parameters)
        own = self._dataset.label(label)
        parts = self._parts if level is None else [replace(p, level=level) for p in self._parts]
        return _mean_over(parts, metric.given(**parameters), own)

    def per_class(self, name: str, **parameters: Any) -> ByClass:
        usual = super().per_class(name, **parameters)
        if find_metric(name).scope != "ranking":
            return usual
        return ByClass(((c, self.metric(name, c, **parameters)) for c in self.labels), usual.names)

    def with_metrics(self, *names: str) -> Self:
        changed = super().with_metrics(*names)
        changed._settle()
        return changed

    def _changed(self, dataset: Dataset, before: Dataset | None = None, choice: Any = None) -> Self:
        changed = super()._changed(dataset, before, choice)
        changed._as_fitted &= dataset.threshold is None and dataset.prevalence is None
        changed._settle()
        return changed

    def _settle(self) -> None:
        """Divide the rows by fold, and put the folds' mean areas in place of the pooled ones."""
        dataset = self._dataset
        rows = dataset.each_row("Cross-validation")
        fold = self._folds.of_row[rows.positions]
        self._parts = [dataset.of(rows.take(np.flatnonzero(fold == k))) for k in np.unique(fold)]
        usual = [find_metric(name) for name in AREAS if dataset.scored]
        known = {
            metric.name + ("" if label is None else f"[{label}]"): _mean_over(
                self._parts, metric, label
            )
            for metric in (*usual, *asked_metrics(dataset, self._asked))
            if metric.scope == "ranking"
            for label in (None, *(() if metric.average else dataset.scored))
        }
        self._dataset = replace(dataset, known=known)

    def _summarize(self) -> Plain:
        summary = super()._summarize()
        names = [name for name in BY_FOLD if name in summary["metrics"]]
        each = [
            {"rows": ev.rows, **{name: ev.metric(name).to_dict()["value"] for name in names}}
            for ev in self.folds
        ]
        summary["cross_validation"] = about = {
            "folds": each,
            "spread": {name: spread([fold[name] for fold in each]) for name in names},
            "training_accuracy": self._training_accuracy(),
            "dummy_accuracy": self.dummy.accuracy.value,
            "untrained": self._folds.untrained,
        }
        summary["input"]["notes"].append(f"out-of-fold predictions from {len(each):,} folds")
        summary["findings"] += [found._asdict() for found in fold_findings(summary, about)]
        return summary

    def _training_accuracy(self) -> float | None:
        """On rows that the models were fitted to, if they are still judged as they decided."""
        if not self._as_fitted:
            return None
        rows = self._dataset.each_row("Cross-validation")
        mass = np.bincount(rows.positions, rows.mass, rows.input_length)
        mass = mass[np.concatenate(self._folds.samples)]
        right = np.concatenate(self._folds.right_in_sample)
        return float(mass @ right / mass.sum()) if mass.any() else None


def _mean_over(parts: list[Dataset], metric: Metric, label: Label | None) -> Estimate:
    """The folds' mean. The distances to their intervals' ends add as independent errors do."""
    each = []
    for part in parts:  # A fold of one class ranks nothing, though its precision would be 1.
        ranked = estimates.estimate(part, "roc_auc", label)
        each.append(estimates.estimate(part, metric, label) if ranked.defined else ranked)
    defined = [found for found in each if found.defined]
    if not defined:
        return Estimate.undefined(f"in each fold, {each[0].reason}")
    values, lows, highs = np.array([(found.value, found.low, found.high) for found in defined]).T
    below, above = (float(np.linalg.norm(ends - values)) / len(values) for ends in (lows, highs))
    mean, lacking = float(values.mean()), len(each) - len(defined)
    note = "mean over folds" + (f", without {lacking:,} where it is undefined" if lacking else "")
    return Estimate(mean, mean - below, mean + above, "the folds' intervals combined", note=note)
