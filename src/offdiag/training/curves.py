"""Loss and accuracy through the epochs."""

from dataclasses import dataclass, field
from math import isfinite

Points = dict[float, float]

TITLES = {
    "loss": "training loss",
    "val_loss": "validation loss",
    "accuracy": "training accuracy",
    "val_accuracy": "validation accuracy",
}


@dataclass
class Curves:
    series: dict[str, Points] = field(default_factory=dict)
    """By the names in `TITLES`, and such as `val_loss[news]` for a part of one."""
    unit: str = "epoch"
    test: dict[str, float] = field(default_factory=dict)
    columns: dict[str, dict[str, str]] = field(default_factory=dict)
    """For each series and part, the column that it was read from."""
    notes: list[str] = field(default_factory=list)

    @property
    def epochs(self) -> list[float]:
        return sorted({at for points in self.series.values() for at in points})

    def finite(self, name: str) -> Points:
        return {at: v for at, v in sorted(self.series.get(name, {}).items()) if isfinite(v)}

    def best(self, name: str) -> float | None:
        """The first epoch with the least loss, or the greatest accuracy."""
        points = self.finite(name)
        return (min if "loss" in name else max)(points, key=points.__getitem__, default=None)


def tidy(epoch: float) -> float:
    """Whole numbers as integers."""
    return int(epoch) if epoch == int(epoch) else float(epoch)


def numbered(epoch: float) -> str:
    return f"{epoch:,}" if isinstance(epoch, int) else f"{epoch:,.3f}".rstrip("0").rstrip(".")
