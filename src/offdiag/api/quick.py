"""The bare count."""

from typing import Any

import numpy as np

from offdiag.sources.counting import count_directly
from offdiag.sources.device import device_cells, on_accelerator
from offdiag.tally.matrix import ConfusionMatrix


def confusion_matrix(actual: Any = None, predicted: Any = None, **options: Any) -> ConfusionMatrix:
    """How often each actual class was given each predicted class.

    It takes whatever `evaluate` takes, checks it as that does, and gives its `matrix`.
    Tensors on a GPU are counted there.

    >>> import offdiag as od
    >>> od.confusion_matrix([0, 1, 1], [0, 1, 0]).tolist()
    [[1, 0], [1, 1]]
    """
    if (
        type(predicted) is not np.ndarray
        and on_accelerator(predicted)
        and (cells := device_cells(actual, predicted, options))
    ):
        actual, predicted, counts = cells
        options |= {"weights": counts, "weights_are": "counts"}
    matrix = None if options else count_directly(actual, predicted)
    if matrix is not None:
        return matrix
    from offdiag.api.entry import evaluate

    return evaluate(actual, predicted, **options).matrix
