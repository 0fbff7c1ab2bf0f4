"""scikit-learn's table of precision, recall and F1, character for character."""

from typing import Any

import numpy as np

from offdiag.errors import InputError
from offdiag.metrics.counts import pooled
from offdiag.sklearn.inputs import check_choice, check_whole_number, listed, warn
from offdiag.sklearn.per_class import F1, PRECISION, RECALL, Selection, ZeroDivision, mean, select
from offdiag.sklearn.tallies import Classes, LabelSets, Tally, tally

_HEADINGS = ("precision", "recall", "f1-score", "support")
_METRICS = (PRECISION, RECALL, F1)


def classification_report(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    target_names: Any = None,
    sample_weight: Any = None,
    digits: int = 2,
    output_dict: bool = False,
    zero_division: ZeroDivision = "warn",
) -> Any:
    """Each class's precision, recall, F1 and rows, and their averages, as text or a dict.

    >>> print(classification_report(["cat", "cat", "dog"], ["cat", "dog", "dog"]))
                  precision    recall  f1-score   support
    <BLANKLINE>
             cat       1.00      0.50      0.67         2
             dog       0.50      1.00      0.67         1
    <BLANKLINE>
        accuracy                           0.67         3
       macro avg       0.75      0.75      0.67         3
    weighted avg       0.83      0.67      0.67         3
    <BLANKLINE>
    """
    check_whole_number("digits", digits, 0)
    check_choice("output_dict", output_dict, True, False)
    found = tally(y_true, y_pred, sample_weight)
    chosen = select(found, labels, None, None)
    names = _names(found, labels, target_names, y_true)
    columns = [chosen.values(metric, zero_division) for metric in _METRICS]
    support = chosen.counts.actual.astype(np.int64 if found.weights is None else float)
    classes = list(zip(names, *(column.tolist() for column in (*columns, support)), strict=False))

    every_row = isinstance(found, Classes) and (
        labels is None or set(found.labels) <= set(listed(labels))
    )
    micro = Selection(pooled(chosen.counts), "micro")
    means = {
        "accuracy" if every_row else "micro avg": _scores(micro, zero_division),
        "macro avg": [mean(column) for column in columns],
        "weighted avg": [mean(column, support) for column in columns],
    }
    if isinstance(found, LabelSets):
        means["samples avg"] = _scores(select(found, labels, None, "samples"), zero_division)
    averages = [(name, *scores, support.sum().item()) for name, scores in means.items()]
    if not output_dict:
        return _as_text(names, classes, averages, digits)
    report: dict[Any, Any] = {
        name: dict(zip(_HEADINGS, map(float, numbers), strict=True))
        for name, *numbers in classes + averages
    }
    return report | {"accuracy": means["accuracy"][0]} if every_row else report


def _scores(chosen: Selection, zero_division: ZeroDivision) -> list[Any]:
    return [chosen.result(metric, zero_division) for metric in _METRICS]


def _names(found: Tally, labels: Any, target_names: Any, y_true: Any) -> list[Any]:
    shown = found.labels if labels is None else np.asarray(labels).tolist()
    if target_names is not None:
        if len(target_names) != len(shown):
            problem = f"There are {len(target_names)} target_names for {len(shown)} classes."
            if labels is None:
                raise InputError(f"{problem} List the classes that they name in labels.")
            warn(problem)
        return list(target_names)
    if labels is None and isinstance(found, Classes) and not isinstance(shown[0], str):
        # Counting takes 1, 1.0 and True for one label. It is printed as y_true has it.
        kind = np.asarray(y_true).dtype.kind
        spelt = float if kind == "f" else bool if kind == "b" and set(shown) <= {0, 1} else int
        shown = list(map(spelt, shown))
    return list(map(str, shown))


def _as_text(names: list[Any], classes: list[Any], averages: list[Any], digits: int) -> str:
    width = max(digits, len("weighted avg"), *(len(str(name)) for name in names))
    layout = f"{{!s:>{width}}}  {{:>9}} {{:>9}} {{:>9}} {{:>9}}\n".format
    rounded = f"{{:.{digits}f}}".format

    def line(name: str, precision: float, recall: float, f1: float, support: float) -> str:
        return layout(name, rounded(precision), rounded(recall), rounded(f1), support)

    summary = [line(*numbers) for numbers in averages]
    name, _, _, f1, support = averages[0]
    if name == "accuracy":
        summary[0] = layout(name, "", "", rounded(f1), support)
    body = "".join(line(*numbers) for numbers in classes)
    return "\n".join([layout("", *_HEADINGS), body, "".join(summary)])
