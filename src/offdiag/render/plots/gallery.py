"""The misclassified images themselves."""

from math import ceil
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from offdiag.analysis.mistakes import Selection
from offdiag.errors import InputError
from offdiag.io.images import Images
from offdiag.render.blocks import visible
from offdiag.render.plots import style
from offdiag.render.plots.chart import sureness
from offdiag.render.plots.style import QUIET, SMALL, lettering
from offdiag.wording import counted, shortened

ACROSS = 6
_TILE, _WORDS = 0.86, 0.52  # Of a column's width: an image's side, and the words above it.


def draw_gallery(selection: Selection, images: Images, most: int, ax: Axes | None) -> Axes:
    if not len(selection.rows):
        raise InputError("There is no such mistake to show.")
    shown = selection.first(most)
    columns, count = shown.columns([]), len(shown.rows)
    across = min(max(ACROSS, ceil(count**0.5)), max(count, 4))
    down = ceil(count / across) * (_TILE + _WORDS)
    ax = style.new_axes(ax, 1.3 * across + 0.1, 1.3 * down + 0.45)
    ax.set_axis_off()
    is_right = columns["actual"] == columns["predicted"]
    title = counted(selection.total, "right answer" if is_right else "mistake")
    if count < selection.total:
        title = f"{count} of {title}" + ", the most confident first" * bool(shown.numbers)
    style.set_titles(ax, title)
    ax.set(xlim=(0, across), ylim=(down, 0), autoscale_on=False, aspect="equal", anchor="NW")
    width, height = style.settled_size(ax)
    style.fit_title(ax, width)
    unit = min(width / across, height / down)
    captions = [_caption(shown, columns, at) for at in range(count)]
    widest = max(style.text_width(line) for lines in captions for line in lines)
    size = min(SMALL, 0.105 * unit, 0.88 * unit / widest)
    for at, lines in enumerate(captions):
        left, top = at % across, at // across * (_TILE + _WORDS) + _WORDS
        _picture(ax, images, columns["row"][at], left, top)
        ax.text(left, top - 0.04, "\n".join(lines), va="bottom", in_layout=False, **lettering(size))
    return ax


def _caption(shown: Selection, columns: dict[str, list[Any]], at: int) -> list[str]:
    sides = ("actual", "predicted")
    lines = [f"{side} {shortened(_named(shown, columns[side][at]), 16)}" for side in sides]
    return lines + [f"{name} {sureness(name, columns[name][at])}" for name in shown.numbers]


def _named(selection: Selection, labels: Any) -> str:
    each = labels if isinstance(labels, list) else [labels]
    return visible(", ".join(map(selection.dataset.name, each)) or "none")


def _picture(ax: Axes, images: Images, row: int, left: float, top: float) -> None:
    image = images.thumbnail(row, 224)
    if image is None:
        ax.fill_between([left, left + _TILE], top, top + _TILE, color="#f0f2f4", linewidth=0)
        centred = lettering(SMALL, QUIET, ha="center", va="center")
        ax.text(left + _TILE / 2, top + _TILE / 2, "missing", **centred)
        return
    width, height = (_TILE * side / max(image.size) for side in image.size)
    extent = left, left + width, top + height, top
    ax.imshow(np.asarray(image.convert("RGB")), extent=extent, interpolation="nearest")
