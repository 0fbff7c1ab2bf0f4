"""The rows that the model got wrong, and those where the label is more likely wrong."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from offdiag.analysis.dataset import Dataset
from offdiag.core.labels import find_label
from offdiag.core.rows import Rows
from offdiag.errors import InputError, any_of, option
from offdiag.io.columns import resolve
from offdiag.metrics.probabilities import actual_columns, as_probability
from offdiag.types import Array


@dataclass(frozen=True)
class Selection:
    """Some rows, in the order in which to look at them."""

    dataset: Dataset
    rows: Rows
    numbers: dict[str, Array]
    """What ranks them, such as the confidence, by name."""
    sampled_from: int | None = None
    """How many such rows there are, if these are only the most confident of them."""
    numbered: bool = True
    """Whether the rows have positions in the input. An engine's do not."""

    @property
    def total(self) -> int:
        return self.sampled_from or len(self.rows)

    @property
    def positions(self) -> list[int]:
        if not self.numbered:
            raise InputError(f"An engine's rows have no positions. Name them with {option('ids')}.")
        return list(self.rows.positions.tolist())

    def first(self, count: int | None) -> "Selection":
        if count is None or count >= len(self.rows):
            return self
        numbers = {name: values[:count] for name, values in self.numbers.items()}
        return replace(self, rows=self.rows.take(np.arange(count)), numbers=numbers)

    def columns(self, show: list[Any] | None = None) -> dict[str, list[Any]]:
        """As plain values. `show` chooses among the input's other columns; by default, all."""
        rows = self.rows
        assert rows.predicted is not None
        own: dict[str, list[Any]] = {"row": self.positions} if self.numbered else {}
        if rows.ids is not None:
            own["id"] = rows.ids.tolist()
        own["actual"], own["predicted"] = self._labels(rows.actual), self._labels(rows.predicted)
        own |= {name: values.tolist() for name, values in self.numbers.items()}
        if rows.weights is not None:
            own["weight"] = rows.weights.tolist()
        names = other_columns(self.dataset, rows, show)
        records = rows.details.records(rows.positions, names) if rows.details and names else []
        for name in names:
            own[f"{name} (input)" if name in own else name] = [record[name] for record in records]
        return own

    def _labels(self, codes: Array) -> list[Any]:
        labels = self.rows.labels
        if self.rows.multilabel:
            return [[labels[i] for i in row.nonzero()[0]] for row in codes.T]
        return [labels[code] for code in codes.tolist()]


def other_columns(dataset: Dataset, rows: Rows, show: list[Any] | None) -> list[str]:
    available = rows.details.columns if rows.details else []
    if show and not available:
        raise InputError(f"{option('show')} names columns of {option('data')}, and there are none.")
    if show is not None:
        return resolve(show, available, dataset.provenance.source or "the data")
    return [name for name in available if name not in dataset.provenance.used]


def mistakes(dataset: Dataset, actual: object = None, predicted: object = None) -> Selection:
    """The misclassified rows, the most confident first. Naming a cell also lists a right one."""
    picked = dataset.pick(
        "Listing mistakes", lambda rows: _in_cell(dataset, _decided(rows), actual, predicted)
    )
    ranked = most_confident_first(dataset, picked.rows)
    return replace(ranked, sampled_from=picked.total, numbered=picked.numbered)


def _in_cell(dataset: Dataset, rows: Rows, actual: object, predicted: object) -> Array:
    assert rows.predicted is not None
    cell = [
        key if key is None else find_label(key, rows.labels, dataset.names)
        for key in (actual, predicted)
    ]
    if rows.multilabel:
        missed, claimed = rows.actual & ~rows.predicted, rows.predicted & ~rows.actual
        chosen, tests = (missed | claimed).any(axis=0), [missed.__getitem__, claimed.__getitem__]
    else:
        chosen, tests = rows.actual != rows.predicted, [rows.actual.__eq__, rows.predicted.__eq__]
        if cell[0] is not None and cell[0] == cell[1]:
            chosen = ~chosen
    for position, test in zip(cell, tests, strict=True):
        if position is not None:
            chosen &= test(position)
    return np.asarray(chosen)


