"""What was typed after an option, as the value that the Python interface takes."""

import csv
import os
from argparse import Namespace
from typing import Any

from offdiag.cli.options import share
from offdiag.errors import InputError

_AS_TYPED = [
    *("actual", "predicted", "probabilities", "logits", "scores", "confidence", "weights", "ids"),
    *("cluster", "by", "truth", "missing", "multilabel", "weights_are", "header", "ignore_case"),
    *("match_case", "sheet", "encoding", "positive", "threshold", "costs", "level"),
]


def arguments(options: Namespace) -> dict[str, Any]:
    """The keyword arguments of `evaluate` or `from_matrix`."""
    typed = {name: value for name, value in vars(options).items() if value is not None}
    found = {name: typed[name] for name in _AS_TYPED if name in typed}
    readers = {
        "classes": items,
        "ignore": items,
        "names": _names,
        "prevalence": _prevalence,
        "bins": _bins,
    }
    for name, read in readers.items():
        if name in typed:
            try:
                found[name] = read(typed[name])
            except (ValueError, csv.Error):
                raise InputError(
                    f"Cannot read --{name} {typed[name]!r}. See --help for its form."
                ) from None
    if typed.get("no_scores"):
        found["scores"] = False
    return found | {"metrics": metrics(options)}


def items(text: str) -> list[str]:
    """Separated by commas. One that holds a comma is in double quotes."""
    return [item.strip() for item in next(csv.reader([text], skipinitialspace=True), [])]


def metrics(options: Namespace) -> list[str]:
    return [name for each in options.metrics or [] for name in items(each)]


def _names(text: str) -> str | list[str] | dict[str, str]:
    if os.path.exists(text) or not ("," in text or "=" in text):
        return text
    return _pairs(text) if all("=" in item for item in items(text)) else items(text)


def _pairs(text: str) -> dict[str, str]:
    return {
        key.strip(): value.strip() for key, value in (item.rsplit("=", 1) for item in items(text))
    }


def _prevalence(text: str) -> float | dict[str, float]:
    return (
        {label: share(value) for label, value in _pairs(text).items()}
        if "=" in text
        else share(text)
    )


def _bins(text: str) -> int | list[float]:
    return int(text) if text.isdigit() else [float(edge) for edge in items(text) if edge]
