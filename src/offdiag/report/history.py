"""The report on a training run as typed values. It is also the schema of a history's JSON."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from offdiag.report.model import Label, Note, Part

TITLES = {
    "loss": "training loss",
    "val_loss": "validation loss",
    "accuracy": "training accuracy",
    "val_accuracy": "validation accuracy",
}


class Log(Part, frozen=True):
    """Where the values came from, and which column was read as which series."""

    source: str | None
    columns: dict[str, str]
    notes: list[str]


class EpochSeries(Part, frozen=True):
    """A value at each of some epochs, or None where it is not finite."""

    epochs: list[float]
    values: list[float | None]

    def by_epoch(self) -> dict[float, float | None]:
        """The values, keyed by their epochs."""
        return dict(zip(self.epochs, self.values, strict=True))


class ClassRecall(Part, frozen=True):
    """One class's recall in validation, epoch by epoch."""

    label: Label
    name: str
    recall: EpochSeries


class EpochMatrix(Part, frozen=True):
    """One epoch's validation matrix. A cell is the positions of its two labels and a count."""

    epoch: float
    labels: list[Label]
    rows: Literal["actual"]
    cells: list[list[float]]


class HistoryReport(Part, frozen=True, kw_only=True):
    """Everything that is said about a training run. Its `unit` is the epoch or the step."""

    format: int
    input: Log
    unit: str
    best_loss_epoch: float | None
    best_accuracy_epoch: float | None
    overfitting_after: float | None
    untrained_epoch: float | None
    untrained_epochs: list[float]
    series: dict[str, EpochSeries]
    classes: list[ClassRecall]
    matrices: list[EpochMatrix]
    test: dict[str, float | None] | None
    findings: list[Note]

    @property
    def epochs(self) -> list[float]:
        """Every epoch that has a value, in order."""
        return sorted({at for series in self.series.values() for at in series.epochs})

    @property
    def best_epochs(self) -> dict[str, float | None]:
        """Where each series of the validation is at its best."""
        return {"val_loss": self.best_loss_epoch, "val_accuracy": self.best_accuracy_epoch}

    def weakest_classes(self, most: int) -> list[ClassRecall]:
        """The classes with the lowest recall at the end, in their own order."""
        last = np.array([entry.recall.values[-1] for entry in self.classes])
        return [self.classes[at] for at in np.sort(last.argsort(kind="stable")[:most])]


def thinned(epochs: Sequence[float], most: int, kept: Sequence[float | None]) -> list[float]:
    """Evenly spaced epochs, with the first, the last and those that must be `kept`."""
    places = np.linspace(0, len(epochs) - 1, min(most, len(epochs))).round().astype(int)
    return sorted({epochs[at] for at in places} | {at for at in epochs if at in kept})


def numbered(epoch: float) -> str:
    """An epoch as text, with up to three decimals."""
    return f"{epoch:,}" if isinstance(epoch, int) else f"{epoch:,.3f}".rstrip("0").rstrip(".")
