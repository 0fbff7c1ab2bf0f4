"""The result of an evaluation."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any, Self

from msgspec import structs

from offdiag.analysis import changes, estimates
from offdiag.analysis.calibration import Calibration, calibration
from offdiag.analysis.dataset import Dataset
from offdiag.analysis.findings import Finding
from offdiag.analysis.segments import MOST_FULL_SEGMENTS, segmentations
from offdiag.api.described import Described
from offdiag.api.result import checked_suffix, keeps_files_read
from offdiag.core.matrix import ConfusionMatrix
from offdiag.errors import InputError, option
from offdiag.metrics.names import find_metric, match_metric
from offdiag.metrics.registry import by_alias
from offdiag.render import files
from offdiag.report.build import (
    Plain,
    asked_metrics,
    build_report,
    confusions,
    errors_before,
    measurements,
    outline,
    with_choice,
)
from offdiag.report.model import Report, from_plain, to_plain
from offdiag.stats.estimate import ByClass, Estimate
from offdiag.types import Array, Label
from offdiag.validate.side_columns import Bins
from offdiag.wording import counted, suggestion

if TYPE_CHECKING:
    from offdiag.analysis.thresholds import ThresholdChoice


if TYPE_CHECKING:  # These load when they are first used.
    from offdiag.analysis.curves import Curve
    from offdiag.api.check_result import CheckResult
    from offdiag.api.row_list import RowList

_GUESSES = {"confusion_matrix": "matrix", "cm": "matrix", "report": "to_text", "summary": "to_dict"}


def as_names(value: Any) -> list[Any] | None:
    """One name or several as a list."""
    return None if value is None else [value] if isinstance(value, str | int) else list(value)


class Evaluation(Described):
    """How a classifier did. It never changes: methods such as `at_threshold` give a new one.

    Every metric is also an attribute, as `ev.macro_f1`, `ev.roc_auc` or `ev.npv["cat"]`.
    """

    def __init__(
        self, dataset: Dataset, asked: Sequence[str] = (), saved: Plain | None = None
    ) -> None:
        self._dataset, self._asked, self._saved = dataset, tuple(asked), saved
        self._before: Dataset | None = None
        self._choice: ThresholdChoice | None = None

    def to_dict(self) -> dict[str, Any]:
        return self._summarize()

    def to_json(self) -> str:
        return files.as_json(self._summary, indent=True)

    def _protected(self, path: str | PathLike[str]) -> frozenset[str]:
        """A reopened result loses nothing by replacing its own file."""
        is_as_saved = self._saved is not None and len(self._files_read) == 1
        return frozenset() if is_as_saved and checked_suffix(path) == ".json" else self._files_read

    def __repr__(self) -> str:
        dataset = self._dataset
        kind = "label" if dataset.multilabel else "class"
        rows, classes = counted(dataset.source.size, "row"), counted(len(dataset.classes), kind)
        return f"<Evaluation of {rows}, {classes}; print it for the report>"

    @cached_property
    def _summary(self) -> Plain:
        return self._summarize()

    @cached_property
    def _report(self) -> Report:
        return from_plain(self._summary, Report)

    @property
    def _outline(self) -> Plain:
        return self._saved or to_plain(outline(self._dataset))

    def _summarize(self) -> Plain:
        """A fresh summary, which the caller may change."""
        choice, asked = self._choice, list(self._asked)
        if self._saved is not None:
            return _with_metrics(self._saved, self._dataset, asked)
        asked += [choice.objective, *choice.limits] if choice else []
        report = build_report(self._dataset, asked)
        if self._before is not None:
            report = structs.replace(report, before=errors_before(self._before, self._dataset))
        return to_plain(with_choice(report, self._dataset, choice) if choice else report)

    def _saved_json(self) -> str:
        return files.as_json(self._summary | {"tally": self._tally_section()}, indent=True)

    def _tally_section(self) -> Plain:
        from offdiag.report.saving import tally_section

        exact = {"near_best": self._choice.near_best} if self._choice else {}
        return tally_section(self._dataset) | exact

    @property
    def rows(self) -> int:
        return self._dataset.source.size

    @property
    def labels(self) -> tuple[Label, ...]:
        return self._dataset.classes

    @property
    def positive(self) -> Label | None:
        return self._dataset.positive

    @property
    def threshold(self) -> float | None:
        return self._dataset.threshold

    @property
    def accuracy(self) -> Estimate:
        return self.metric("accuracy")

    @property
    def precision(self) -> ByClass:
        return self.per_class("precision")

    @property
    def recall(self) -> ByClass:
        return self.per_class("recall")

    @property
    def f1(self) -> ByClass:
        return self.per_class("f1")

    @property
    def specificity(self) -> ByClass:
        return self.per_class("specificity")

    def metric(
        self, name: str, label: object = None, *, level: float | None = None, **parameters: Any
    ) -> Estimate:
        """Any metric by name or alias, overall or for a class. `parameters` are such as `beta`."""
        dataset = self._dataset
        if level is not None and level != dataset.level:
            dataset = replace(dataset, level=level, known={})
        if "costs" in parameters:
            dataset = changes.with_costs(dataset, parameters.pop("costs"))
        own = dataset.label(label)
        return estimates.estimate(dataset, find_metric(name).given(**parameters), own)

    def per_class(self, name: str, **parameters: Any) -> ByClass:
        """A metric for each class, by label or by name."""
        dataset = self._dataset
        metric = estimates.resolved(dataset, find_metric(name).given(**parameters))
        return ByClass(
            zip(self.labels, estimates.each_class(dataset, metric), strict=False), dataset.names
        )

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or hasattr(type(self), name):
            return object.__getattribute__(self, name)
        if (metric := match_metric(name)) is None:
            own = [each for each in dir(type(self)) if not each.startswith("_")]
            near = suggestion(_GUESSES.get(name, name), [*own, *by_alias()])
            raise AttributeError(f"An evaluation has no attribute or metric {name!r}.{near}")
        return self.per_class(name) if metric.scope == "class" else self.metric(name)

    @property
    def matrix(self) -> ConfusionMatrix:
        matrix = self._dataset.matrix
        if matrix is None and self._dataset.multilabel:
            raise InputError("Multi-label rows have a 2x2 table for each label: see .tables.")
        if matrix is None:
            raise InputError(f"Plain scores have no matrix until you pass {option('threshold')}.")
        return matrix.named(self._dataset.names)

    @property
    def tables(self) -> dict[Label, ConfusionMatrix]:
        """For each class or label, its 2x2 table against the rest, with labels False and True."""
        estimates.resolved(self._dataset, "tp")
        assert self._dataset.sample is not None
        return dict(zip(self.labels, self._dataset.sample.two_by_two(), strict=False))

    def confusions(self, limit: int | None = None) -> list[dict[str, Any]]:
        """The largest first: `actual`, `predicted`, `count`, and `share` of the actual class."""
        return [structs.asdict(each) for each in confusions(self.matrix, limit)]

    @property
    def findings(self) -> list[Finding]:
        return [
            Finding(each["code"], each["level"], each["message"])
            for each in self._summary["findings"]
        ]

    @keeps_files_read
    def errors(
        self,
        actual: object = None,
        predicted: object = None,
        *,
        show: Any = None,
        limit: int | None = None,
    ) -> "RowList":
        """The misclassified rows, the most confident first, with the data's other columns."""
        from offdiag.analysis.mistakes import mistakes
        from offdiag.api.row_list import RowList

        about = "misclassified row" if actual is None or actual != predicted else "row"
        return RowList(mistakes(self._dataset, actual, predicted), about, as_names(show), limit)

    @keeps_files_read
    def label_errors(self, *, show: Any = None, limit: int | None = None) -> "RowList":
        """The rows whose label is most likely wrong, ranked for review.

        The probabilities must come from a model that was not trained on these rows.
        """
        from offdiag.analysis.mistakes import suspect_labels
        from offdiag.api.row_list import RowList

        return RowList(suspect_labels(self._dataset), "suspect label", as_names(show), limit)

    def curve(self, kind: str, label: object = None) -> "Curve":
        """Exact points of `roc`, `pr`, `det`, `gain`, `lift`, `decision` or `abstention`."""
        from offdiag.analysis.curves import curve

        dataset = self._dataset
        if (
            kind == "abstention"
            and dataset.rows is None
            and dataset.has_probabilities
            and not (dataset.top_label or dataset.multilabel)
        ):
            raise dataset.lacks("Abstaining", "the rows. Evaluate the predictions again", "rows")
        return curve(dataset, kind, label)

    def sweep(self, name: str, label: object = None) -> tuple[Array, Array]:
        """Every distinct score, descending, and a metric of counts with that as the threshold."""
        from offdiag.analysis.curves import Sweep, for_sweep, swept_class

        own = swept_class(self._dataset, label)
        sweep = Sweep.of(self._dataset.ranking(own))
        return sweep.thresholds.copy(), sweep.values(
            for_sweep(find_metric(name), self._dataset, own)
        )

    def calibration(self, label: object = None, bins: int = 10) -> Calibration:
        """The reliability table and the isotonic curve."""
        self._dataset.check_computable(find_metric("ece"))
        return calibration(self._dataset, self._dataset.label(label), bins)

    def at_threshold(
        self, threshold: float | Mapping[Any, float], *, positive: object = None
    ) -> Self:
        """The evaluation of `score >= threshold`. For logits the threshold is on the log-odds.

        Multi-label rows also take a dict, with a threshold for each label.
        """
        return self._changed(
            changes.at_threshold(self._dataset, threshold, positive), before=self._dataset
        )

    @keeps_files_read
    def choose_threshold(
        self,
        *,
        costs: Any = None,
        maximize: str | None = None,
        require: str | Sequence[str] | None = None,
        confident: bool = False,
        positive: object = None,
    ) -> Self:
        """The evaluation at the cheapest threshold, or the best for a metric, within any limits.

        With `confident`, a limit on false positives or misses holds on new data at the level of
        the intervals. See `held_out` and `near_best` on the result.
        """
        from offdiag.analysis.conditions import parse_conditions
        from offdiag.analysis.thresholds import choose, make_goal

        dataset = changes.against_the_rest(self._dataset, positive)
        dataset = dataset if costs is None else changes.with_costs(dataset, costs)
        goal = make_goal(
            dataset, dataset.costs is not None, maximize, parse_conditions(require), confident
        )
        choice = choose(dataset, goal)
        chosen = changes.at_threshold(dataset, choice.threshold)
        chosen = replace(chosen, provenance=replace(chosen.provenance, tuned=True))
        return self._changed(chosen, before=self._dataset, choice=choice)

    @property
    @keeps_files_read
    def held_out(self) -> "Evaluation":
        """After `choose_threshold`: the result on rows that had no part in the choice."""
        if self._choice is None or self._choice.held_out is None:
            raise InputError(
                "A held-out result comes from choose_threshold, as the last step after any "
                "at_prevalence, and with enough rows of each class."
            )
        return Evaluation(replace(self._choice.held_out, threshold=None))  # Each fold had its own.

    @property
    def near_best(self) -> tuple[float, float]:
        """After `choose_threshold`: the range of thresholds that do about as well."""
        if self._choice is None:
            raise InputError("Only choose_threshold gives a range of thresholds.")
        return self._choice.near_best

    def at_prevalence(self, prevalence: float | Mapping[object, float]) -> Self:
        """The evaluation where the positive class, or each class in a dict, has this share."""
        from offdiag.analysis.prevalence import at_prevalence

        return self._changed(at_prevalence(self._dataset, prevalence))

    @keeps_files_read
    def with_costs(self, costs: Any) -> Self:
        """With `{"fp": 1, "fn": 10}`, or a table of costs by actual and predicted label."""
        return self._changed(changes.with_costs(self._dataset, costs))

    def with_metrics(self, *names: str) -> Self:
        """With more metrics in the report, or with `"all"`."""
        asked_metrics(self._dataset, names)
        changed = copy(self)
        vars(changed).pop("_summary", None)
        changed._asked = (*self._asked, *names)
        return changed

    def by(self, *columns: Any, bins: Bins = None, **named: Any) -> Self:
        """With a breakdown by each column: a name in the data, or a value for every row.

        Numbers with many values are cut into fifths; `bins` is another count, edges, or 0.
        """
        return self._changed(
            changes.by_columns(self._dataset, columns, named, bins), self._before, self._choice
        )

    @property
    def segments(self) -> list[dict[str, Any]]:
        """After `by`: each segment as in the JSON, the worst first."""
        return list(self.to_dict()["segments"])

    @keeps_files_read
    def check(
        self,
        *conditions: str,
        confident: bool = False,
        against: "Evaluation | None" = None,
        margin: float | None = None,
    ) -> "CheckResult":
        """Whether conditions such as `"recall[fraud] >= 0.9"` hold. The result is true or false.

        With `confident` the whole interval must. After `by`, they must hold in every segment too.
        With `against`, the metrics named must also not be clearly worse than that evaluation's;
        or, if a `margin` is given, not worse by more than that.
        """
        from offdiag.analysis.checks import check
        from offdiag.api.check_result import CheckResult
        from offdiag.render.evaluation import what_was_read

        texts = [
            text
            for each in conditions
            for text in (each if isinstance(each, list | tuple) else [each])
        ]
        if not isinstance(against, Evaluation | None):
            raise InputError("against is an evaluation, such as od.load('old.json') gives.")
        earlier = None if against is None else against._dataset
        outcomes = check(self._dataset, texts, confident, earlier, margin)
        return CheckResult(outcomes, self._dataset.level, what_was_read(self._outline))

    def _changed(self, dataset: Dataset, before: Dataset | None = None, choice: Any = None) -> Self:
        changed = copy(self)
        vars(changed).pop("_summary", None)
        changed._dataset, changed._saved = dataset, None
        changed._before, changed._choice = before, choice
        return changed


def _with_metrics(saved: Plain, dataset: Dataset, asked: Sequence[str]) -> Plain:
    """A copy of the saved summary, with any metrics that were asked for since."""
    from copy import deepcopy

    summary = deepcopy(saved)
    if not asked:
        return summary
    summary["asked"] += [metric.name for metric in asked_metrics(dataset, asked)]
    _add_measurements(summary, to_plain(measurements(dataset, asked)))
    entries = {(entry["by"], entry["value"]): entry for entry in summary["segments"]}
    for by in segmentations(dataset):
        if len(by.sizes) <= MOST_FULL_SEGMENTS or not by.watched():
            for value, part in zip(by.column.values, by.parts(), strict=True):
                if entry := entries.get((by.name, value)):
                    _add_measurements(entry, to_plain(measurements(part, asked, segment=True)))
    return summary


def _add_measurements(saved: Plain, computed: Plain) -> None:
    for old, new in zip((saved, *saved["classes"]), (computed, *computed["classes"]), strict=False):
        old["metrics"] |= {
            name: each for name, each in new["metrics"].items() if name not in old["metrics"]
        }
