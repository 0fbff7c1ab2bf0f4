"""How the files beside this one were saved, by commit 922f963. Newer code must not rewrite them."""

import sys
from pathlib import Path

import numpy as np
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression

import offdiag as od

ROWS = 240


def save_all(folder):
    rng = np.random.default_rng(0)
    sick, animal = rng.integers(2, size=ROWS), rng.integers(3, size=ROWS)
    patient = np.arange(ROWS) // 6
    margin = rng.normal(size=ROWS) + rng.normal(size=ROWS)[patient] + 2 * sick - 1
    risk, site = expit(margin), np.array(["north", "south"])[patient % 2]
    logits = rng.normal(size=(ROWS, 3)) + 1.5 * np.eye(3)[animal]
    tags = rng.random((ROWS, 3)) < 0.4

    accumulator = od.Accumulator(keep="scores", names=["ant", "bee", "cat"])
    for batch, loss in zip(np.split(np.arange(ROWS), 3), (0.9, 0.7, 0.5), strict=True):
        accumulator.update(animal[batch], logits=logits[batch], loss=loss)

    results = {
        "scores": od.evaluate(
            animal, probabilities=softmax(logits, axis=1), metrics="top_2_accuracy"
        ),
        "segments": od.evaluate(
            sick, probabilities=risk, weights=rng.exponential(size=ROWS), costs={"fp": 1, "fn": 4}
        ).by(site=site),
        "clusters": od.evaluate(sick, probabilities=risk, cluster=patient, level=0.9).by(site=site),
        "multi_label": od.evaluate(
            tags, probabilities=expit(rng.normal(size=tags.shape) + 2 * tags - 1), multilabel=True
        ),
        "chosen_threshold": od.evaluate(sick, probabilities=risk).choose_threshold(maximize="f1"),
        "folds": od.cross_validate(LogisticRegression(), margin[:, None], sick, cv=3),
        "accumulator": accumulator.evaluate(),
    }
    for name, result in results.items():
        result.save(Path(folder, f"{name}.json"))


if __name__ == "__main__":
    save_all(sys.argv[1])
