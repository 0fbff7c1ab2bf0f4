"""Which class is the positive one."""

from collections.abc import Mapping

from offdiag.errors import InputError, option
from offdiag.sources.classes import as_labels, as_list
from offdiag.sources.inputs import Inputs, Options
from offdiag.sources.score_columns import named_classes
from offdiag.tally.labels import classes_among, evident_positive, find_label, natural_order
from offdiag.types import Label
from offdiag.wording import listing

_OPPOSITES: list[tuple[Label, Label]] = [(0, 1), (-1, 1), ("no", "yes"), ("negative", "positive")]


def choose_positive(
    inputs: Inputs,
    options: Options,
    labels: tuple[Label, ...],
    names: Mapping[Label, str],
    one_score_column: bool,
) -> tuple[tuple[Label, ...], Label | None]:
    """The labels, with the other class added if only one of two occurs, and the positive one."""
    classes = classes_among(labels)
    stated = stated_positive(options, classes, names)
    headers = inputs.score_names if one_score_column else None
    named = next(iter(named_classes(headers, classes, names) or []), None) if headers else None
    if len(classes) == 1 and (one_score_column or stated not in (None, *classes)):
        both = _both_classes(classes[0], stated)
        labels, classes = (*both, *labels[1:]), both
    if stated is not None:
        positive = classes[find_label(stated, classes, names)]
        if headers and named not in (None, positive):
            raise InputError(
                f"The score column {headers[0]!r} is named for class {named!r}, but the positive "
                f"class is {positive!r}. Pass the positive class's scores, or rename the column."
            )
        return labels, positive
    found = evident_positive(classes) if named is None else named
    if one_score_column and (found is None or len(classes) > 2):
        raise _unclear(inputs.kind, classes)
    return labels, found


def stated_positive(
    options: Options, classes: tuple[Label, ...], names: Mapping[Label, str]
) -> Label | None:
    if options.positive is None:
        return None
    keys = as_list(options.positive)
    if len(keys) != 1 or keys[0] is None:
        raise InputError(f"{option('positive')} takes one class, not {options.positive!r}.")
    return as_labels(keys, classes, names)[0]


def _unclear(kind: str, classes: tuple[Label, ...]) -> InputError:
    choices = listing((option("positive", label) for label in classes), last="or")
    other = f" If it is the probability of the predicted class, use {option('confidence')}."
    return InputError(
        f"There is one column of {kind}, but it is not clear which class it is for. "
        f"Say which with {choices}.{other if len(classes) > 2 else ''}"
    )


def _both_classes(only: Label, positive: Label | None) -> tuple[Label, ...]:
    if positive is not None and positive != only:
        return tuple(natural_order([only, positive]))
    if isinstance(only, bool):
        return (False, True)
    for pair in _OPPOSITES:
        if isinstance(only, str) and only.casefold() in pair:
            style = str.upper if only.isupper() else str.title if only.istitle() else str
            return tuple(only if word == only.casefold() else style(str(word)) for word in pair)
        if only in pair:
            return pair
    return (only,) if positive is None else (f"not {only}", only)
