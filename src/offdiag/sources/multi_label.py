"""Rows with any number of labels each."""

from offdiag.errors import InputError, option
from offdiag.sources.classes import as_list, attach_names, load_names
from offdiag.sources.extras import extra_columns
from offdiag.sources.inputs import Checked, Inputs, Options, Reading
from offdiag.sources.label_sets import Indicators, read_indicators
from offdiag.sources.positive import stated_positive
from offdiag.sources.score_columns import column_classes, named_classes
from offdiag.sources.scores import Numbers, check_range
from offdiag.sources.screening import screen
from offdiag.tally.labels import find_label, positions
from offdiag.tally.rows import Rows, Scores
from offdiag.types import Label
from offdiag.wording import quoted


def check_multi_label(inputs: Inputs, options: Options, complete: bool) -> Checked:
    if inputs.kind == "confidence" or options.missing == "wrong":
        raise InputError(
            f"Multi-label rows take neither {option('confidence')} nor "
            f"{option('missing', 'wrong')}."
        )
    sides = read_indicators(inputs, options, complete)
    numbers = None if inputs.scores is None else Numbers.of(inputs.scores)
    gaps = sides.gaps | {inputs.kind: numbers.gaps if numbers else None}
    screening = screen(inputs, options, None, gaps)
    scored: list[Label] = []
    if numbers:
        check_range(inputs, numbers.columns, numbers.ends, screening.kept, exclusive=False)
        sides, scored = _with_scores(inputs, options, sides, numbers.width)

    names = attach_names(load_names(options.names), sides.labels, options.classes is not None)
    ignore = [] if options.ignore is None else as_list(options.ignore)
    gone = {sides.labels[find_label(key, sides.labels, names)] for key in ignore}
    labels = tuple(label for label in sides.labels if label not in gone)
    if numbers and (unscored := set(labels) - set(scored)):
        raise InputError(f"No column of {inputs.kind} is for {quoted(unscored)}. Add one for each.")
    if not labels:
        raise InputError("No row has any label, so there is nothing to evaluate.")
    actual, *predicted = sides.among(labels).tables
    columns = numbers.columns[positions(labels, scored)] if numbers else None
    rows = Rows(
        labels,
        actual,
        predicted[0] if predicted else None,
        None if columns is None else Scores(inputs.kind, columns, labels),
        input_length=actual.shape[1],
        **extra_columns(inputs, options, screening.kept),
    )
    stated = stated_positive(options, labels, names)
    positive = None if stated is None else labels[find_label(stated, labels, names)]
    reading = Reading(dropped=screening.dropped)
    return Checked(screening.applied_to(rows), names, positive, None, reading)


def _with_scores(
    inputs: Inputs, options: Options, sides: Indicators, width: int
) -> tuple[Indicators, list[Label]]:
    """The labels, with those added that only the scores have; and the label of each column."""
    headers, labels = inputs.score_names, sides.labels
    if not sides.columns or (headers and named_classes(headers, labels)):
        listed = None if options.classes is None else labels
        scored = column_classes(width, headers, labels, listed)[0]
        return sides.among(labels if listed else tuple(scored)), scored
    if width != len(sides.columns):
        raise InputError(
            f"There are {len(sides.columns)} labels, but {width} columns of {inputs.kind}."
        )
    unnamed = not inputs.label_names and options.classes is None
    if headers and unnamed and len(set(own := as_list(headers))) == width:
        return Indicators(tuple(own), sides.tables, sides.gaps), own
    return sides, list(sides.columns)
