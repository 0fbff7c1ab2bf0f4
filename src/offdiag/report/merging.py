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
from msgspec import structs

from offdiag.analysis.dataset import Dataset, Settings
from offdiag.analysis.tallied import Saved, Tallied
from offdiag.core.labels import as_number, natural_order, positions
from offdiag.core.tally import Tally
from offdiag.errors import InputError, option
from offdiag.report.build import build_report, computable
from offdiag.report.model import Before, ClassReport, Note, Report
from offdiag.report.store import NOT_MERGED, Reopened, TallySection, digest
from offdiag.types import Array, Label
from offdiag.validate.inputs import Provenance
from offdiag.validate.spelling import read_labels, read_values
from offdiag.wording import counted, listing, quoted

# Format 1 keeps a segment's range, and in older files the labels' thresholds, only as these words.
_EDGE = r"(-?\d+(?:\.\d+)?)"
_RANGE = re.compile(rf"(?:over {_EDGE}|up(?= to))(?: to {_EDGE})?")
_THRESHOLDS_NOTE = "thresholds "
WIDENED = (
    "The intervals could not be merged exactly, since clusters or squared weights were not "
    "saved. They are widened as much as each part's own were, which assumes that no "
    "cluster has rows in two parts."
)


class Part(NamedTuple):
    """One of the saved results that go into a merge."""

    name: str
    report: Report
    section: TallySection | None
    dataset: Tallied

    @property
    def file_name(self) -> str:
        return os.path.basename(self.name)


def merged(files: Sequence[tuple[str, Reopened]]) -> Reopened:
    """The result of all the files' rows, as if it had been saved so."""
    parts = [Part(name, file.report, file.section, file.dataset) for name, file in files]
    dataset, marks = _merged_dataset(parts), distinct_parts(parts)
    asked = computable(dataset, (name for part in parts for name in part.report.asked))
    report = build_report(dataset, asked)
    earlier = [part.report.before for part in parts if part.report.before]
    if len(earlier) == len(parts) and len({before.threshold for before in earlier}) == 1:
        errors = sum(before.fp for before in earlier), sum(before.fn for before in earlier)
        report = structs.replace(report, before=Before(earlier[0].threshold, *errors))
    losses = [Note(NOT_MERGED, "warning", text) for text in dict.fromkeys(_losses(parts, report))]
    read = structs.replace(report.input, parts=marks)
    report = structs.replace(report, input=read, findings=[*losses, *report.findings])
    return Reopened(report, None, dataset)


def _merged_dataset(parts: Sequence[Part]) -> Tallied:
    datasets = [part.dataset for part in parts]
    if any(dataset.prevalence for dataset in datasets):
        raise InputError(
            "Results at another prevalence cannot be merged, since each was reweighted alone. "
            f"Save them without {option('prevalence')}, and pass it when you merge."
        )
    widened = any(dataset.spread_is_estimated for dataset in datasets)
    saved = Saved(weighted=_weighted(parts), widened=widened)
    _check_clustered_alike(parts)
    notes = [note for dataset in datasets for note in dataset.provenance.notes]
    if from_file := any(dataset.provenance.source for dataset in datasets):
        spellings = label_spellings([part.report.classes for part in parts])
        datasets = list(map(respelled, datasets, spellings))
        pairs = ((str(old), str(new)) for spelling in spellings for old, new in spelling.items())
        if changes := [f"{old!r} read as {new!r}" for old, new in pairs if old != new]:
            notes.append(listing(dict.fromkeys(changes)))
    tally = _summed(datasets, from_file)
    settings = Settings(
        _names(datasets),
        _positive(datasets),
        _the_one((dataset.threshold for dataset in datasets), "thresholds", "threshold"),
        _costs(datasets, tally.labels),
        max(dataset.level for dataset in datasets),
        label_thresholds=_label_thresholds(parts, datasets),
    )
    sources = [dataset.provenance for dataset in datasets]
    provenance = Provenance(
        source=f"{parts[0].name} and {counted(len(parts) - 1, 'more saved result')}",
        columns=sources[0].columns if all(s.columns == sources[0].columns for s in sources) else {},
        notes=tuple(dict.fromkeys(notes)),
        ignored=sum(source.ignored for source in sources),
        dropped=sum(source.dropped for source in sources),
        tuned=any(source.tuned for source in sources),
        default_decisions=all(source.default_decisions for source in sources),
    )
    return Tallied(tally, saved, settings=settings, provenance=provenance, reduction="saved")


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
        part.section.clustered: part.name
        for part in parts
        if part.section and not part.report.has_finding(NOT_MERGED)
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
    tables = [dataset.settings.label_thresholds for dataset in each]
    notes = [
        [n for n in own.provenance.notes if n.startswith(_THRESHOLDS_NOTE)][-1:] for own in each
    ]
    compared: Sequence[object] = tables if all(tables) else notes
    for part, thresholds in zip(parts, compared, strict=True):
        if thresholds != compared[0]:
            raise InputError(
                f"{parts[0].name} and {part.name} have different thresholds for their labels, so "
                "they are not parts of one evaluation. Give each the same ones in at_threshold."
            )
    return tables[0] if all(tables) else None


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


