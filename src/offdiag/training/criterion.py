"""A PyTorch loss that gives a batch's mean, or a value for each sample, and never their sum."""

from collections.abc import Callable
from contextlib import suppress
from copy import copy
from math import inf, isclose
from typing import Any

from offdiag.errors import InputError, option


class Criterion:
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
        """A function does not say how it reduces, but only a sum doubles with the batch."""
        import torch

        with suppress(RuntimeError, ValueError, TypeError):  # It may take only one size of batch.
            twice = self._loss(torch.cat([output, output]), torch.cat([actual, actual]))
            return isclose(float(twice), 2 * value, rel_tol=0.02)
        return False
