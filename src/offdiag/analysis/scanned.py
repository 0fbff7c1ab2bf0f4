"""Evidence from an engine or a large file, which can be asked again for what its groups lack."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from math import isfinite
from numbers import Real
from typing import TYPE_CHECKING, Any, NoReturn

from offdiag.analysis.dataset import Dataset
from offdiag.analysis.prevalence import at_prevalence
from offdiag.core.labels import find_label
from offdiag.core.ranking import Ranking
from offdiag.core.rows import Rows
from offdiag.core.sketch import Sketch
from offdiag.core.tally import Tally
from offdiag.errors import InputError
from offdiag.io.columns import resolve
from offdiag.types import Label
from offdiag.validate.check import ready_for_threshold, thresholded
from offdiag.validate.forks import check_not_forked
from offdiag.validate.side_columns import Bins

if TYPE_CHECKING:
    from offdiag.io.lazy.groups import Counted
    from offdiag.io.lazy.plan import Plan


@dataclass(frozen=True, eq=False)
class Scanned(Dataset):
    counted: "Counted" = field(kw_only=True)
    mixes: tuple[Mapping[Label, float], ...] = ()
    """Each change of prevalence so far, to be made again on rows that are read anew."""

    @classmethod
    def from_plan(cls, plan: "Plan", level: float) -> "Scanned":
        counted, source = _count(plan)
        checked = counted.checked
        settled = checked.names, checked.positive, checked.threshold
        return cls(source, *settled, level=level, provenance=checked.provenance, counted=counted)

    @property
    def fits_in_memory(self) -> bool:
        plan = self.counted.plan
        return plan.scan.fits(plan.choice, self.source.size)

    @property
    def has_rows(self) -> bool:
        return self.fits_in_memory

    def ranking(self, label: Label) -> Ranking:
        own = super().ranking(label)
        return self.remembered(("sketch", label), lambda: self._sketched(own))

    @cached_property
    def top_label(self) -> Ranking | None:
        own = super().top_label
        return own and self._sketched(own)

    def of(self, source: Rows | Tally, **changes: Any) -> Dataset:
        if isinstance(source, Rows) and self.scored and not source.scores:
            # Decided in a way that no query could repeat, as held-out folds are.
            return self._plain().of(replace(source, refuse_singly=only_counts), **changes)
        if changes.get("prevalence") and source.labels == self.labels:
            changes["mixes"] = (*self.mixes, changes["prevalence"])
        return super().of(source, **changes)

    def each_row(self, purpose: str) -> Rows:
        return self.in_memory(purpose).each_row(purpose)

    def in_memory(self, purpose: str) -> Dataset:
        """The same evaluation of every row of the file."""

        def read() -> Dataset:
            plan = self.counted.plan
            checked = plan.scan.whole(plan.given, plan.choice, plan.options)
            if checked is None:
                raise InputError(
                    f"{purpose} needs every row, and an engine gives only their counts. "
                    "Collect the columns, or a sample of the rows, into memory."
                )
            return self.with_rows(checked.rows)

        return self.remembered("in memory", read)

    def with_rows(self, rows: Rows) -> Dataset:
        """Plain evidence of the same data as it was first checked, judged as this is now."""
        return self._plain().of(self._as_now(rows))

    def exact_at(self, label: Label | None, threshold: float | None) -> Dataset:
        """With the scores of that class beside the labels, and no group astride the threshold."""
        check_not_forked()
        counted, plan = self.counted, self.counted.plan
        scores = counted.checked.rows.scores
        if scores is None or scores.kind == "confidence":
            return self
        if not plan.has_lone_score:
            if label is None:
                ready_for_threshold(counted.checked.rows, None)
            plan = replace(plan, focus=scores.classes.index(label))
        elif threshold is None or counted.is_exact_at(threshold):
            return self
        return self._recounted(plan.cut_at(self.threshold).cut_at(threshold))

    def by(self, names: Sequence[Any], bins: Bins) -> Dataset:
        from offdiag.io.lazy.reading import segmented

        check_not_forked()
        plan = self.counted.plan
        columns = resolve(names, plan.scan.columns, plan.scan.name or "the data")
        return self._recounted(segmented(self.plan_as_now, columns, bins))

    @property
    def plan_as_now(self) -> "Plan":
        """The plan with the threshold in force, whose groups any new query must also respect."""
        return self.counted.plan.cut_at(self.threshold)

    def _plain(self) -> Dataset:
        return Dataset(**{each.name: getattr(self, each.name) for each in fields(Dataset)})

    def _recounted(self, plan: "Plan") -> Dataset:
        counted, source = _count(plan)
        self.counted.check_same_rows(counted)
        return replace(self, source=self._as_now(source), counted=counted, known={})

    def _as_now(self, source: Rows | Tally) -> Rows | Tally:
        def decided(rows: Rows | Tally) -> Rows | Tally:
            unchanged = self.threshold is None and rows.labels == self.labels
            if unchanged or isinstance(rows, Tally):
                return rows
            positive = rows.labels[find_label(self.positive, rows.labels)]
            if self.threshold is None:
                return ready_for_threshold(rows, positive)[0]
            return thresholded(rows, positive, self.threshold)[0]

        for mix in self.mixes:
            source = source if set(mix) <= set(source.labels) else decided(source)
            shares: dict[object, float] = {label: share for label, share in mix.items() if share}
            source = at_prevalence(Dataset(source), shares).source
        return decided(source)

    def _sketched(self, ranking: Ranking) -> Ranking:
        mixed = self.counted.mixed
        return Sketch.within(ranking, mixed) if len(mixed.lows) else ranking


def only_counts() -> NoReturn:
    """Refuses where the rows behind the groups cannot be found again."""
    raise InputError(
        "This result was made from counts, without reading every row, so it cannot list or pair "
        "rows. Filter the table on its columns, or evaluate a sample of it in memory."
    )


def finite_number(threshold: Any) -> float | None:
    """None for anything else, which is refused once the rows are decided."""
    threshold = threshold.item() if hasattr(threshold, "item") else threshold
    return float(threshold) if isinstance(threshold, Real) and isfinite(threshold) else None


def _count(plan: "Plan") -> tuple["Counted", Rows | Tally]:
    from offdiag.io.lazy.groups import Counted

    counted = Counted.of(plan)
    if plan.width < 2 or plan.focus is not None:
        return counted, counted.rows
    from offdiag.analysis.class_tallies import with_class_scores

    return counted, with_class_scores(counted)
