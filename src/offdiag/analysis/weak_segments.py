"""Which segments the model serves worse than the other rows, comparing like with like.

Every test is within the actual class, so another mix of classes is never a weakness.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from offdiag.analysis.dataset import MOST_FULL_SEGMENTS, Dataset
from offdiag.analysis.estimates import estimate
from offdiag.analysis.miscalibration import excess_events
from offdiag.analysis.risk_models import is_uncut
from offdiag.analysis.segments import Segmentation, segmentations
from offdiag.stats.intervals import two_sided_p
from offdiag.types import Array, Label

CLEAR_ODDS = 1.1  # With enough rows any gap is significant. A weakness has a tenth higher odds.
MOST_CLASSES_ALONE = 20  # With more, a class has too few rows in a segment to be tested alone.
FEWEST_TO_RANK = 5  # Of each side, since DeLong's variance fails with fewer.


class Weakness(NamedTuple):
    """A metric on which a segment is clearly worse: its `value` there, and in the `rest`.

    For accuracy, `rest` is what the other rows would get at this segment's mix of classes.
    """

    p: float
    metric: str
    label: Label | None
    value: float
    rest: float


@dataclass(frozen=True)
class _Test:
    """One figure of every segment against the others'. `p` is 1 where a segment is no worse."""

    metric: str
    label: Label | None
    value: Array
    rest: Array
    p: Array
    tried: int = 1
    """How many tests share the risk of one."""


class Assessment(NamedTuple):
    """A column's `weak` segments by position, and an `order` of all with the worst first."""

    weak: dict[int, Weakness]
    order: list[int]
    expected_accuracy: Array | None


def assessments(dataset: Dataset) -> dict[str, Assessment]:
    """The weak segments of each column, with Bonferroni's correction over all their tests."""

    def assess() -> dict[str, Assessment]:
        tests = {by.name: list(_tests(by)) for by in segmentations(dataset)}
        tried = sum(len(test.p) / test.tried for column in tests.values() for test in column)
        return {
            name: _assessed(column_tests, tried, 1 - dataset.level)
            for name, column_tests in tests.items()
        }

    return dataset.remembered("assessments", assess)


def _assessed(tests: list[_Test], tried: float, risk: float) -> Assessment:
    weak: dict[int, Weakness] = {}
    for test in tests:
        adjusted = test.p * tried * test.tried
        for at in ((adjusted < risk) & _is_material(test)).nonzero()[0].tolist():
            weakness = Weakness(
                adjusted[at], test.metric, test.label, test.value[at], test.rest[at]
            )
            weak[at] = min(weak.get(at, weakness), weakness, key=lambda entry: entry.p)
    lead = tests[0]
    p = [weak[at].p if at in weak else 1 for at in range(len(lead.p))]
    order = np.lexsort(np.array([lead.value, (lead.value - lead.rest).round(12), p])).tolist()
    expected = next((test.rest for test in tests if test.metric == "accuracy"), None)
    return Assessment(weak, order, expected)


def _is_material(test: _Test) -> Array:
    """Whether each segment's odds differ from the others' by enough to matter."""
    with np.errstate(all="ignore"):
        ratio = test.value * (1 - test.rest) / (test.rest * (1 - test.value))
        return np.asarray(np.fmax(ratio, 1 / ratio) >= CLEAR_ODDS)


def _tests(by: Segmentation) -> Iterator[_Test]:
    """The tests of a column's segments. The first one also sets their order."""
    dataset = by.dataset
    uncut = is_uncut(dataset) and len(by.sizes) <= MOST_FULL_SEGMENTS and bool(dataset.scored)
    parts = list(by.parts()) if uncut or dataset.sample is None else []
    if parts:
        yield _ranking_test(parts)
    if dataset.sample is None:
        return
    mistakes = _mistake_tests(by)
    if not parts:
        yield from mistakes
    elif dataset.has_probabilities:
        yield from (_require_bias(test, parts) for test in mistakes if test.label is not None)


