import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def example(tmp_path, monkeypatch):
    """Run an example on scikit-learn's digits, and give its variables."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(EXAMPLES)
    monkeypatch.setattr("sys.argv", ["example"])
    return lambda name: runpy.run_path(str(EXAMPLES / f"{name}.py"))


@pytest.mark.filterwarnings("ignore:Maximum number of iteration")
def test_the_five_detector_beats_the_dummy(example):
    ev = example("five_detector")["ev"]
    assert ev.accuracy > ev.dummy.accuracy > 0.89
    assert ev.dummy.recall["5"] == 0


def test_the_face_lock_is_cheaper_at_its_threshold(example):
    found = example("face_lock")
    assert found["locked"].threshold > 0.5
    assert found["locked"].cost < found["usual"].cost


@pytest.mark.heavy
@pytest.mark.parametrize("name", ["keras_network", "pytorch_network"])
def test_a_network_learns_and_writes_its_page(name, example):
    history = example(name)["history"]
    assert history.test.accuracy > 0.94
    assert "overfitting" not in [found.code for found in history.findings]
    assert "data:image/png" in Path(f"{name}.html").read_text()
