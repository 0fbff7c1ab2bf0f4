"""The same rows judged otherwise: at another threshold, under costs, or by segment."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from offdiag.analysis.evidence import Evidence
from offdiag.analysis.scanned import Scanned, finite_number
from offdiag.core.rows import Coded, Rows
from offdiag.errors import InputError
from offdiag.io.columns import resolve
from offdiag.types import Array, Label
from offdiag.validate.check import ready_for_threshold, thresholded
from offdiag.validate.containers import check_alignment, settle, shape_of
from offdiag.validate.side_columns import Bins, segment_column
from offdiag.wording import listing, quoted

THRESHOLDS_NOTE = "thresholds "


def at_threshold(evidence: Evidence, threshold: Any, positive: object = None) -> Evidence:
    if isinstance(threshold, Mapping) and evidence.multilabel:
        return _at_own_thresholds(evidence, threshold)
    evidence = _exact_at(evidence, positive, threshold)
    rows, label = thresholded(_scored_rows(evidence), _positive(evidence, positive), threshold)
    changed = _with_rows(evidence, rows, label)
    reading = replace(
        changed.reading, tuned=False, default_decisions=False, notes=_other_notes(changed)
    )
    return replace(changed, threshold=float(threshold), label_thresholds=None, reading=reading)


def _at_own_thresholds(evidence: Evidence, given: Mapping[object, float]) -> Evidence:
    """Each label of multi-label rows at its own threshold."""
    rows, own = _scored_rows(evidence), {evidence.position(key): at for key, at in given.items()}
    if len(own) < len(rows.labels):
        raise InputError(f"Give a threshold for each of the labels {quoted(rows.labels)}.")
    thresholds = [own[position] for position in sorted(own)]
    predicted = np.array([_flagged(rows, *each) for each in enumerate(thresholds)])
    note = THRESHOLDS_NOTE + listing(
        f"{at:g} for {evidence.name(c)}" for c, at in zip(rows.labels, thresholds, strict=True)
    )
    reading = replace(
        evidence.reading, notes=(*_other_notes(evidence), note), default_decisions=False
    )
    return evidence.of(
        replace(rows, predicted=predicted),
        threshold=None,
        label_thresholds=dict(zip(rows.labels, map(float, thresholds), strict=True)),
        reading=reading,
    )


def _other_notes(evidence: Evidence) -> tuple[str, ...]:
    """The notes without that on the labels' earlier thresholds."""
    return tuple(note for note in evidence.reading.notes if not note.startswith(THRESHOLDS_NOTE))


def _flagged(rows: Rows, position: int, threshold: float) -> Array:
    """Which rows one label's scores flag. The threshold is checked as any other is."""
    scores = rows.scores and replace(rows.scores, columns=rows.scores.columns[position, None])
    flagged = thresholded(replace(rows, scores=scores), None, threshold)[0].predicted
    assert flagged is not None
    return np.asarray(flagged[0])


def against_the_rest(evidence: Evidence, positive: object = None) -> Evidence:
    """Two classes, ready for a threshold on the positive one's scores."""
    evidence = _exact_at(evidence, positive)
    return _with_rows(
        evidence, *ready_for_threshold(_scored_rows(evidence), _positive(evidence, positive))
    )


def with_costs(evidence: Evidence, costs: Any) -> Evidence:
    from offdiag.io.costs import cost_table

    if evidence.multilabel:
        raise InputError(
            "Costs are for rows with one label each. Choose a threshold for one label at a time."
        )
    if evidence.sample is None and not evidence.scored:
        raise InputError(
            "Costs need counts or scores, and this result was saved without them. "
            "Evaluate the predictions again, and save with -o FILE.json or ev.save."
        )
    table = cost_table(costs, evidence.labels, evidence.names, evidence.positive)
    if evidence.costs is not None and np.array_equal(table, evidence.costs):
        return evidence
    return replace(
        evidence, costs=table, known={k: v for k, v in evidence.known.items() if k != "cost"}
    )


