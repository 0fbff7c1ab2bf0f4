"""The confusion matrix alone, counted in the quickest way that the input allows."""

from typing import Any

from offdiag.core.matrix import ConfusionMatrix
from offdiag.types import Column, Table
from offdiag.validate.counting import (
    count_directly,
    device_cells,
    has_row_of_sums,
    host_cells,
    labelled_cells,
    on_accelerator,
)
from offdiag.validate.totals import has_no_gaps


def confusion_matrix(
    actual: "Column | Table | None" = None, predicted: "Column | None" = None, **options: Any
) -> ConfusionMatrix:
    """Count how often each actual class was given each predicted class.

    It checks its input as `evaluate` does, and gives the same `matrix`. Tensors on a GPU are
    counted there.

    Args:
        actual, predicted: Labels, as lists, arrays, series or tensors; with `data`, column names.
        **options: Any other argument of `evaluate`, such as `data`, `classes` or `weights`.

    >>> import offdiag as od
    >>> od.confusion_matrix([0, 1, 1], [0, 1, 0]).tolist()
    [[1, 0], [1, 1]]
    """
    if on_accelerator(predicted):
        cells = device_cells(actual, predicted, options)
    elif options or (matrix := count_directly(actual, predicted)) is None:
        cells = host_cells(actual, predicted, options)
    elif has_no_gaps(matrix.labels) or not has_row_of_sums(*labelled_cells(matrix)):
        return matrix
    else:
        cells = None
    if cells and not has_row_of_sums(*cells):
        actual, predicted, counts = cells
        options |= {"weights": counts, "weights_are": "counts"}
    from offdiag.api.evaluate import evaluate

    return evaluate(actual, predicted, **options).matrix
