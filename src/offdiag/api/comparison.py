"""Two or more models on the same rows."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from functools import cached_property
from typing import TYPE_CHECKING, Any

from offdiag.analysis.comparison import Pair, best_of, compare_all, models_in, verdict_on
from offdiag.analysis.differences import difference, fixed_and_broken
from offdiag.analysis.estimates import resolved
from offdiag.analysis.findings import Finding
from offdiag.analysis.mistakes import Selection, most_confident_first
from offdiag.analysis.pairing import paired
from offdiag.api.evaluation import Evaluation, as_names
from offdiag.api.result import Illustrated, flat, keeps_files_read, refuse_for_page
from offdiag.api.row_list import RowList
from offdiag.errors import InputError, option
from offdiag.render.blocks import Block
from offdiag.render.comparison import comparison_document, summarize_pairs
from offdiag.stats.estimate import Estimate
from offdiag.wording import file_names

if TYPE_CHECKING:
    from offdiag.render.plots.comparison import ComparisonPlots

MOST_MODELS = 30


class Comparison(Illustrated):
    """Differences are new minus old.

    With more than two models, `winner`, `verdict` and `findings` are about them all, `pairs` has
    every pair, and the other attributes are the first pair's.
    """

    def __init__(self, pairs: Sequence[Pair]) -> None:
        self._pairs = list(pairs)

    @property
    def pairs(self) -> dict[tuple[str, str], "Comparison"]:
        return {pair.names: self._of_pair(pair) for pair in self._pairs}

    @property
    def verdict(self) -> str:
        return verdict_on(self._pairs)

    @property
    def winner(self) -> str | None:
        """The model that clearly beats every other one, or None."""
        return best_of(self._pairs)

    @property
    def differences(self) -> dict[str, Estimate]:
        """By metric, each with its paired interval and `p`."""
        return dict(self._pairs[0].differences)

    def difference(self, name: str, label: object = None) -> Estimate:
        """The change in any metric, or in one class's."""
        old, new = self._pairs[0].old, self._pairs[0].new
        own = new.label(label)
        return difference(old, new, resolved(new, name), own)

    @property
    def fixed(self) -> int | None:
        """How many rows only the new model gets right."""
        return self._summary["fixed"]  # type: ignore[no-any-return]

    @property
    def broken(self) -> int | None:
        """How many rows only the old model gets right."""
        return self._summary["broken"]  # type: ignore[no-any-return]

    def fixed_rows(self, show: Any = None, limit: int | None = None) -> RowList:
        """The rows that the new model fixed, with the old model's wrong prediction."""
        return self._changed_rows(0, "fixed row", show, limit)

    def broken_rows(self, show: Any = None, limit: int | None = None) -> RowList:
        """The rows that the new model broke, with its wrong prediction."""
        return self._changed_rows(1, "broken row", show, limit)

    @property
    def findings(self) -> list[Finding]:
        return [finding for pair in self._pairs for finding in pair.findings()]

    def to_dict(self) -> dict[str, Any]:
        return deepcopy(self._summary)

    @property
    def plot(self) -> "ComparisonPlots":
        """The plots, as in `comparison.plot.difference()`."""
        from offdiag.render.plots.comparison import ComparisonPlots

        return ComparisonPlots(models_in(self._pairs), self._summary)

    def to_html(
        self,
        *,
        images: Any = None,
        show: Any = None,
        examples: int | None = None,
        title: str | None = None,
        **others: Any,
    ) -> str:
        """One page. The options are an evaluation's, for the rows that were fixed and broken."""
        from offdiag.render.html.comparison import comparison_page
        from offdiag.render.html.examples import Content

        refuse_for_page(others)
        if len(self._pairs) > 1 and (images is not None or show is not None):
            raise InputError("Only the page of two models shows rows. Choose one of .pairs.")
        sides = self._pairs[0].old, self._pairs[0].new
        contents = [Content(each, images, show, examples) for each in sides]
        listed = len(self._pairs) == 1 and self.fixed is not None and all(c.rows for c in contents)
        changed = [(contents[side], self._changed(side)) for side in (0, 1) if listed]
        return comparison_page(self._summary, models_in(self._pairs), changed, title)

    def __bool__(self) -> bool:
        raise InputError(
            "A comparison is neither true nor false. Test its .winner, or use "
            "new.check(against=old)."
        )

    def __repr__(self) -> str:
        return f"<Comparison: {self.verdict}>"

    @cached_property
    def _summary(self) -> dict[str, Any]:
        return summarize_pairs(self._pairs)

    @keeps_files_read
    def _of_pair(self, pair: Pair) -> "Comparison":
        return Comparison([pair])

    @keeps_files_read
    def _changed_rows(self, side: int, about: str, show: Any, limit: int | None) -> RowList:
        return RowList(self._changed(side), about, as_names(show), limit)

    def _changed(self, side: int) -> Selection:
        models = self._pairs[0].old, self._pairs[0].new
        if any(model.sample is None for model in models):
            raise InputError(f"Plain scores make no mistakes until you pass {option('threshold')}.")
        rows = (
            models[side].each_row("Listing rows").take(fixed_and_broken(*models)[side].nonzero()[0])
        )
        return most_confident_first(models[side], rows)

    def _document(self) -> list[Block]:
        return comparison_document(self._summary)

    def _records(self) -> list[dict[str, Any]]:
        rows = []
        for pair in self._summary.get("pairs", [self._summary]):
            keys = {"old": pair["old"], "new": pair["new"]}
            for name, changes in [
                (None, pair["differences"]),
                *((c["name"], c["differences"]) for c in pair["classes"]),
            ]:
                rows += [
                    row | {"p": changes[row["metric"]].get("p")}
                    for row in flat(changes, **keys, **{"class": name})
                ]
        return rows


@keeps_files_read
def compare(
    *models: Evaluation | Mapping[str, Evaluation],
    names: Sequence[str] | None = None,
    metric: str | Sequence[str] | None = None,
) -> Comparison:
    """Compare evaluations of the same rows: `compare(old, new)`, or a dict by name.

    Rows are paired by id if each model has ids, and otherwise by position. The verdict rests on
    the first `metric`; by default on cost if there are costs, else accuracy. Where the models
    gave scores and no decisions, a clearly better ROC AUC wins.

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
    if not 2 <= len(given) <= MOST_MODELS or not all(
        isinstance(each, Evaluation) for each in given
    ):
        raise InputError(
            f"compare takes from 2 to {MOST_MODELS} results of od.evaluate, the old one first."
        )
    dataset = [each._dataset for each in given]
    if names is None:
        names = [file_names(each.provenance.source or "") for each in dataset]
        if "" in names or len(set(names)) < len(names):
            names = (
                ["old", "new"] if len(given) == 2 else [f"model {i + 1}" for i in range(len(given))]
            )
    names = list(map(str, names))
    if len(set(names)) != len(given) or len(names) != len(given):
        raise InputError(f"Give each of the {len(given)} models its own name.")
    return Comparison(compare_all(paired(dataset, names), names, as_names(metric) or []))
