"""Which of several models is better, and how sure that is."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from math import ceil, floor, inf, log10
from typing import NamedTuple

import numpy as np

from offdiag.analysis.calibration import calibrated_class
from offdiag.analysis.conditions import parse_condition
from offdiag.analysis.dataset import Dataset
from offdiag.analysis.differences import difference
from offdiag.analysis.estimates import FROM_SCORES, applicable, default_metrics, estimate, resolved
from offdiag.analysis.findings import Finding
from offdiag.analysis.pairing import paired_segments
from offdiag.analysis.risk_models import is_risk_model, is_uncut, ranking_comes_first
from offdiag.errors import InputError, option
from offdiag.metrics.registry import Metric, find_metric, over_actual_classes
from offdiag.stats.estimate import Estimate, revised
from offdiag.stats.intervals import holm, quantile
from offdiag.types import Label
from offdiag.wording import listing, p_value, signed

POWER = 0.8  # The usual aim when a study is sized (Cohen, 1988).
MOST_COMPARED_SEGMENTS = 1000  # Each takes its own paired test.
# The first that all the models have decides.
DECIDING = ("cost", "accuracy", "macro_f1", "roc_auc")


class Subject(NamedTuple):
    """A metric, perhaps of one class."""

    metric: Metric
    label: Label | None = None

    @property
    def name(self) -> str:
        return self.metric.name + ("" if self.label is None else f"[{self.label}]")

    @property
    def title(self) -> str:
        return self.metric.title + ("" if self.label is None else f" of {self.label}")


class SegmentChange(NamedTuple):
    """Both models' values of a metric where `column` has `value`, and the paired difference."""

    column: str
    value: Label | None
    rows: int
    old: Estimate
    new: Estimate
    change: Estimate


