import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as peer

import offdiag as od

label_pairs = st.lists(st.tuples(st.integers(-2, 5), st.integers(-2, 5)), min_size=1, max_size=60)


@given(label_pairs)
@pytest.mark.filterwarnings("ignore:A single label")
def test_counts_agree_with_scikit_learn(pairs):
    actual, predicted = np.array(pairs).T
    expected = peer.confusion_matrix(actual, predicted).tolist()
    assert od.confusion_matrix(actual, predicted).tolist() == expected
    assert od.evaluate(actual.tolist(), predicted.tolist()).matrix.tolist() == expected


@given(label_pairs, label_pairs)
def test_merging_equals_one_pass(first, second):
    parts = [od.confusion_matrix(*np.array(pairs).T) for pairs in (first, second)]
    assert sum(parts) == od.confusion_matrix(*np.array(first + second).T)


def test_cells_are_addressed_by_label_or_name():
    matrix = od.confusion_matrix([7, 7, 2], [2, 7, 2], names={2: "two", 7: "seven"})
    assert (matrix[7, 2], matrix["seven", "two"], matrix[2, 7], matrix.T[7, 2]) == (1, 1, 0, 1)
    with pytest.raises(od.InputError, match="no class 0"):
        matrix[0, 1]


@pytest.mark.parametrize(
    ("by", "peer_by"), [("actual", "true"), ("predicted", "pred"), ("all",) * 2]
)
def test_shares_and_transposition(by, peer_by):
    actual, predicted = list("aaabbcc"), list("abbbcca")
    expected = peer.confusion_matrix(actual, predicted, normalize=peer_by)
    shares = od.confusion_matrix(actual, predicted).normalized(by)
    np.testing.assert_allclose(shares, expected)
    np.testing.assert_allclose(shares.T, expected.T)


def test_many_classes_need_no_dense_matrix():
    actual = np.tile(np.arange(30_000), 2)
    predicted = np.concatenate([actual[:30_000], np.roll(actual[:30_000], 1)])
    ev = od.evaluate(actual, predicted)
    expected = (1 / 2 - 1 / 30_000) / (1 - 1 / 30_000)
    assert (ev.kappa.value, ev.mcc.value) == pytest.approx((expected, expected))
    with pytest.raises(od.InputError, match="limit"):
        np.asarray(ev.matrix)


def test_an_evaluation_survives_pickling():
    ev = od.evaluate([0, 1, 1, 0], probabilities=[0.2, 0.7, 0.4, 0.1]).choose_threshold(
        maximize="f1"
    )
    report = str(ev)
    assert str(pickle.loads(pickle.dumps(ev))) == report


def test_a_data_frame_keeps_labels_and_axes():
    frame = od.confusion_matrix([0, 0, 1], [0, 1, 1], names=["ash", "elm"]).T.to_pandas()
    assert (frame.index.name, frame.loc["elm", "ash"], frame.loc["ash", "elm"]) == (
        "predicted",
        1,
        0,
    )


@given(st.integers(0, 1000), st.sampled_from([2, 5]), st.sampled_from([{}, {"ignore": 255}]))
def test_label_maps_counted_first_give_the_same(seed, classes, options):
    rng = np.random.default_rng(seed)
    actual, predicted = rng.integers(0, classes, (2, 3, 4, 4))
    actual[0, 0, 0] = 255
    expected = od.evaluate(actual, predicted, **options).matrix
    assert od.confusion_matrix(actual.astype(np.uint8), predicted, **options) == expected
