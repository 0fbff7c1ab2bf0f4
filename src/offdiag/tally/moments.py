"""The tally of a number that each row has, such as its loss."""

from dataclasses import astuple, dataclass
from typing import Self

import numpy as np

from offdiag.types import Array


@dataclass(frozen=True)
class Moments:
    """The sums that give a weighted mean and its variance."""

    weight: float
    total: float
    squared_weight: float
    squared_weight_total: float
    squared_total: float
    largest: float

    @classmethod
    def of(cls, values: Array, weights: Array | None = None, squares: Array | None = None) -> Self:
        values = values.astype(float, copy=False)
        largest = float(values.max(initial=0))
        if weights is None:
            total, squared = float(values.sum()), float(np.einsum("i,i", values, values))
            return cls(len(values), total, len(values), total, squared, largest)
        squares = weights if squares is None else squares
        parts = (weights, weights * values, squares, squares * values, squares * values**2)
        weight, total, *squared_sums = (float(part.sum()) for part in parts)
        return cls(weight, total, squared_sums[0], squared_sums[1], squared_sums[2], largest)

    @property
    def mean(self) -> float:
        return self.total / self.weight

    @property
    def effective_rows(self) -> float:
        return self.weight**2 / self.squared_weight

    @property
    def variance(self) -> float:
        """The variance of the mean."""
        spread = self.squared_total - 2 * self.mean * self.squared_weight_total
        return max(spread + self.mean**2 * self.squared_weight, 0) / self.weight**2

    def __add__(self, other: "Moments") -> "Moments":
        *sums, _ = (a + b for a, b in zip(astuple(self), astuple(other), strict=True))
        return Moments(*sums, largest=max(self.largest, other.largest))  # type: ignore[misc]
