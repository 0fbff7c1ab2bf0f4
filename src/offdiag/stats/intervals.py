"""The arithmetic of intervals and tests, which knows nothing of classifiers.

The usual cases avoid SciPy, whose import would double the time of a small report.
"""

from functools import lru_cache
from math import erfc, inf, pi, sqrt, tan
from statistics import NormalDist

import numpy as np

from offdiag.types import Array


@lru_cache(256)
def quantile(level: float, freedom: float = inf) -> float:
    """The two-sided critical value of Student's t, or of the normal distribution."""
    z = NormalDist().inv_cdf((1 + level) / 2)
    if freedom < 2:
        return tan(pi * level / 2)
    if freedom < 15:
        from scipy.special import stdtrit

        return float(stdtrit(freedom, (1 + level) / 2))
    # Abramowitz and Stegun, formula 26.7.5, is good to four digits from 15 degrees of freedom.
    terms = (z**3 + z) / 4, (5 * z**5 + 16 * z**3 + 3 * z) / 96
    third = (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384
    return z + terms[0] / freedom + terms[1] / freedom**2 + third / freedom**3


def two_sided_p(z: float, freedom: float = inf) -> float:
    """The two-sided p-value of a statistic that follows Student's t, or the normal distribution."""
    if freedom == inf:
        return erfc(abs(z) / sqrt(2))
    from scipy.special import stdtr

    return float(2 * stdtr(freedom, -abs(z)))


def wilson(share: Array | float, rows: Array | float, z: Array | float) -> tuple[Array, Array]:
    """The score interval for a proportion seen in so many independent rows (Wilson, 1927)."""
    share = np.asarray(share)
    with np.errstate(divide="ignore", invalid="ignore"):
        pull = np.divide(z * z, rows)
        half = np.sqrt(pull * (share * (1 - share) + pull / 4))
        low, high = (share + pull / 2 - half) / (1 + pull), (share + pull / 2 + half) / (1 + pull)
    return np.where(share == 0, 0.0, low), np.where(share == 1, 1.0, high)


def logit_interval(value: float, se: float, z: float) -> tuple[float, float]:
    """A normal interval taken on the log-odds, so that it stays between 0 and 1."""
    if not 0 < value < 1:
        return value, value
    factor = float(np.exp(min(z * se / (value * (1 - value)), 50)))
    odds = value / (1 - value)
    return odds / (odds + factor), odds / (odds + 1 / factor)


def gamma_quantile(mean: float, variance: float, z: float) -> float:
    """The quantile, at the normal score `z`, of a gamma distribution with these moments.

    It uses the cube-root approximation of Wilson and Hilferty (1931).
    """
    if mean <= 0:
        return 0.0
    spread = variance / (9 * mean**2)
    return mean * max(1 - spread + z * sqrt(spread), 0) ** 3


def mid_p_mcnemar(first: int, second: int) -> float:
    """McNemar's mid-p value for two counts of discordant pairs (Fagerland et al., 2013)."""
    from scipy.special import betainc

    fewer, pairs = min(first, second), first + second
    if pairs == 0:
        return 1.0
    at_most, below = (betainc(pairs - k, k + 1, 0.5) if k >= 0 else 0 for k in (fewer, fewer - 1))
    if first == second:
        return float(1 - (at_most - below) / 2)
    return float(at_most + below)


def holm(p_values: Array) -> Array:
    """Adjust p-values so that the level bounds the chance of any false alarm (Holm, 1979)."""
    order = p_values.argsort()
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return adjusted.clip(0, 1)


def degrees_of_freedom(deviations: Array) -> Array:
    """The degrees of freedom of a variance summed along the last axis (Satterthwaite, 1946).

    They are fewer than the terms where a few large terms make up most of the sum.
    """
    terms, squares = deviations.shape[-1], np.nan_to_num(deviations) ** 2
    with np.errstate(divide="ignore", invalid="ignore"):
        unevenness = (squares**2).sum(axis=-1) / squares.sum(axis=-1) ** 2 - 1 / terms
        freedom = np.fmax(2 / np.abs(unevenness), 4)
    return np.asarray(np.clip(freedom.round(), 1, max(terms - 1, 1)))
