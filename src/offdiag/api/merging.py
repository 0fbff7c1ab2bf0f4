"""Several saved reports as one, with a word on whatever could not be merged."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import reduce
from itertools import pairwise
from typing import Any, NamedTuple

from offdiag.analysis.estimates import resolved
from offdiag.analysis.evidence import Evidence
from offdiag.analysis.findings import Finding
from offdiag.api.reopening import lost_spread
from offdiag.api.saved_format import Report
from offdiag.errors import InputError, option
from offdiag.sources.inputs import Reading
from offdiag.tally.labels import natural_order
from offdiag.tally.whole import Tally
from offdiag.types import Array, Label
from offdiag.views.summary import Plain, summarize
from offdiag.wording import counted, listing, quoted

NOT_MERGED = "not_merged"
_RANGE = re.compile(r"(?:over (-?[\d.]+))? ?(?:(?:up )?to (-?[\d.]+))?")


class Part(NamedTuple):
    name: str
    summary: Plain
    report: Report
    evidence: Evidence


def merged(parts: Sequence[Part]) -> tuple[Evidence, Plain]:
    each = [part.evidence for part in parts]
    if any(own.prevalence for own in each):
        raise InputError(
            "Results at another prevalence cannot be merged, since each was reweighted alone. "
            f"Save them without {option('prevalence')}, and pass it when you merge."
        )
    tally = _summed(parts)
    first = each[0].reading
    evidence = Evidence(
        tally,
        {label: name for own in each for label, name in own.names.items()},
        _positive(each),
        _the_one((own.threshold for own in each), "thresholds", "threshold"),
        _costs(each, tally.labels),
        max(own.level for own in each),
        reading=Reading(
            f"{parts[0].name} and {counted(len(parts) - 1, 'more saved result')}",
            first.columns if all(own.reading.columns == first.columns for own in each) else {},
            tuple(dict.fromkeys(note for own in each for note in own.reading.notes)),
            sum(own.reading.ignored for own in each),
            sum(own.reading.dropped for own in each),
        ),
    )
    wanted = dict.fromkeys(name for part in parts for name in part.report.asked)
    summary = summarize(evidence, [name for name in wanted if _can_compute(evidence, name)])
    earlier = [part.report.before for part in parts if part.report.before]
    if len(earlier) == len(parts) and len({own.threshold for own in earlier}) == 1:
        errors = {key: sum(getattr(own, key) for own in earlier) for key in ("fp", "fn")}
        summary["before"] = {"threshold": earlier[0].threshold, **errors}
    losses = dict.fromkeys(_losses(parts, summary))
    summary["findings"][:0] = [Finding(NOT_MERGED, "warning", text)._asdict() for text in losses]
    return evidence, summary


def _can_compute(evidence: Evidence, name: str) -> bool:
    try:
        return bool(resolved(evidence, name))
    except InputError:
        return False


def _summed(parts: Sequence[Part]) -> Tally:
    tallies = [part.evidence.tally() for part in parts]
    if len({tally.scores and tally.scores.kind for tally in tallies}) > 1:
        tallies = [tally.without_scores() for tally in tallies]
    while len(tallies) > 1:  # In pairs, so that no score is sorted once for every part.
        tallies = [reduce(Tally.__add__, tallies[at : at + 2]) for at in range(0, len(tallies), 2)]
    tally = tallies[0]
    scored = {frozenset(part.evidence.scored) for part in parts}
    tally = tally if len(scored) == 1 else tally.without_scores()
    if tally.matrix is None and tally.label_sets is None and tally.scores is None:
        raise InputError(
            "These results hold no counts that they share. Save each with -o FILE.json or ev.save, "
            "from the same kind of columns."
        )
    segments = {
        name: {value: own[value] for value in _in_order(own)}
        for name, own in tally.segments.items()
        if not _overlap(list(own))
    }
    return replace(tally, segments=segments)


def _in_order(values: Iterable[Any]) -> list[Any]:
    listed = list(values)
    return [*natural_order(v for v in listed if v is not None), *[None] * (None in listed)]


def _overlap(values: list[Any]) -> bool:
    """Whether the parts cut a measurement at different places, or only some of them cut it."""
    found = [_RANGE.fullmatch(str(value)) for value in values if value is not None]
    ranges = sorted((float(m[1] or "-inf"), float(m[2] or "inf")) for m in found if m)
    has_numbers = any(type(value) in (int, float) for value in values)
    return bool(ranges and has_numbers) or any(a[1] > b[0] for a, b in pairwise(ranges))


def _the_one(values: Iterable[Any], what: str, name: str) -> Any:
    distinct = list(dict.fromkeys(values))
    if len(distinct) > 1:
        raise InputError(
            f"The results have different {what} ({quoted(distinct)}), so they are not parts of one "
            f"evaluation. Make each with the same {option(name)}."
        )
    return distinct[0] if distinct else None


def _positive(parts: Sequence[Evidence]) -> Label | None:
    """A part that saw too few classes may have had none, or one that was only evident there."""
    named = (own.positive for own in parts if own.positive is not None)
    positive = _the_one(named, "positive classes", "positive")
    classes = {label for own in parts for label in own.classes}
    return None if len(classes) > 2 and any(own.positive is None for own in parts) else positive


def _costs(parts: Sequence[Evidence], labels: tuple[Label, ...]) -> Array | None:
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
        yield (
            "The intervals could not be merged exactly, since clusters or squared weights were not "
            "saved. They are widened as much as each part's own were, which assumes that no "
            "cluster has rows in two parts."
        )
    if any(own.choice for own in reports):
        yield "The held-out result of the chosen threshold could not be merged."
