"""Two or more models on the same rows."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from offdiag.analysis.comparison import Pair, best_of, compare_all, models_in, verdict_on
from offdiag.analysis.dataset import Dataset
from offdiag.analysis.differences import difference, fixed_and_broken
from offdiag.analysis.estimates import resolved
from offdiag.analysis.findings import Finding
from offdiag.analysis.mistakes import Selection, most_confident_first
from offdiag.analysis.pairing import paired
from offdiag.api.evaluation import Evaluation, as_names
from offdiag.api.result import (
    Illustrated,
    Record,
    estimate_record,
    keeps_files_read,
    refuse_for_page,
)
from offdiag.api.row_list import RowList
from offdiag.errors import InputError, option
from offdiag.render.blocks import Block, printed
from offdiag.render.comparison import comparison_sections, comparison_subtitle
from offdiag.report.comparison import ComparisonReport, build_comparison
from offdiag.stats.estimate import Estimate
from offdiag.wording import without_folders

if TYPE_CHECKING:
    from offdiag.api.plots import ComparisonPlots

MOST_MODELS = 30  # Every pair is tested, and these make 435.
Columns = str | int | Sequence[str | int] | None


class Comparison(Illustrated):
    """Two or more models on the same rows, as `od.compare` gives them. Changes are new minus old.

    With more than two models, `winner`, `verdict` and `findings` are about them all, `pairs` has
    every pair, and the other attributes are the first pair's.
    """

    def __init__(self, pairs: Sequence[Pair]) -> None:
        self._pairs = list(pairs)

    @property
    def pairs(self) -> dict[tuple[str, str], "Comparison"]:
        """The comparison of each two models, by their names, the older first."""
        return {pair.names: self._of_pair(pair) for pair in self._pairs}

    @property
    def verdict(self) -> str:
        """Which model is better, and how sure that is, in words."""
        return verdict_on(self._pairs)

    @property
    def winner(self) -> str | None:
        """The model that clearly beats every other one, or None."""
        return best_of(self._pairs)

    @property
    def differences(self) -> dict[str, Estimate]:
        """The change in each metric by its name, with its paired interval and `p`."""
        return dict(self._pairs[0].differences)

    def difference(self, name: str, label: object = None) -> Estimate:
        """The change in any metric, with its paired interval and `p`.

        Args:
            name: The metric's name or alias.
            label: The class, for a metric of each class. By default the positive one.

        >>> import offdiag as od
        >>> old, new = od.evaluate([0, 1, 1], [0, 0, 1]), od.evaluate([0, 1, 1], [0, 1, 1])
        >>> od.compare(old, new).difference("recall", 1).value
        0.5
        """
        old, new = self._first_models
        subject = new.label(label)
        return difference(old, new, resolved(new, name), subject)

    @property
    def fixed(self) -> int | None:
        """How many rows only the new model gets right."""
        return self._report.pairs[0].fixed

    @property
    def broken(self) -> int | None:
        """How many rows only the old model gets right."""
        return self._report.pairs[0].broken

    def fixed_rows(self, show: Columns = None, limit: int | None = None) -> RowList:
        """The rows that the new model fixed, with the old model's wrong prediction.

        Args:
            show: The names of the data's other columns to include. By default, all of them.
            limit: How many rows to keep, the most confident first.

        >>> import offdiag as od
        >>> old, new = od.evaluate([0, 1, 1], [0, 0, 1]), od.evaluate([0, 1, 1], [0, 1, 1])
        >>> od.compare(old, new).fixed_rows().rows
        [1]
        """
        return self._changed_rows(0, "fixed row", show, limit)

    def broken_rows(self, show: Columns = None, limit: int | None = None) -> RowList:
        """The rows that the new model broke, with its wrong prediction.

        Args:
            show: The names of the data's other columns to include. By default, all of them.
            limit: How many rows to keep, the most confident first.

        >>> import offdiag as od
        >>> old, new = od.evaluate([0, 1, 1], [0, 0, 1]), od.evaluate([0, 1, 1], [0, 1, 1])
        >>> od.compare(old, new).broken_rows().rows
        []
        """
        return self._changed_rows(1, "broken row", show, limit)

    @property
    def segments(self) -> list[dict[str, Any]]:
        """The change in the deciding metric in each segment, as in the JSON, the worst first."""
        return list(self._report.pairs[0].to_dict().get("segments", []))

    @property
    def findings(self) -> list[Finding]:
        """Each pair's verdict, and any warning that a class or a segment has fallen behind."""
        return [finding for pair in self._pairs for finding in pair.findings()]

    def to_dict(self) -> dict[str, Any]:
        """Plain values, as in the JSON.

        >>> import offdiag as od
        >>> old, new = od.evaluate([0, 1, 1], [0, 0, 1]), od.evaluate([0, 1, 1], [0, 1, 1])
        >>> od.compare(old, new).to_dict()["fixed"]
        1
        """
        return self._report.to_dict()

    @property
    def plot(self) -> "ComparisonPlots":
        """The plots, as in `comparison.plot.difference()`."""
        from offdiag.api.plots import ComparisonPlots

        return ComparisonPlots(models_in(self._pairs), self._report)

    def to_html(
        self,
        *,
        images: object = None,
        show: object = None,
        examples: int | None = None,
        title: str | None = None,
        **others: object,
    ) -> str:
        """The comparison as one page. That of two models lists the rows fixed and broken.

        Args:
            images: One for each row: an array, a list of paths, a column's name or a NumPy file.
            show: The names of columns to show with each row, or a value for each row.
            examples: How many rows of each cell to hold. With 0, the page holds none.
            title: The heading.
            **others: Any other option is refused, with the names of these.

        >>> import offdiag as od
        >>> old, new = od.evaluate([0, 1, 1], [0, 0, 1]), od.evaluate([0, 1, 1], [0, 1, 1])
        >>> "Rows fixed" in od.compare(old, new).to_html()
        True
        """
        from offdiag.render.html import page
        from offdiag.report.examples import Examples
        from offdiag.report.pages import comparison_figures

        refuse_for_page(others)
        report, is_pair = self._report, len(self._pairs) == 1
        if not is_pair and (images is not None or show is not None):
            raise InputError("Only the page of two models shows rows. Choose one of .pairs.")
        sides = [Examples(model, images, show, examples) for model in self._first_models]
        has_rows = is_pair and self.fixed is not None and all(side.available for side in sides)
        changed = [(side, self._changed(at)) for at, side in enumerate(sides) if has_rows]
        figures = comparison_figures(report, models_in(self._pairs), changed)
        sections = comparison_sections(report, figures)
        return page.render(title or "Comparison", sections, comparison_subtitle(report))

    def __bool__(self) -> bool:
        raise InputError(
            "A comparison is neither true nor false. Test its .winner, or use "
            "new.check(against=old)."
        )

    def __repr__(self) -> str:
        return f"<Comparison: {self.verdict}>"

    @cached_property
    def _report(self) -> ComparisonReport:
        return build_comparison(self._pairs)

    @property
    def _first_models(self) -> tuple[Dataset, Dataset]:
        return self._pairs[0].old, self._pairs[0].new

    @keeps_files_read
    def _of_pair(self, pair: Pair) -> "Comparison":
        return Comparison([pair])

    @keeps_files_read
    def _changed_rows(self, side: int, about: str, show: Columns, limit: int | None) -> RowList:
        return RowList(self._changed(side), about, as_names(show), limit)

    def _changed(self, side: int) -> Selection:
        """The rows fixed, from the old model (0), or those broken, from the new one (1)."""
        models = self._first_models
        if any(model.sample is None for model in models):
            raise InputError(f"Plain scores make no mistakes until you pass {option('threshold')}.")
        rows = models[side].each_row("Listing rows")
        changed = fixed_and_broken(*models)[side].nonzero()[0]
        return most_confident_first(models[side], rows.take(changed))

    def _document(self) -> list[Block]:
        return printed(comparison_sections(self._report))

    def _records(self) -> Iterator[Record]:
        for pair in self._report.pairs:
            overall = {name: metric.change for name, metric in pair.differences.items()}
            for name, changes in [
                (None, overall),
                *((c.name, c.differences) for c in pair.classes),
            ]:
                keys: Record = {"old": pair.old, "new": pair.new, "class": name}
                for metric, change in changes.items():
                    yield keys | estimate_record(metric, change) | {"p": change.to_dict().get("p")}


