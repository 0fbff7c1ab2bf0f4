"""Settle the classes: which there are, their order, their names, and which is positive."""

from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from typing import Any

from offdiag.errors import InputError, option
from offdiag.sources.coding import plain
from offdiag.tally.labels import NO_ANSWER, as_number, match_label, natural_order
from offdiag.types import Label
from offdiag.wording import listing, quoted

MOST_CLASSES = 1_000_000
_MANY_CLASSES = 1000


def as_list(value: Any) -> list[Any]:
    """One item or several, as plain values."""
    if isinstance(value, str) or not isinstance(value, Iterable) or getattr(value, "ndim", 1) == 0:
        return [plain(value)]
    return [plain(item) for item in (value.to_pylist() if hasattr(value, "to_pylist") else value)]


def as_labels(
    keys: Iterable[Any], known: Sequence[Label], names: Mapping[Label, str] | None = None
) -> list[Label]:
    """What someone typed, as labels of the same type as those in the data."""
    exact = {label: label for label in known}
    numeric = bool(known) and not any(isinstance(label, str) for label in known)
    spelled = {
        **{name: label for label, name in (names or {}).items()},
        **{str(k): k for k in known},
    }
    typed = list(keys)
    unclaimed = list(set(known) - set(typed) - {spelled.get(str(key)) for key in typed})
    labels = []
    for key in typed:
        label = exact.get(key, spelled.get(str(key)))
        if label is None and numeric and isinstance(key, str):
            number = as_number(key.strip())
            label = exact.get(number, number) if number is not None else None
        if label is None and len(unclaimed) <= _MANY_CLASSES:
            position = match_label(key, unclaimed)
            label = None if position is None else unclaimed[position]
        labels.append((key if numeric or not known else str(key)) if label is None else label)
    return labels


def check_types(actual: Sequence[Label], predicted: Sequence[Label], from_file: bool) -> None:
    """Refuse labels that cannot be meant as the same set of classes."""
    if from_file:
        kinds = [{as_number(str(label)) is None for label in side} for side in (actual, predicted)]
        mixed = kinds in ([{True}, {False}], [{False}, {True}])
        way_out = (
            f"If the numbers stand for those words, say which is which with {option('names')}."
        )
    else:
        mixed = len({isinstance(label, str) for label in (*actual, *predicted)}) > 1
        way_out = "Convert them all to one type, so that 1 is not counted apart from '1'."
    if mixed:
        sides = [("actual", actual), ("predicted", predicted)]
        held = " and ".join(
            f"{role} has {quoted(natural_order(side))}" for role, side in sides if side
        )
        raise InputError(f"The labels mix numbers and text: {held}. {way_out}")


def check_not_scores(actual: Sequence[Label], predicted: Sequence[Label]) -> None:
    """Refuse fractions, unless most of them are classes on both sides, as half stars are."""
    sides = [{label for label in side if _is_fraction(label)} for side in (actual, predicted)]
    either = sides[0] | sides[1]
    if not either or (2 * len(sides[0] & sides[1]) >= len(either) and len(either) <= 100):
        return
    if len(sides[1]) >= len(sides[0]):
        raise InputError(
            f"predicted holds {listing(sorted(sides[1], key=str), 3)}, which look like probabilities or "
            f"scores, not labels. Pass them as {option('probabilities')}, {option('logits')} or "
            f"{option('scores')}. If they are classes, list them in {option('classes')}."
        )
    raise InputError(
        f"actual holds {listing(sorted(sides[0], key=str), 3)}, which look like probabilities or scores, "
        f"not labels. The true labels come first. If these are classes, list them in {option('classes')}."
    )


def _is_fraction(label: Label) -> bool:
    if isinstance(label, str) and label[-1:].isdigit():
        return isinstance(as_number(label.replace(",", ".")), float)
    return isinstance(label, float)


def check_not_ids(actual: Sequence[Label], predicted: Sequence[Label], rows: int) -> None:
    for role, own, other in (("actual", actual, predicted), ("predicted", predicted, actual)):
        if len(own) > MOST_CLASSES or (
            len(own) == rows > _MANY_CLASSES and 0 < len(other) * 10 < rows
        ):
            raise InputError(
                f"{role} has {len(own):,} different values in {rows:,} rows, such as "
                f"{quoted(own[:2])}. That looks like an id column, not labels: choose another with "
                f"{option(role)}. The limit is {MOST_CLASSES:,} classes."
            )


def ordered(
    found: Iterable[Label], classes: Sequence[Label] | None, own_order: Sequence[Label]
) -> tuple[Label, ...]:
    """`classes` if given, else a categorical's own order, else natural order."""
    found = dict.fromkeys(found)
    if classes is not None:
        if len(set(classes)) < len(classes) or None in classes:
            raise InputError(f"{option('classes')} must name each class once: {quoted(classes)}.")
        if left_out := natural_order(found.keys() - set(classes) - {NO_ANSWER}):
            raise InputError(
                f"{option('classes')} leaves out {quoted(left_out)}, which the data has. Add it, or "
                f"drop the rows of an actual class with {option('ignore')}."
            )
    first = list(own_order if classes is None else classes)
    labels = (*first, *natural_order(found.keys() - set(first)))
    if any(type(label) is int for label in labels):  # True beside 1 or 0 is written 1.
        return tuple(int(label) if isinstance(label, bool) else label for label in labels)
    return labels


def load_names(names: Any) -> Mapping[Any, Any] | list[Any] | None:
    if isinstance(names, str | PathLike):
        from offdiag.sources.files.names import read_names

        return read_names(names)
    return names if names is None or isinstance(names, Mapping) else as_list(names)


def attach_names(
    names: Mapping[Any, Any] | list[Any] | None, labels: Sequence[Label], classes_given: bool
) -> dict[Label, str]:
    """Names by label. In a list, name i is label i's, or goes with the i-th of `classes`."""
    if names is None:
        return {}
    if isinstance(names, Mapping):
        keys, values = as_labels(as_list(names), labels), as_list(names.values())
        if not set(keys) & set(labels):  # A mapping from name to label, as class_to_idx is.
            keys, values = as_labels(values, labels), as_list(names)
        if not set(keys) & set(labels):
            raise InputError(
                f"{option('names')} has {quoted(names)}, but the labels are {quoted(labels)}."
            )
        known = set(labels)
        return {key: str(name) for key, name in zip(keys, values, strict=True) if key in known}
    if classes_given and len(names) == len(labels):
        return dict(zip(labels, map(str, names), strict=True))
    if all(isinstance(label, int) and 0 <= label < len(names) for label in labels):
        return {label: str(names[int(label)]) for label in labels}
    if set(labels) <= set(names):
        return {}
    raise InputError(
        f"A list of {len(names)} names stands for the labels 0 to {len(names) - 1}, but the labels are "
        f"{quoted(labels)}. Give {option('names')} as a mapping from label to name, or list the "
        f"labels in the same order in {option('classes')}."
    )
