"""A history as a section of a page, where a slider follows the matrix through the epochs."""

from collections.abc import Mapping
from functools import reduce

from markupsafe import Markup

from offdiag.core.labels import union
from offdiag.core.matrix import ConfusionMatrix
from offdiag.render.blocks import Heading
from offdiag.render.cells import Summary
from offdiag.render.html.charts import chart_html, side_by_side
from offdiag.render.html.frame import blocks_html, section
from offdiag.render.html.matrix import table_html
from offdiag.render.plots.grid import Grid
from offdiag.report.build import cell_lists
from offdiag.training.history.charts import history_charts
from offdiag.training.history.curves import numbered
from offdiag.training.history.report import epoch_blocks, thinned, verdict_blocks
from offdiag.training.history.summary import per_class

MOST_FRAMES = 60
MOST_CLASSES = 12

_FRAME = Markup('<div data-epoch="{}"{}>{}</div>')
_FOLLOWER = Markup("""<div>{heading}
<p><input type="range" class="needs-script" aria-label="Epoch" max="{last}" value="{chosen}"
 style="width: min(26rem, 60%); margin-right: 1rem; vertical-align: middle">
Epoch <output>{epoch}</output></p>
{frames}
<script>{{
  const box = document.currentScript.parentElement, frames = box.querySelectorAll("[data-epoch]");
  box.querySelector("input").addEventListener("input", ({{ target }}) => {{
    frames.forEach((frame, at) => (frame.hidden = at !== target.valueAsNumber));
    box.querySelector("output").value = frames[target.valueAsNumber].dataset.epoch;
  }});
}}</script></div>""")


def history_section(summary: Summary, matrices: Mapping[float, ConfusionMatrix]) -> Markup:
    return section(
        "Training",
        blocks_html(verdict_blocks(summary)),
        side_by_side(*map(chart_html, history_charts(summary))),
        _follower(summary, matrices),
        blocks_html(epoch_blocks(summary) if summary["series"] else []),
    )


def _follower(summary: Summary, matrices: Mapping[float, ConfusionMatrix]) -> Markup:
    """It starts at the best epoch, which is also what shows without a script."""
    if not matrices:
        return Markup()
    best = summary["best_loss_epoch"] if summary["best_loss_epoch"] in matrices else max(matrices)
    epochs = thinned(sorted(matrices), MOST_FRAMES, [best])
    labels = reduce(union, (matrices[at].labels for at in epochs))
    grids = {at: _grid(matrices[at].relabelled(labels)) for at in epochs}
    note = ""
    if len(labels) > MOST_CLASSES:
        shown = sorted(grids[best].most_confused(MOST_CLASSES))
        grids = {at: grid.among(shown) for at, grid in grids.items()}
        note = f"the {MOST_CLASSES} most confused of {len(labels):,} classes"
    return _FOLLOWER.format(
        heading=blocks_html([Heading("Validation matrix", note)]),
        epoch=numbered(best),
        last=len(epochs) - 1,
        chosen=epochs.index(best),
        frames=Markup().join(
            _FRAME.format(numbered(at), " hidden" * (at != best), table_html(grid))
            for at, grid in grids.items()
        ),
    )


def _grid(matrix: ConfusionMatrix) -> Grid:
    margins = {name: per_class(matrix, name) for name in ("recall", "precision")}
    classes = [
        {
            "name": matrix.names.get(label, str(label)),
            "metrics": {name: {"value": values[label]} for name, values in margins.items()},
        }
        for label in margins["recall"]
    ]
    cells = {"cells": list(map(list, cell_lists(*matrix.cells)))}
    return Grid.of(
        {"labels": list(matrix.labels), "positive": None, "matrix": cells, "classes": classes}
    )
