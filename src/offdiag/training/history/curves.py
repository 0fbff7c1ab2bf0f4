"""The loss and the accuracy of a training run, epoch by epoch."""

from dataclasses import dataclass, field
from math import isfinite

Points = dict[float, float]
"""A value for each epoch or step."""


@dataclass
class Curves:
    """A run's series of loss and accuracy, with its test result and how its log was read."""

    series: dict[str, Points] = field(default_factory=dict)
    """By the names in `TITLES`, and such as `val_loss[news]` for a part of one."""
    unit: str = "epoch"
    test: dict[str, float] = field(default_factory=dict)
    columns: dict[str, dict[str, str]] = field(default_factory=dict)
    """For each series and part, the column that it was read from."""
    notes: list[str] = field(default_factory=list)

    @property
    def epochs(self) -> list[float]:
        """Every epoch at which any series has a value, in order."""
        return sorted({at for points in self.series.values() for at in points})

    def finite(self, name: str) -> Points:
        """A series in order, without its NaN and infinite values."""
        return {at: v for at, v in sorted(self.series.get(name, {}).items()) if isfinite(v)}

    def trained(self, name: str) -> Points:
        """The finite values, without those of validations before and after training."""
        untrained = self.untrained
        return {at: value for at, value in self.finite(name).items() if at not in untrained}

    def best(self, name: str) -> float | None:
        """The first trained epoch with the least loss, or the greatest accuracy."""
        points = self.trained(name)
        return (min if "loss" in name else max)(points, key=points.__getitem__, default=None)

    @property
    def untrained(self) -> list[float]:
        """The epochs at which the model was validated before or after its training."""
        return [0, *self.after_training] if self.starts_untrained else self.after_training

    @property
    def starts_untrained(self) -> bool:
        """Whether the model was validated at 0, before any training."""
        training, validated = self._logged("loss", "accuracy"), self._validated
        if not training or min(training) <= 0 or validated[:1] != [0] or len(validated) < 2:
            return False
        # Steps and fractions of epochs count the training that is done, so 0 is none.
        counts_work = self.unit == "step" or any(at % 1 for at in training)
        return counts_work or training >= set(validated[1:-1] or validated[1:])

    @property
    def after_training(self) -> list[float]:
        """The last epochs, if they alone have no training, as when a finished model is validated.

        Where training is logged less often than validation, a missing value shows nothing.
        """
        training, validated = self._logged("loss", "accuracy"), self._validated
        if self.unit != "epoch" or not training:
            return []
        last = max(training)
        later = [at for at in validated if at > last]
        earlier = {at for at in validated if at <= last}
        regular = earlier and training >= earlier - {0} and len(later) <= len(training)
        return later if later and regular and later[0] - last >= 1 else []

    @property
    def _validated(self) -> list[float]:
        return sorted(self._logged("val_loss", "val_accuracy"))

    def _logged(self, *names: str) -> set[float]:
        return {at for name in names for at in self.series.get(name, ())}


def tidy(epoch: float) -> float:
    """Convert an epoch to an integer if it is a whole number."""
    return int(epoch) if epoch == int(epoch) else float(epoch)
