"""Whether an evaluation meets conditions, and whether it has fallen behind an earlier one."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from typing import Literal, NamedTuple

from offdiag.analysis.conditions import Condition, parse_conditions
from offdiag.analysis.differences import difference
from offdiag.analysis.estimate import Estimate, newcombe
from offdiag.analysis.estimates import default_metrics, estimate, resolved
from offdiag.analysis.evidence import Evidence
from offdiag.analysis.pairing import can_pair, paired
from offdiag.errors import InputError, option

Status = Literal["passed", "failed", "undecided"]
SEVERITY = ("failed", "undecided", "passed")
WATCHED = ("accuracy", "subset_accuracy", "macro_f1", "roc_auc")


class Outcome(NamedTuple):
    condition: str
    status: Status
    estimate: Estimate
    limit: float
    straddles: bool
    """Whether the interval has values on both sides of the limit."""


def check(
    evidence: Evidence,
    texts: Sequence[str],
    confident: bool = False,
    against: Evidence | None = None,
    margin: float | None = None,
) -> list[Outcome]:
    margin = margin or 0.0
    conditions = parse_conditions(texts, limit_needed=against is None)
    if not conditions and against is None:
        raise InputError('There is nothing to check. Give a condition, such as "accuracy >= 0.9".')
    if not isinstance(margin, Real) or not margin >= 0 or (margin and against is None):
        raise InputError(
            f"{option('margin')} is a number such as 0.01, and goes with {option('against')}."
        )
    outcomes = [_met(condition, evidence, confident) for condition in conditions if condition.test]
    if against is not None:
        usual = [Condition(m.name, m, None) for m in default_metrics(evidence) if m.name in WATCHED]
        shared = {metric.name for metric in default_metrics(against)}
        watched = conditions or [each for each in usual if each.metric.name in shared]
        if not watched:
            raise InputError("The two results have no default metric in common. Name one to watch.")
        outcomes += _regressions(against, evidence, watched, margin, confident)
    return outcomes


def _met(condition: Condition, evidence: Evidence, confident: bool) -> Outcome:
    """A limit on the worst class is one on every class, even one that has no rows here."""
    metric, (how, base) = condition.metric, condition.metric.average or ("", condition.metric)
    on_worst = how == "worst" and condition.at_least == (metric.better != "lower")
    if not (on_worst or condition.label == "*"):
        return _judged(
            condition, estimate(evidence, metric, evidence.label(condition.label)), confident
        )
    each = [
        _judged(
            replace(condition, text=f"{condition.text} ({evidence.name(label)})"),
            estimate(evidence, base, label),
            confident,
        )
        for label in evidence.classes
    ]
    side = 1 if condition.at_least else -1
    return min(
        each, key=lambda o: (SEVERITY.index(o.status), o.estimate.defined, side * o.estimate.value)
    )


def _judged(condition: Condition, found: Estimate, confident: bool) -> Outcome:
    if confident and condition.metric.exact:
        raise InputError(
            f"{condition.metric.name} has no interval, so {option('confident', True)} cannot judge "
            "it. Put the limit on a rate, such as recall or fpr."
        )
    ends = [bool(condition.holds(end)) for end in (found.low, found.high)]
    straddles = found.defined and ends[0] != ends[1]
    status: Status = "passed" if condition.holds(found.value) else "failed"
    return Outcome(
        condition.text,
        "undecided" if confident and straddles else status,
        found,
        condition.limit,
        straddles,
    )


def _regressions(
    old: Evidence, new: Evidence, watched: list[Condition], margin: float, confident: bool
) -> list[Outcome]:
    old = replace(old, level=new.level, known={}) if old.level != new.level and old.rows else old
    pair = paired([old, new], ["the earlier result", "this one"]) if can_pair(old, new) else None
    outcomes = {}
    for condition in watched:
        if condition.label == "*":
            condition = parse_conditions(f"worst_{condition.metric.name}", limit_needed=False)[0]
        metric = resolved(new, condition.metric)
        if margin >= metric.range[1] - metric.range[0]:
            raise InputError(
                f"{metric.name} cannot fall by {margin:g}. One point is {option('margin', 0.01)}."
            )
        if metric.better is None:
            raise InputError(f"{metric.name} is neither better high nor low, so it cannot regress.")
        if pair:
            change = difference(pair[0], pair[1], metric, pair[1].label(condition.label))
        else:
            change = _unpaired(*(estimate(e, metric, e.label(condition.label)) for e in (old, new)))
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
    return Estimate(*newcombe(old, new), "Newcombe, unpaired")
