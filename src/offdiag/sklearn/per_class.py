"""The functions that score each class against the rest, with scikit-learn's rules for averages."""

from __future__ import annotations

from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from math import inf
from typing import Any, cast

import numpy as np

from offdiag.errors import InputError
from offdiag.metrics.counts import Counts, mean_over_classes, pooled
from offdiag.metrics.registry import Metric, find_metric
from offdiag.sklearn.inputs import (
    as_label,
    check_choice,
    check_number,
    check_whole_number,
    read_label_list,
    warn,
    warn_undefined,
)
from offdiag.sklearn.tallies import Classes, LabelSets, count_rows, number
from offdiag.types import Array, ArrayLike, Label
from offdiag.wording import quoted

ZeroDivision = float | str
_Line = tuple[Any, ...]  # Of the report: a name, precision, recall, F1 and support.


PRECISION, RECALL, F1, IOU = map(find_metric, ("precision", "recall", "f1", "iou"))
_HEADINGS = ("precision", "recall", "f1-score", "support")
_METRICS = (PRECISION, RECALL, F1)


def precision_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    pos_label: Label | None = 1,
    average: str | None = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: ZeroDivision = "warn",
) -> Any:
    """Of the rows predicted as a class, the share that are: TP / (TP + FP).

    Args:
        y_true, y_pred: Each row's actual and predicted class, or multi-label tables of 0 and 1.
        labels: The classes to score, in the order to give them.
        pos_label, average: "binary" scores `pos_label` alone, and None each class. "macro",
            "weighted", "micro" and "samples" give that average.
        sample_weight: How much each row counts.
        zero_division: What 0/0 counts as: "warn" (0, with a warning), 0, 1, or NaN to skip it.

    >>> precision_score([0, 1, 1, 1], [0, 0, 1, 1], average=None).tolist()
    [0.5, 1.0]
    """
    chosen = _select(count_rows(y_true, y_pred, sample_weight), labels, pos_label, average)
    return chosen.result(PRECISION, zero_division)


def recall_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    pos_label: Label | None = 1,
    average: str | None = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: ZeroDivision = "warn",
) -> Any:
    """Of the rows of a class, the share found: TP / (TP + FN).

    Args:
        y_true, y_pred: Each row's actual and predicted class, or multi-label tables of 0 and 1.
        labels: The classes to score, in the order to give them.
        pos_label, average: "binary" scores `pos_label` alone, and None each class. "macro",
            "weighted", "micro" and "samples" give that average.
        sample_weight: How much each row counts.
        zero_division: What 0/0 counts as: "warn" (0, with a warning), 0, 1, or NaN to skip it.

    >>> recall_score(["ham", "spam", "spam"], ["ham", "ham", "spam"], pos_label="spam")
    0.5
    """
    chosen = _select(count_rows(y_true, y_pred, sample_weight), labels, pos_label, average)
    return chosen.result(RECALL, zero_division)


def f1_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    pos_label: Label | None = 1,
    average: str | None = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: ZeroDivision = "warn",
) -> Any:
    """The harmonic mean of precision and recall: 2 TP / (2 TP + FP + FN).

    Args:
        y_true, y_pred: Each row's actual and predicted class, or multi-label tables of 0 and 1.
        labels: The classes to score, in the order to give them.
        pos_label, average: "binary" scores `pos_label` alone, and None each class. "macro",
            "weighted", "micro" and "samples" give that average.
        sample_weight: How much each row counts.
        zero_division: What 0/0 counts as: "warn" (0, with a warning), 0, 1, or NaN to skip it.

    >>> f1_score([0, 1, 1, 1], [0, 0, 1, 1])
    0.8
    """
    chosen = _select(count_rows(y_true, y_pred, sample_weight), labels, pos_label, average)
    return chosen.result(F1, zero_division)


def fbeta_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    beta: float,
    labels: ArrayLike | None = None,
    pos_label: Label | None = 1,
    average: str | None = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: ZeroDivision = "warn",
) -> Any:
    """F1 with another balance between precision and recall.

    Args:
        y_true, y_pred: Each row's actual and predicted class, or multi-label tables of 0 and 1.
        beta: How many times as much recall counts as precision.
        labels: The classes to score, in the order to give them.
        pos_label, average: "binary" scores `pos_label` alone, and None each class. "macro",
            "weighted", "micro" and "samples" give that average.
        sample_weight: How much each row counts.
        zero_division: What 0/0 counts as: "warn" (0, with a warning), 0, 1, or NaN to skip it.

    >>> round(fbeta_score([0, 1, 1, 1], [0, 0, 1, 1], beta=2), 3)
    0.714
    """
    chosen = _select(count_rows(y_true, y_pred, sample_weight), labels, pos_label, average)
    return chosen.result(_f_score(beta), zero_division)


