"""What makes a threshold good: an objective, and limits to stay within."""

from dataclasses import dataclass, replace
from functools import partial

from offdiag.analysis.conditions import Condition
from offdiag.analysis.evidence import Evidence
from offdiag.analysis.sweeps import for_sweep
from offdiag.errors import InputError, option
from offdiag.metrics.names import find_metric
from offdiag.metrics.registry import Metric
from offdiag.wording import listing

ON_MISSES = {"recall", "fnr", "npv", "false_omission_rate", "tp", "fn"}
ON_ALARMS = {"precision", "specificity", "fpr", "fdr", "fp", "tn", "alerts", "alert_rate"}
# The limits that order statistics can guarantee: the error rate that each bounds, and if directly.
GUARANTEED = {
    ("fpr", False): "fpr",
    ("specificity", True): "fpr",
    ("fnr", False): "fnr",
    ("recall", True): "fnr",
}


@dataclass(frozen=True)
class Goal:
    """The best value of `objective` within the limits."""

    objective: Metric
    limits: list[Condition]
    confident: bool
    level: float

    def __str__(self) -> str:
        limits = listing(limit.text for limit in self.limits)
        if self.confident:
            limits += f" with {self.level * 100:g}% confidence"
        end = "lowest" if self.objective.better == "lower" else "highest"
        best = f"the {end} {self.objective.title}"
        return f"{best} that meets {limits}" if self.limits else best


def make_goal(
    evidence: Evidence,
    by_cost: bool,
    maximize: str | None,
    limits: list[Condition],
    confident: bool,
) -> Goal:
    assert evidence.positive is not None
    objective = find_metric(maximize or ("cost" if by_cost else _what_is_left(limits)))
    if not (maximize or by_cost or limits):
        raise InputError(
            f"Say what a good threshold is: {option('costs', 'fp=1,fn=10')}, "
            f"{option('maximize', 'f1')} or {option('require', 'recall>=0.9')}."
        )
    if maximize and objective.better != "higher":
        raise InputError(
            f"A higher {objective.name} is not better. Maximize another metric, such as f1."
        )
    for limit in limits:
        if limit.label and evidence.label(limit.label) != evidence.positive:
            raise InputError(
                f"{limit.text!r} is not about the positive class, "
                f"{evidence.name(evidence.positive)}. "
                "The other class's recall is the specificity, and its precision the NPV."
            )
    guaranteed = limits and all((c.metric.name, c.at_least) in GUARANTEED for c in limits)
    if confident and not guaranteed:
        raise InputError(
            f"{option('confident', True)} guarantees a limit on false positives or misses, as in "
            f"{option('require', 'fpr<=0.01')} or {option('require', 'recall>=0.9')}."
        )
    unit = " (in weight)" if evidence.rows and evidence.rows.squares is not None else ""
    swept = partial(for_sweep, evidence=evidence, label=evidence.positive)
    own = [replace(c, text=c.text + unit * c.metric.exact, metric=swept(c.metric)) for c in limits]
    return Goal(swept(objective), own, confident, evidence.level)


def _what_is_left(limits: list[Condition]) -> str:
    """Limits on one type of error leave the other type to be made as rare as possible."""
    if all(limit.metric.name in ON_MISSES for limit in limits):
        return "specificity"
    return "recall" if all(limit.metric.name in ON_ALARMS for limit in limits) else "accuracy"
