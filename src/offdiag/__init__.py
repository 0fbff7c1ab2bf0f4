"""Where a classifier goes wrong, how sure that is, and what to do about it.

>>> import offdiag as od
>>> ev = od.evaluate(["cat", "cat", "dog", "dog"], ["cat", "dog", "dog", "dog"])
>>> ev.accuracy
0.750 (0.301 to 0.954)
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from offdiag.analysis.estimate import Estimate as Estimate
    from offdiag.api.entry import evaluate as evaluate
    from offdiag.api.entry import from_matrix as from_matrix
    from offdiag.api.entry import load as load
    from offdiag.api.quick import confusion_matrix as confusion_matrix
    from offdiag.errors import InputError as InputError
    from offdiag.evaluation.comparison import Comparison as Comparison
    from offdiag.evaluation.comparison import compare as compare
    from offdiag.evaluation.evaluation import Evaluation as Evaluation
    from offdiag.tally.matrix import ConfusionMatrix as ConfusionMatrix

__version__ = "0.1.0"

# Each name loads on first use, so that importing the package costs nothing.
_HOMES = {
    "Comparison": "evaluation.comparison",
    "ConfusionMatrix": "tally.matrix",
    "Estimate": "analysis.estimate",
    "Evaluation": "evaluation.evaluation",
    "InputError": "errors",
    "compare": "evaluation.comparison",
    "confusion_matrix": "api.quick",
    "evaluate": "api.entry",
    "from_matrix": "api.entry",
    "load": "api.entry",
}
__all__ = list(_HOMES)


def __dir__() -> list[str]:
    return list(_HOMES)


if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'offdiag' has no attribute {name!r}")
        globals()[name] = value = getattr(import_module(f"offdiag.{_HOMES[name]}"), name)
        return value
