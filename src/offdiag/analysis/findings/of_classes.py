"""Findings about the matrix and its classes."""

from collections import defaultdict
from unicodedata import normalize

import numpy as np

from offdiag.analysis.costs import constant_costs
from offdiag.analysis.estimates import estimate
from offdiag.analysis.evidence import Evidence
from offdiag.analysis.findings.registry import finding
from offdiag.analysis.influence import effective_clusters
from offdiag.analysis.risk_models import FLATTERY, is_risk_model
from offdiag.metrics.counts import Counts
from offdiag.types import Array
from offdiag.wording import counted, figure, listing, percent, quoted

ENOUGH_ROWS = 10
ENOUGH_CLUSTERS = 20


def _matrix(evidence: Evidence) -> bool:
    return evidence.matrix is not None and int(np.count_nonzero(_counts(evidence).actual)) > 1


def _chosen(evidence: Evidence) -> bool:
    """Whether the matrix is worth a warning: not if it comes from a cut that nobody chose."""
    return _matrix(evidence) and not is_risk_model(evidence)


def _sample(evidence: Evidence) -> bool:
    return evidence.sample is not None


def _counts(evidence: Evidence) -> Counts:
    assert evidence.sample is not None
    return evidence.sample.counts.classes


def _named(evidence: Evidence, chosen: Array, most: int = 5) -> str:
    return listing((evidence.name(evidence.labels[i]) for i in chosen.nonzero()[0]), most)


def _commonest(evidence: Evidence) -> str:
    return evidence.name(evidence.labels[int(_counts(evidence).actual.argmax())])


@finding("warning", _matrix)
def labels_swapped(evidence: Evidence) -> str | None:
    counts = _counts(evidence)
    actual, predicted, totals = evidence.sample.counts.cells  # type: ignore[union-attr]
    rows = evidence.sample.class_rows[actual]  # type: ignore[union-attr]
    share = totals / counts.actual[actual]
    mostly = (actual != predicted) & (share > 0.5 + 1 / np.sqrt(rows))
    goes_to = dict(zip(actual[mostly].tolist(), predicted[mostly].tolist(), strict=True))
    pairs = [(a, b) for a, b in goes_to.items() if a < b and goes_to.get(b) == a]
    named = [" with ".join(evidence.name(evidence.labels[i]) for i in pair) for pair in pairs]
    if not pairs:
        return None
    return (
        f"Labels look swapped: {listing(named, 3)}. Most rows of each are predicted as the other. "
        "Check that both sides number the classes alike."
    )


@finding("warning", lambda evidence: _matrix(evidence) and len(evidence.classes) > 2)
def labels_shifted(evidence: Evidence) -> str | None:
    assert evidence.sample is not None
    actual, predicted, totals = evidence.sample.counts.cells
    sizes, occurs = _counts(evidence).actual, np.count_nonzero(_counts(evidence).actual)
    for step, direction in ((1, "next"), (-1, "previous")):
        shifted = predicted - actual == step
        share, classes = (
            totals[shifted].sum() / totals.sum(),
            np.sum(totals[shifted] > sizes[actual[shifted]] / 2),
        )
        if share > 0.5 + 1 / np.sqrt(evidence.source.size) and classes >= max(2, occurs / 2):
            return (
                f"Labels look shifted by one: {percent(share, 0)} of rows are predicted as the "
                f"{direction} class. Check whether one side counts from 0 and the other from 1."
            )
    return None


@finding("warning", lambda evidence: _matrix(evidence) and evidence.costs is None)
def no_better_than_baseline(evidence: Evidence) -> str | None:
    if is_risk_model(evidence):
        area = estimate(evidence, "roc_auc")
        return "The scores rank no better than chance." if area.value <= 0.5 <= area.high else None
    accuracy, baseline = estimate(evidence, "accuracy"), estimate(evidence, "baseline_accuracy")
    if accuracy.value > baseline.value + 1e-12:
        return None
    guess = f"{_commonest(evidence)} ({percent(baseline.value)})"
    message = f"Accuracy is no better than always guessing {guess}."
    if estimate(evidence, "kappa").low > 0:
        message += " The model does beat chance, so judge it by recall and precision, or by costs."
    return message


@finding("note", lambda evidence: _matrix(evidence) and evidence.costs is None)
def near_baseline(evidence: Evidence) -> str | None:
    if is_risk_model(evidence):
        area = estimate(evidence, "roc_auc")
        message = "These rows cannot show that the scores rank better than chance."
        return message if area.low <= 0.5 < area.value else None
    accuracy, baseline = estimate(evidence, "accuracy"), estimate(evidence, "baseline_accuracy")
    if not accuracy.low <= baseline.value < accuracy.value - 1e-12:
        return None
    return (
        f"These rows cannot show that the model beats always guessing {_commonest(evidence)}: "
        f"its {percent(baseline.value)} lies within the interval of the accuracy."
    )


