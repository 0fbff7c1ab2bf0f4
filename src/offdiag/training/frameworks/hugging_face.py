"""Metrics for the Trainer of Hugging Face's Transformers."""

from typing import Any

from offdiag.training.accumulator import Accumulator
from offdiag.training.batches import is_tensor
from offdiag.training.scorers import Wanted
from offdiag.validate.containers import to_array

PADDING = -100


class ComputeMetrics:
    def __init__(self, wanted: list[Wanted], options: dict[str, Any]) -> None:
        keep = "rows" if any(each.needs_scores for each in wanted) else "counts"
        padding = None if options.get("multilabel") else PADDING
        self._costs = options.pop("costs", None)
        self._wanted, self._options = wanted, {"keep": keep, "ignore": padding, **options}
        self._accumulator = Accumulator(**self._options)

    def __call__(self, prediction: Any, compute_result: bool = True) -> dict[str, float]:
        """With `batch_eval_metrics`, the Trainer asks for the result only with the last batch."""
        output, actual, *_ = prediction
        output = output[0] if isinstance(output, tuple | list) else output
        output, actual = (each if is_tensor(each) else to_array(each) for each in (output, actual))
        if output.ndim > 2 and output.shape[:-1] == actual.shape:  # A label for each token.
            output, actual = output.reshape(-1, output.shape[-1]), actual.reshape(-1)
        role = "logits" if "float" in str(output.dtype) else "predicted"
        self._accumulator.update(actual, **{role: output})
        if not compute_result:
            return {}
        done, self._accumulator = self._accumulator, Accumulator(**self._options)
        ev = done.evaluate()
        ev = ev if self._costs is None else ev.with_costs(self._costs)
        return {each.text: each.value(ev) for each in self._wanted}


def compute_metrics(*metrics: str, **options: Any) -> ComputeMetrics:
    """What to pass as `Trainer(compute_metrics=...)`. By default: accuracy and macro F1.

    Metrics are such as `"mcc"` or `"recall[spam]"`. Labels of -100 are left out. `options` are
    those of `Accumulator`, and `costs`.
    """
    return ComputeMetrics([Wanted(text) for text in metrics or ("accuracy", "macro_f1")], options)
