"""Conditions such as `recall[fraud] >= 0.9`. They are parsed, never evaluated as code."""

import operator
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from offdiag.core.labels import as_number
from offdiag.errors import InputError
from offdiag.metrics.registry import Metric, find_metric
from offdiag.wording import shortened

_TESTS = {">=": operator.ge, ">": operator.gt, "<=": operator.le, "<": operator.lt}
_SPELLINGS = {"≥": ">=", "=>": ">=", "≤": "<=", "=<": "<="}
_SUBJECT = re.compile(r"(?P<name>[\w .+-]{1,80})(\[(?P<label>.+)\])?", re.DOTALL)
_WORST = re.compile(r"(?:min|max|worst)(?:\(([\w .+-]{1,80})\)|_(\w{1,80}))", re.IGNORECASE)
_LIMIT = re.compile(r"(>=|<=|=>|=<|[<>≥≤]) {0,9}([-+.\de_]{1,40}) ?(%?)$", re.IGNORECASE)


@dataclass(frozen=True)
class Condition:
    """A metric, perhaps of one class, and a limit on it. `test` is None if no limit was given."""

    text: str
    metric: Metric
    label: str | None
    test: str | None = None
    limit: float = 0.0

    @property
    def at_least(self) -> bool:
        return self.test in (">=", ">")

    def holds(self, values: Any) -> Any:
        """False where a value is undefined. Rounding dust does not decide a tie."""
        assert self.test is not None
        slack = 1e-12 * max(abs(self.limit), 1e-3)
        return _TESTS[self.test](
            values, self.limit + (slack if self.test in (">", "<=") else -slack)
        )


def parse_conditions(
    texts: str | Iterable[str] | None, limit_needed: bool = True
) -> list[Condition]:
    if texts is None:
        return []
    return [
        parse_condition(text, limit_needed)
        for text in ([texts] if isinstance(texts, str) else texts)
    ]


def parse_condition(text: str, limit_needed: bool = True) -> Condition:
    if not isinstance(text, str):
        raise InputError(f'A condition is text, such as "recall[fraud] >= 0.9", not {text!r}.')
    text = text.strip()
    ending = _LIMIT.search(text) if len(text) < 2000 else None
    subject = text[: ending.start()].strip() if ending else text
    subject = f"worst_{worst[1] or worst[2]}" if (worst := _WORST.fullmatch(subject)) else subject
    found = _SUBJECT.fullmatch(subject)
    number = as_number(ending[2].replace("_", "")) if ending else 0
    if not found or number is None or (limit_needed and not ending):
        raise InputError(
            f"Cannot read the condition {shortened(text, 80)!r}. Write a metric, one of >=, >, <= "
            'or <, and a number, as in "recall[fraud] >= 0.9" or "macro_f1 > 85%". In a shell, '
            "put it in quotes."
        )
    name, label = found["name"], found["label"]
    if label:
        label = re.sub(r"""(?s)^(['"])(.+)\1$""", r"\2", label.strip())
    metric = find_metric(name)
    _check_direction(text, metric)
    if not ending:
        return Condition(text, metric, label)
    limit = (
        float(f"{number}e-2")
        if ending[3] and "e" not in str(number)
        else number / (100 if ending[3] else 1)
    )
    if not metric.range[0] <= limit <= metric.range[1]:
        raise InputError(
            f"{metric.name} lies between {metric.range[0]:g} and {metric.range[1]:g}, so "
            f"{text!r} says nothing. For a percentage, write {ending[2]}%."
        )
    return Condition(text, metric, label, _SPELLINGS.get(ending[1], ending[1]), limit)


def _check_direction(text: str, metric: Metric) -> None:
    best = "min" if metric.better == "lower" else "max"
    if text.lower().startswith(best) and metric.average:
        raise InputError(f"{text!r} is about the best class. Use {metric.name} for the worst.")
