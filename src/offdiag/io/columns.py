"""Find the columns by the names people use. Never by position, or by how the values look."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from offdiag.core.labels import natural_order
from offdiag.core.rows import ScoreKind
from offdiag.errors import InputError, option
from offdiag.types import Label
from offdiag.validate.classes import class_columns, may_name_more
from offdiag.validate.vocabulary import (
    ACTUAL_WORDS,
    KIND_WORDS,
    KINDS,
    PREDICTED_WORDS,
    has_role,
    roles_of,
    split_name,
    squeezed,
)
from offdiag.wording import quoted, suggestion

ROLES = ("actual", "predicted", "scores", "weights", "ids", "cluster", "by")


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

    def resolved(self, columns: Sequence[Any], source: str, roles: Sequence[str] = ROLES) -> Self:
        """With what the user typed for these roles as the names of columns."""
        found: dict[str, Any] = {r: resolve(getattr(self, r), columns, source) for r in roles}
        return replace(self, **found)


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
        elif re.fullmatch("[0-9]{1,9}", str(name)) and 1 <= int(name) <= len(columns):
            found.append(columns[int(name) - 1])
        else:
            near = suggestion(str(name), map(str, columns))
            raise InputError(
                f"{source} has no column {name!r}. Its columns are {quoted(columns, 30)}.{near}"
            )
    return found


def check_one_column(role: str, names: Sequence[Any]) -> None:
    """Refuse several columns for a role that takes one."""
    if len(names) > 1 and role in ("weights", "ids", "cluster"):
        raise InputError(f"{option(role)} takes one column, not {len(names)}.")


def find_role(role: str, columns: Sequence[Any], source: str) -> list[Any]:
    """The one column whose name says most surely that it has the role, or none."""
    ranks = {column: roles[role] for column in columns if role in (roles := roles_of(column))}
    found = [column for column, rank in ranks.items() if rank == min(ranks.values())]
    if len(found) > 1 and role != "ids":
        raise InputError(
            f"In {source}, {quoted(found)} could each be the {role} column. "
            f"Say which, as in {option(role, found[0])}."
        )
    return found if len(found) == 1 else []


def choose(
    given: Choice,
    columns: Sequence[Any],
    source: str,
    labels_in: Callable[[Any], list[Label]],
    all_labels_in: Callable[[Any], list[Label]] | None = None,
) -> Choice:
    """Complete the user's choice, from the labels in a column's first rows, or in all of them."""
    choice = given.resolved(columns, source)
    if not choice.actual:
        choice = replace(choice, actual=find_role("actual", _free(choice, columns), source))
    if not choice.actual:
        raise _unclear("the actual labels", columns, source)
    outputs = [*choice.scores, *(choice.predicted if given.predicted != given.actual else ())]
    if twice := [name for name in outputs if name in choice.actual]:
        raise InputError(
            f"Column {quoted(twice)} is given as both the truth and the model's output. "
            "A number is taken as a name before it is taken as a position."
        )

    def labels(whole: bool) -> list[Label]:
        return ((all_labels_in or labels_in) if whole else labels_in)(choice.actual[0])

    return choose_outputs(choice, columns, source, labels)


def choose_outputs(
    choice: Choice, columns: Sequence[Any], source: str, labels: Callable[[bool], list[Label]]
) -> Choice:
    """Complete the choice of predictions and scores. `labels(True)` reads every row."""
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
        split = [(column, split_name(column)) for column in columns]
        found = [c for c, parts in split if parts and re.fullmatch(pattern, parts[0])]
        return found if len(found) > 1 else []

    if given.actual or not (actual := family(ACTUAL_WORDS)):
        return given
    scores = given.scores or family(KIND_WORDS["probabilities"])
    return replace(
        given, actual=actual, predicted=given.predicted or family(PREDICTED_WORDS), scores=scores
    )


def _free(choice: Choice, columns: Sequence[Any]) -> list[Any]:
    taken = replace(choice, by=(), cluster=()).columns
    return [column for column in columns if column not in taken and not is_index(column)]


def _with_scores(
    choice: Choice, free: list[Any], source: str, labels: Callable[[bool], list[Label]]
) -> Choice:
    seen = labels(False) if free else []
    if may_name_more(free, seen):  # The rows may be sorted by class.
        seen = labels(True)
    if found := class_columns(free, natural_order(seen), not choice.predicted):
        return replace(choice, kind=found[0], scores=found[1])
    for kind in KINDS:
        if column := find_role(kind, free, source):
            return replace(choice, kind=kind, scores=column)
    return choice


def _unclear(what: str, columns: Sequence[Any], source: str) -> InputError:
    return InputError(
        f"Cannot tell which column of {source} holds {what}. Its columns are "
        f"{quoted(columns, 30)}. Name them, as in {option('actual', 'COLUMN')} "
        f"{option('predicted', 'COLUMN')} (or {option('probabilities', 'COLUMN')}). If the truth "
        f"is in another file, add {option('truth', 'FILE')}; if the first line is data, add "
        f"{option('header', False)}."
    )