@finding("warning", lambda evidence: evidence.matrix is not None and evidence.costs is not None)
def costs_more_than_nothing(evidence: Evidence) -> str | None:
    cost, always = estimate(evidence, "cost"), constant_costs(evidence)
    if cost.value <= always.min() + 1e-12 * abs(always.min()) or not _chosen(evidence):
        return None
    return (
        f"The model costs {figure(cost.value)} a row, more than the {figure(always.min())} of "
        "doing "
        f"without it and always predicting {evidence.name(evidence.labels[int(always.argmin())])}."
    )


@finding("warning", _chosen)
def accuracy_flatters(evidence: Evidence) -> str | None:
    accuracy, balanced = estimate(evidence, "accuracy"), estimate(evidence, "balanced_accuracy")
    if accuracy - balanced < FLATTERY or balanced.high >= accuracy.value:
        return None
    share = estimate(evidence, "baseline_accuracy").value
    return (
        f"Accuracy flatters this model, because {percent(share)} of the rows are "
        f"{_commonest(evidence)}. "
        f"With every class counted alike it is {percent(balanced.value)}, not "
        f"{percent(accuracy.value)}."
    )


@finding("warning", lambda evidence: isinstance(evidence.classes[0], str))
def labels_alike(evidence: Evidence) -> str | None:
    spellings = defaultdict(list)
    for label in evidence.classes:
        spellings[normalize("NFKC", str(label)).strip(" .!\"'`*")].append(label)
    alike = [labels for bare, labels in spellings.items() if bare and len(labels) > 1]
    if not alike:
        return None
    return (
        f"These count as different classes, but look alike: {'; '.join(map(quoted, alike[:3]))}. "
        "If they are the same, spell them so."
    )


@finding("warning", lambda evidence: _sample(evidence) and not is_risk_model(evidence))
def never_predicted(evidence: Evidence) -> str | None:
    counts = _counts(evidence)
    if not (chosen := (counts.predicted == 0) & (counts.actual > 0)).any():
        return None
    return (
        f"Never predicted: {_named(evidence, chosen)} "
        f"({counted(counts.actual[chosen].sum(), 'row')}). "
        "Precision is undefined there, and counts as 0 in the averages."
    )


@finding("warning", _sample)
def never_actual(evidence: Evidence) -> str | None:
    counts = _counts(evidence)
    if not (chosen := (counts.actual == 0) & (counts.predicted > 0)).any():
        return None
    return (
        f"Predicted, but no row's actual class: {_named(evidence, chosen)}. Recall is undefined "
        "there, "
        "and counts as 0 in macro recall. If this is another spelling of a class, correct it."
    )


@finding("warning", lambda evidence: evidence.matrix is not None and not _matrix(evidence))
def one_class(evidence: Evidence) -> str:
    return f"Every row is actually {_commonest(evidence)}, so nothing shows how others would fare."


@finding("note", lambda evidence: evidence.label_sets)
def rows_without_labels(evidence: Evidence) -> str | None:
    tally = evidence.label_sets
    assert tally is not None
    share = np.average(~tally.patterns.any(axis=0), weights=tally.pattern_weights[0])
    if not 0 < share < 1:
        return None
    others = estimate(evidence, "samples_f1").value / (1 - share)
    return (
        f"{percent(share)} of the rows have no label, actual or predicted. They count as 0 in the "
        f"per-sample averages, as in scikit-learn. Over the others, samples F1 is {figure(others)}."
    )


@finding("note", _sample)
def too_few_rows(evidence: Evidence) -> str | None:
    assert evidence.sample is not None
    rows = evidence.sample.class_rows[: len(evidence.classes)]
    if not (chosen := (rows > 0) & (rows < ENOUGH_ROWS - 1e-6)).any():
        return None
    return f"Too few rows to judge, with fewer than {ENOUGH_ROWS}: {_named(evidence, chosen)}."


@finding("note", lambda evidence: evidence.clustered_rows)
def too_few_clusters(evidence: Evidence) -> str | None:
    assert evidence.rows is not None
    if (clusters := effective_clusters(evidence.rows)) >= ENOUGH_CLUSTERS:
        return None
    return (
        f"The rows are worth only {counted(round(clusters), 'equal cluster')}: intervals are rough."
    )
