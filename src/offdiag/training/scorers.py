"""Any metric as a scorer for scikit-learn's searches."""

from dataclasses import dataclass
from typing import Any

from offdiag.analysis.conditions import Condition, parse_condition
from offdiag.api.evaluate import evaluate
from offdiag.api.evaluation import Evaluation
from offdiag.core.labels import natural_order
from offdiag.errors import InputError
from offdiag.training.estimators import by_class, one_a_row, score_kind, score_table
from offdiag.validate.classes import as_list


@dataclass(frozen=True)
class Wanted:
    """A metric as it is typed: `macro_f1`, or `recall[fraud]` for one class."""

    text: str

    def __post_init__(self) -> None:
        if self.parsed.test:
            raise InputError(f"Name a metric without a limit, not {self.text!r}.")

    @property
    def parsed(self) -> Condition:
        return parse_condition(self.text, limit_needed=False)

    @property
    def needs_scores(self) -> bool:
        return self.parsed.metric.scope in ("ranking", "row", "calibration")

    def value(self, ev: Evaluation) -> float:
        return ev.metric(self.parsed.metric.name, self.parsed.label).value


@dataclass(frozen=True, eq=False)
class Scorer:
    wanted: Wanted
    options: dict[str, Any]

    def __call__(self, model: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        by_scores = self.wanted.needs_scores or "threshold" in self.options
        given: dict[str, Any] = {"predicted": model.predict(X), "weights": sample_weight}
        if by_scores and (kind := score_kind(model)):
            labels = natural_order({*as_list(model.classes_), *one_a_row(y, "y").values})
            given[kind] = by_class(score_table(model, kind, X, labels), labels)
        value = self.wanted.value(evaluate(y, **given, **self.options))
        return -value if self.wanted.parsed.metric.better == "lower" else value


def scorer(metric: str, **options: Any) -> Scorer:
    """A metric for `scoring=`, negated if less is better, since searches seek the greatest.

    `options` go to `evaluate`, as in `scorer("cost", costs={"fp": 1, "fn": 10})`. Where the
    metric is undefined, the score is NaN.
    """
    wanted = Wanted(metric)
    if wanted.parsed.metric.better is None:
        raise InputError(
            f"Neither more nor less {metric} is better, so it cannot rank models. Choose another."
        )
    return Scorer(wanted, options)