def _losses(parts: Sequence[Part], whole: Report) -> Iterable[str]:
    """A sentence for each kind of thing that a part had and the merged report has not."""
    reports = [part.report for part in parts]
    yield from (n.message for report in reports for n in report.findings if n.code == NOT_MERGED)
    had = dict.fromkeys(name for report in reports for name in (*report.metrics, *report.asked))
    if lost := [name for name in had if name not in (*whole.metrics, *whole.asked)]:
        yield (
            f"Could not be merged from what was saved: {listing(lost, 20)}. Evaluate all the "
            "predictions together for these."
        )
    kept = {segment.by for segment in whole.segments}
    if columns := {segment.by for report in reports for segment in report.segments} - kept:
        yield (
            f"The segments by {quoted(sorted(columns))} could not be merged. Save every part with "
            f"-o FILE.json or ev.save, the same {option('by')}, and edges in {option('bins')}."
        )
    if any(map(_lost_its_spread, parts)):
        yield WIDENED
    sections = dict.fromkeys(title for report in reports for title in _sections(report))
    if gone := [title for title in sections if title not in _sections(whole)]:
        yield f"Could not be merged, and stays in each part's own report: {listing(gone)}."


def _lost_its_spread(part: Part) -> bool:
    """Whether its intervals rest on clusters or squared weights that were not saved."""
    unsaved = part.section.clustered if part.section else part.report.input.weighted
    return unsaved or part.dataset.spread_is_estimated


def _sections(report: Report) -> list[str]:
    """What it holds of the things that do not add up."""
    least_cost = report.costs and report.costs.minimum_expected
    sections = {
        "the folds of the cross-validation": report.cross_validation,
        "the mean loss": report.loss,
        "the errors before the threshold was changed": report.before,
        "the held-out result of the chosen threshold": report.choice,
        "the cost of deciding each row by its lowest expected cost": least_cost,
    }
    return [title for title, section in sections.items() if section is not None]


def label_spellings(parts: Sequence[Sequence[ClassReport]]) -> list[dict[Label, Label]]:
    """For each part, what its labels are called among all the parts."""
    entries = [entry for part in parts for entry in part]
    actual = dict.fromkeys(str(e.label) for e in entries if e.support)
    others = dict.fromkeys(str(e.label) for e in entries if e.tp or e.fp or not e.support)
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


def respelled(dataset: Tallied, spelling: Mapping[Label, Label]) -> Tallied:
    """The dataset with its labels as they are called among all the parts."""
    tally, costs = dataset.tally().renamed(spelling), dataset.costs
    if list(dataset.labels) == natural_order(dataset.labels):  # No one chose this order.
        at = positions(labels := tuple(natural_order(tally.labels)), tally.labels)
        tally, costs = tally.among(labels), None if costs is None else costs[np.ix_(at, at)]
    thresholds = dataset.settings.label_thresholds or {}
    return replace(dataset, counts=tally).with_settings(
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


def distinct_parts(parts: Sequence[Part]) -> list[str]:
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


def _is_unique(part: Part) -> bool:
    tally = part.section
    return bool(tally and tally.fingerprint and tally.fingerprint.unique)


def _mark(part: Part) -> str:
    """Rows that another part could equal by chance are told apart by the file's name too."""
    report = part.report
    if not (fingerprint := part.section and part.section.fingerprint):
        content = [report.labels, report.rows, report.matrix, [c.support for c in report.classes]]
        return digest([part.file_name, report.input.source, content])
    if fingerprint.unique:
        return fingerprint.digest
    return digest([part.file_name, report.input.source, fingerprint.digest])


def _refuse_unlisted_merge(merge: Part, parts: Sequence[Part]) -> None:
    """A merge that was saved without a list of its parts still names the first one."""
    source = merge.report.input.source or ""
    if merge.report.input.parts or not source.endswith(("saved result", "saved results")):
        return
    for part in parts:
        if part is not merge and source.startswith(f"{part.file_name} and "):
            raise _counted_twice(merge, part)


def _counted_twice(first: Part, second: Part) -> InputError:
    message = (
        f"{first.name} and {second.name} hold some of the same rows, which would count twice. "
        "Leave one out, and save a merged result where the parts' glob does not match it."
    )
    if not (_is_unique(first) or _is_unique(second)):
        message += " If two parts are alike only by chance, give their files different names."
    return InputError(message)
