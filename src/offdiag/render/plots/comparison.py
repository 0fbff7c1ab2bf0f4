"""The plots of a comparison."""

from collections.abc import Mapping

from matplotlib.axes import Axes

from offdiag.analysis.calibration import calibration
from offdiag.analysis.dataset import Dataset
from offdiag.errors import InputError
from offdiag.render.cells import Summary
from offdiag.render.plots import curves, deciding, forests
from offdiag.render.plots.draw import draw_chart, draw_forest
from offdiag.render.plots.grid import MOST_NAMED, Grid
from offdiag.render.plots.matrix import draw_matrix
from offdiag.render.plots.named import MOST_ROWS, Named, at_least_one, one_of


class ComparisonPlots(Named):
    """`comparison.plot`. Curves show every model, and the other plots the first pair."""

    def __init__(self, models: Mapping[str, Dataset], summary: Summary) -> None:
        self._models, self._summary = models, summary

    def difference(self, *, ax: Axes | None = None) -> Axes:
        """The change in each metric, with its paired interval."""
        return draw_forest(forests.differences(self._summary, self._summary), ax)

    def classes(self, *, most: int = MOST_ROWS, ax: Axes | None = None) -> Axes:
        """The change in each class's precision and recall."""
        forest = forests.class_differences(self._summary, self._summary, at_least_one("most", most))
        if not forest.names:
            raise InputError("Plain scores have no precision or recall until there is a threshold.")
        return draw_forest(forest, ax)

    def matrix(
        self, *, rows: str = "actual", title: str = "Change in the matrix", ax: Axes | None = None
    ) -> Axes:
        """The change in each cell; of many classes, those with the largest changes."""
        one_of("rows", rows, ("actual", "predicted"))
        if not self._summary["matrix"]:
            raise InputError("These models have no matrix to compare. Plot their difference.")
        grid, caption = Grid.of(self._summary, signed=True), forests.versus(self._summary) + "."
        if len(grid.names) > MOST_NAMED:
            caption += f" Shown: the classes with the largest changes, of {len(grid.names):,}."
            grid = grid.among(grid.most_confused(20))
        return draw_matrix(grid, rows, None, title, caption, ax)

    def roc(self, label: object = None, *, ax: Axes | None = None) -> Axes:
        return draw_chart(curves.traced("roc", curves.models_to_trace(self._models, label)), ax)

    def precision_recall(self, label: object = None, *, ax: Axes | None = None) -> Axes:
        subjects = curves.models_to_trace(self._models, label)
        return draw_chart(curves.traced("precision_recall", subjects), ax)

    pr = precision_recall

    def calibration(self, *, ax: Axes | None = None) -> Axes:
        tables = {name: calibration(each).to_dict() for name, each in self._models.items()}
        return draw_chart(deciding.calibration(self._summary, tables), ax)
