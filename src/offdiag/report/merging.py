"""Several saved reports as one, with a word on whatever could not be merged."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from offdiag.analysis.changes import THRESHOLDS_NOTE
from offdiag.analysis.dataset import Dataset
from offdiag.analysis.estimates import resolved
from offdiag.analysis.findings import Finding
from offdiag.core.labels import as_number, natural_order, positions
from offdiag.core.tally import Tally
from offdiag.errors import InputError, option
from offdiag.report.build import Plain, build_report
from offdiag.report.model import to_plain
from offdiag.report.reopening import WIDENED, lost_spread
from offdiag.report.saving import digest
from offdiag.report.schema import Class, Report
from offdiag.types import Array, Label
from offdiag.validate.inputs import Provenance
from offdiag.validate.spelling import read_labels, read_values
from offdiag.wording import counted, listing, quoted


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


def respelled(dataset: Dataset, spelling: Mapping[Label, Label]) -> Dataset:
    tally, costs = dataset.tally().renamed(spelling), dataset.costs
    if list(dataset.labels) == natural_order(dataset.labels):  # No one chose this order.
        at = positions(labels := tuple(natural_order(tally.labels)), tally.labels)
        tally, costs = tally.among(labels), None if costs is None else costs[np.ix_(at, at)]
    thresholds = dataset.label_thresholds or {}
    return dataset.of(
        tally,
        names={spelling[label]: name for label, name in dataset.names.items()},
        positive=None if dataset.positive is None else spelling[dataset.positive],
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


def distinct_parts(parts: Sequence["Part"]) -> list[str]:
    """A mark for each evaluation that went into these results, if none went in twice."""
    marks: list[str] = []
    holders: dict[str, Part] = {}
    for part in parts:
        _refuse_unlisted_merge(part, parts)
        for mark in (part_marks := part.report.input.parts or [_mark(part)]):
            earlier = holders.setdefault(mark, part)
            if earlier is part:
                continue
            if part.report.input.parts or earlier.report.input.parts or _is_unique(part):
                raise _counted_twice(earlier, part)
        marks += part_marks
    return sorted(marks)


def _is_unique(part: "Part") -> bool:
    tally = part.report.tally
    return bool(tally and tally.fingerprint and tally.fingerprint.unique)


def _mark(part: "Part") -> str:
    """Rows that another part could equal by chance are told apart by the file's name too."""
    report = part.report
    if not (fingerprint := report.tally and report.tally.fingerprint):
        content = [report.labels, report.rows, report.matrix, report.classes]
        return digest([part.file_name, report.input.source, content])
    if fingerprint.unique:
        return fingerprint.digest
    return digest([part.file_name, report.input.source, fingerprint.digest])


def _refuse_unlisted_merge(merge: "Part", parts: Sequence["Part"]) -> None:
    """A merge that was saved without a list of its parts still names the first one."""
    source = merge.report.input.source or ""
    if merge.report.input.parts or not source.endswith(("saved result", "saved results")):
        return
    for part in parts:
        if part is not merge and source.startswith(f"{part.file_name} and "):
            raise _counted_twice(merge, part)


def _counted_twice(first: "Part", second: "Part") -> InputError:
    message = (
        f"{first.name} and {second.name} hold some of the same rows, which would count twice. "
        "Leave one out, and save a merged result where the parts' glob does not match it."
    )
    if not (_is_unique(first) or _is_unique(second)):
        message += " If two parts are alike only by chance, give their files different names."
    return InputError(message)


NOT_MERGED = "not_merged"
_EDGE = r"(-?\d+(?:\.\d+)?)"
_RANGE = re.compile(rf"(?:over {_EDGE}|up(?= to))(?: to {_EDGE})?")
_SECTIONS = {
    "cross_validation": "the folds of the cross-validation",
    "loss": "the mean loss",
    "before": "the errors before the threshold was changed",
    "choice": "the held-out result of the chosen threshold",
}


class Part(NamedTuple):
    name: str
    summary: Plain
    report: Report
    dataset: Dataset

    @property
    def file_name(self) -> str:
        return os.path.basename(self.name)


