"""The plots of an evaluation."""

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes

from offdiag.analysis import changes
from offdiag.analysis.calibration import calibration
from offdiag.analysis.curves import swept_class
from offdiag.analysis.dataset import Dataset
from offdiag.analysis.mistakes import mistakes
from offdiag.errors import InputError, option
from offdiag.metrics.names import find_metric
from offdiag.render.cells import Summary, stated_threshold
from offdiag.render.plots import curves, deciding, forests
from offdiag.render.plots.draw import draw_chart, draw_forest
from offdiag.render.plots.grid import MOST_NAMED, SHARES, Grid, against_the_rest
from offdiag.render.plots.matrix import draw_matrix, headline
from offdiag.render.plots.named import MOST_ROWS, Named, at_least_one, one_of
from offdiag.render.plots.stops import Stops
from offdiag.report.build import measurements
from offdiag.report.model import to_plain
from offdiag.wording import counted, listing


class Plots(Named):
    """`ev.plot`. Where a plot takes a `label`, that class stands against the rest."""

    def __init__(self, dataset: Dataset, summary: Summary) -> None:
        self._dataset, self._summary = dataset, summary
        self._threshold = stated_threshold(summary)

    def matrix(
        self,
        *,
        rows: str = "actual",
        normalize: str | None = None,
        classes: Sequence[object] | None = None,
        grouped: bool | None = None,
        label: object = None,
        title: str | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """Counts, or shares of each `"actual"` class, of each `"predicted"` one or of `"all"`.

        `classes` shows only those. `grouped` puts classes that are confused side by side, as is
        the default past 40.
        """
        one_of("rows", rows, ("actual", "predicted"))
        one_of("normalize", normalize, (*SHARES, None))
        if label is None:
            grid, caption = Grid.of(self._summary), headline(self._summary)
        else:
            grid, caption = against_the_rest(self._summary, self._dataset.position(label)), ""
        if classes is not None and label is None:
            chosen = list(dict.fromkeys(map(self._dataset.position, classes)))
            if not chosen:
                raise InputError("classes is empty. Name at least one class, or leave it out.")
            caption += f" Shown: {len(chosen):,} of {counted(len(grid.names), 'class')}."
            grid = grid.among(chosen)
        if grid.groups and (len(grid.names) > MOST_NAMED if grouped is None else grouped):
            grid = grid.among(grid.grouped_order)
            caption += f" Boxes hold {counted(len(grid.groups), 'group')} of confused classes."
        whole = "all rows" if normalize == "all" else f"each {normalize} class"
        if title is None:
            title = f"Shares of {whole}" if normalize else "Confusion matrix"
        return draw_matrix(grid, rows, normalize, title, caption, ax)

    def classes(self, *metrics: str, most: int = MOST_ROWS, ax: Axes | None = None) -> Axes:
        """Each class's precision, recall and F1, or other metrics, with intervals."""
        summary, names = self._summary, [find_metric(name).name for name in metrics]
        if missing := [n for n in names if not any(n in c["metrics"] for c in summary["classes"])]:
            summary = {**summary, **to_plain(measurements(self._dataset, missing))}
            if not all(name in summary["classes"][0]["metrics"] for name in missing):
                raise InputError(f"{listing(missing)}: give metrics of each class, such as recall.")
        return draw_forest(forests.classes(summary, at_least_one("most", most), names), ax)

    def segments(
        self, by: str | None = None, *, most: int = MOST_ROWS, ax: Axes | None = None
    ) -> Axes:
        """After `ev.by`: the segments of one column, the worst first."""
        return draw_forest(forests.segments(self._summary, at_least_one("most", most), by), ax)

    def roc(self, label: object = None, *, ax: Axes | None = None) -> Axes:
        """Recall against the false positive rate."""
        return draw_chart(curves.traced("roc", *self._traced(label), self._threshold), ax)

    def precision_recall(self, label: object = None, *, ax: Axes | None = None) -> Axes:
        """Precision against recall."""
        return draw_chart(
            curves.traced("precision_recall", *self._traced(label), self._threshold), ax
        )

    pr = precision_recall

    def det(self, label: object = None, *, ax: Axes | None = None) -> Axes:
        """The two error rates against each other, on normal scales."""
        return draw_chart(curves.traced("det", *self._traced(label), self._threshold), ax)

    def gain(self, label: object = None, *, ax: Axes | None = None) -> Axes:
        """Recall against the share of rows flagged."""
        return draw_chart(curves.traced("gain", *self._traced(label), self._threshold), ax)

    def lift(self, label: object = None, *, ax: Axes | None = None) -> Axes:
        """Precision as a multiple of the prevalence, against the share of rows flagged."""
        return draw_chart(curves.lift(*self._traced(label)), ax)

    def decision(self, label: object = None, *, ax: Axes | None = None) -> Axes:
        """Net benefit against the probability at which one would act."""
        return draw_chart(curves.decision(*self._traced(label)), ax)

    def abstention(self, *, ax: Axes | None = None) -> Axes:
        """Accuracy against the share of rows answered, the most confident first."""
        return draw_chart(curves.abstention(self._dataset), ax)

    def threshold(self, label: object = None, *, ax: Axes | None = None) -> Axes:
        """The rates of Type I and Type II errors against the threshold."""
        stops = Stops.of(self._dataset, swept_class(self._dataset, label))
        return draw_chart(deciding.errors(stops, self._threshold), ax)

    def cost(self, costs: Any = None, *, ax: Axes | None = None) -> Axes:
        """The cost per row against the threshold, under these costs or the evaluation's."""
        dataset = self._dataset if costs is None else changes.with_costs(self._dataset, costs)
        label = swept_class(dataset)
        metric = deciding.given_costs(dataset, label)
        (best,) = deciding.cheapest(dataset, [metric])
        stops = Stops.of(dataset, label, [best])
        return draw_chart(deciding.cost(stops, metric, self._threshold, best), ax)

    def calibration(self, label: object = None, *, bins: int = 10, ax: Axes | None = None) -> Axes:
        """How often stated probabilities came true."""
        table = self._summary.get("calibration") if (label, bins) == (None, 10) else None
        own = self._dataset.label(label)
        table = table or calibration(self._dataset, own, bins).to_dict()
        return draw_chart(deciding.calibration(self._summary, {"observed": table}), ax)

    def gallery(
        self,
        images: Any = None,
        actual: object = None,
        predicted: object = None,
        *,
        most: int = 18,
        ax: Axes | None = None,
    ) -> Axes:
        """The misclassified images, or those of one cell, the most confident first."""
        from offdiag.io.images import Images
        from offdiag.render.plots.gallery import draw_gallery

        if images is None:
            raise InputError(f"A gallery needs {option('images')}.")
        dataset = self._dataset
        found = Images(images, dataset.each_row("A gallery"), dataset.provenance.source)
        selection = mistakes(dataset, actual, predicted)
        return draw_gallery(selection, found, at_least_one("most", most), ax)

    def _usual(self, with_images: bool) -> str:
        if with_images or self._summary["matrix"]:
            return "gallery" if with_images else "matrix"
        return "roc" if self._dataset.sample is None and self._dataset.scored else "classes"

    def _traced(self, label: object) -> tuple[curves.Subjects, str]:
        return curves.classes_to_trace(self._dataset, label)
