"""Predictions of every kind in one table, and a way to compare two reports."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, softmax

CLASSES = ["ant", "bee", "cat"]
P = {"actual": "truth", "predicted": False, "probabilities": "p"}


def make_table(rows, seed=0):
    rng = np.random.default_rng(seed)
    label, animal = rng.integers(0, 2, rows), rng.integers(0, 3, rows)
    logits = rng.normal(size=(rows, 3)) + 1.5 * np.eye(3)[animal]
    margin = rng.normal(size=rows) + 1.5 * label - 0.7
    return pl.DataFrame(
        {
            "key": rng.permutation(rows),
            "truth": label,
            "guess": (margin > 0.2).astype(int),
            "p": expit(margin),
            "q": expit(margin + rng.normal(size=rows)),
            "margin": margin,
            "w": rng.exponential(size=rows),
            "site": rng.choice(["north", "south", "east"], rows),
            "age": rng.normal(40, 10, rows),
            "animal": np.array(CLASSES)[animal],
            "said": np.array(CLASSES)[logits.argmax(axis=1)],
            **{f"p_{c}": softmax(logits, axis=1)[:, i] for i, c in enumerate(CLASSES)},
            **{f"logit_{c}": logits[:, i] for i, c in enumerate(CLASSES)},
        }
    )


SMALL, LARGE = make_table(600), make_table(12_000)


def saved_parts(make, folder, table=SMALL):
    return [
        make(part).save(folder / f"part-{at}.json")
        for at, part in enumerate(table.iter_slices(len(table) // 3))
    ]


def lost(ev):
    return " ".join(each.message for each in ev.findings if each.code == "not_merged")


def numbers(summary, parts=("value", "low", "high")):
    """Every estimate and count of a report, by where it stands."""
    found = {"rows": summary["rows"]}
    for where, entry in [("", summary), *((c["label"], c) for c in summary["classes"])]:
        found |= {(where, key): entry.get(key) for key in ("tp", "fp", "fn", "tn")}
        for name, each in entry["metrics"].items():
            found |= {(where, name, part): each.get(part) for part in parts}
    for segment in summary.get("segments", []):
        own = numbers(segment, parts)
        found |= {(segment["by"], segment["value"], key): value for key, value in own.items()}
    return found


def assert_same(ours, theirs, parts=("value", "low", "high")):
    assert numbers(ours.to_dict(), parts) == pytest.approx(numbers(theirs.to_dict(), parts))
    assert (ours.labels, ours.positive) == (theirs.labels, theirs.positive)
