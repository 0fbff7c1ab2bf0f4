"""Find the columns by the names people use. Never by position, or by how the values look."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from offdiag.errors import InputError, option
from offdiag.sources.scores import KIND_WORDS, named_classes, split_name
from offdiag.tally.labels import natural_order
from offdiag.tally.rows import ScoreKind
from offdiag.types import Label
from offdiag.wording import quoted, suggestion

_THING = r"(y|label|class|category|target|value|tag)?(id|idx|index|name)?"
_TRUE = (
    r"(true|truth|actual|gold|goldstandard|groundtruth|gt|obs|observed|reference|ref|expected|real)"
)
_PREDICTED = r"(pred|predict|predicted|prediction|estimate|guess|hyp|hypothesis)"
NAMES = {
    "actual": [
        rf"({_THING}{_TRUE}|{_TRUE}{_THING}|y(test|val|valid)|correct(label|class))s?",
        r"(label|target)s?|classlabel",
        r"y|class|outcome",
    ],
    "predicted": [rf"(model)?({_THING}{_PREDICTED}|{_PREDICTED}{_THING})s?|yhat"],
    "probabilities": [KIND_WORDS["probabilities"].removesuffix("|p|pr")],
    "logits": [r"logits?"],
    "confidence": [
        r"(pred|prediction|predicted|max|top1?)?(conf|confidence)(score)?|(max|top1?)(prob|proba|probability)"
    ],
    "scores": [r"(y|pred|prediction|decision)?scores?|decisionfunction"],
    "ids": [
        r"id",
        r"(row|sample|example|image|img|item|record|doc|document|instance|u|uu|gu)id",
        r"filename|idx|index",
    ],
}
"""For each role, patterns from the surest down, matched against `squeezed` names."""

KINDS: tuple[ScoreKind, ...] = ("probabilities", "logits", "confidence", "scores")


@dataclass(frozen=True)
class Choice:
    """The columns for each role. Before `choose`, they are as the user gave them."""

    actual: Sequence[Any] = ()
    predicted: Sequence[Any] = ()
    scores: Sequence[Any] = ()
    kind: ScoreKind = "probabilities"
    weights: Sequence[Any] = ()
    ids: Sequence[Any] = ()
    cluster: Sequence[Any] = ()
    by: Sequence[Any] = ()
    find_scores: bool = True
    find_predicted: bool = True

    def by_role(self) -> dict[str, Sequence[Any]]:
        roles = {"actual": self.actual, "predicted": self.predicted, self.kind: self.scores}
        roles |= {"weights": self.weights, "ids": self.ids, "cluster": self.cluster, "by": self.by}
        return {role: names for role, names in roles.items() if names}

    @property
    def columns(self) -> list[Any]:
        return list(dict.fromkeys(name for names in self.by_role().values() for name in names))

    def described(self) -> dict[str, str]:
        return {role: quoted(names, 4) for role, names in self.by_role().items()}


def squeezed(name: object) -> str:
    return re.sub(r"[\W_]+", "", str(name).casefold())


def words(name: object) -> list[str]:
    return re.split(r"[\W_]+", str(name))


def has_role(name: object, role: str) -> bool:
    return any(re.fullmatch(pattern, squeezed(name)) for pattern in NAMES[role])


def is_index(name: object) -> bool:
    """The row numbers that pandas and R write."""
    return str(name).strip().casefold() in ("", "unnamed: 0", "__index_level_0__")


def resolve(given: Sequence[Any], columns: Sequence[Any], source: str) -> list[Any]:
    """Columns given by name, in any case, by position from 1, or separated by commas."""
    found = []
    for name in given:
        alike = [column for column in columns if column == name]
        alike = alike or [c for c in columns if str(c).casefold() == str(name).strip().casefold()]
        alike = alike or [c for c in columns if squeezed(c) == squeezed(name) != ""]
        if len(alike) > 1:
            raise InputError(f"{source} has several columns named {name!r}. Rename one.")
        if alike:
            found += alike
        elif isinstance(name, str) and "," in name:
            found += resolve(name.split(","), columns, source)
        elif str(name).isdecimal() and 1 <= int(str(name)[:9]) <= len(columns):
            found.append(columns[int(name) - 1])
        else:
            near = suggestion(str(name), map(str, columns))
            raise InputError(
                f"{source} has no column {name!r}. Its columns are {quoted(columns, 30)}.{near}"
            )
    return found


def find_role(
    role: str, columns: Sequence[Any], source: str, named_like: str | None = None
) -> list[Any]:
    """The one column whose name says that it has the role, or none."""
    for pattern in NAMES[named_like or role]:
        found = [column for column in columns if re.fullmatch(pattern, squeezed(column))]
        if len(found) > 1 and role == "ids":
            return []
        if len(found) > 1:
            raise InputError(
                f"In {source}, {quoted(found)} could each be the {role} column. "
                f"Say which, as in {option(role, found[0])}."
            )
        if found:
            return found
    return []


def choose(
    given: Choice, columns: Sequence[Any], source: str, labels_in: Callable[[Any], list[Label]]
) -> Choice:
    """Complete the user's choice. `labels_in` gives the labels in a column's first rows."""
    roles = ("actual", "predicted", "scores", "weights", "ids", "cluster", "by")
    choice = replace(
        given, **{role: resolve(getattr(given, role), columns, source) for role in roles}
    )  # type: ignore[arg-type]
    if not choice.actual:
        choice = replace(choice, actual=find_role("actual", _free(choice, columns), source))
    if not choice.actual:
        raise _unclear("the actual labels", columns, source)
    return choose_outputs(choice, columns, source, lambda: labels_in(choice.actual[0]))


def choose_outputs(
    choice: Choice, columns: Sequence[Any], source: str, labels: Callable[[], list[Label]]
) -> Choice:
    """Complete the choice of predictions and scores."""
    free = _free(choice, columns)
    # Scores that stand beside several models' predictions could be any model's.
    rivals = choice.predicted and any(has_role(column, "predicted") for column in free)
    if not choice.predicted and choice.find_predicted:
        choice = replace(choice, predicted=find_role("predicted", free, source))
    if not choice.scores and choice.find_scores and not rivals and len(choice.actual) <= 1:
        choice = _with_scores(choice, _free(choice, columns), source, labels)
    if not choice.predicted and not choice.scores:
        raise _unclear("the predictions", columns, source)
    return choice


def label_families(given: Choice, columns: Sequence[Any]) -> Choice:
    """Multi-label indicators in columns such as true_cat, true_dog, pred_cat and pred_dog."""

    def family(pattern: str) -> list[Any]:
        split = [(column, split_name(str(column))) for column in columns]
        found = [c for c, parts in split if parts and re.fullmatch(pattern, parts[0].casefold())]
        return found if len(found) > 1 else []

    if given.actual or not (actual := family(_TRUE)):
        return given
    scores = given.scores or family(KIND_WORDS["probabilities"])
    return replace(
        given, actual=actual, predicted=given.predicted or family(_PREDICTED), scores=scores
    )


def _free(choice: Choice, columns: Sequence[Any]) -> list[Any]:
    taken = replace(choice, by=(), cluster=()).columns
    return [column for column in columns if column not in taken and not is_index(column)]


def _with_scores(
    choice: Choice, free: list[Any], source: str, sample: Callable[[], list[Label]]
) -> Choice:
    if not free:
        return choice
    labels = natural_order(sample())
    families: dict[tuple[ScoreKind, str], list[Any]] = {}
    for column in free:
        word = (split_name(str(column)) or ("", ""))[0].casefold()
        for kind, pattern in KIND_WORDS.items():
            if re.fullmatch(pattern, word) or (
                kind == "probabilities" and word in (".pred", "pred")
            ):
                families.setdefault((kind, word), []).append(column)
    for (kind, _), family in sorted(families.items(), key=lambda item: KINDS.index(item[0][0])):
        named = named_classes(family, labels) or []
        numbered = len(family) > 1 and all(str(split_name(str(c))[1]).isdigit() for c in family)  # type: ignore[index]
        if (set(named) >= set(labels) and len(family) > 1) or (numbered and not choice.predicted):
            return replace(choice, kind=kind, scores=_of_classes(family, named, labels))
        if (
            len(own := [c for c, label in zip(family, named, strict=False) if label in labels]) == 1
            and len(labels) <= 2
        ):
            return replace(choice, kind=kind, scores=own)
    spelled = {str(label).casefold() for label in labels}
    plain = [column for column in free if str(column).strip().casefold() in spelled]
    if len(plain) == len(labels) > 1:
        return replace(choice, kind="probabilities", scores=plain)
    for kind in KINDS:
        if found := find_role(kind, free, source):
            return replace(choice, kind=kind, scores=found)
    return choice


def _of_classes(family: list[Any], named: list[Label], labels: list[Label]) -> list[Any]:
    """Among numbered classes, a column such as p_value is not one of them."""
    if not named or isinstance(labels[0], str):
        return [column for column in family if squeezed(column) not in ("pvalue", "pval")]
    return [
        column for column, label in zip(family, named, strict=True) if not isinstance(label, str)
    ]


def _unclear(what: str, columns: Sequence[Any], source: str) -> InputError:
    return InputError(
        f"Cannot tell which column of {source} holds {what}. Its columns are {quoted(columns, 30)}. "
        f"Name them, as in {option('actual', 'COLUMN')} {option('predicted', 'COLUMN')} (or "
        f"{option('probabilities', 'COLUMN')}). If the truth is in another file, add "
        f"{option('truth', 'FILE')}; if the first line is data, add {option('header', False)}."
    )
