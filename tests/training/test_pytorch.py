import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn import metrics

import offdiag as od

pytestmark = pytest.mark.heavy


@pytest.fixture
def torch():
    import torch

    torch.manual_seed(0)
    return torch


@pytest.fixture
def as_on_a_gpu(monkeypatch, torch):
    """Send tensors on the CPU the way that those on an accelerator go, and allow no other."""
    monkeypatch.setattr("offdiag.training.accumulator.on_accelerator", torch.is_tensor)
    monkeypatch.delattr("offdiag.training.batches.BatchReader.checked")


def forms(torch):
    """The accumulator's options, labels, the model's output, and the predictions that it means."""
    y, z = torch.randint(4, (60,)), torch.randn(60, 4, requires_grad=True)
    maps, planes = torch.randint(4, (6, 5, 7)).byte(), torch.randn(6, 4, 5, 7)
    many, yes = torch.randn(60, 3000), (y > 1).float()
    return [
        ({}, y, {"logits": z}, z.argmax(1)),
        ({}, y[:, None], {"logits": z.bfloat16()}, z.bfloat16().argmax(1)),
        ({}, y, {"probabilities": z.softmax(1)}, z.argmax(1)),
        ({"ignore": 2}, y, {"scores": z}, z.argmax(1)),
        ({"classes": 4}, y, {"predicted": z.argmax(1)}, z.argmax(1)),
        ({}, yes, {"logits": z[:, :1]}, z[:, 0] >= 0),
        ({"threshold": 0.3}, yes, {"probabilities": z[:, 0].sigmoid()}, z[:, 0].sigmoid() >= 0.3),
        ({"ignore": 255}, maps.masked_fill(maps == 3, 255), {"logits": planes}, planes.argmax(1)),
        ({}, maps, {"logits": planes.movedim(1, -1)}, planes.argmax(1)),
        ({"multilabel": False}, maps % 2, {"logits": planes[:, :1]}, planes[:, 0] >= 0),
        ({}, y * 700, {"logits": many}, many.argmax(1)),
    ]


def check_each_form(torch):
    for options, actual, output, predicted in forms(torch):
        acc = od.Accumulator(**options)
        for rows in (slice(0, 1), slice(1, 4), slice(4, None)):
            acc.update(actual[rows], **{role: value[rows] for role, value in output.items()})
        pair = [
            each.long().ravel()[actual.ravel() != options.get("ignore", -1)]
            for each in (actual, predicted)
        ]
        ev = acc.evaluate()
        assert np.array_equal(ev.matrix, metrics.confusion_matrix(*pair, labels=ev.labels))
        assert ev.rows == len(pair[0])


@pytest.mark.parametrize("compiled", [False, True])
def test_tensors_on_the_host(torch, compiled, monkeypatch):
    monkeypatch.setattr("offdiag.training.accumulator.worth_compiling", lambda rows: compiled)
    check_each_form(torch)


def test_tensors_counted_where_they_are(torch, as_on_a_gpu):
    check_each_form(torch)


def test_an_update_never_reads_from_the_device(torch):
    """Tensors on the meta device have no values, so any wait for one raises."""
    for options, actual, output, _ in forms(torch):
        acc, loss = od.Accumulator(**options), torch.ones((), device="meta")
        there = {role: value.to("meta") for role, value in output.items()}
        with torch.inference_mode():
            acc.update(actual, **there, loss=loss)
        acc.update(actual.to("meta"), **there, loss=loss)
        with pytest.raises((RuntimeError, NotImplementedError), match="meta"):
            acc.evaluate()


@pytest.mark.parametrize(
    ("actual", "output", "words"),
    [
        ([0, 1], {"logits": [[0, np.nan], [0, 1]]}, "1 row.*NaN"),
        ([0, 1], {"probabilities": [[2.0, -1], [0.2, 0.2]]}, "2 rows.*probabilities"),
        ([0, 2], {"logits": [[0.0, 1], [0, 1]]}, "not one of 0 to 1"),
        ([-1, 0.5], {"logits": [0.0, 1]}, "2 rows.*not one of 0 to 1"),
    ],
)
def test_faults_on_the_device_come_with_the_result(actual, output, words, torch, as_on_a_gpu):
    acc = od.Accumulator()
    acc.update(torch.tensor(actual), **{role: torch.tensor(z) for role, z in output.items()})
    with pytest.raises(od.InputError, match=words):
        acc.evaluate()


def test_a_model_is_evaluated_and_left_as_it_was(torch):
    nn, data = torch.nn, torch.utils.data
    x, y = torch.randn(50, 3), torch.randint(3, (50,))
    model = nn.Sequential(nn.Dropout(), nn.BatchNorm1d(3).eval(), nn.Linear(3, 3))
    loader = data.DataLoader(data.TensorDataset(x, y), batch_size=16)

    def loss(logits, actual):
        assert not logits.requires_grad
        return nn.functional.cross_entropy(logits, actual)

    ev = od.evaluate_model(model, loader, outputs="logits", loss=loss)
    with pytest.raises(od.InputError, match="between 0 and 1"):
        od.evaluate_model(model, loader, outputs="probabilities")
    assert [layer.training for layer in model.modules()] == [True, True, False, True]
    logits = model.eval()(x).detach()
    assert ev.matrix.tolist() == metrics.confusion_matrix(y, logits.argmax(1)).tolist()
    assert ev.loss == pytest.approx(loss(logits, y).item())