def by_columns(
    evidence: Evidence, columns: tuple[Any, ...], named: Mapping[str, Any], bins: Bins
) -> Evidence:
    """Each column is the name of one in the data, or has a value for every row of the input."""
    if isinstance(evidence, Scanned):
        if names := None if named else _column_names(columns):
            return evidence.by(names, bins)
        evidence = evidence.in_memory("Segmenting by anything but the names of columns")
    rows = evidence.each_row("Segmenting")
    segments: dict[str, Coded] = {}
    given = [*(pair for each in columns for pair in _named(each, rows)), *named.items()]
    for title, column in given:
        from_file = isinstance(column, str) and evidence.reading.source is not None
        if isinstance(column, str):
            if rows.details is None:
                raise InputError(
                    f"There are no columns to find {column!r} among. Pass the column itself."
                )
            found = resolve([column], rows.details.columns, evidence.reading.source or "the data")
            title, column = title or found[0].strip(), rows.details.column(found[0])
        name = title or "segment"
        name = f"{name} {len(segments) + 1}" if name in segments else name
        check_alignment({"actual": rows.index, name: column})
        column = settle(column, name, rows.input_length)
        if shape_of(column) != (rows.input_length,):
            raise InputError(
                f"{name} has shape {shape_of(column)}, but there are {rows.input_length:,} rows."
            )
        coded = segment_column(name, column, from_file, bins)
        segments[name] = coded if rows.origin is None else coded.take(rows.origin)
    if not segments:
        raise InputError("Give a column to break the rows down by.")
    return evidence.of(replace(rows, segments=segments))


def _named(column: Any, rows: Rows) -> list[tuple[str | None, Any]]:
    if isinstance(column, Mapping):
        return [(str(name), values) for name, values in column.items()]
    if isinstance(column, list | tuple) and len(column) != rows.input_length and rows.details:
        return [(None, name) for name in column]
    if len(getattr(column, "shape", ())) == 2 and hasattr(column, "columns"):
        return [(str(name), column[name]) for name in column.columns]
    name = getattr(column, "name", None)
    return [(str(name) if name else None, column)]


def _column_names(columns: tuple[Any, ...]) -> list[str] | None:
    names = [
        name for each in columns for name in (each if isinstance(each, list | tuple) else [each])
    ]
    return (
        names if all(isinstance(n, str) for n in names) and len(set(names)) == len(names) else None
    )


def _exact_at(evidence: Evidence, positive: object, threshold: Any = None) -> Evidence:
    """Groups of rows are counted again if the threshold would cut through one."""
    if not isinstance(evidence, Scanned):
        return evidence
    return evidence.exact_at(_positive(evidence, positive), finite_number(threshold))


def _scored_rows(evidence: Evidence) -> Rows:
    rows = evidence.rows
    if rows is None:
        need = "the rows with their scores, and this result holds only their tally"
        raise evidence.lacks("A threshold", f"{need}. Evaluate the predictions again", "rows")
    return rows


def _positive(evidence: Evidence, label: object) -> Label | None:
    chosen = evidence.positive if label is None else evidence.label(label)
    if evidence.scored and chosen is not None and chosen not in evidence.scored:
        raise InputError(
            f"The scores are those of {evidence.name(evidence.scored[0])}, not of {label}."
        )
    return chosen


def _with_rows(evidence: Evidence, rows: Rows, positive: Label | None) -> Evidence:
    """Costs carry over unless the classes were collapsed into one against the rest."""
    size, kept = len(rows.labels), rows.labels == evidence.labels[: len(rows.labels)]
    costs = evidence.costs[:size, :size] if kept and evidence.costs is not None else None
    if kept:
        return evidence.of(rows, positive=positive, costs=costs)
    own = evidence.classes[evidence.position(positive)]
    name = evidence.name(own)
    names = dict(zip(rows.labels, (f"not {name}", name), strict=True))
    mix = evidence.prevalence and {rows.labels[1]: evidence.prevalence[own]}
    dropped = (
        () if evidence.costs is None else ("the classes' costs left out, being for all of them",)
    )
    reading = replace(evidence.reading, notes=(*evidence.reading.notes, *dropped))
    return evidence.of(
        rows, positive=positive, costs=None, names=names, prevalence=mix, reading=reading
    )