@dataclass(frozen=True)
class Pair:
    """A later model against an earlier one. With more pairs, p-values have Holm's correction."""

    names: tuple[str, str]
    old: Dataset
    new: Dataset
    subjects: list[Subject]
    candidates: list[Subject]
    """The metrics that may decide. Each but the last does so only if it differs clearly."""
    differences: dict[str, Estimate]

    @property
    def deciding(self) -> Subject:
        """The metric that the verdict rests on."""
        *firsts, last = self.candidates
        for subject in firsts:
            favoured = self._favoured(subject, tried=1)
            # Where both favour one model, the last is the figure that people know.
            if favoured and favoured != self._favoured(last, len(self.candidates)):
                return subject
        return last

    @property
    def winner(self) -> str | None:
        """The name of the model that is clearly better, or None."""
        return self._favoured(self.deciding, len(self.candidates))

    def _favoured(self, subject: Subject, tried: int) -> str | None:
        """The model that is clearly better, with Bonferroni's correction for the metrics tried."""
        change = self.differences[subject.name]
        if change.p is None or change.p * tried >= 1 - self.new.level or not subject.metric.better:
            return None
        return self.names[(change.value > 0) == (subject.metric.better == "higher")]

    @property
    def rows_to_settle(self) -> int | None:
        """Roughly how many rows would show a difference of the size seen, four times in five."""
        change = self.differences[self.deciding.name]
        if self.winner or not change or not change.se:
            return None
        z = quantile(self.new.level) + quantile(2 * POWER - 1)
        rows = self.new.size * max((z * change.se / change.value) ** 2, 1.5)
        step = 10 ** max(floor(log10(rows)) - 1, 0)
        return int(ceil(rows / step) * step)

    @property
    def verdict(self) -> str:
        """The conclusion and its evidence, as a sentence."""
        return f"{self.conclusion}: {self.evidence}"

    @property
    def conclusion(self) -> str:
        """Which model is better, in words."""
        old, new = self.names
        if not self.differences[self.deciding.name].defined:
            return "Cannot tell which is better"
        if self.winner:
            return f"{new} is {'better' if self.winner == new else 'worse'} than {old}"
        return f"Cannot tell whether {new} is better than {old}"

    @property
    def evidence(self) -> str:
        """The deciding metric's change with its interval and p-value, in words."""
        change = self.differences[self.deciding.name]
        if not change.defined:
            return f"{self.deciding.title} is {change!r}."
        span = f"{signed(change.low)} to {signed(change.high)}"
        p = p_value(min((change.p or 0) * len(self.candidates), 1))
        if len(self.candidates) > 1:
            p += f" allowing for {listing(subject.title for subject in self.candidates)}"
        text = f"{self.deciding.title} {signed(change.value)} ({span}, {p})."
        if rows := self.rows_to_settle:
            text += f" If the difference is real, about {rows:,} rows would settle it."
        return text

    def class_changes(self) -> dict[Label, dict[str, Estimate]]:
        """The change in each class's precision and recall, if both models make decisions."""
        if self.new.sample is None or self.old.sample is None:
            return {}
        metrics = [find_metric(name) for name in ("precision", "recall")]
        return self.new.remembered(
            ("class changes", self.old),
            lambda: {
                label: {m.name: difference(self.old, self.new, m, label) for m in metrics}
                for label in self.new.classes
            },
        )

    @cached_property
    def segment_changes(self) -> list[SegmentChange]:
        """The deciding metric in each segment, the worst change first, with Holm's correction."""
        parts = {} if self._why_no_segments() else paired_segments(self.old, self.new)
        metric, label = over_actual_classes(self.deciding.metric), self.deciding.label
        changes = _with_holm([difference(*sides, metric, label) for sides in parts.values()])
        listed = []
        for ((column, value), sides), change in zip(parts.items(), changes, strict=True):
            before, after = (estimate(side, metric, label) for side in sides)
            listed.append(SegmentChange(column, value, sides[0].size, before, after, change))
        columns = [entry.column for entry in listed]
        return sorted(
            listed, key=lambda entry: (columns.index(entry.column), self._gain(entry.change))
        )

    def _why_no_segments(self) -> str | None:
        """The reason that segments cannot be compared, if there are any and they cannot."""
        rows, columns = self.new.rows, self.new.groupings or self.old.groupings
        segments = sum(len(column.values) for column in columns.values())
        if segments > MOST_COMPARED_SEGMENTS:
            return f"there are over {MOST_COMPARED_SEGMENTS:,}. Choose a coarser column"
        of_counts = self.deciding.metric.scope in ("class", "overall", "label_sets")
        if segments and rows and rows.scores is None and not of_counts:
            return "the scores were too many to pair. Compare the rows in memory"
        return None

    def _gain(self, change: Estimate) -> float:
        """How much better the new model is. An undefined change sorts last."""
        if not change.defined:
            return inf
        return -change.value if self.deciding.metric.better == "lower" else change.value

    def _calibration_findings(self) -> list[Finding]:
        """A warning if the verdict is on the ranking, and hides clearly worse probabilities."""
        if self.deciding.name != "roc_auc" or "brier" not in self.differences:
            return []
        better = self._favoured(Subject(find_metric("brier")), tried=1)
        if better is None or better == self.winner:
            return []
        worse, gap = self.names[better == self.names[0]], abs(self.differences["brier"].value)
        message = (
            f"{worse} has clearly worse probabilities than {better} (Brier score {signed(gap)}). "
            "Calibrate them before relying on them."
        )
        return [Finding("calibration_regressed", "warning", message)]

    def _segment_findings(self) -> list[Finding]:
        if why := self._why_no_segments():
            return [
                Finding("segments_not_compared", "note", f"Segments are left out, since {why}.")
            ]
        fallen = [
            f"{segment.column} = {'(missing)' if segment.value is None else segment.value} "
            f"({self.deciding.title} {signed(segment.change.value)})"
            for segment in self.segment_changes
            if self._gain(segment.change) < 0 and (segment.change.p or 0) < 1 - self.new.level
        ]
        message = f"{self.names[1]} is clearly worse for {listing(fallen, 3)}."
        return [Finding("segment_regressed", "warning", message)] if fallen else []

    def findings(self) -> list[Finding]:
        """The verdict, and the segments and classes for which the new model is clearly worse."""
        code = {None: "cannot_tell", self.names[0]: "worse", self.names[1]: "better"}[self.winner]
        findings = [Finding(code, "warning" if code == "worse" else "note", self.verdict)]
        findings += self._calibration_findings() + self._segment_findings()
        if self.new.sample and self.old.sample and any(map(is_risk_model, (self.old, self.new))):
            note = "No threshold was chosen, so accuracy and the counts rest on default decisions."
            return [*findings, Finding("no_threshold", "note", note)]
        changes = [
            (label, name, change)
            for label, metrics in self.class_changes().items()
            for name, change in metrics.items()
            if change.p is not None
        ]
        adjusted = holm(np.array([change.p for _, _, change in changes]))
        fallen = [
            f"{name} of {self.new.name(label)} ({signed(change.value)})"
            for (label, name, change), p in zip(changes, adjusted, strict=True)
            if change.value < 0 and p < 1 - self.new.level
        ]
        if fallen:
            message = f"{self.names[1]} is clearly worse in {listing(fallen, 5)}."
            findings.append(Finding("class_regressed", "warning", message))
        return findings