def merged(parts: Sequence[Part]) -> tuple[Dataset, Plain]:
    each = [part.dataset for part in parts]
    if any(own.prevalence for own in each):
        raise InputError(
            "Results at another prevalence cannot be merged, since each was reweighted alone. "
            f"Save them without {option('prevalence')}, and pass it when you merge."
        )
    weighted = _weighted(parts)
    _check_clustered_alike(parts)
    spelled: list[str] = []
    if from_file := any(own.provenance.source for own in each):
        spellings = label_spellings([part.report.classes for part in parts])
        each = list(map(respelled, each, spellings))
        changes = ((str(old), str(new)) for own in spellings for old, new in own.items())
        spelled = [f"{old!r} read as {new!r}" for old, new in changes if old != new]
    tally = _summed(each, from_file)
    first = each[0].provenance
    notes = [note for own in each for note in own.provenance.notes]
    notes += [listing(dict.fromkeys(spelled))] if spelled else []
    dataset = Dataset(
        tally,
        _names(each),
        _positive(each),
        _the_one((own.threshold for own in each), "thresholds", "threshold"),
        _costs(each, tally.labels),
        max(own.level for own in each),
        provenance=Provenance(
            f"{parts[0].name} and {counted(len(parts) - 1, 'more saved result')}",
            first.columns if all(own.provenance.columns == first.columns for own in each) else {},
            tuple(dict.fromkeys(notes)),
            sum(own.provenance.ignored for own in each),
            sum(own.provenance.dropped for own in each),
            any(own.provenance.tuned for own in each),
            default_decisions=all(own.provenance.default_decisions for own in each),
        ),
        label_thresholds=_label_thresholds(parts, each),
    )
    marks = distinct_parts(parts)
    wanted = dict.fromkeys(name for part in parts for name in part.report.asked)
    summary = to_plain(
        build_report(dataset, [name for name in wanted if can_compute(dataset, name)])
    )
    summary["input"] |= {"weighted": weighted, "parts": marks}
    earlier = [part.report.before for part in parts if part.report.before]
    if len(earlier) == len(parts) and len({own.threshold for own in earlier}) == 1:
        errors = {key: sum(getattr(own, key) for own in earlier) for key in ("fp", "fn")}
        summary["before"] = {"threshold": earlier[0].threshold, **errors}
    losses = dict.fromkeys(_losses(parts, summary))
    summary["findings"][:0] = [Finding(NOT_MERGED, "warning", text)._asdict() for text in losses]
    return dataset, summary


def _weighted(parts: Sequence[Part]) -> bool:
    """Weights that are counts stand for so many plain rows, and so merge with those."""
    kinds = {part.report.input.weighted: part.name for part in parts}
    if len(kinds) > 1:
        raise InputError(
            f"{kinds[True]} has sampling weights, and {kinds[False]} has none or has counts, so "
            f"they are not parts of one evaluation. Make each with the same {option('weights')} "
            f"and {option('weights_are')}."
        )
    return True in kinds


def _check_clustered_alike(parts: Sequence[Part]) -> None:
    """An earlier merge is exempt: it has no clusters, and its intervals are already widened."""
    kinds = {
        part.dataset.clustered: part.name
        for part in parts
        if all(finding.message != WIDENED for finding in part.report.findings)
    }
    if len(kinds) > 1:
        raise InputError(
            f"{kinds[True]} has clusters and {kinds[False]} has none, so they are not parts of "
            f"one evaluation. Make each with the same {option('cluster')}."
        )


def _label_thresholds(
    parts: Sequence[Part], each: Sequence[Dataset]
) -> Mapping[Label, float] | None:
    """Older files state the labels' thresholds only in a note, so then the notes must agree."""
    tables = [dataset.label_thresholds for dataset in each]
    notes = [
        [n for n in own.provenance.notes if n.startswith(THRESHOLDS_NOTE)][-1:] for own in each
    ]
    compared: Sequence[object] = tables if all(tables) else notes
    for part, thresholds in zip(parts, compared, strict=True):
        if thresholds != compared[0]:
            raise InputError(
                f"{parts[0].name} and {part.name} have different thresholds for their labels, so "
                "they are not parts of one evaluation. Give each the same ones in at_threshold."
            )
    return tables[0] if all(tables) else None


def can_compute(dataset: Dataset, name: str) -> bool:
    try:
        return bool(resolved(dataset, name))
    except InputError:
        return False


def _summed(parts: Sequence[Dataset], from_file: bool) -> Tally:
    tallies = own_tallies = [part.tally() for part in parts]
    if len({tally.scores and tally.scores.kind for tally in tallies}) > 1:
        tallies = [tally.without_scores() for tally in tallies]
    while len(tallies) > 1:  # In pairs, so that no score is sorted once for every part.
        tallies = [reduce(Tally.__add__, tallies[at : at + 2]) for at in range(0, len(tallies), 2)]
    tally = tallies[0]
    scored = {frozenset(part.scored) for part in parts}
    tally = tally if len(scored) == 1 else tally.without_scores()
    if tally.matrix is None and tally.label_sets is None and tally.scores is None:
        raise InputError(
            "These results hold no counts that they share. Save each with -o FILE.json or ev.save, "
            "from the same kind of columns."
        )
    segments = {
        name: _in_order(respelled_segments(name, own, from_file))
        for name, own in tally.segments.items()
        if not _cut_differently([part.segments[name] for part in own_tallies])
    }
    return replace(tally, segments=segments)


