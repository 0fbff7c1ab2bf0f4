"""The methods of an evaluation that draw its report."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import TYPE_CHECKING

from offdiag.analysis.dataset import Dataset
from offdiag.api.result import Illustrated, Record, estimate_record, refuse_for_page
from offdiag.errors import InputError
from offdiag.render.blocks import Block, printed
from offdiag.render.cells import outcome_counts
from offdiag.render.evaluation import evaluation_heading, evaluation_sections
from offdiag.report.model import Report, Segment

if TYPE_CHECKING:
    from offdiag.api.plots import Plots


class Described(Illustrated):
    """The methods of an evaluation that draw its report."""

    _dataset: Dataset

    @property
    @abstractmethod
    def _report(self) -> Report: ...

    @property
    def plot(self) -> "Plots":
        """The plots, as in `ev.plot.roc(ax=ax)`. `ev.plot()` draws the usual one."""
        from offdiag.api.plots import Plots

        return Plots(self._dataset, self._report)

    def to_html(
        self,
        *,
        images: object = None,
        show: object = None,
        examples: int | None = None,
        title: str | None = None,
        history: object = None,
        **others: object,
    ) -> str:
        """The report as one page, which needs no network and no server.

        It holds the positions or ids of a few rows of each cell, and their content only if asked.

        Args:
            images: One for each row: an array, a list of paths, a column's name or a NumPy file.
            show: The names of columns to show with each row, or a value for each row.
            examples: How many rows of each cell to hold. With 0, the page holds none.
            title: The heading. By default, the name of the file that was read.
            history: An `od.History`, whose curves are added.
            **others: Any other option is refused, with the names of these.

        >>> import offdiag as od
        >>> "<h1>Pets</h1>" in od.evaluate(["cat", "dog"], ["cat", "cat"]).to_html(title="Pets")
        True
        """
        from offdiag.render.html import page
        from offdiag.report.examples import Examples
        from offdiag.report.pages import evaluation_figures

        refuse_for_page(others)
        training = getattr(history, "_page_section", None)  # History lies in a higher layer.
        if history is not None and training is None:
            raise InputError(f"history takes an od.History, not {type(history).__name__}.")
        figures = evaluation_figures(self._report, Examples(self._dataset, images, show, examples))
        sections = evaluation_sections(self._report, figures, training and training())
        usual_title, subtitle = evaluation_heading(self._report)
        return page.render(title or usual_title, sections, subtitle)

    def _document(self) -> list[Block]:
        return printed(evaluation_sections(self._report))

    def _records(self) -> Iterator[Record]:
        return _evaluation_records(self._report)


def _evaluation_records(report: Report) -> Iterator[Record]:
    """A record for each count and metric: overall, then of each class, then so in each segment."""
    whole: Record = {"by": None, "segment": None} if report.segments else {}
    parts: list[tuple[Record, Report | Segment]] = [(whole, report)]
    parts += [({"by": part.by, "segment": part.value}, part) for part in report.segments]
    for keys, part in parts:
        for name, estimate in part.metrics.items():
            yield keys | {"class": None} | estimate_record(name, estimate)
        for entry in part.classes:
            counts = {"support": entry.support, **outcome_counts(entry)}
            for name, value in (counts | entry.metrics).items():
                yield keys | {"class": entry.name} | estimate_record(name, value)
