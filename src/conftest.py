"""Fixtures for the examples in docstrings."""

import pytest

from offdiag.metrics import registry

_HEAVY = (".evaluate_model", ".keras_callback", ".lightning_callback")


@pytest.fixture(autouse=True)
def forget_custom_metrics(monkeypatch: pytest.MonkeyPatch) -> None:
    """A metric that an example registers must not show in other tests' reports."""
    registry.all_metrics()
    monkeypatch.setattr(registry, "_metrics", dict(registry._metrics))
    monkeypatch.setattr(registry, "_by_alias", dict(registry._by_alias))


@pytest.fixture(autouse=True)
def keras_on_pytorch(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("KERAS_BACKEND", "torch")


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    """Mark the examples that need a deep learning framework as heavy."""
    for item in items:
        if isinstance(item, pytest.DoctestItem) and item.name.endswith(_HEAVY):
            item.add_marker(pytest.mark.heavy)