def models_in(pairs: Sequence[Pair]) -> dict[str, Dataset]:
    """Each model of these pairs, by name."""
    return {
        name: model
        for pair in pairs
        for name, model in zip(pair.names, (pair.old, pair.new), strict=True)
    }


def compare_all(
    models: Sequence[Dataset], names: Sequence[str], metrics: Sequence[str]
) -> list[Pair]:
    """Every pair of models that have been `paired`. The first metric asked for decides."""
    asked = [_subject(text, models) for text in metrics]
    usual = [metric for metric in default_metrics(models[0]) if metric.name != "baseline_accuracy"]
    for model in models[1:]:
        usual = applicable(model, usual)
    alike = [Subject(metric) for metric in usual if _means_the_same(metric, models)]
    by_name = {subject.name: subject for subject in (*alike, *asked)}
    candidates = _candidates(models, asked, by_name)
    if candidates[0].metric.scope not in ("class", "overall") and any(map(is_risk_model, models)):
        by_name = {name: by_name[name] for name in FROM_SCORES if name in by_name} | by_name
    pairs = []
    for first, second in combinations(range(len(models)), 2):
        old, new = models[first], models[second]
        changes = {name: difference(old, new, *subject) for name, subject in by_name.items()}
        titles = names[first], names[second]
        pairs.append(Pair(titles, old, new, list(by_name.values()), candidates, changes))
    for name in by_name:
        adjusted = _with_holm([pair.differences[name] for pair in pairs])
        for pair, change in zip(pairs, adjusted, strict=True):
            pair.differences[name] = change
    return pairs


def _with_holm(changes: Sequence[Estimate]) -> list[Estimate]:
    """The changes with their p-values corrected for multiple tests (Holm, 1979)."""
    adjusted = iter(
        holm(np.array([change.p for change in changes if change.p is not None])).tolist()
    )
    return [change if change.p is None else revised(change, p=next(adjusted)) for change in changes]


def best_of(pairs: Sequence[Pair]) -> str | None:
    """The model that clearly beats every other one, or None."""
    wins, models = [pair.winner for pair in pairs], models_in(pairs)
    return next((name for name in models if wins.count(name) == len(models) - 1), None)


def verdict_on(pairs: Sequence[Pair]) -> str:
    """The result of all the pairs in words."""
    return " ".join([lead_on(pairs), *(pair.verdict for pair in pairs)]).strip()


def lead_on(pairs: Sequence[Pair]) -> str:
    """A sentence on which model is the best, or nothing if there are only two."""
    if len(pairs) == 1:
        return ""
    best, models = best_of(pairs), len(models_in(pairs))
    return f"{best or 'No model'} is clearly the best of the {models}."


def _candidates(
    models: Sequence[Dataset], asked: list[Subject], available: dict[str, Subject]
) -> list[Subject]:
    """The metrics that may decide: the user's, or else the usual one.

    Decisions at a default threshold never overrule a better ranking, so ROC AUC then comes first.
    """
    if chosen := [
        subject for subject in asked if subject.metric.better and not subject.metric.exact
    ]:
        return chosen[:1]
    usual = [available[name] for name in DECIDING if name in available][:1]
    if not usual:
        raise InputError(
            f"One model has only predictions and another only scores. Pass {option('threshold')}."
        )
    if not ranking_comes_first(models) or "roc_auc" not in available or usual[0].name == "roc_auc":
        return usual
    ranking_only = all(map(is_uncut, models)) and usual[0].name != "cost"
    return [available["roc_auc"]] if ranking_only else [available["roc_auc"], *usual]


def _subject(text: str, models: Sequence[Dataset]) -> Subject:
    asked, first = parse_condition(text, limit_needed=False), models[0]
    if asked.test or not _means_the_same(asked.metric, models):
        raise InputError(
            f"Cannot compare on {text!r}. Name a metric, such as recall[LABEL], that every model "
            "has from the same kind of number."
        )
    label = first.label(asked.label)
    return Subject(resolved(first, asked.metric), label)


def _means_the_same(metric: Metric, models: Sequence[Dataset]) -> bool:
    """Whether the metric measures one thing in all models. Calibration may be of other classes."""
    return metric.scope != "calibration" or len({calibrated_class(m) for m in models}) == 1
