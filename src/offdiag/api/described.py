"""The side of an evaluation that is shown and saved."""

from abc import abstractmethod
from typing import TYPE_CHECKING, Any

from offdiag.analysis.dataset import Dataset
from offdiag.api.result import Illustrated, flat, refuse_for_page
from offdiag.errors import InputError
from offdiag.render.blocks import Block
from offdiag.render.evaluation import report, training_blocks
from offdiag.report.model import Report

if TYPE_CHECKING:
    from offdiag.render.plots.evaluation import Plots


class Described(Illustrated):
    """The methods of an evaluation that draw its report."""

    _dataset: Dataset

    @property
    @abstractmethod
    def _report(self) -> Report: ...

    @property
    def plot(self) -> "Plots":
        """The plots, as in `ev.plot.roc(ax=ax)`. `ev.plot()` draws the usual one."""
        from offdiag.render.plots.evaluation import Plots

        return Plots(self._dataset, self.to_dict())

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
        return evaluation_page(self.to_dict(), content, title, training)

    def _document(self) -> list[Block]:
        summary = self.to_dict()
        return report(summary) + training_blocks(summary)

    def _records(self) -> list[dict[str, Any]]:
        summary, rows = self.to_dict(), []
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
