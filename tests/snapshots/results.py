"""A result of every kind, from seeded rows. Each function takes a folder to write in."""

import numpy as np
import polars as pl
from scipy.special import expit, softmax
from sklearn.tree import DecisionTreeClassifier

import offdiag as od

ROWS = 300
_random = np.random.default_rng(0)
TWO, THREE = (_random.random(ROWS) < 0.3) * 1, _random.integers(0, 3, ROWS)
ODDS = _random.normal(2 * TWO - 1.8, 1.3).round(2)
WORSE = (ODDS + _random.normal(0, 1.5, ROWS)).round(2)
LOGITS = _random.normal(2 * np.eye(3)[THREE]).round(2)
SETS = _random.random((ROWS, 3)) < expit(2 * LOGITS - 2)
SITE, AGE = _random.choice(["north", "south"], ROWS), _random.uniform(18, 90, ROWS).round()
WEIGHTS, PATIENT = _random.uniform(0.5, 2, ROWS).round(1), np.arange(ROWS) // 5
ANIMALS = np.array(["cat", "dog", "hen"])
COSTS = {"fp": 1, "fn": 6}
FRAME = pl.DataFrame(
    {
        "id": np.arange(ROWS) + 1000,
        "actual": np.where(TWO, "fraud", "ok"),
        "p_fraud": expit(ODDS).round(3),
        "site": SITE,
    }
)
WIDE = pl.DataFrame(softmax(LOGITS, axis=1), [f"p_{name}" for name in ANIMALS]).with_columns(
    actual=ANIMALS[THREE], site=SITE
)


def labels(**options):
    return od.evaluate(ANIMALS[THREE], ANIMALS[LOGITS.argmax(axis=1)], **options)


def risks(odds=ODDS, **options):
    return od.evaluate(TWO, probabilities=expit(odds), **options)


def many_classes():
    random = np.random.default_rng(1)
    actual = np.arange(900) % 45
    wrong = actual // 3 * 3 + random.integers(0, 3, 900)
    return od.evaluate(actual, np.where(random.random(900) < 0.6, actual, wrong))


def from_file(folder, **options):
    FRAME.write_csv(folder / "scores.csv")
    return od.evaluate(data=folder / "scores.csv", **options)


def reopened(folder, ev):
    return od.load(ev.save(folder / "saved.json"))


def merged(folder):
    for at, part in enumerate(FRAME.iter_slices(ROWS // 2)):
        od.evaluate(data=part, by="site", threshold=0.3).save(folder / f"part-{at}.json")
    return od.load(folder / "part-*.json")


def accumulated(**options):
    accumulator = od.Accumulator(**options)
    for rows in np.array_split(np.arange(ROWS), 4):
        accumulator.update(THREE[rows], logits=LOGITS[rows], loss=0.5)
    return accumulator.evaluate()


def folds():
    return od.cross_validate(DecisionTreeClassifier(max_depth=3, random_state=0), LOGITS, THREE, 3)


def history():
    epochs = np.arange(12)
    loss = 0.9 * 0.7**epochs
    columns = {"loss": loss, "val_loss": loss + 0.1 + 0.03 * epochs, "val_accuracy": 0.9 - loss / 3}
    return od.read_history({name: values.round(4).tolist() for name, values in columns.items()})


RESULTS = {
    "labels": lambda _: labels(),
    "labels_with_all_metrics": lambda _: od.evaluate(TWO, ODDS > 0, metrics="all"),
    "labels_with_costs": lambda _: labels(costs={"cat": {"dog": 5}}),
    "labels_by_segment": lambda _: labels().by(site=SITE),
    "labels_unanswered": lambda _: od.evaluate(
        TWO, np.where(AGE > 85, None, (ODDS > 0) * 1), missing="wrong"
    ),
    "labels_many": lambda _: many_classes(),
    "matrix": lambda _: od.from_matrix("53892 687; 1891 3530", rows="actual", prevalence=0.01),
    "risks": lambda _: risks(),
    "risks_weighted": lambda _: risks(weights=WEIGHTS, threshold=0.3, level=0.9),
    "risks_clustered": lambda _: risks(cluster=PATIENT).by(age=AGE, bins=[50]),
    "risks_chosen": lambda _: risks().choose_threshold(costs=COSTS),
    "risks_limited": lambda _: risks().at_prevalence(0.2).choose_threshold(require="recall>=0.8"),
    "scores": lambda _: od.evaluate(TWO, scores=ODDS).by(site=SITE),
    "confidence": lambda _: labels(confidence=softmax(3 * LOGITS, axis=1).max(axis=1)),
    "logits": lambda _: od.evaluate(THREE, logits=LOGITS, names=ANIMALS, metrics="top_2_accuracy"),
    "logits_one_class": lambda _: od.evaluate(THREE, logits=LOGITS).at_threshold(0, positive=2),
    "label_sets": lambda _: od.evaluate(SETS, logits=LOGITS - 1, multilabel=True),
    "file": lambda folder: from_file(folder, threshold=0.4, costs=COSTS),
    "engine": lambda _: od.evaluate(data=FRAME.lazy(), by="site").at_threshold(0.4),
    "engine_wide": lambda _: od.evaluate(data=WIDE.lazy()),
    "reopened": lambda f: reopened(f, risks(cluster=PATIENT)).with_metrics("f2"),
    "reopened_changed": lambda f: reopened(f, risks()).at_prevalence(0.1).with_costs(COSTS),
    "merged": merged,
    "accumulated": lambda _: accumulated(keep="scores"),
    "accumulated_mistakes": lambda _: accumulated(worst=5).errors(),
    "folds": lambda _: folds(),
    "mistakes": lambda folder: from_file(folder).errors(limit=8),
    "label_errors": lambda _: risks().label_errors(limit=8),
    "comparison": lambda _: od.compare(risks(WORSE), risks()),
    "comparison_of_labels": lambda _: od.compare(
        od.evaluate(TWO, WORSE > 0, costs=COSTS), od.evaluate(TWO, ODDS > 0)
    ),
    "comparison_of_three": lambda _: od.compare(
        {
            name: od.evaluate(TWO, scores=s)
            for name, s in zip("abc", (AGE, WORSE, ODDS), strict=True)
        }
    ),
    "check": lambda _: labels().by(site=SITE).check("accuracy>0.8", "recall[*]>=0.7"),
    "check_against": lambda f: risks(WORSE).check(against=reopened(f, risks())),
    "history": lambda _: history(),
}
