"""Settle the classes: which there are, their order and their names."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from enum import Enum, EnumType
from os import PathLike
from typing import Any

from offdiag.core.labels import NO_ANSWER, as_number, match_label, natural_order
from offdiag.errors import InputError, option
from offdiag.types import Label
from offdiag.validate.coding import plain
from offdiag.validate.containers import is_a
from offdiag.validate.spelling import trimmed
from offdiag.wording import quoted

Names = Mapping[Any, Any] | list[Any] | None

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
        if label is None and isinstance(key, str):
            label = spelled.get(trimmed(key))
        if label is None and numeric and isinstance(key, str):
            number = as_number(key.strip())
            label = exact.get(number, number) if number is not None else None
        if label is None and len(unclaimed) <= _MANY_CLASSES:
            position = match_label(key, unclaimed)
            label = None if position is None else unclaimed[position]
        labels.append((key if numeric or not known else str(key)) if label is None else label)
    return labels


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
                f"{option('classes')} leaves out {quoted(left_out)}, which the data has. Add it, "
                f"or drop the rows of an actual class with {option('ignore')}."
            )
    first = list(own_order if classes is None else classes)
    labels = (*first, *natural_order(found.keys() - set(first)))
    if {int, bool} <= set(map(type, labels)):  # True beside 0 is written 1.
        return tuple(int(label) if isinstance(label, bool) else label for label in labels)
    return labels


def load_names(names: Any) -> Names:
    if isinstance(names, str | PathLike):
        from offdiag.io.names import read_names

        return read_names(names)
    if isinstance(names, EnumType):
        members: Iterable[Enum] = names
        return {member.value: member.name for member in members}
    if is_a(names, "pandas", "Series"):  # Its index says whose each name is.
        return dict(names.items())
    return names if names is None or isinstance(names, Mapping) else as_list(names)


def attach_names(names: Names, labels: Sequence[Label], classes_given: bool) -> dict[Label, str]:
    """Names by label. In a list, name i is label i's, or goes with the i-th of `classes`.

    A name that two classes share is followed by the label, as in "crane (134)": it cannot be
    refused, since ImageNet has such. Absent classes count too, so that all parts name alike.
    """
    named = _all_names(names, labels, classes_given)
    uses = Counter([*named.values(), *(str(label) for label in labels if label not in named)])
    known = set(labels)
    return {
        label: name if uses[name] == 1 or name == str(label) else f"{name} ({label})"
        for label, name in named.items()
        if label in known
    }


def _all_names(names: Names, labels: Sequence[Label], classes_given: bool) -> dict[Label, str]:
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
        pairs = zip(keys, values, strict=True)
        return {key: str(name) for key, name in pairs if name is not None}
    if None in names:
        raise InputError(f"{option('names')} has no name at position {names.index(None)}.")
    if classes_given and len(names) == len(labels):
        return dict(zip(labels, map(str, names), strict=True))
    if all(isinstance(label, int) and 0 <= label < len(names) for label in labels):
        present = {label: str(names[int(label)]) for label in labels}
        return present | {at: str(name) for at, name in enumerate(names) if at not in present}
    if set(labels) <= set(names):
        return {}
    raise InputError(
        f"A list of {len(names)} names stands for the labels 0 to {len(names) - 1}, but the "
        f"labels are {quoted(labels)}. Give {option('names')} as a mapping from label to name, or "
        f"list the labels in the same order in {option('classes')}."
    )
