"""What someone should know about an evaluation. A new finding is one function here."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from offdiag.analysis.calibration import calibration, gap_errors
from offdiag.analysis.costs import constant_costs
from offdiag.analysis.estimates import estimate
from offdiag.analysis.evidence import Evidence
from offdiag.analysis.influence import effective_clusters
from offdiag.analysis.intervals import holm
from offdiag.analysis.segments import segmentations
from offdiag.errors import option
from offdiag.metrics.counts import Counts
from offdiag.metrics.names import find_metric
from offdiag.types import Array
from offdiag.wording import counted, figure, listing, percent

Level = Literal["warning", "note"]
Finder = Callable[[Evidence], str | None]

ENOUGH_ROWS = 10
ENOUGH_CLUSTERS = 20
CLEAR_GAP = 0.01  # The least miscalibration worth a finding.


class Finding(NamedTuple):
    code: str
    level: Level
    message: str


_finders: list[tuple[Finder, Level, Callable[[Evidence], object]]] = []


def findings(evidence: Evidence) -> list[Finding]:
    def find() -> list[Finding]:
        messages = (
            (f.__name__, level, f(evidence)) for f, level, applies in _finders if applies(evidence)
        )
        return [Finding(code, level, message) for code, level, message in messages if message]

    return list(evidence.remembered("findings", find))


def finding(level: Level, given: Callable[[Evidence], object]) -> Callable[[Finder], Finder]:
    """Declare a finding. Its code is the function's name, and it gives a message or None."""

    def declare(finder: Finder) -> Finder:
        _finders.append((finder, level, given))
        return finder

    return declare


def _matrix(evidence: Evidence) -> bool:
    return evidence.matrix is not None and int(np.count_nonzero(_counts(evidence).actual)) > 1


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
    if cost.value <= always.min() + 1e-12 * abs(always.min()) or not _matrix(evidence):
        return None
    return (
        f"The model costs {figure(cost.value)} a row, more than the {figure(always.min())} of "
        "doing "
        f"without it and always predicting {evidence.name(evidence.labels[int(always.argmin())])}."
    )


@finding("warning", _matrix)
def accuracy_flatters(evidence: Evidence) -> str | None:
    accuracy, balanced = estimate(evidence, "accuracy"), estimate(evidence, "balanced_accuracy")
    if accuracy - balanced < 0.1 or balanced.high >= accuracy.value:
        return None
    share = estimate(evidence, "baseline_accuracy").value
    return (
        f"Accuracy flatters this model, because {percent(share)} of the rows are "
        f"{_commonest(evidence)}. "
        f"With every class counted alike it is {percent(balanced.value)}, not "
        f"{percent(accuracy.value)}."
    )


@finding("warning", _sample)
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


@finding("warning", lambda evidence: evidence.scored)
def scores_reversed(evidence: Evidence) -> str | None:
    area = estimate(evidence, "roc_auc")
    if not area.high < 0.5:
        return None
    return (
        f"The scores rank worse than chance (ROC AUC {figure(area.value)}). They may belong to "
        f"another class: check {option('positive')} and the order of the columns."
    )


@finding("warning", lambda evidence: evidence.source.segments)
def weak_segment(evidence: Evidence) -> str | None:
    tests = [(each, *watched) for each in segmentations(evidence) for watched in each.watched()]
    if not tests:
        return None
    p_values = [each.p_values(name, position) for each, name, position in tests]
    adjusted = np.split(holm(np.concatenate(p_values)), np.cumsum([len(p) for p in p_values]))
    weak: dict[tuple[str, int], tuple[float, str]] = {}
    for (each, name, position), p in zip(tests, adjusted, strict=False):
        title, overall = find_metric(name).title, estimate(evidence, name).value
        values = each.proportions(name, position).value
        for at in (p < 1 - evidence.level).nonzero()[0].tolist():
            numbers = f"{title} {percent(values[at])}, against {percent(overall)} overall"
            entry = p[at], f"{each.name} = {each.column.values[at]} ({numbers})"
            weak[each.name, at] = min(weak.get((each.name, at), entry), entry)
    if not weak:
        return None
    worst = [text for _, text in sorted(weak.values())]
    more = f", and {len(worst) - 3:,} more" if len(worst) > 3 else ""
    tried = counted(sum(len(each.sizes) for each in segmentations(evidence)), "segment")
    return f"Clearly worse for {'; '.join(worst[:3])}{more}. This allows for the {tried} tried."


def _confidence_gap(evidence: Evidence) -> tuple[float, float] | None:
    """How sure the model says it is, and how often it is right, if the two clearly differ."""
    found = calibration(evidence)
    table = found.bins
    turned = (table.stated < 0.5) & (found.label is not None or evidence.multilabel)
    stated, right = (np.where(turned, 1 - part, part) for part in (table.stated, table.observed))
    shares = table.weight / table.weight.sum()
    gap, se = abs(shares @ (stated - right)), np.sqrt(shares**2 @ gap_errors(table) ** 2)
    return (float(shares @ stated), float(shares @ right)) if gap > max(3 * se, CLEAR_GAP) else None


def _miscalibrated(evidence: Evidence, over: bool) -> str | None:
    gap = evidence.remembered("confidence gap", lambda: _confidence_gap(evidence))
    if gap is None or (gap[0] > gap[1]) != over:
        return None
    return (
        f"The model is {'over' if over else 'under'}confident: it is {percent(gap[0])} sure on "
        "average, "
        f"and right {percent(gap[1])} of the time. Calibrate it before relying on its "
        "probabilities."
    )


@finding("warning", lambda evidence: evidence.has_probabilities)
def overconfident(evidence: Evidence) -> str | None:
    return _miscalibrated(evidence, over=True)


@finding("note", lambda evidence: evidence.has_probabilities)
def underconfident(evidence: Evidence) -> str | None:
    return _miscalibrated(evidence, over=False)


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