def jaccard_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    pos_label: Label | None = 1,
    average: str | None = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: ZeroDivision = "warn",
) -> Any:
    """Intersection over union: TP / (TP + FP + FN).

    Args:
        y_true, y_pred: Each row's actual and predicted class, or multi-label tables of 0 and 1.
        labels: The classes to score, in the order to give them.
        pos_label, average: "binary" scores `pos_label` alone, and None each class. "macro",
            "weighted", "micro" and "samples" give that average.
        sample_weight: How much each row counts.
        zero_division: What 0/0 counts as: "warn" (0, with a warning), 0 or 1.

    >>> jaccard_score([0, 1, 1, 1], [0, 0, 1, 1], pos_label=0)
    0.5
    """
    check_choice("zero_division", zero_division, "warn", 0, 1)
    chosen = _select(count_rows(y_true, y_pred, sample_weight), labels, pos_label, average)
    return chosen.result(IOU, zero_division)


def precision_recall_fscore_support(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    beta: float = 1.0,
    labels: ArrayLike | None = None,
    pos_label: Label | None = 1,
    average: str | None = None,
    warn_for: Container[str] = ("precision", "recall", "f-score"),
    sample_weight: ArrayLike | None = None,
    zero_division: ZeroDivision = "warn",
) -> tuple[Any, Any, Any, Any]:
    """Precision, recall, F-score and each class's rows. With an average, the last is None.

    Args:
        y_true, y_pred: Each row's actual and predicted class, or multi-label tables of 0 and 1.
        beta: How many times as much recall counts as precision in the F-score.
        labels: The classes to score, in the order to give them.
        pos_label, average: "binary" scores `pos_label` alone, and None each class. "macro",
            "weighted", "micro" and "samples" give that average.
        warn_for: Which of the three scores warn when they are undefined.
        sample_weight: How much each row counts.
        zero_division: What 0/0 counts as: "warn" (0, with a warning), 0, 1, or NaN to skip it.

    >>> precision_recall_fscore_support([0, 1, 1, 1], [0, 0, 1, 1], average="micro")
    (0.75, 0.75, 0.75, None)
    """
    metrics = {"precision": PRECISION, "recall": RECALL, "f-score": _f_score(beta)}
    tally = count_rows(y_true, y_pred, sample_weight)
    chosen = _select(tally, labels, pos_label, average)
    precision, recall, f_score = (
        chosen.result(metric, zero_division, name in warn_for) for name, metric in metrics.items()
    )
    support = chosen.counts.actual.astype(np.int64 if tally.weights is None else float)
    return precision, recall, f_score, None if average else support


