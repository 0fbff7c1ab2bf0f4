"""Whether stated probabilities are found to come true."""

import numpy as np
from conclusions.populations import Situations, class_risks, codes, risks
from scipy.special import expit, softmax

import offdiag as od

SITUATIONS = Situations()
FAULTS = {"miscalibrated", "overconfident", "underconfident", "probabilities_biased"}


def faults(actual, **numbers):
    return FAULTS & codes(od.evaluate(actual, **numbers))


@SITUATIONS.right_in(0.95)
def calibrated_risks(rng):
    """A calibrated model of a rare outcome gets no warning, and `no_threshold`"""
    odds, actual = risks(rng, 4000, middle=rng.uniform(-5, -2))
    ev = od.evaluate(actual, probabilities=expit(odds))
    return "no_threshold" in codes(ev) and not codes(ev, "warning")


@SITUATIONS.right_in(0.95)
def calibrated_and_small(rng):
    """Nothing is found in 60 calibrated rows that are mostly sure"""
    odds, actual = risks(rng, 60, middle=0, spread=5)
    return not faults(actual, logits=odds)


@SITUATIONS.right_in(0.95)
def calibrated_with_weights(rng):
    """Nor with uneven weights"""
    odds, actual = risks(rng, 2000, middle=-1.5)
    return not faults(actual, logits=odds, weights=rng.lognormal(0, 1.2, 2000))


@SITUATIONS.right_in(0.95)
def calibrated_in_clusters(rng):
    """Nor where clusters of 10 rows share their outcome"""
    odds, actual = (part.repeat(10) for part in risks(rng, 300, middle=-1))
    return not faults(actual, logits=odds, cluster=np.arange(3000) // 10)


@SITUATIONS.right_in(0.95)
def calibrated_classes(rng):
    """A calibrated model of five classes, some rare, gets no warning"""
    logits, actual = class_risks(rng, 2000, [0, -1, -2, -3, -3.5])
    return not codes(od.evaluate(actual, logits=logits), "warning")


@SITUATIONS.right_in(0.95)
def too_sure(rng):
    """`overconfident` where the logits are doubled"""
    logits, actual = class_risks(rng, 1000, [0, 0, 0], spread=1.5)
    return faults(actual, logits=2 * logits) == {"overconfident"}


@SITUATIONS.right_in(0.95)
def too_unsure(rng):
    """`underconfident` where they are halved"""
    logits, actual = class_risks(rng, 1000, [0, 0, 0], spread=1.5)
    return faults(actual, logits=logits / 2) == {"underconfident"}


@SITUATIONS.right_in(0.95)
def too_high(rng):
    """`probabilities_biased` where the odds are doubled"""
    odds, actual = risks(rng, 3000, middle=-2)
    return "probabilities_biased" in faults(actual, logits=odds + np.log(2))


@SITUATIONS.right_in(0.95)
def wrong_slope(rng):
    """A slope of 0.5 or 2 is found at 1% prevalence, though the mean is right"""
    odds, actual = risks(rng, 30_000, middle=-5, spread=1)
    stated = np.exp(odds * rng.choice([0.5, 2]))
    return faults(actual, probabilities=(stated * expit(odds).mean() / stated.mean()).clip(0, 1))


@SITUATIONS.right_in(0.95)
def waves(rng):
    """`miscalibrated` where the gaps swing from side to side"""
    stated = rng.uniform(0.1, 0.9, 3000)
    actual = rng.random(3000) < stated + 0.1 * np.cos(5 * np.pi * (stated - 0.1))
    return "miscalibrated" in faults(actual, probabilities=stated)


@SITUATIONS.right_in(0.95)
def two_classes_mixed_up(rng):
    """`miscalibrated` where only the unlikely classes' probabilities are off"""
    logits, actual = class_risks(rng, 3000, [2, -2, -2], spread=0.7)
    stated = softmax(logits, axis=1)
    stated[:, 1:] = stated[:, 1:].sum(axis=1, keepdims=True) * [0.85, 0.15]
    return "miscalibrated" in faults(actual, probabilities=stated)
