"""Evaluate a PyTorch model on a DataLoader."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from copy import copy
from itertools import chain
from math import inf, isclose
from typing import Any, Literal

from offdiag.api.evaluation import Evaluation
from offdiag.errors import InputError, option
from offdiag.training.accumulator import Accumulator
from offdiag.training.batches import is_tensor
from offdiag.training.distributed import (
    distributed_sampler,
    draw_ahead,
    in_known_order,
    refuse_dropping,
    unknown_order_error,
)

Outputs = Literal["logits", "probabilities", "scores", "predicted"]


def evaluate_model(
    model: Any,
    loader: Iterable[object],
    *,
    outputs: Outputs,
    loss: Callable[[Any, Any], Any] | None = None,
    device: object = None,
    **options: Any,
) -> Evaluation:
    """Evaluate a PyTorch model on the batches of a loader.

    The model runs in evaluation mode and without gradients, and each layer gets its mode back.
    Kept rows have their positions in the data set, in whatever order the loader draws them.
    With a DistributedSampler every rank must call this, and each gets the result of all.

    Args:
        model: A `torch.nn.Module`.
        loader: Batches of `(*inputs, labels)`, or dicts of the model's arguments and `labels`.
        outputs: What the model gives: `logits`, `probabilities`, `scores` or `predicted` labels.
        loss: A function of the output and the labels, such as `torch.nn.CrossEntropyLoss()`.
        device: Where batches go. By default, where the model is.
        options: Arguments for `Accumulator`, such as `keep="rows"` for the mistakes and curves.

    >>> import torch, offdiag as od
    >>> batches = [(torch.eye(2), torch.tensor([0, 0]))]
    >>> od.evaluate_model(torch.nn.Identity(), batches, outputs="logits").accuracy.value
    0.5
    """
    import torch

    check_outputs(outputs)
    sampler = distributed_sampler(loader)
    accumulator = Accumulator(sampler=sampler, **options)
    criterion = None if loss is None else _Criterion(loss)
    refuse_dropping(loader)
    draw = None
    if not in_known_order(loader):  # A shuffled order is drawn first, to know each row's position.
        if draw := draw_ahead(loader):
            loader = draw.loader
        elif accumulator._settings.keeps_rows:
            raise unknown_order_error()
    if device is None:
        device = next(
            (tensor.device for tensor in chain(model.parameters(), model.buffers())), None
        )
    modes = [(layer, layer.training) for layer in model.modules()]
    model.eval()
    try:
        with torch.no_grad():
            for batch in loader:
                output, actual = _run(model, _to_device(batch, device))
                batch_loss = None if criterion is None else criterion(output, actual)
                accumulator.update(actual, **{outputs: output}, loss=batch_loss)
    finally:
        for layer, training in modes:  # One by one, since some may have been frozen.
            layer.training = training
    if draw:
        accumulator._placed(draw.places, draw.length)
    return (accumulator if sampler is None else accumulator.gathered()).evaluate()


def check_outputs(outputs: object) -> None:
    """Refuse an `outputs` option that names no kind of output."""
    if outputs not in ("logits", "probabilities", "scores", "predicted"):
        raise InputError(
            f"{option('outputs')} says what the model gives: 'logits', 'probabilities', 'scores' "
            f"or 'predicted', not {outputs!r}."
        )


class _Criterion:
    """A loss function that gives the batch's mean, and refuses to give its sum."""

    def __init__(self, loss: Callable[[Any, Any], Any]) -> None:
        self._loss: Any = loss
        if getattr(loss, "reduction", None) == "sum":
            self._loss = copy(loss)
            self._loss.reduction = "mean"
        self._checked = False

    def __call__(self, output: Any, actual: Any) -> Any:
        value = self._loss(output, actual)
        # A loss of 0 is its own double, so it shows nothing.
        if not self._checked and not getattr(value, "ndim", 0) and 0 < abs(float(value)) < inf:
            if self._doubles(output, actual, float(value)):
                raise InputError(
                    f"{option('loss')} adds up the batch, so it grows with the batch's size. "
                    f"Give it {option('reduction', 'mean')} or {option('reduction', 'none')}."
                )
            self._checked = True
        return value

    def _doubles(self, output: Any, actual: Any, value: float) -> bool:
        """Whether the loss doubles when the batch does, which shows that it is a sum."""
        import torch

        with suppress(RuntimeError, ValueError, TypeError):  # It may take only one size of batch.
            twice = self._loss(torch.cat([output, output]), torch.cat([actual, actual]))
            return isclose(float(twice), 2 * value, rel_tol=0.02)
        return False


def _run(model: Any, batch: Any) -> tuple[Any, Any]:
    """The model's output, and the true labels."""
    if isinstance(batch, dict) and batch.keys() & {"labels", "label"}:
        actual = batch.pop("labels" if "labels" in batch else "label")
        output = model(**batch)
    elif isinstance(batch, list) and len(batch) > 1:
        *inputs, actual = batch
        output = model(*inputs)
    else:
        raise InputError(
            "Each batch must be (inputs, labels), or a dict with the key 'labels'. "
            "For any other form, call Accumulator.update in a loop of your own."
        )
    if isinstance(output, Mapping) and "logits" in output:
        output = output["logits"]
    if not is_tensor(output):
        raise InputError(
            f"The model gave a {type(output).__name__}, not a tensor. Wrap it so that it gives "
            "one, or call Accumulator.update in a loop of your own."
        )
    return output, actual


def _to_device(value: Any, device: object) -> Any:
    if isinstance(value, Mapping):
        return {key: _to_device(item, device) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_to_device(item, device) for item in value]
    return value.to(device, non_blocking=str(device) != "cpu") if is_tensor(value) else value