def _mistake_tests(by: Segmentation) -> Iterator[_Test]:
    """A test of all mistakes together, and then one of each class's."""
    dataset = by.dataset
    positives, negatives = _Strata(by, "recall"), _Strata(by, "specificity")
    if dataset.multilabel:
        yield _pooled(by, "label_accuracy", [positives, negatives])
    else:
        yield _pooled(by, "accuracy", [positives])
    classes = dataset.classes
    if len(classes) > MOST_CLASSES_ALONE:
        return
    tried = max(len(classes) // 2, 1)
    for at, label in enumerate(classes):
        if len(classes) == 2 and not dataset.multilabel and dataset.positive not in (None, label):
            yield positives.test(at, "fpr", dataset.positive, tried)
        else:
            yield positives.test(at, "recall", label, tried)
        if dataset.multilabel:
            yield negatives.test(at, "fpr", label, tried)


class _Strata:
    """The positives or the negatives of each class, as (classes, segments)."""

    def __init__(self, by: Segmentation, metric: str) -> None:
        self._by, self._metric = by, metric

    def weights(self) -> tuple[Array, Array]:
        """The weight of the right rows, and of all."""
        counts = self._by.counts
        if self._metric == "recall":
            return counts.tp, counts.actual
        return counts.tn, counts.tn + counts.fp

    def independent(self) -> tuple[Array, Array]:
        """The right rows and all rows, in units of equal, independent rows."""
        (right, total), squares = self.weights(), self._by.squares
        if squares is None:
            return right, total
        # Kish's count of each stratum, which holds if weights have nothing to do with being right.
        squared = squares.actual if self._metric == "recall" else squares.tn + squares.fp
        scale = total / np.where(squared > 0, squared, np.inf)
        return right * scale, total * scale

    def test(self, at: int, metric: str, label: Label | None, tried: int) -> _Test:
        """Test the class at this position in each segment against the other segments."""
        right, total = (part[at] for part in self.weights())
        with np.errstate(all="ignore"):
            value, rest = right / total, _others(right) / _others(total)
        p = self._by.p_values(self._metric, at)
        value, rest = (1 - value, 1 - rest) if metric == "fpr" else (value, rest)
        return _Test(metric, label, value, rest, p, tried)


def _pooled(by: Segmentation, metric: str, strata: list[_Strata]) -> _Test:
    """Test each segment's mistakes against those that its classes have elsewhere.

    The excess and its variance are Mantel and Haenszel's (1959). The normal tail is too light for a
    few expected mistakes, so the excess is judged by the deviance of a Poisson count instead.
    """
    right, total = np.concatenate([stratum.weights() for stratum in strata], axis=1)
    with np.errstate(all="ignore"):
        value = right.sum(axis=0) / total.sum(axis=0)
        # A class that occurs nowhere else has nothing to fall short of.
        usual = np.where(_others(total) > 0, _others(right) / _others(total) * total, right)
        rest = usual.sum(axis=0) / total.sum(axis=0)
        right, total = np.concatenate([stratum.independent() for stratum in strata], axis=1)
        rows = total.sum(axis=1, keepdims=True)
        rate = right.sum(axis=1, keepdims=True) / rows
        effect = by.design_effects("micro_f1" if by.dataset.multilabel else "accuracy", None)
        excess = np.nansum(total * rate - right, axis=0) / effect - 0.5
        variance = np.nansum(total * (1 - total / rows) * rate * (1 - rate), axis=0) / effect
        deviance = 2 * ((variance + excess) * np.log1p(excess / variance) - excess)
    p = _p_values(np.where((excess > 0) & (variance > 0), np.sqrt(deviance.clip(0)), 0))
    return _Test(metric, None, value, rest, p)


def _ranking_test(parts: list[Dataset]) -> _Test:
    """Each segment's ROC AUC against the mean of the others' own.

    The area of all rows would be no yardstick, since it also gains from telling segments apart.
    """
    areas = [estimate(part, "roc_auc") for part in parts]
    value = np.array([area.value for area in areas])
    variance = np.array([(area.se or 0) ** 2 for area in areas])
    rows = np.array([_rarer_side(part) for part in parts])
    weight = np.where((rows >= FEWEST_TO_RANK) & ~np.isnan(value), rows, 0)
    with np.errstate(all="ignore"):
        rest = _others(np.nan_to_num(value) * weight) / _others(weight)
        spread = _others(variance * weight**2)
        rest_variance = spread / _others(weight) ** 2
        # A few rows can show too little spread, so take no less than the others' rows have.
        usual = spread / _others(weight) / rows
        z = (rest - value) / np.sqrt(np.fmax(variance, usual) + rest_variance)
    return _Test("roc_auc", None, value, rest, _p_values(np.where((weight > 0) & (z > 0), z, 0)))


def _rarer_side(part: Dataset) -> float:
    """The rows that the area rests on: of each scored class, it or the rest, whichever is rarer."""
    rankings = map(part.ranking, part.scored)
    return sum(min(r.positives.effective_rows, r.negatives.effective_rows) for r in rankings)


def _require_bias(test: _Test, parts: list[Dataset]) -> _Test:
    """The test, with a segment counted as worse only if its probabilities are biased too.

    This is for a default threshold. A model that rightly gives a segment lower risks flags less of
    it, and is none the worse.
    """
    p = test.p.copy()
    for at in (p < 1).nonzero()[0].tolist():
        part, label = parts[at], test.label
        assert part.kind is not None and label is not None
        is_scored = label in part.scored
        z = excess_events(part.ranking(label if is_scored else part.scored[0]), part.kind)
        # Misses of the scored class point to too many events, and false alarms to too few.
        bias = z if (test.metric == "recall") == is_scored else -z
        p[at] = max(p[at], two_sided_p(max(bias, 0)))
    return replace(test, p=p)


def _others(values: Array) -> Array:
    """For each segment, the sum over the other ones."""
    return np.asarray((values.sum(axis=-1, keepdims=True) - values).clip(0))


def _p_values(z: Array) -> Array:
    return np.array([two_sided_p(score) for score in z.tolist()])
