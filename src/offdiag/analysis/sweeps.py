"""Any metric of counts at every threshold, from one sort of the scores."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from offdiag.analysis.evidence import Evidence
from offdiag.errors import InputError, any_of, option
from offdiag.kernels.runtime import in_threads
from offdiag.metrics.counts import Counts
from offdiag.metrics.registry import Metric
from offdiag.tally.ranking import BLOCK, Ranking
from offdiag.types import Array, Label
from offdiag.wording import listing


@dataclass(frozen=True)
class Sweep:
    """What `score >= threshold` flags, from the highest threshold down."""

    thresholds: Array
    tp: Array
    fp: Array
    positives: float
    negatives: float

    @classmethod
    def of(cls, ranking: Ranking) -> Self:
        """At each distinct score."""
        thresholds, tp, fp = ranking.steps
        return cls(thresholds, tp, fp, float(tp[-1]), float(fp[-1]))

    def from_nothing(self) -> "Sweep":
        """With a first threshold just above every score, which flags no row."""
        above = np.nextafter(self.thresholds[:1], np.inf)
        tp, fp = np.append(0.0, self.tp), np.append(0.0, self.fp)
        return Sweep(np.append(above, self.thresholds), tp, fp, self.positives, self.negatives)

    def scaled(self, factor: float) -> "Sweep":
        totals = self.positives * factor, self.negatives * factor
        return Sweep(self.thresholds, self.tp * factor, self.fp * factor, *totals)

    def counts(self, part: slice | Array = slice(None)) -> Counts:
        tp, fp = self.tp[part], self.fp[part]
        return Counts(tp, fp, self.positives - tp, self.negatives - fp)

    def values(self, metric: Metric) -> Array:
        """The metric at each threshold."""
        out = np.empty(len(self.tp))

        def fill(part: slice) -> None:
            counts = self.counts(part)
            out[part] = metric(counts if metric.scope == "class" else counts.both_classes())

        in_threads(fill, _blocks(len(out)), len(out))
        return out


def _blocks(size: int) -> Iterator[slice]:
    return (slice(start, start + BLOCK) for start in range(0, size, BLOCK))


def swept_class(evidence: Evidence, label: object = None) -> Label:
    """The class whose scores a curve is about: the one asked for, or the positive one."""
    if not evidence.scored:
        raise evidence.lacks("A curve", any_of("probabilities", "logits", "scores"))
    chosen = evidence.positive if label is None else evidence.label(label)
    if chosen not in evidence.scored or chosen is None:
        choices = listing((evidence.name(each) for each in evidence.scored), last="or")
        raise InputError(f"This is about one class's scores. Name the class: {choices}.")
    return chosen


def for_sweep(metric: Metric, evidence: Evidence, label: Label) -> Metric:
    """The metric, with any costs laid out as the rest against the class."""
    if metric.scope not in ("class", "overall"):
        raise InputError(
            f"{metric.name} does not depend on the threshold. Use a metric of counts, such as f1."
        )
    if "costs" not in metric.parameters:
        return metric
    if evidence.costs is None or len(evidence.classes) != 2:
        raise InputError(f"cost needs two classes and {option('costs')}.")
    position = evidence.classes.index(label)
    order = [1 - position, position]
    return metric.given(costs=evidence.costs[np.ix_(order, order)])
