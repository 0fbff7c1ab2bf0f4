"""What the name of a log's column means, whichever tool wrote it."""

import re
from typing import Literal, NamedTuple

Stage = Literal["train", "validation", "test"]

_QUANTITIES = {
    "loss": {"loss", "losses", "crossentropy", "nll"},
    "accuracy": {"accuracy", "accuracies", "acc", "acc1", "top1"},
}
_STAGES: dict[Stage, set[str]] = {  # In this order, since `eval_train_loss` is of training rows.
    "train": {"train", "training", "trn", "tr"},
    "test": {"test", "testing"},
    "validation": {"val", "valid", "validation", "validate", "eval", "evaluation", "dev"},
}
_OF_A_BATCH = {"step", "batch", "iter", "iteration", "iterations"}
_IDLE = {
    *("", "1", "epoch", "metrics", "metric", "mean", "avg", "average", "total", "running", "top"),
    *("sparse", "categorical", "binary", "multiclass", "overall", "vs", "per", "percent"),
}
_ANOTHER_THING = {
    *("best", "min", "max", "std", "scale", "weight", "lr", "time", "runtime", "grad", "k"),
    *("top2", "top3", "top5", "top10", "acc5", "balanced"),
}


class Meaning(NamedTuple):
    quantity: str
    stage: Stage
    part: str
    """Which of several evaluation sets or terms of the loss, or nothing for the whole."""
    of_a_batch: bool


def name_words(name: object) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name)[:300]).casefold()
    joined = re.sub(r"(top|acc)[ _@-]?(?=\d)", r"\1", spaced).replace(
        "cross entropy", "crossentropy"
    )
    return [word for word in re.split(r"[\W_]+", joined) if word]


def meaning(name: object) -> Meaning | None:
    """None for anything but a loss or an accuracy.

    >>> meaning("eval_news_loss")
    Meaning(quantity='loss', stage='validation', part='news', of_a_batch=False)
    """
    listed = name_words(name)
    words = set(listed)
    quantity = next((key for key, known in _QUANTITIES.items() if words & known), None)
    if quantity is None or words & _ANOTHER_THING:
        return None
    # Where a tool files something under "metrics" and names no stage, it has validated.
    unstated: Stage = "validation" if listed[0] == "metrics" else "train"
    part = "_".join(word for word in listed if not is_known_word(word))
    return Meaning(quantity, stage_in(name) or unstated, part, bool(words & _OF_A_BATCH))


def stage_in(name: object) -> Stage | None:
    words = set(name_words(name))
    return next((stage for stage, known in _STAGES.items() if words & known), None)


def is_known_word(word: str) -> bool:
    groups = _OF_A_BATCH, _IDLE, *_QUANTITIES.values(), *_STAGES.values()
    return any(word in group for group in groups)


def counter(name: object) -> Literal["epoch", "step"] | None:
    """Whether the column counts epochs or steps."""
    words = set(name_words(name)) - {"train", "trainer", "global", "current", "number", "no"}
    if words in ({"epoch"}, {"epochs"}):
        return "epoch"
    return "step" if len(words) == 1 and words <= {"steps", *_OF_A_BATCH} else None
