"""Rows from populations whose truth is known, and a list of situations that draw on them."""

import numpy as np
from scipy.special import expit, softmax


class Situations(list):
    """Pairs of a function that says whether one draw's conclusion was right, and its goal."""

    def right_in(self, goal):
        def add(situation):
            self.append((situation, goal))
            return situation

        return add


def codes(result, level=None):
    return {finding.code for finding in result.findings if level in (None, finding.level)}


def risks(rng, rows, middle=-3.5, spread=1.2):
    """Each row's true log-odds, and its outcome."""
    odds = rng.normal(middle, spread, rows)
    return odds, (rng.random(rows) < expit(odds)).astype(int)


def class_risks(rng, rows, offsets, spread=1.0):
    """Each row's true logits, and its class."""
    logits = rng.normal(offsets, spread, (rows, len(offsets)))
    return logits, (softmax(logits, axis=1).cumsum(axis=1) < rng.random((rows, 1))).sum(axis=1)


def classified(rng, rows, shares, recalls):
    """Actual and predicted classes. A mistake goes to any other class alike."""
    actual = rng.choice(len(shares), rows, p=shares)
    wrong = rng.random(rows) > np.asarray(recalls)[actual]
    return actual, (actual + wrong * rng.integers(1, len(shares), rows)) % len(shares)
