"""The side of an evaluation that is shown and saved."""

from collections.abc import Sequence
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

from offdiag.analysis.dataset import Dataset
from offdiag.analysis.segments import MOST_FULL_SEGMENTS, segmentations
from offdiag.api.result import Illustrated, checked_suffix, flat, refuse_for_page
from offdiag.errors import InputError
from offdiag.render import files
from offdiag.render.blocks import Block
from offdiag.render.evaluation import report, training_blocks
from offdiag.report.build import Plain, asked_metrics, measurements, outline, summarize
from offdiag.report.model import Report, from_plain
from offdiag.wording import counted

if TYPE_CHECKING:
    from offdiag.analysis.thresholds import ThresholdChoice
    from offdiag.render.plots.evaluation import Plots


class Described(Illustrated):
    """`saved` is the summary of a result that was loaded, which stands as it was written."""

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

    @property
    def plot(self) -> "Plots":
        """The plots, as in `ev.plot.roc(ax=ax)`. `ev.plot()` draws the usual one."""
        from offdiag.render.plots.evaluation import Plots

        return Plots(self._dataset, self._summary)

    def to_html(
        self,
        *,
        images: Any = None,
        show: Any = None,
        examples: int | None = None,
        title: str | None = None,
        history: Any = None,
        **others: Any,
    ) -> str:
        """One page that needs no network and no server.

        It holds the ids of a few rows of each cell: `examples` says how many, and 0 is none.
        Their content goes in only if asked for: `images` is an array, a list of paths, a column
        or a NumPy file, and `show` names columns or has a value for each row. `history` adds a
        training run's curves.
        """
        from offdiag.render.html.evaluation import evaluation_page
        from offdiag.render.html.examples import Content

        refuse_for_page(others)
        if history is not None and not hasattr(history, "page_section"):
            raise InputError(f"history takes an od.History, not {type(history).__name__}.")
        content = Content(self._dataset, images, show, examples)
        training = None if history is None else history.page_section()
        return evaluation_page(self._summary, content, title, training)

    def _saved_json(self) -> str:
        return files.as_json(self._summary | {"tally": self._tally_section()}, indent=True)

    def _tally_section(self) -> Plain:
        from offdiag.report.saving import tally_section

        exact = {"near_best": self._choice.near_best} if self._choice else {}
        return tally_section(self._dataset) | exact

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
        return self._saved or outline(self._dataset)

    def _summarize(self) -> Plain:
        """A fresh summary, which the caller may change."""
        from offdiag.report.build import change_summary, choice_summary

        choice, asked = self._choice, list(self._asked)
        if self._saved is not None:
            return _with_metrics(self._saved, self._dataset, asked)
        summary = summarize(
            self._dataset, asked + ([choice.objective, *choice.limits] if choice else [])
        )
        summary |= thresholds_entry(self._dataset)
        if self._before is not None:
            summary |= change_summary(self._before, self._dataset)
        return summary | (choice_summary(choice, self._dataset) if choice else {})

    def _document(self) -> list[Block]:
        return report(self._summary) + training_blocks(self._summary)

    def _records(self) -> list[dict[str, Any]]:
        summary, rows = self._summary, []
        for part in (summary, *summary["segments"]):
            keys = (
                {"by": part.get("by"), "segment": part.get("value")} if summary["segments"] else {}
            )
            rows += flat(part["metrics"], **keys, **{"class": None})
            for entry in part["classes"]:
                counts = {
                    key: {"value": entry[key]}
                    for key in ("support", "tp", "fp", "fn", "tn")
                    if key in entry
                }
                rows += flat(counts | entry["metrics"], **keys, **{"class": entry["name"]})
        return rows


def thresholds_entry(dataset: Dataset) -> Plain:
    """The key `thresholds` of the summary, if each label has its own."""
    each = [{"label": c, "threshold": at} for c, at in (dataset.label_thresholds or {}).items()]
    return {"thresholds": each} if each else {}


def _with_metrics(saved: Plain, dataset: Dataset, asked: Sequence[str]) -> Plain:
    """A copy of the saved summary, with any metrics that were asked for since."""
    from copy import deepcopy

    summary = deepcopy(saved)
    if not asked:
        return summary
    summary["asked"] += [metric.name for metric in asked_metrics(dataset, asked)]
    _add_measurements(summary, measurements(dataset, asked))
    entries = {(entry["by"], entry["value"]): entry for entry in summary["segments"]}
    for by in segmentations(dataset):
        if len(by.sizes) <= MOST_FULL_SEGMENTS or not by.watched():
            for value, part in zip(by.column.values, by.parts(), strict=True):
                if entry := entries.get((by.name, value)):
                    _add_measurements(entry, measurements(part, asked, segment=True))
    return summary


def _add_measurements(saved: Plain, computed: Plain) -> None:
    for old, new in zip((saved, *saved["classes"]), (computed, *computed["classes"]), strict=False):
        old["metrics"] |= {
            name: each for name, each in new["metrics"].items() if name not in old["metrics"]
        }
