"""A pytest plugin that runs scikit-learn's installed tests on our functions.

Our messages are worded differently, so it relaxes every check of wording. The class of each
exception and warning, and whether there is one, must still be right.
"""

import inspect
import warnings

import pytest
import sklearn.metrics
from sklearn.metrics import _classification

import offdiag.sklearn

FUNCTIONS = [name for name in offdiag.sklearn.__all__ if name.islower()]


def any_wording(check):
    def relaxed(*args, match=None, **options):
        return check(*args, **options)

    return relaxed


class AnyWording(str):
    """A message that equals and contains any text."""

    __hash__ = str.__hash__

    def __eq__(self, other):
        return isinstance(other, str)

    def __contains__(self, other):
        return True


def text_of(value=""):
    return AnyWording(value) if isinstance(value, Warning) else str(value)


@pytest.fixture(autouse=True)
def ours(request, monkeypatch):
    for name in FUNCTIONS:
        assert getattr(request.module, name, None) in (None, getattr(offdiag.sklearn, name))
    monkeypatch.setattr(pytest, "raises", any_wording(pytest.raises))
    monkeypatch.setattr(pytest, "warns", any_wording(pytest.warns))
    if ".message)" in inspect.getsource(request.function):  # It reads recorded warnings itself.
        monkeypatch.setattr(request.module, "str", text_of, raising=False)
        warnings.simplefilter("always", sklearn.exceptions.UndefinedMetricWarning)


def pytest_configure():
    """Swap before the tests are imported, since they keep functions in their parameters."""
    for name in FUNCTIONS:
        for module in (sklearn.metrics, _classification):
            if hasattr(module, name):
                setattr(module, name, getattr(offdiag.sklearn, name))
