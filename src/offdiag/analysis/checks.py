"""Whether an evaluation meets conditions, and whether it has fallen behind an earlier one."""

from collections.abc import Sequence
from dataclasses import replace
from math import hypot
from typing import Literal, NamedTuple

from offdiag.analysis.conditions import Condition, parse_conditions
from offdiag.analysis.differences import difference
from offdiag.analysis.estimate import Estimate
from offdiag.analysis.estimates import default_metrics, estimate, resolved
from offdiag.analysis.evidence import Evidence
from offdiag.analysis.pairing import can_pair, paired
from offdiag.errors import InputError, option
from offdiag.types import Label

Status = Literal["passed", "failed", "undecided"]
WATCHED = ("accuracy", "subset_accuracy", "macro_f1", "roc_auc")


class Outcome(NamedTuple):
    condition: str
    status: Status
    estimate: Estimate
    straddles: bool
    """Whether the interval has values on both sides of the limit."""


def check(
    evidence: Evidence,
    texts: Sequence[str],
    confident: bool = False,
    against: Evidence | None = None,
    margin: float = 0.0,
) -> list[Outcome]:
    conditions = parse_conditions(texts, limit_needed=against is None)
    if not conditions and against is None:
        raise InputError('There is nothing to check. Give a condition, such as "accuracy >= 0.9".')
    if not margin >= 0 or (margin and against is None):
        raise InputError(f"{option('margin')} is 0 or more, and goes with {option('against')}.")
    outcomes = [
        _judged(
            condition, estimate(evidence, condition.metric, _label(condition, evidence)), confident
        )
        for condition in conditions
        if condition.test
    ]
    if against is not None:
        usual = [Condition(m.name, m, None) for m in default_metrics(evidence) if m.name in WATCHED]
        shared = {metric.name for metric in default_metrics(against)}
        watched = conditions or [each for each in usual if each.metric.name in shared]
        if not watched:
            raise InputError("The two results have no default metric in common. Name one to watch.")
        outcomes += _regressions(against, evidence, watched, margin, confident)
    return outcomes


def _label(condition: Condition, evidence: Evidence) -> Label | None:
    return None if condition.label is None else evidence.classes[evidence.position(condition.label)]


def _judged(condition: Condition, found: Estimate, confident: bool) -> Outcome:
    ends = [bool(condition.holds(end)) for end in (found.low, found.high)]
    straddles = found.defined and ends[0] != ends[1]
    status: Status = "passed" if condition.holds(found.value) else "failed"
    return Outcome(
        condition.text, "undecided" if confident and straddles else status, found, straddles
    )


def _regressions(
    old: Evidence, new: Evidence, watched: list[Condition], margin: float, confident: bool
) -> list[Outcome]:
    pair = paired([old, new], ["the earlier result", "this one"]) if can_pair(old, new) else None
    outcomes = {}
    for condition in watched:
        metric = resolved(new, condition.metric)
        if metric.better is None:
            raise InputError(f"{metric.name} is neither better high nor low, so it cannot regress.")
        if pair:
            change = difference(pair[0], pair[1], metric, _label(condition, pair[1]))
        else:
            change = _unpaired(*(estimate(e, metric, _label(condition, e)) for e in (old, new)))
        test, limit = (">=", -margin) if metric.better == "higher" else ("<=", margin)
        subject = metric.name + (f"[{condition.label}]" if condition.label else "")
        text = f"change in {subject} {test} {limit + 0:g}"
        outcomes[text] = _judged(
            replace(condition, text=text, test=test, limit=limit), change, confident
        )
    return list(outcomes.values())


def _unpaired(old: Estimate, new: Estimate) -> Estimate:
    """Newcombe's interval for a difference, since saved results have no rows to pair."""
    if not (old.defined and new.defined):
        return Estimate.undefined(new.reason or f"for the earlier result, {old.reason}")
    change = new.value - old.value
    low = change - hypot(new.value - new.low, old.high - old.value)
    high = change + hypot(new.high - new.value, old.value - old.low)
    return Estimate(change, low, high, "Newcombe, unpaired")