@keeps_files_read
def compare(
    *models: Evaluation | Mapping[str, Evaluation],
    names: Sequence[str] | None = None,
    metric: str | Sequence[str] | None = None,
) -> Comparison:
    """Compare evaluations of the same rows: `compare(old, new)`, or a dict by name.

    Rows are paired by id if each model has ids, and otherwise by position.

    Args:
        *models: From 2 to 30 evaluations, the oldest first, or one dict of them by name.
        names: A name for each model. By default those of their files, or `old` and `new`.
        metric: More metrics to compare, such as `"recall[fraud]"`. The verdict rests on the
            first. By default it rests on cost if there are costs, and else on accuracy; but where
            the models gave scores and no decisions, a clearly better ROC AUC wins.

    >>> import offdiag as od
    >>> actual = [0, 1] * 20
    >>> od.compare(od.evaluate(actual, [0] * 40), od.evaluate(actual, actual)).winner
    'new'
    """
    given: list[Any] = list(models)
    if len(given) == 1 and isinstance(given[0], Mapping):
        names, given = list(given[0]), list(given[0].values())
    elif len(given) == 1 and isinstance(given[0], list | tuple):
        given = list(given[0])
    if not 2 <= len(given) <= MOST_MODELS or not all(isinstance(ev, Evaluation) for ev in given):
        raise InputError(
            f"compare takes from 2 to {MOST_MODELS} results of od.evaluate, the old one first."
        )
    datasets = [ev._dataset for ev in given]
    if names is None:
        names = [without_folders(dataset.provenance.source or "") for dataset in datasets]
        if "" in names or len(set(names)) < len(names):
            names = (
                ["old", "new"] if len(given) == 2 else [f"model {i + 1}" for i in range(len(given))]
            )
    names = list(map(str, names))
    if len(set(names)) != len(given) or len(names) != len(given):
        raise InputError(f"Give each of the {len(given)} models its own name.")
    return Comparison(compare_all(paired(datasets, names), names, as_names(metric) or []))
