"""Any metric as a scorer for scikit-learn's searches."""

from dataclasses import dataclass
from typing import Any

from offdiag.analysis.conditions import Condition, parse_condition
from offdiag.api.evaluate import evaluate
from offdiag.api.evaluation import Evaluation
from offdiag.core.labels import natural_order
from offdiag.errors import InputError
from offdiag.training.estimators import by_class, one_a_row, score_kind, score_table
from offdiag.types import ArrayLike
from offdiag.validate.classes import as_list


def scorer(metric: str, **options: object) -> "Scorer":
    """Make any metric a scorer for scikit-learn's `scoring=`.

    Searches seek the greatest score, so a metric for which less is better is negated. Where the
    metric is undefined, the score is NaN.

    Args:
        metric: A name such as "mcc", or "recall[fraud]" for one class.
        options: Arguments for `evaluate`, such as `costs` or `threshold`.

    >>> import offdiag as od
    >>> from sklearn.dummy import DummyClassifier
    >>> X, y = [[0], [1], [2], [3]], [0, 0, 0, 1]
    >>> od.scorer("cost", costs={"fp": 1, "fn": 10})(DummyClassifier().fit(X, y), X, y)
    -2.5
    """
    named = NamedMetric(metric)
    if named.parsed.metric.better is None:
        raise InputError(
            f"Neither more nor less {metric} is better, so it cannot rank models. Choose another."
        )
    return Scorer(named, options)


@dataclass(frozen=True, eq=False)
class Scorer:
    """What `scorer` returns: a function of a fitted model and data, where higher is better."""

    metric: "NamedMetric"
    options: dict[str, Any]

    def __call__(
        self, model: Any, X: object, y: ArrayLike, sample_weight: "ArrayLike | None" = None
    ) -> float:
        """Score a fitted model on the rows `X`, with their labels `y` and any weights."""
        by_scores = self.metric.needs_scores or "threshold" in self.options
        given: dict[str, Any] = {"predicted": model.predict(X), "weights": sample_weight}
        if by_scores and (kind := score_kind(model)):
            labels = natural_order({*as_list(model.classes_), *one_a_row(y, "y").values})
            given[kind] = by_class(score_table(model, kind, X, labels), labels)
        value = self.metric.value(evaluate(y, **given, **self.options))
        return -value if self.metric.parsed.metric.better == "lower" else value


@dataclass(frozen=True)
class NamedMetric:
    """A metric as it is typed: `macro_f1`, or `recall[fraud]` for one class."""

    text: str

    def __post_init__(self) -> None:
        if self.parsed.test:
            raise InputError(f"Name a metric without a limit, not {self.text!r}.")

    @property
    def parsed(self) -> Condition:
        """The metric, and its class if it names one."""
        return parse_condition(self.text, limit_needed=False)

    @property
    def needs_scores(self) -> bool:
        """Whether the metric needs scores, and not only predicted labels."""
        return self.parsed.metric.scope in ("ranking", "row", "calibration")

    def value(self, ev: Evaluation) -> float:
        """The metric's value in an evaluation."""
        return ev.metric(self.parsed.metric.name, self.parsed.label).value