@pytest.fixture
def dataset(torch):
    """Logits and labels."""
    return torch.utils.data.TensorDataset(torch.randn(50, 3), torch.randint(3, (50,)))


def evaluated(torch, loader, **options):
    return od.evaluate_model(torch.nn.Identity(), loader, outputs="logits", **options)


@pytest.mark.parametrize("kept", [{"keep": "rows"}, {"worst": 50}])
def test_rows_have_their_places_whatever_the_sampler(torch, dataset, kept):
    data, (z, y) = torch.utils.data, dataset.tensors
    wrong, some = (z.argmax(1) != y).nonzero().ravel().tolist(), list(range(40, 10, -1))
    for options, given in [
        ({"batch_size": 8, "shuffle": True}, range(50)),
        ({"batch_size": 8, "sampler": data.SubsetRandomSampler(some)}, some),
        ({"batch_sampler": [some[:7], some[7:]]}, some),
        ({"batch_size": None, "sampler": data.BatchSampler(some, 8, False)}, some),
    ]:
        ev = evaluated(torch, data.DataLoader(dataset, **options), **kept)
        assert sorted(ev.errors().rows) == [row for row in wrong if row in given]
        assert ev.errors()["actual"] == y[ev.errors().rows].tolist()
        assert ("the loader gave 30 of 50 samples" in ev.to_markdown()) == (given is some)
        if "keep" in kept:
            sizes = sorted(each["rows"] for each in ev.by(np.arange(50) > 35).segments)
            assert sizes == ([5, 25] if given is some else [14, 36])


def test_rows_that_cannot_be_placed_are_counted_but_not_kept(torch, dataset):
    data = torch.utils.data
    maps = data.TensorDataset(torch.randn(6, 3, 4, 5), torch.randint(3, (6, 4, 5)))
    assert evaluated(torch, data.DataLoader(maps, 2), keep="rows").rows == 120
    for loader in (
        lambda: iter(data.DataLoader(dataset, 8, shuffle=True)),
        lambda: data.DataLoader(maps, 2, sampler=[1, 0, 2, 3, 4, 5]),
    ):
        assert evaluated(torch, loader(), keep="scores").rows in (50, 120)
        with pytest.raises(od.InputError, match="cannot be traced"):
            evaluated(torch, loader(), keep="rows")


def test_no_sample_is_dropped_or_repeated(torch, dataset):
    data = torch.utils.data
    assert evaluated(torch, data.DataLoader(dataset, 10, drop_last=True)).rows == 50
    for options, words in [
        ({"drop_last": True}, "leaves out 2 of .* the loader"),
        ({"sampler": data.DistributedSampler(dataset, 3, 0, drop_last=True)}, "2 of .* sampler"),
        ({"sampler": [0, 1, 1]}, "repeats 1 of its 3"),
    ]:
        with pytest.raises(od.InputError, match=words):
            evaluated(torch, data.DataLoader(dataset, 8, **options))


def test_a_summed_loss_is_never_taken_for_a_mean(torch, dataset):
    loader, entropy = torch.utils.data.DataLoader(dataset, 16), torch.nn.functional.cross_entropy
    for reduction in ("sum", "mean", "none"):
        loss = torch.nn.CrossEntropyLoss(reduction=reduction)
        found = evaluated(torch, loader, loss=loss).loss
        assert found == pytest.approx(entropy(*dataset.tensors).item())
        assert loss.reduction == reduction
    with pytest.raises(od.InputError, match="adds up the batch"):
        evaluated(torch, loader, loss=lambda z, y: entropy(z, y, reduction="sum"))


def test_more_samples_than_the_sampler_gives_are_refused(torch):
    acc = od.Accumulator(sampler=torch.utils.data.DistributedSampler(range(3), 2, rank=1))
    acc.update([0, 1], [0, 0])
    assert acc.evaluate().rows == 1
    with pytest.raises(od.InputError, match="reset"):
        acc.update([0], [0])
    with pytest.raises(od.InputError, match="deals to 2 ranks"):
        acc.gathered()


def test_two_ranks_count_each_row_once(tmp_path):
    generator = np.random.default_rng(0)
    y, z = generator.integers(0, 3, 21), generator.normal(size=(21, 3)).astype("f4")
    np.savez(tmp_path / "rows.npz", y=y, z=z)
    script, loopback = (
        Path(__file__).with_name("one_rank.py"),
        "lo0" if sys.platform == "darwin" else "lo",
    )
    environment = os.environ | {"GLOO_SOCKET_IFNAME": loopback, "OMP_NUM_THREADS": "1"}
    ranks = [
        subprocess.Popen([sys.executable, script, rank], cwd=tmp_path, env=environment)
        for rank in "01"
    ]
    try:
        assert [rank.wait(timeout=150) for rank in ranks] == [0, 0]
    finally:
        for rank in ranks:
            rank.kill()
    matrix = metrics.confusion_matrix(y, z.argmax(1)).tolist()
    chances = np.exp(z) / np.exp(z).sum(axis=1, keepdims=True)
    for rank in "01":
        found = json.loads((tmp_path / f"{rank}.json").read_text())
        assert found["matrices"] == [matrix] * 4
        assert found["loss"] == pytest.approx(metrics.log_loss(y, chances), rel=1e-5)
        assert found["auc"] == pytest.approx(metrics.roc_auc_score(y, chances, multi_class="ovr"))
        assert sorted(found["mistakes"]) == np.flatnonzero(y != z.argmax(1)).tolist()
        assert "would count twice" in found["without sampler"]