def _in_order(segments: dict[Any, Tally]) -> dict[Any, Tally]:
    values = [*natural_order(v for v in segments if v is not None), *[None] * (None in segments)]
    return {value: segments[value] for value in values}


def _cut_differently(parts: Sequence[Collection[Any]]) -> bool:
    """Whether the parts cut a measurement at different places, or only some of them cut it."""
    named = [{str(value) for value in part if value is not None} for part in parts]
    for names in named:
        if (own := _ranges(names)) and (len(own) < len(names) or _overlap(own)):
            return False  # No cutting gives these, so they are the column's own words.
    names = set().union(*named)
    ranges = _ranges(names)
    return bool(ranges) and (_overlap(ranges) or any(as_number(n) is not None for n in names))


def _ranges(names: Iterable[str]) -> list[tuple[float, float]]:
    found = map(_RANGE.fullmatch, names)
    return sorted((float(m[1] or "-inf"), float(m[2] or "inf")) for m in found if m)


def _overlap(ranges: list[tuple[float, float]]) -> bool:
    return any(a[1] > b[0] for a, b in pairwise(ranges))


def _names(parts: Sequence[Dataset]) -> dict[Label, str]:
    """Parts that name their labels differently have numbered their classes differently."""
    names: dict[Label, str] = {}
    bearers: dict[str, set[Label]] = {}
    for part in parts:
        for label, name in part.names.items():
            if names.setdefault(label, name) != name:
                raise _other_names(f"The label {label!r} is named {quoted([names[label], name])}")
        own: dict[str, set[Label]] = {}
        for label in part.classes:
            own.setdefault(part.name(label), set()).add(label)
        for name, labels in own.items():
            known = bearers.setdefault(name, labels)
            if not known & labels and name in names.values():
                raise _other_names(f"{name!r} stands for the labels {quoted([*known, *labels])}")
            known |= labels
    return names


def _other_names(conflict: str) -> InputError:
    return InputError(
        f"{conflict} in different parts, so they do not share their classes. Make each with the "
        f"same {option('classes')} and {option('names')}."
    )


def _the_one(values: Iterable[Any], what: str, name: str) -> Any:
    distinct = list(dict.fromkeys(values))
    if len(distinct) > 1:
        raise InputError(
            f"The results have different {what} ({quoted(distinct)}), so they are not parts of one "
            f"evaluation. Make each with the same {option(name)}."
        )
    return distinct[0] if distinct else None


def _positive(parts: Sequence[Dataset]) -> Label | None:
    """A part that saw too few classes may have had none, or one that was only evident there."""
    named = (own.positive for own in parts if own.positive is not None)
    positive = _the_one(named, "positive classes", "positive")
    classes = {label for own in parts for label in own.classes}
    return None if len(classes) > 2 and any(own.positive is None for own in parts) else positive


def _costs(parts: Sequence[Dataset], labels: tuple[Label, ...]) -> Array | None:
    tables = [own.costs for own in parts if own.costs is not None and own.labels == labels]
    alike = len(tables) == len(parts) and all((table == tables[0]).all() for table in tables)
    return tables[0] if alike else None


def _losses(parts: Sequence[Part], summary: Plain) -> Iterable[str]:
    reports = [part.report for part in parts]
    yield from (f.message for own in reports for f in own.findings if f.code == NOT_MERGED)
    had = [name for own in reports for name in (*own.metrics, *own.asked)]
    if lost := [n for n in dict.fromkeys(had) if n not in (*summary["metrics"], *summary["asked"])]:
        yield (
            f"Could not be merged from what was saved: {listing(lost, 20)}. Evaluate all the "
            "predictions together for these."
        )
    kept = {segment["by"] for segment in summary["segments"]}
    if columns := {segment.by for own in reports for segment in own.segments} - kept:
        yield (
            f"The segments by {quoted(sorted(columns))} could not be merged. Save every part with "
            f"-o FILE.json or ev.save, the same {option('by')}, and edges in {option('bins')}."
        )
    if any(map(lost_spread, reports)):
        yield WIDENED
    gone = [
        title
        for key, title in _SECTIONS.items()
        if key not in summary and any(part.summary.get(key) is not None for part in parts)
    ]
    if not _has_least_cost(summary) and any(_has_least_cost(part.summary) for part in parts):
        gone.append("the cost of deciding each row by its lowest expected cost")
    if gone:
        yield f"Could not be merged, and stays in each part's own report: {listing(gone)}."


def _has_least_cost(summary: Plain) -> bool:
    return "minimum_expected" in summary.get("costs", {})
