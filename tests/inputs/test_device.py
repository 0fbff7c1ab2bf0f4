"""The code for tensors on an accelerator, run on the CPU's."""

import pytest

import offdiag as od
from offdiag.validate.counting import device_cells

pytestmark = pytest.mark.heavy


@pytest.fixture
def torch(monkeypatch):
    import torch

    monkeypatch.setattr("offdiag.api.quick.on_accelerator", torch.is_tensor)
    torch.manual_seed(0)
    return torch


@pytest.mark.parametrize("shape", [(500,), (4, 8, 8)])
@pytest.mark.parametrize("void", [255, -100])
@pytest.mark.parametrize("decoded", [True, False])
def test_only_the_cells_leave_the_device(torch, shape, void, decoded):
    actual = torch.randint(5, shape).masked_fill(torch.rand(shape) < 0.1, void)
    scores = torch.randn(shape[0], 5, *shape[1:], requires_grad=True)
    predicted = scores.argmax(dim=1).to(torch.uint8) if decoded else scores
    assert len(device_cells(actual, predicted, {"ignore": void})[0]) <= 30
    kept = actual != void
    expected = torch.bincount(actual[kept] * 5 + scores.argmax(dim=1)[kept], minlength=25)
    found = od.confusion_matrix(actual, predicted, ignore=void)
    assert found.tolist() == expected.reshape(5, 5).tolist()


def test_what_is_unclear_gets_the_usual_refusal(torch):
    sets = torch.randint(2, (20, 4))
    for actual, predicted, words in [
        (sets, sets, "multilabel"),
        (torch.tensor([0, 1]), torch.tensor([[0, 1, torch.nan], [1, 0, 0.5]]), "NaN"),
        (torch.tensor([0, 7]), torch.rand(2, 3), "classes"),
    ]:
        with pytest.raises(od.InputError, match=words):
            od.confusion_matrix(actual, predicted)
