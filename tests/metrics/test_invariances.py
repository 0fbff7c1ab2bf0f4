"""What must hold for every registered metric of counts, whatever its formula."""

import numpy as np
from hypothesis import given
from metrics.examples import assert_close, generators, label_pairs, matrix_of, quick

from offdiag.core.labels import NO_ANSWER
from offdiag.core.matrix import ConfusionMatrix
from offdiag.metrics.counts import Counts
from offdiag.metrics.registry import all_metrics, averaged

REGISTERED = [m for m in all_metrics() if m.scope in ("class", "overall") and not m.custom]
AVERAGED = [
    averaged(how, base)
    for base in REGISTERED
    if base.scope == "class"
    for how in ("macro", "weighted", "micro", "worst")
]
METRICS = REGISTERED + AVERAGED


def values(matrix, counts=None):
    """Each metric's value. A mistake costs the distance between its labels' absolute values."""
    sizes = np.abs([0 if label == NO_ANSWER else label for label in matrix.labels])
    costs = np.abs(np.subtract.outer(sizes, sizes))
    tally = Counts.of(matrix, counts)
    return {m.name: (m.given(costs=costs) if m.name == "cost" else m)(tally) for m in METRICS}


def assert_same(found, expected):
    for name, number in expected.items():
        if not np.array_equal(found[name], number, equal_nan=True):
            assert_close(found[name], number, name)


@quick(15)
@given(label_pairs(), generators)
def test_row_order_does_not_matter(rows, rng):
    weights, order = rng.uniform(1, 2, rows.shape[1]), rng.permutation(rows.shape[1])
    shuffled = matrix_of(*rows[:, order], weights[order])
    assert_same(values(shuffled), values(matrix_of(*rows, weights)))


@quick(40)
@given(label_pairs(), generators)
def test_a_value_follows_its_class_through_relabelling(rows, rng):
    matrix = matrix_of(*rows)
    order = rng.permutation(len(matrix.labels))
    before, after = values(matrix), values(matrix.relabelled(tuple(order.tolist())))
    expected = {
        m.name: before[m.name][order] if m.scope == "class" else before[m.name]
        for m in METRICS
        if not m.ordered
    }
    assert_same(after, expected)


@quick(20)
@given(label_pairs())
def test_ordered_metrics_are_the_same_in_reverse_order(rows):
    expected = values(matrix_of(*rows))
    ordered = {m.name: expected[m.name] for m in METRICS if m.ordered}
    assert ordered
    assert_same(values(matrix_of(*-rows)), ordered)


@quick(30)
@given(label_pairs(), generators)
def test_merging_equals_one_pass(rows, rng):
    cut = rng.integers(1, rows.shape[1])
    merged = matrix_of(*rows[:, :cut]) + matrix_of(*rows[:, cut:])
    assert_same(values(merged), values(matrix_of(*rows)))


@quick(30)
@given(label_pairs(), generators)
def test_weights_equal_repeated_rows(rows, rng):
    repeats = rng.integers(1, 4, rows.shape[1])
    weighted = matrix_of(*rows, repeats.astype(float))
    assert_same(values(weighted), values(matrix_of(*rows.repeat(repeats, axis=1))))


@quick(40)
@given(label_pairs(), generators)
def test_each_entry_of_a_further_axis_equals_its_own_matrix(rows, rng):
    matrix = matrix_of(*rows)
    actual, predicted, _ = matrix.cells
    resamples = rng.integers(0, 4, (len(actual), 3))
    resamples[0] += 1
    together = values(matrix, resamples.astype(float))
    for at, counts in enumerate(resamples.T):
        alone = ConfusionMatrix.from_cells(matrix.labels, actual, predicted, counts)
        assert_same({name: numbers[..., at] for name, numbers in together.items()}, values(alone))


@quick(150)
@given(label_pairs(), generators)
def test_values_are_undefined_or_finite_and_within_their_range(rows, rng):
    labels = matrix_of(*rows).labels
    if rng.random() < 0.3:
        labels = (*labels, NO_ANSWER)
        rows[1, rng.random(rows.shape[1]) < 0.3] = len(labels) - 1
    weights = rng.lognormal(0, 2, rows.shape[1]) if rng.random() < 0.5 else None
    found = values(ConfusionMatrix.from_cells(labels, *rows, weights))
    for metric in REGISTERED:
        low, high = metric.range
        numbers = np.reshape(found[metric.name], -1)
        numbers = numbers[~np.isnan(numbers)]
        assert np.isfinite(numbers).all(), metric.name
        assert ((low - 1e-9 <= numbers) & (numbers <= high + 1e-9)).all(), metric.name


def test_a_perfect_model_is_no_worse_than_a_flawed_one():
    actual = np.arange(60) % 3
    flawed = np.where(np.arange(60) < 20, np.arange(60) // 7, actual)
    perfect, worse = values(matrix_of(actual, actual)), values(matrix_of(actual, flawed))
    for metric in METRICS:
        sign = {"higher": 1, "lower": -1, None: 0}[metric.better]
        assert not (sign * (perfect[metric.name] - worse[metric.name]) < 0).any(), metric.name
