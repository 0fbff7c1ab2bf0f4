"""Fixtures for the examples in docstrings."""

import pytest

from offdiag.metrics import registry


@pytest.fixture(autouse=True)
def forget_custom_metrics(monkeypatch: pytest.MonkeyPatch) -> None:
    """A metric that an example registers must not show in other tests' reports."""
    registry.all_metrics()
    monkeypatch.setattr(registry, "_metrics", dict(registry._metrics))
    monkeypatch.setattr(registry, "_by_alias", dict(registry._by_alias))
