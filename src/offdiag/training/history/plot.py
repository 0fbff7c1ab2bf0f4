"""A history's charts side by side in one figure."""

from matplotlib.figure import Figure

from offdiag.errors import InputError
from offdiag.render.cells import Summary
from offdiag.render.plots.draw import draw_chart
from offdiag.render.plots.style import new_figure
from offdiag.training.history.charts import history_charts


def history_figure(summary: Summary) -> Figure:
    charts = history_charts(summary)
    if not charts:
        raise InputError("There is nothing to plot until an epoch has been added.")
    figure = new_figure(0.8 + 4.6 * len(charts), 4.6)
    for chart, ax in zip(charts, figure.subplots(1, len(charts), squeeze=False)[0], strict=True):
        draw_chart(chart, ax)
    return figure
