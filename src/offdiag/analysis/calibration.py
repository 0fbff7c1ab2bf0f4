"""Calibration: how often the rows that are given a probability turn out to be of that class."""

from dataclasses import dataclass
from math import sqrt

import numpy as np

from offdiag.analysis.dataset import Dataset
from offdiag.analysis.score_intervals import clustered, mean_influence, variance_of_sum
from offdiag.core.ranking import Ranking
from offdiag.core.rows import ScoreKind
from offdiag.errors import InputError, any_of
from offdiag.metrics.probabilities import Bins, as_probability, reliability, top_label_scores
from offdiag.metrics.registry import Metric
from offdiag.stats.estimate import Estimate
from offdiag.stats.intervals import quantile, wilson
from offdiag.types import Array, Label

MOST_BINS = 1000  # More could be neither filled nor drawn.


@dataclass(frozen=True)
class Calibration:
    """A reliability table: for each bin of stated probability, how often the event happened.

    Attributes:
        label: The class that the probabilities are for, or None for each row's predicted class.
        bins: Arrays by bin, among them `weight`, the mean `stated` probability and the
            `observed` share.
        low: The lower end of Wilson's interval for each bin's observed share.
        high: The upper end of that interval.
        ranking: The sorted scores that the table was made from.

    >>> import offdiag as od
    >>> table = od.evaluate([0, 0, 0, 1], probabilities=[0.25] * 4).calibration()
    >>> table.bins.stated.tolist(), table.bins.observed.tolist()
    ([0.25], [0.25])
    """

    label: Label | None
    bins: Bins
    low: Array
    high: Array
    ranking: Ranking
    _kind: ScoreKind

    @property
    def isotonic(self) -> tuple[Array, Array]:
        """The stated and observed probabilities of an isotonic fit, which needs no bins.

        >>> import offdiag as od
        >>> ev = od.evaluate([0, 1, 0, 1], probabilities=[0.1, 0.4, 0.6, 0.9])
        >>> stated, observed = ev.calibration().isotonic
        >>> observed.tolist()
        [0.0, 0.5, 0.5, 1.0]
        """
        from scipy.optimize import isotonic_regression

        thresholds, tp, fp = self.ranking.steps
        hits, rows = (np.diff(part, prepend=0)[::-1] for part in (tp, tp + fp))
        fit = isotonic_regression(hits / rows, weights=rows)
        ends = np.unique([fit.blocks[:-1], fit.blocks[1:] - 1])
        return as_probability(thresholds[::-1][ends], self._kind), fit.x[ends]

    def rows(self) -> list[list[float]]:
        """A row for each bin: its two edges, its size, stated, observed, `low` and `high`.

        >>> import offdiag as od
        >>> od.evaluate([0, 1], probabilities=[0.25, 0.25]).calibration().rows()[0][:5]
        [0.2, 0.3, 2.0, 0.25, 0.5]
        """
        table = self.bins
        columns = table.low, table.high, table.weight, table.stated, table.observed
        return list(np.array([*columns, self.low, self.high]).T.tolist())

    def to_dict(self) -> dict[str, object]:
        """The `label` and the `bins`, as in a report's JSON.

        >>> import offdiag as od
        >>> od.evaluate([0, 1], probabilities=[0.25, 0.25]).calibration().to_dict()["label"]
        1
        """
        names = "from", "to", "rows", "stated", "observed", "low", "high"
        bins = [dict(zip(names, row, strict=True)) for row in self.rows()]
        return {"label": self.label, "bins": bins}

    def __repr__(self) -> str:
        lines = zip(
            self.bins.stated, self.bins.observed, self.low, self.high, self.bins.weight, strict=True
        )
        return "\n".join(
            f"stated {stated:6.1%}  observed {observed:6.1%} ({low:.1%} to {high:.1%})  "
            f"n={rows:,.0f}"
            for stated, observed, low, high, rows in lines
        )


def calibration(dataset: Dataset, label: Label | None = None, bins: int = 10) -> Calibration:
    """The reliability table of a class, by default that of `calibrated_class`."""
    if dataset.kind is None or not dataset.has_probabilities:
        raise dataset.lacks_scores("Calibration", any_of("probabilities", "logits", "confidence"))
    if not isinstance(bins, int) or not 1 <= bins <= MOST_BINS:
        raise InputError(f"bins must be a whole number from 1 to {MOST_BINS:,}, not {bins!r}.")
    label = calibrated_class(dataset) if label is None else label
    if label is not None and label not in dataset.scored:
        raise InputError(f"There are no probabilities for class {label!r}.")
    return dataset.remembered(("calibration", label, bins), lambda: _table(dataset, label, bins))


def calibrated_class(dataset: Dataset) -> Label | None:
    """The positive class of two, if it has scores; else None, for each row's predicted class."""
    binary = len(dataset.classes) <= 2
    return dataset.positive if binary and dataset.positive in dataset.scored else None


def _table(dataset: Dataset, label: Label | None, bins: int) -> Calibration:
    assert dataset.kind is not None
    ranking = dataset.top_label if label is None else dataset.ranking(label)
    ranking = ranking or Ranking.pooled(list(map(dataset.ranking, dataset.scored)))
    table = reliability(ranking, dataset.kind, bins)
    table = table._replace(effective_rows=table.effective_rows / design_effect(dataset, label))
    low, high = wilson(table.observed, table.effective_rows, quantile(dataset.level))
    return Calibration(label, table, low, high, ranking, dataset.kind)


def calibration_error(metric: Metric, dataset: Dataset, label: Label | None = None) -> Estimate:
    """The expected calibration error, with its interval.

    Noise alone makes gaps between stated and observed, so the interval is moved down by what
    noise may have added.
    """
    table = calibration(dataset, label, **metric.parameters).bins
    value, z = metric(table), quantile(dataset.level)
    shares, gaps = table.weight / table.weight.sum(), np.abs(table.stated - table.observed)
    errors = gap_errors(table)
    se = sqrt(float(shares**2 @ errors**2))
    noise = float(shares @ (errors * sqrt(2 / np.pi) * np.exp(-((gaps / errors) ** 2) / 8)))
    one_more = 1 / float(table.effective_rows.sum())
    # In simulations, these shares of the noise gave the narrowest intervals that still held.
    low, high = max(value - 0.8 * noise - z * se, 0), min(value - noise / 4 + z * se + one_more, 1)
    high = max(high, value)
    return clustered(Estimate(value, low, high, "normal, less the bias from noise", se), dataset)


def gap_errors(table: Bins) -> Array:
    """The standard error of each bin's gap: the larger of those that stated and observed imply."""
    shares = np.array([table.stated, table.observed])
    variance = (shares * (1 - shares)).max(axis=0).clip(1e-12)
    return np.asarray(np.sqrt(variance / table.effective_rows))


def design_effect(dataset: Dataset, label: Label | None) -> float:
    """By how much clusters multiply the variance of the gap between stated and observed."""
    rows = dataset.clustered_rows
    if rows is None or rows.scores is None:
        return 1
    if label is not None:
        stated = rows.scores.columns[dataset.scored.index(label)]
        happened = rows.is_actually(rows.labels.index(label))
    elif rows.multilabel:
        stated, happened = rows.scores.columns, rows.actual
    else:
        stated, happened = top_label_scores(rows)
    gaps = np.atleast_2d(happened - as_probability(stated, rows.scores.kind)).mean(axis=0)
    influences = mean_influence(gaps, rows)
    independent = float(np.sum((influences * rows.mass) ** 2))
    return max(variance_of_sum(influences, rows)[0] / independent, 1) if independent else 1