def most_confident_first(dataset: Dataset, rows: Rows) -> Selection:
    if rows.scores is None or not len(rows):
        return Selection(dataset, rows, {})
    sureness, name, shown = _sureness(rows)
    order = (-sureness).argsort(kind="stable")
    return Selection(dataset, rows.take(order), {name: shown[order]})


def suspect_labels(dataset: Dataset) -> Selection:
    """Rows that the model gives to another class as surely as it usually gives that class's own.

    This is the test of confident learning (Northcutt, Jiang and Chuang, 2021). Other mistakes
    follow. Within each kind, those that leave the label the least probability come first.
    """
    rows = _decided(dataset.each_row("Finding label errors"))
    if rows.scores is None or rows.scores.kind == "scores" or rows.multilabel:
        kinds = any_of("probabilities", "logits", "confidence")
        raise InputError(f"Finding label errors needs one label a row, with {kinds}.")
    assert rows.predicted is not None
    confidence, wrong = stated_probability(rows, rows.predicted), rows.actual != rows.predicted
    if rows.scores.kind == "confidence":
        own, counted = np.where(wrong, 1 - confidence, confidence), ~wrong
    else:
        own, counted = stated_probability(rows, rows.actual), np.ones(len(rows), bool)
    sums, sizes = (np.bincount(rows.actual, counted * w, len(rows.labels)) for w in (own, 1.0))
    usual = sums / sizes.clip(1)
    at = wrong.nonzero()[0]
    likely = confidence[at] >= usual[rows.predicted[at]]
    order = np.lexsort((own[at] - confidence[at], ~likely))
    numbers = {"confidence": confidence[at], "likely": likely}
    if rows.scores.kind != "confidence":
        numbers["label_probability"] = own[at]
    return Selection(dataset, rows.take(at[order]), {k: v[order] for k, v in numbers.items()})


def stated_probability(rows: Rows, classes: Array | None) -> Array:
    """The probability that each row gives to the class at its position in `classes`."""
    assert rows.scores is not None and classes is not None
    return as_probability(_score_for(rows, classes), rows.scores.kind)


def _score_for(rows: Rows, classes: Array) -> Array:
    scores = rows.scores
    assert scores is not None
    if scores.kind == "confidence":
        return np.asarray(scores.columns[0])
    if len(scores.classes) > 1:
        columns = actual_columns(Rows(rows.labels, classes, scores=scores))
        return np.asarray(scores.columns[columns, np.arange(len(rows))])
    own, is_scored = scores.columns[0], classes == rows.labels.index(scores.classes[0])
    return np.asarray(np.where(is_scored, own, (scores.kind == "probabilities") - own))


def _sureness(rows: Rows) -> tuple[Array, str, Array]:
    """What orders the rows, and the name and values of the number to show for it."""
    scores = rows.scores
    assert scores is not None and rows.predicted is not None
    if rows.multilabel:
        signed = np.where(
            rows.predicted, scores.columns, (scores.kind == "probabilities") - scores.columns
        )
        sureness = np.where(rows.actual != rows.predicted, signed, -np.inf).max(axis=0)
    else:
        sureness = _score_for(rows, rows.predicted)
    if scores.kind != "scores":
        return sureness, "confidence", as_probability(sureness, scores.kind)
    if len(scores.classes) > 1:
        return sureness, "score", sureness
    # Plain scores have no middle, so a mistake is as sure as it is far from the other side.
    own, flagged = scores.columns[0], rows.predicted == rows.labels.index(scores.classes[0])
    edge = own[flagged].min() if flagged.any() else own.max()
    return np.abs(own - edge), "score", own


def _decided(rows: Rows) -> Rows:
    if rows.predicted is None:
        raise InputError(f"Plain scores make no mistakes until you pass {option('threshold')}.")
    return rows