def classification_report(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    target_names: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    digits: int = 2,
    output_dict: bool = False,
    zero_division: ZeroDivision = "warn",
) -> Any:
    """Each class's precision, recall, F1 and rows, and their averages, in scikit-learn's layout.

    Args:
        y_true, y_pred: Each row's actual and predicted class, or multi-label tables of 0 and 1.
        labels: The classes to score, in the order to give them.
        target_names: A name to show for each class.
        sample_weight: How much each row counts.
        digits: The decimals in the text.
        output_dict: Whether to return unrounded numbers in a dict, in place of text.
        zero_division: What 0/0 counts as: "warn" (0, with a warning), 0, 1, or NaN to skip it.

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
    tally = count_rows(y_true, y_pred, sample_weight)
    chosen = _select(tally, labels, None, None)
    names = _names(tally, labels, target_names, y_true)
    columns = [chosen.values(metric, zero_division) for metric in _METRICS]
    support = chosen.counts.actual.astype(np.int64 if tally.weights is None else float)
    classes = list(zip(names, *(column.tolist() for column in (*columns, support)), strict=False))

    every_row = isinstance(tally, Classes) and (
        labels is None or set(tally.labels) <= set(read_label_list(labels))
    )
    micro = _Selection(pooled(chosen.counts), "micro")
    means = {
        "accuracy" if every_row else "micro avg": _scores(micro, zero_division),
        "macro avg": [_mean(column) for column in columns],
        "weighted avg": [_mean(column, support) for column in columns],
    }
    if isinstance(tally, LabelSets):
        means["samples avg"] = _scores(_select(tally, labels, None, "samples"), zero_division)
    averages = [(name, *scores, support.sum().item()) for name, scores in means.items()]
    if not output_dict:
        return _as_text(names, classes, averages, digits)
    report: dict[Any, Any] = {
        name: dict(zip(_HEADINGS, map(float, numbers), strict=True))
        for name, *numbers in classes + averages
    }
    return report | {"accuracy": means["accuracy"][0]} if every_row else report


@dataclass
class _Selection:
    """The counts that a formula is applied to, and how its values then become a result."""

    counts: Counts
    average: str | None
    weights: Array | None = None

    def values(self, metric: Metric, zero_division: ZeroDivision, warns: bool = True) -> Array:
        """The metric of each entry, with `zero_division` where it is undefined."""
        if zero_division == zero_division:  # NaN equals no choice, not even itself.
            check_choice("zero_division", zero_division, "warn", 0, 1, np.nan)
        values: Array = metric(self.counts)
        undefined = np.isnan(values)
        if not undefined.any():
            return values
        if zero_division == "warn" and warns:
            where = metric.undefined
            if self.average == "samples":
                where = "a sample has no label to divide by"
            warn_undefined(
                f"{metric.title} is undefined where {where}, and counts as 0. "
                "Pass zero_division to choose the value and end this warning."
            )
        return np.where(undefined, 0.0 if zero_division == "warn" else float(zero_division), values)

    def result(self, metric: Metric, zero_division: ZeroDivision, warns: bool = True) -> Any:
        """Compute the metric and average it: a float, or an array if `average` is None."""
        values = self.values(metric, zero_division, warns)
        if self.average in ("binary", "micro"):
            return number(values)
        return values if self.average is None else _mean(values, self.weights)


def _select(
    tally: Classes | LabelSets,
    labels: ArrayLike | None,
    pos_label: Label | None,
    average: str | None,
) -> _Selection:
    """Choose the counts that `labels`, `pos_label` and `average` ask for."""
    check_choice("average", average, "binary", "micro", "macro", "weighted", "samples", None)
    if average == "binary":
        return _Selection(_of_positive(tally, as_label(pos_label)), average)
    if pos_label not in (None, 1):
        warn(
            f"pos_label has no effect with average={average!r}. "
            f"To score that class alone, pass labels=[{pos_label!r}]."
        )
    chosen = None if labels is None else read_label_list(labels)
    if average == "samples":
        return _Selection(tally.per_row(chosen), average, tally.weights)
    counts = tally.per_label(chosen)
    if average == "micro":
        return _Selection(pooled(counts), average)
    return _Selection(counts, average, counts.actual if average == "weighted" else None)


def _of_positive(tally: Classes | LabelSets, positive: Label) -> Counts:
    if isinstance(tally, LabelSets) or len(tally.labels) > 2:
        raise InputError(
            "average='binary' needs at most two classes, and one label for each row. "
            "Pass average='macro', 'weighted' or 'micro', or None for each class's value."
        )
    check_positive(positive, tally.labels)
    if positive in tally.labels:
        return tally.counts[tally.labels.index(positive)]
    return tally.per_label([positive])[0]


def check_positive(positive: Label, labels: list[Label]) -> None:
    """Refuse a positive class that is neither of two. With one class, it may be the absent one."""
    if len(labels) == 2 and positive not in labels:
        raise InputError(f"pos_label is {positive!r}, but the classes are {quoted(labels)}.")


@np.errstate(invalid="ignore")
def _mean(values: Array, weights: Array | None = None) -> float:
    """The mean of the values that are not NaN; a plain one if none of them has weight."""
    counted = ~np.isnan(values)
    if weights is not None:
        weights = weights * counted
        counted = np.where(weights.any(axis=0), weights, counted)
    return number(mean_over_classes(values, counted))


def _f_score(beta: float) -> Metric:
    check_number("beta", beta, 0, inf)
    return F1 if beta == 1 else find_metric("fbeta").given(beta=float(beta))


def _scores(chosen: _Selection, zero_division: ZeroDivision) -> list[float]:
    return [chosen.result(metric, zero_division) for metric in _METRICS]


def _names(
    tally: Classes | LabelSets,
    labels: ArrayLike | None,
    target_names: ArrayLike | None,
    y_true: ArrayLike,
) -> Sequence[object]:
    shown = tally.labels if labels is None else np.asarray(labels).tolist()
    if target_names is not None:
        names = list(cast(Iterable[object], target_names))
        if len(names) != len(shown):
            problem = f"There are {len(names)} target_names for {len(shown)} classes."
            if labels is None:
                raise InputError(f"{problem} List the classes that they name in labels.")
            warn(problem)
        return names
    if labels is None and isinstance(tally, Classes) and not isinstance(shown[0], str):
        # Counting takes 1, 1.0 and True for one label. It is printed as y_true has it.
        kind = np.asarray(y_true).dtype.kind
        spelt = float if kind == "f" else bool if kind == "b" and set(shown) <= {0, 1} else int
        shown = list(map(spelt, shown))
    return list(map(str, shown))


def _as_text(
    names: Sequence[object], classes: list[_Line], averages: list[_Line], digits: int
) -> str:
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
