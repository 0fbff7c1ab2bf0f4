"""Seeded predictions for the tests of pictures."""

import numpy as np

import offdiag as od

HOSTILE = [
    "</script><img src=x onerror=alert(1)>",
    "$a_b$ $\\frac$",
    "[red]x",
    "=1+1",
    "a|b",
    "\x1b[31mred",
    "_猫と犬",
    "a name that goes on " * 6 + "and on",
]


def classes(count, rows=3000, seed=0):
    """Labels, and predictions that err mostly within fours."""
    random = np.random.default_rng(seed)
    actual = np.append(np.arange(count), random.integers(count, size=rows - count))
    near = (actual // 4 * 4 + random.integers(4, size=rows)) % count
    wrong = np.where(random.random(rows) < 0.9, near, random.integers(count, size=rows))
    return actual, np.where(random.random(rows) < 0.7, actual, wrong)


def named(count, rows=3000):
    """An evaluation of classes with names of 11 letters."""
    names = {label: f"WMclass{label:04}" for label in range(count)}
    return od.evaluate(*classes(count, rows), names=names)


def binary(rows=2000, seed=0):
    """Labels, and calibrated probabilities of 1."""
    random = np.random.default_rng(seed)
    probability = random.beta(1, 3, rows)
    return (random.random(rows) < probability).astype(int), probability


def hostile():
    actual, predicted = classes(len(HOSTILE), 300)
    columns = {
        "actual": [HOSTILE[at] for at in actual],
        "predicted": [HOSTILE[at] for at in predicted],
        "id": [f"<b>{at}" for at in range(300)],
        "text": ["<!--<script>alert(2)</script>"] * 300,
        "place": [HOSTILE[at % 3] for at in range(300)],
    }
    return od.evaluate(data=columns).by("place")


def of_every_kind(folder):
    """Results by name, each made when it is called."""
    actual, probability = binary(400)
    random = np.random.default_rng(1)
    logits = random.normal(size=(400, 3))
    three, sets = logits.argmax(axis=1), random.random((400, 3)) < 1 / (1 + np.exp(-logits))

    def scored(**options):
        return od.evaluate(actual, probabilities=probability, **options)

    def squared():
        return od.evaluate(actual, probabilities=probability**2)

    return {
        "counted": lambda: od.from_matrix([[50, 3], [7, 20]], rows="actual"),
        "loaded": lambda: od.load(scored().save(folder / "saved.json")),
        "multi-label": lambda: od.evaluate(sets, logits=logits, multilabel=True),
        "plain scores": lambda: od.evaluate(actual, scores=probability * 40 - 7),
        "weights": lambda: scored(weights=random.random(400)),
        "clusters": lambda: scored(cluster=np.arange(400) // 8),
        "segments": lambda: scored().by(channel=three),
        "chosen": lambda: scored().choose_threshold(costs={"fp": 1, "fn": 7}),
        "three classes": lambda: od.evaluate(np.roll(three, 1), logits=logits),
        "one class": lambda: od.evaluate([1, 1], probabilities=[0.9, 0.2]),
        "no errors": lambda: od.evaluate(np.arange(50), np.arange(50)),
        "unanswered": lambda: od.evaluate(["a", "b", "a"], ["a", None, "b"], missing="wrong"),
        "comparison": lambda: od.compare(scored(), squared()),
        "three models": lambda: od.compare(scored(), squared(), scored().at_threshold(0.3)),
    }


KINDS = list(of_every_kind(None))
