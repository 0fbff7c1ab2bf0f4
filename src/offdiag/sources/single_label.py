"""Rows with one class each, from columns of labels and tables of scores."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from offdiag.kernels.codes import recode
from offdiag.sources import classes as settle
from offdiag.sources import scores as numbers
from offdiag.sources.coding import code, merged, occurring
from offdiag.sources.containers import shape_of
from offdiag.sources.extras import extra_columns
from offdiag.sources.inputs import Checked, Inputs, Options, Reading
from offdiag.sources.positive import choose_positive
from offdiag.sources.screening import rows_with, screen
from offdiag.sources.spelling import read_labels
from offdiag.tally.decisions import one_vs_rest
from offdiag.tally.labels import NO_ANSWER, classes_among, natural_order
from offdiag.tally.rows import Coded, Rows, Scores
from offdiag.types import Array, Label


def check_single_label(inputs: Inputs, options: Options) -> Checked:
    """Checked rows. Those that come with scores alone are not yet decided by a threshold."""
    names = settle.load_names(options.names)
    table = (
        inputs.predicted
        if inputs.predicted is not None and len(shape_of(inputs.predicted)) == 2
        else None
    )
    actual, predicted = _coded_labels(inputs, options, names, with_predicted=table is None)
    columns = None if inputs.scores is None else numbers.own_columns(inputs.scores)
    ends = (0.0, 0.0) if columns is None else numbers.extremes(columns)
    ignore = (
        []
        if options.ignore is None
        else settle.as_labels(settle.as_list(options.ignore), _labels(actual))
    )
    gaps = {
        "actual": rows_with(actual, [None]),
        "predicted": predicted and rows_with(predicted, [None]),
        "the predicted table": None if table is None else np.isnan(table).any(axis=1),
        inputs.kind: np.isnan(inputs.scores.reshape(len(actual.codes), -1)).any(axis=1)
        if np.isnan(ends[0])
        else None,
    }
    screening = screen(inputs, options, rows_with(actual, list(ignore)), gaps)
    kept = screening.kept
    if columns is not None:
        numbers.check_range(inputs, columns, ends, kept, exclusive=len(columns) > 1)
    seen = [_labels(side, kept) for side in (actual, predicted)]
    found = _checked_labels(inputs, options, *seen, rows=len(actual.codes))
    listed = _listed_classes(options, names, found)
    own_order = [label for label in actual.declared_order or [] if label not in ignore]

    def attach(width: int, headers: Any) -> tuple[list[Label], str | None]:
        known = settle.attach_names(names, found, False) if isinstance(names, Mapping) else {}
        if isinstance(names, list) and listed is None:
            known = dict(enumerate(map(str, names)))
        answered = [label for label in found if label not in ignore]
        return numbers.column_classes(width, headers, answered, listed, own_order, known)

    scored, note = (
        attach(len(columns), inputs.score_names)
        if columns is not None and len(columns) > 1
        else ([], None)
    )
    if table is not None:
        decided, note = attach(table.shape[1], inputs.label_names)
        predicted = Coded(table.argmax(axis=1), decided)
        found = [*found, *(decided if scored or table.shape[1] <= 2 else _labels(predicted, kept))]
    elif predicted is None and scored:
        assert columns is not None
        predicted = Coded(numbers.best_columns(columns), scored)
    unanswered = [NO_ANSWER] if _has_gaps(gaps["predicted"], kept) else []
    if listed is not None:
        listed += [label for label in ignore if label in found and label not in listed]
    labels = settle.ordered([*found, *scored, *unanswered], listed, own_order)
    named = settle.attach_names(names, classes_among(labels), classes_given=listed is not None)
    one_column = columns is not None and len(columns) == 1 and inputs.kind != "confidence"
    labels, positive = choose_positive(inputs, options, labels, named, one_column)

    scores = None
    if columns is not None:
        if inputs.kind == "logits" and scored:
            columns = numbers.log_odds(columns)
        own = (positive,) if one_column and positive is not None else scored
        scores = Scores(inputs.kind, columns, tuple(labels[i] for i in _places(list(own), labels)))
    rows = Rows(
        labels,
        recode(actual.codes, _places(actual.values, labels), len(labels)),
        predicted and recode(predicted.codes, _places(predicted.values, labels), len(labels)),
        scores,
        input_length=len(actual.codes),
        **extra_columns(inputs, options, kept),
    )
    rows = rows if kept is None else rows.take(kept.nonzero()[0])
    if one_column and positive is not None:
        rows, positive = one_vs_rest(rows, positive)
    reading = Reading(
        notes=(note,) if note else (), ignored=screening.ignored, dropped=screening.dropped
    )
    return Checked(rows, named, positive, None, reading)


def _coded_labels(
    inputs: Inputs, options: Options, names: Any, with_predicted: bool
) -> tuple[Coded, Coded | None]:
    sides = [code(inputs.actual)]
    if with_predicted and inputs.predicted is not None:
        sides.append(code(inputs.predicted))
    if inputs.from_file:
        declared = [str(label) for label in settle.as_list(options.classes or [])]
        spelled = read_labels([side.values for side in sides], options.ignore_case, declared)
        spelled = _names_as_numbers(spelled, names)
        sides = [
            merged(
                side.codes,
                values,
                side.declared_order
                and settle.as_labels(side.declared_order, [v for v in values if v is not None]),
            )
            for side, values in zip(sides, spelled, strict=True)
        ]
    return sides[0], sides[1] if len(sides) > 1 else None


def _names_as_numbers(columns: list[list[Any]], names: Any) -> list[list[Any]]:
    """Where one column has a class's name and the other its number, use the numbers."""
    if not names or not any(str(label).isdigit() for column in columns for label in column):
        return columns
    pairs = names.items() if isinstance(names, Mapping) else enumerate(names)
    number = {str(a): str(b) for pair in pairs for a, b in (pair, pair[::-1]) if str(b).isdigit()}
    number = {name: digits for name, digits in number.items() if not name.isdigit()}
    return read_labels(
        [[number.get(label, label) for label in column] for column in columns], False
    )


