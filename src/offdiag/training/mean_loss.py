"""The mean of a loss over batches of different sizes."""

from dataclasses import dataclass
from typing import Any

from offdiag.errors import InputError
from offdiag.sources.containers import to_numbers
from offdiag.training.batches import is_tensor


@dataclass(frozen=True)
class MeanLoss:
    total: Any = 0.0
    """A tensor stays on its device until the mean is asked for."""
    rows: int = 0

    @classmethod
    def of(cls, loss: Any, rows: int, wanted: int) -> "MeanLoss":
        """From a batch's mean or each row's loss. Only the first `wanted` of `rows` count."""
        values = loss.detach().float() if is_tensor(loss) else to_numbers(loss, "loss")
        if values.ndim and len(values) == rows:
            values = values[:wanted]
        elif any(size != 1 for size in values.shape):
            raise InputError(
                f"loss must be the batch's mean, or have a value for each of its {rows:,} rows, "
                f"but has shape {tuple(values.shape)}."
            )
        if not wanted:
            return cls()
        total = values.mean() * wanted
        return cls(total if is_tensor(total) and not total.is_cpu else float(total), wanted)

    @property
    def value(self) -> float | None:
        return float(self.total) / self.rows if self.rows else None

    def __add__(self, other: "MeanLoss") -> "MeanLoss":
        return MeanLoss(self.total + other.total, self.rows + other.rows)

    def __reduce__(self) -> tuple[Any, ...]:
        return MeanLoss, (float(self.total), self.rows)
