"""The same model where the classes come in another mix."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from numbers import Real

import numpy as np

from offdiag.analysis.calibration import calibrated_class
from offdiag.analysis.dataset import Dataset
from offdiag.analysis.estimates import FROM_SCORES, applicable
from offdiag.core.matrix import ConfusionMatrix
from offdiag.core.ranking import Ranking, Sorted
from offdiag.core.rows import Rows, ScoreKind, Scores
from offdiag.core.sketch import Sketch
from offdiag.core.tally import Moments, ScoreTally, Tally
from offdiag.core.transforms import reweighted
from offdiag.errors import InputError, option
from offdiag.metrics.names import find_metric
from offdiag.types import Array, Label
from offdiag.wording import listing


def at_prevalence(dataset: Dataset, prevalence: float | Mapping[object, float]) -> Dataset:
    """Weight each class's rows so that it has the given share. The others keep their ratios."""
    if dataset.multilabel:
        raise InputError("Multi-label rows have no one mix of classes to change.")
    if not isinstance(prevalence, Mapping):
        if dataset.positive is None:
            choices = listing(
                (option("positive", label) for label in dataset.classes), 4, last="or"
            )
            raise InputError(f"A prevalence is the positive class's share. Pass {choices}.")
        prevalence = {dataset.positive: prevalence}
    rows, matrix = dataset.rows, dataset.matrix
    if rows is not None:
        totals = np.bincount(rows.actual, rows.weights, len(rows.labels)).astype(float)
    elif matrix is not None:
        totals = np.bincount(matrix.cells[0], matrix.cells[2], len(matrix.labels)).astype(float)
    elif dataset.scored and len(dataset.classes) == 2:
        totals = dataset.supports
    else:
        raise InputError(
            "Another prevalence needs the rows or a matrix, and this result has neither."
        )
    shares = _shares(dataset, prevalence, totals)
    factors = shares * totals.sum() / np.where(totals > 0, totals, 1)
    mix = {label: float(share) for label, share in zip(dataset.classes, shares, strict=False)}
    if rows is not None:
        return dataset.of(reweighted(rows, factors), prevalence=mix)
    kind, why = _kind_kept(dataset)
    by_label = dict(zip(dataset.labels, factors.tolist(), strict=True))
    changed = dataset.of(_reweighted_tally(dataset.tally(), by_label, kind), prevalence=mix)
    notes = (*dataset.provenance.notes, *_notes(dataset, changed, why))
    return replace(
        changed, provenance=replace(dataset.provenance, notes=tuple(dict.fromkeys(notes)))
    )


def _kind_kept(dataset: Dataset) -> tuple[ScoreKind | None, str]:
    """What a tally's scores can still serve as, and why not as more."""
    if dataset.kind is None:
        return None, "the scores were not saved"
    if len(dataset.classes) > 2 or not dataset.scored:
        return None, "the counted scores do not tell each row's class"
    if calibrated_class(dataset) is None:  # Calibration is then of the predicted class.
        return "scores", "counted probabilities need a positive class for that"
    return dataset.kind, ""


def _notes(before: Dataset, after: Dataset, why: str) -> Iterator[str]:
    usual = [find_metric(name) for name in FROM_SCORES]
    kept = [metric.name for metric in applicable(after, usual)]
    if lost := [metric.name for metric in applicable(before, usual) if metric.name not in kept]:
        yield f"{listing(lost)} left out at this prevalence, since {why}"
    if "log_loss" in kept and any(isinstance(after.ranking(c), Sketch) for c in after.scored):
        yield "log_loss and brier approximate, being reweighted from summarized scores"


def _reweighted_tally(
    tally: Tally, factors: Mapping[Label, float], kind: ScoreKind | None
) -> Tally:
    whole = tally.each_segment(
        lambda part: _reweighted_tally(part.among(tally.labels), factors, kind)
    )
    matrix, scores = tally.matrix, tally.scores
    return replace(
        whole,
        matrix=None if matrix is None else _reweighted(matrix, np.array([*factors.values()])),
        scores=_reweighted_scores(scores, factors, kind) if scores and kind else None,
    )


def _reweighted_scores(
    scores: ScoreTally, factors: Mapping[Label, float], kind: ScoreKind
) -> ScoreTally:
    """Of two classes, so that each side of a ranking is one class's rows."""
    rankings = {}
    for label, own in scores.rankings.items():
        other = next(factor for each, factor in factors.items() if each != label)
        sides = _scaled(own.positives, factors[label]), _scaled(own.negatives, other)
        rankings[label] = replace(own, positives=sides[0], negatives=sides[1], _results={})
    losses = [] if kind == "scores" else scores.means
    means = {name: _mean(name, [*rankings.values()], kind) for name in losses}
    return ScoreTally(kind, rankings, None, means)


def _scaled(side: Sorted, factor: float) -> Sorted:
    weights = np.ones(len(side.values)) if side.weights is None else side.weights
    squares = weights if side.squares is None else side.squares
    return Sorted(side.values, weights * factor, squares * factor**2)


def _mean(name: str, rankings: list[Ranking], kind: ScoreKind) -> Moments:
    """A loss, from each row's score for its own class where that has a column."""
    sides = [(own, own.positives, 1) for own in rankings]
    sides += [(rankings[0], rankings[0].negatives, 0)] * (len(rankings) == 1)
    parts = []
    for ranking, side, actual in sides:
        values = ranking.mixed.middles(side.values) if isinstance(ranking, Sketch) else side.values
        stated = Scores(kind, values[None], (1,))
        rows = Rows((0, 1), np.full(len(values), actual, np.uint8), scores=stated)
        parts.append(Moments.of(find_metric(name)(rows), side.weights, side.squares))
    return parts[0] + parts[1]


def _shares(dataset: Dataset, given: Mapping[object, float], totals: Array) -> Array:
    shares = np.zeros(len(totals))
    for label, share in given.items():
        if not isinstance(share, Real) or not 0 < share < 1:
            raise InputError(
                f"A prevalence is a share between 0 and 1, such as 0.005, not {share!r}."
            )
        if not totals[position := dataset.position(label)]:
            raise InputError(
                f"No row is of class {label!r}, so nothing says how the model treats it."
            )
        shares[position] = share
    others, left = totals * (shares == 0), 1 - shares.sum()
    if not (left > 0 if others.any() else abs(left) < 1e-6):
        raise InputError(
            f"The shares add up to {shares.sum():g}. They must leave some to the other classes "
            "that have rows, or add up to 1 if there are none."
        )
    return shares + others / others.sum() * left if others.any() else shares


def _reweighted(matrix: ConfusionMatrix, factors: Array) -> ConfusionMatrix:
    actual, predicted, counts = matrix.cells
    squares = (counts if matrix.squares is None else matrix.squares) * factors[actual] ** 2
    return ConfusionMatrix.from_cells(
        matrix.labels, actual, predicted, counts * factors[actual], squares
    )