def _labels(side: Coded | None, kept: Array | None = None) -> list[Label]:
    if side is not None and kept is not None:
        side = occurring(replace(side, codes=side.codes[kept]))
    return [value for value in side.values if value is not None] if side else []


def _has_gaps(missing: Array | None, kept: Array | None) -> bool:
    return missing is not None and bool((missing if kept is None else missing & kept).any())


def _checked_labels(
    inputs: Inputs, options: Options, actual: list[Label], predicted: list[Label], rows: int
) -> list[Label]:
    if options.classes is None:
        settle.check_not_scores(actual, predicted)
    settle.check_not_ids(
        actual, predicted, rows if inputs.repeats is None else int(inputs.repeats.sum())
    )
    if options.classes is None or not inputs.from_file:
        settle.check_types(actual, predicted, inputs.from_file)
    found = dict.fromkeys([*actual, *predicted])
    if any(type(label) is int for label in (*actual[:1], *predicted[:1])):
        return [int(label) if isinstance(label, bool) else label for label in natural_order(found)]
    return natural_order(found)


def _listed_classes(options: Options, names: Any, found: list[Label]) -> list[Label] | None:
    if options.classes is not None:
        known = settle.attach_names(names, found, False) if isinstance(names, Mapping) else None
        return settle.as_labels(settle.as_list(options.classes), found, known)
    if isinstance(names, list) and isinstance(found[0], str) and set(found) <= set(names):
        return list(names)
    return None


def _places(values: list[Any], labels: tuple[Label, ...]) -> Array:
    """Each value's position. Missing is the last column; a value that only dropped rows had, 0."""
    index: dict[Any, int] = {label: position for position, label in enumerate(labels)}
    index[None] = len(labels) - 1
    return np.array([index.get(value, 0) for value in values], np.int64)
