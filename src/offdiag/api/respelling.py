"""Each saved part read its own file, so their spellings are settled again as for one run."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from offdiag.analysis.evidence import Evidence
from offdiag.api.saved_format import Class
from offdiag.errors import InputError, option
from offdiag.sources.spelling import read_labels, read_values
from offdiag.tally.labels import as_number, natural_order, positions
from offdiag.tally.whole import Tally
from offdiag.types import Label
from offdiag.wording import quoted


def label_spellings(parts: Sequence[Sequence[Class]]) -> list[dict[Label, Label]]:
    """For each part, what its labels are called among all the parts."""
    entries = [entry for part in parts for entry in part]
    actual = dict.fromkeys(str(e.label) for e in entries if e.support)
    others = dict.fromkeys(str(e.label) for e in entries if e.tp + e.fp or not e.support)
    own = [[str(entry.label) for entry in part] for part in parts]
    match_case = any(isinstance(key, str) and len(key) > 1 for o in own for key in _twins(o))
    try:
        read = read_labels([[*actual], [*others]], False if match_case else None, actual | others)
    except InputError:
        raise _unclear(_twins(actual | others).values()) from None
    label: dict[str, Any] = dict(zip([*actual, *others], [*read[0], *read[1]], strict=True))
    apart = _twins(map(str, label.values()))
    for texts in own:
        if len({label[text] for text in texts}) < len(texts):
            raise _unclear(_twins(texts).values())
        # A part that holds just one of the twins may have counted the other as the same class.
        told = _twins(texts)
        minds_case = any(isinstance(key, str) for key in told)
        unsure = apart.keys() & map(_likeness, texts) - told.keys()
        if unsure := {key for key in unsure if not (minds_case and isinstance(key, str))}:
            raise _unclear(twins for key, twins in apart.items() if key in unsure)
    return [{entry.label: label[str(entry.label)] for entry in part} for part in parts]


def respelled(evidence: Evidence, spelling: Mapping[Label, Label]) -> Evidence:
    tally, costs = evidence.tally().renamed(spelling), evidence.costs
    if list(evidence.labels) == natural_order(evidence.labels):  # No one chose this order.
        at = positions(labels := tuple(natural_order(tally.labels)), tally.labels)
        tally, costs = tally.among(labels), None if costs is None else costs[np.ix_(at, at)]
    thresholds = evidence.label_thresholds or {}
    return evidence.of(
        tally,
        names={spelling[label]: name for label, name in evidence.names.items()},
        positive=None if evidence.positive is None else spelling[evidence.positive],
        costs=costs,
        label_thresholds={spelling[label]: at for label, at in thresholds.items()} or None,
    )


def respelled_segments(
    name: str, segments: Mapping[Any, Tally], from_file: bool
) -> dict[Any, Tally]:
    """The segments of one column, with those that one run would read as one added up."""
    values = read_values(list(segments)) if from_file else list(segments)
    found: dict[Any, Tally] = {}
    for value, tally in zip(values, segments.values(), strict=True):
        found[value] = found[value] + tally if value in found else tally
    twins = _twins(map(str, found))
    for value in segments:
        if from_file:  # Once read as a fraction or as true, a cell's own spelling is gone.
            unclear = type(value) in (float, bool) and value in twins
        else:
            unclear = not isinstance(value, str | None) and str(value) in found
        if unclear:
            raise InputError(
                f"The segment {value!r} of {name!r} is text in one part and not in another. Give "
                "the column one type and spelling, or evaluate the predictions together."
            )
    return found


def _likeness(text: str) -> object:
    return text.casefold() if (number := as_number(text)) is None else number


def _twins(texts: Iterable[str]) -> dict[object, list[str]]:
    """The spellings that differ only in case, or that are the same number."""
    families = defaultdict(list)
    for text in dict.fromkeys(texts):
        families[_likeness(text)].append(text)
    return {key: family for key, family in families.items() if len(family) > 1}


def _unclear(families: Iterable[Collection[str]]) -> InputError:
    return InputError(
        f"The parts spell labels as {quoted([text for each in families for text in each])}, and "
        "what was saved does not tell which are one class. Evaluate the files together, or make "
        f"each part with the same {option('classes')}."
    )
