"""Metrics for the Trainer of Hugging Face's Transformers."""

from typing import Any

from offdiag.training.accumulator import Accumulator
from offdiag.training.batches import is_tensor
from offdiag.training.estimators import NamedMetric
from offdiag.validate.containers import to_array

PADDING = -100  # The label that Transformers gives to tokens that do not count.


class ComputeMetrics:
    """What `compute_metrics` returns: a function from a Trainer's predictions to metrics."""

    def __init__(self, metrics: list[NamedMetric], options: dict[str, Any]) -> None:
        keep = "rows" if any(metric.needs_scores for metric in metrics) else "counts"
        padding = None if options.get("multilabel") else PADDING
        self._costs = options.pop("costs", None)
        self._metrics, self._options = metrics, {"keep": keep, "ignore": padding, **options}
        self._accumulator = Accumulator(**self._options)

    def __call__(self, prediction: Any, compute_result: bool = True) -> dict[str, float]:
        """Add the predictions, and return the metrics if `compute_result` is true.

        With `batch_eval_metrics`, the Trainer calls this for each batch, and asks only at the last.
        """
        output, actual, *_ = prediction
        output = output[0] if isinstance(output, tuple | list) else output
        output, actual = (part if is_tensor(part) else to_array(part) for part in (output, actual))
        if output.ndim > 2 and output.shape[:-1] == actual.shape:  # A label for each token.
            output, actual = output.reshape(-1, output.shape[-1]), actual.reshape(-1)
        role = "logits" if "float" in str(output.dtype) else "predicted"
        self._accumulator.update(actual, **{role: output})
        if not compute_result:
            return {}
        done, self._accumulator = self._accumulator, Accumulator(**self._options)
        ev = done.evaluate()
        ev = ev if self._costs is None else ev.with_costs(self._costs)
        return {metric.text: metric.value(ev) for metric in self._metrics}


def compute_metrics(*metrics: str, **options: object) -> ComputeMetrics:
    """Make the function to pass as `Trainer(compute_metrics=...)`. Labels of -100 are left out.

    Args:
        metrics: Names such as "mcc" or "recall[spam]". By default, accuracy and macro F1.
        options: Arguments for `Accumulator`, and `costs`.

    >>> import numpy as np, offdiag as od
    >>> logits, labels = np.array([[2.0, 0], [0, 1], [3, 1]]), np.array([0, 1, 1])
    >>> od.compute_metrics("recall[1]")((logits, labels))
    {'recall[1]': 0.5}
    """
    return ComputeMetrics(
        [NamedMetric(text) for text in metrics or ("accuracy", "macro_f1")], options
    )
