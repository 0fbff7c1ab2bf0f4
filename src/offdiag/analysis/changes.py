"""The same rows judged otherwise: at another threshold, under costs, or by segment."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from offdiag.analysis.dataset import Dataset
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


def at_threshold(dataset: Dataset, threshold: Any, positive: object = None) -> Dataset:
    if isinstance(threshold, Mapping) and dataset.multilabel:
        return _at_own_thresholds(dataset, threshold)
    dataset = _exact_at(dataset, positive, threshold)
    rows, label = thresholded(_scored_rows(dataset), _positive(dataset, positive), threshold)
    changed = _with_rows(dataset, rows, label)
    provenance = replace(
        changed.provenance, tuned=False, default_decisions=False, notes=_other_notes(changed)
    )
    return replace(
        changed, threshold=float(threshold), label_thresholds=None, provenance=provenance
    )


def _at_own_thresholds(dataset: Dataset, given: Mapping[object, float]) -> Dataset:
    """Each label of multi-label rows at its own threshold."""
    rows, own = _scored_rows(dataset), {dataset.position(key): at for key, at in given.items()}
    if len(own) < len(rows.labels):
        raise InputError(f"Give a threshold for each of the labels {quoted(rows.labels)}.")
    thresholds = [own[position] for position in sorted(own)]
    predicted = np.array([_flagged(rows, *each) for each in enumerate(thresholds)])
    note = THRESHOLDS_NOTE + listing(
        f"{at:g} for {dataset.name(c)}" for c, at in zip(rows.labels, thresholds, strict=True)
    )
    provenance = replace(
        dataset.provenance, notes=(*_other_notes(dataset), note), default_decisions=False
    )
    return dataset.of(
        replace(rows, predicted=predicted),
        threshold=None,
        label_thresholds=dict(zip(rows.labels, map(float, thresholds), strict=True)),
        provenance=provenance,
    )


def _other_notes(dataset: Dataset) -> tuple[str, ...]:
    """The notes without that on the labels' earlier thresholds."""
    return tuple(note for note in dataset.provenance.notes if not note.startswith(THRESHOLDS_NOTE))


def _flagged(rows: Rows, position: int, threshold: float) -> Array:
    """Which rows one label's scores flag. The threshold is checked as any other is."""
    scores = rows.scores and replace(rows.scores, columns=rows.scores.columns[position, None])
    flagged = thresholded(replace(rows, scores=scores), None, threshold)[0].predicted
    assert flagged is not None
    return np.asarray(flagged[0])


def against_the_rest(dataset: Dataset, positive: object = None) -> Dataset:
    """Two classes, ready for a threshold on the positive one's scores."""
    dataset = _exact_at(dataset, positive)
    return _with_rows(
        dataset, *ready_for_threshold(_scored_rows(dataset), _positive(dataset, positive))
    )


def with_costs(dataset: Dataset, costs: Any) -> Dataset:
    from offdiag.io.costs import cost_table

    if dataset.multilabel:
        raise InputError(
            "Costs are for rows with one label each. Choose a threshold for one label at a time."
        )
    if dataset.sample is None and not dataset.scored:
        raise InputError(
            "Costs need counts or scores, and this result was saved without them. "
            "Evaluate the predictions again, and save with -o FILE.json or ev.save."
        )
    table = cost_table(costs, dataset.labels, dataset.names, dataset.positive)
    if dataset.costs is not None and np.array_equal(table, dataset.costs):
        return dataset
    return replace(
        dataset, costs=table, known={k: v for k, v in dataset.known.items() if k != "cost"}
    )


def by_columns(
    dataset: Dataset, columns: tuple[Any, ...], named: Mapping[str, Any], bins: Bins
) -> Dataset:
    """Each column is the name of one in the data, or has a value for every row of the input."""
    if isinstance(dataset, Scanned):
        if names := None if named else _column_names(columns):
            return dataset.by(names, bins)
        dataset = dataset.in_memory("Segmenting by anything but the names of columns")
    rows = dataset.each_row("Segmenting")
    segments: dict[str, Coded] = {}
    given = [*(pair for each in columns for pair in _named(each, rows)), *named.items()]
    for title, column in given:
        from_file = isinstance(column, str) and dataset.provenance.source is not None
        if isinstance(column, str):
            if rows.details is None:
                raise InputError(
                    f"There are no columns to find {column!r} among. Pass the column itself."
                )
            found = resolve([column], rows.details.columns, dataset.provenance.source or "the data")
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
    return dataset.of(replace(rows, segments=segments))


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


def _exact_at(dataset: Dataset, positive: object, threshold: Any = None) -> Dataset:
    """Groups of rows are counted again if the threshold would cut through one."""
    if not isinstance(dataset, Scanned):
        return dataset
    return dataset.exact_at(_positive(dataset, positive), finite_number(threshold))


def _scored_rows(dataset: Dataset) -> Rows:
    rows = dataset.rows
    if rows is None:
        need = "the rows with their scores, and this result holds only their tally"
        raise dataset.lacks("A threshold", f"{need}. Evaluate the predictions again", "rows")
    return rows


def _positive(dataset: Dataset, label: object) -> Label | None:
    chosen = dataset.positive if label is None else dataset.label(label)
    if dataset.scored and chosen is not None and chosen not in dataset.scored:
        raise InputError(
            f"The scores are those of {dataset.name(dataset.scored[0])}, not of {label}."
        )
    return chosen


def _with_rows(dataset: Dataset, rows: Rows, positive: Label | None) -> Dataset:
    """Costs carry over unless the classes were collapsed into one against the rest."""
    size, kept = len(rows.labels), rows.labels == dataset.labels[: len(rows.labels)]
    costs = dataset.costs[:size, :size] if kept and dataset.costs is not None else None
    if kept:
        return dataset.of(rows, positive=positive, costs=costs)
    own = dataset.classes[dataset.position(positive)]
    name = dataset.name(own)
    names = dict(zip(rows.labels, (f"not {name}", name), strict=True))
    mix = dataset.prevalence and {rows.labels[1]: dataset.prevalence[own]}
    dropped = (
        () if dataset.costs is None else ("the classes' costs left out, being for all of them",)
    )
    provenance = replace(dataset.provenance, notes=(*dataset.provenance.notes, *dropped))
    return dataset.of(
        rows, positive=positive, costs=None, names=names, prevalence=mix, provenance=provenance
    )
