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
    from offdiag.metrics.custom import register_metric as register_metric
    from offdiag.tally.matrix import ConfusionMatrix as ConfusionMatrix
    from offdiag.training.accumulator import Accumulator as Accumulator
    from offdiag.training.cross_validation import cross_validate as cross_validate
    from offdiag.training.held_out import check_held_out as check_held_out
    from offdiag.training.history import History as History
    from offdiag.training.hugging_face import compute_metrics as compute_metrics
    from offdiag.training.keras_fit import keras_callback as keras_callback
    from offdiag.training.lightning_fit import lightning_callback as lightning_callback
    from offdiag.training.logs import read_history as read_history
    from offdiag.training.pytorch import evaluate_model as evaluate_model
    from offdiag.training.scorers import scorer as scorer
    from offdiag.training.splits import Split as Split
    from offdiag.training.splits import split as split

__version__ = "0.1.0"

# Each name loads on first use, so that importing the package costs nothing.
_HOMES = {
    "Accumulator": "training.accumulator",
    "Comparison": "evaluation.comparison",
    "ConfusionMatrix": "tally.matrix",
    "Estimate": "analysis.estimate",
    "Evaluation": "evaluation.evaluation",
    "History": "training.history",
    "InputError": "errors",
    "Split": "training.splits",
    "check_held_out": "training.held_out",
    "compare": "evaluation.comparison",
    "compute_metrics": "training.hugging_face",
    "confusion_matrix": "api.quick",
    "cross_validate": "training.cross_validation",
    "evaluate": "api.entry",
    "evaluate_model": "training.pytorch",
    "from_matrix": "api.entry",
    "keras_callback": "training.keras_fit",
    "lightning_callback": "training.lightning_fit",
    "load": "api.entry",
    "read_history": "training.logs",
    "register_metric": "metrics.custom",
    "scorer": "training.scorers",
    "split": "training.splits",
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
