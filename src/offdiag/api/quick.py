"""The bare count."""

from typing import Any

from offdiag.core.matrix import ConfusionMatrix
from offdiag.validate.counting import count_directly, device_cells, host_cells, on_accelerator


def confusion_matrix(actual: Any = None, predicted: Any = None, **options: Any) -> ConfusionMatrix:
    """How often each actual class was given each predicted class.

    It takes whatever `evaluate` takes, checks it as that does, and gives its `matrix`.
    Tensors on a GPU are counted there.

    >>> import offdiag as od
    >>> od.confusion_matrix([0, 1, 1], [0, 1, 0]).tolist()
    [[1, 0], [1, 1]]
    """
    count = device_cells if on_accelerator(predicted) else host_cells
    if (
        count is host_cells
        and not options
        and (matrix := count_directly(actual, predicted)) is not None
    ):
        return matrix
    if cells := count(actual, predicted, options):
        actual, predicted, counts = cells
        options |= {"weights": counts, "weights_are": "counts"}
    from offdiag.api.evaluate import evaluate

    return evaluate(actual, predicted, **options).matrix
