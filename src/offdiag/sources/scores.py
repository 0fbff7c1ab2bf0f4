"""Check a model's numbers, and attach each column to its class."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from offdiag.errors import InputError, option
from offdiag.kernels.ranks import transposed
from offdiag.kernels.runtime import in_parts
from offdiag.sources.classes import as_labels, as_list
from offdiag.sources.inputs import Inputs
from offdiag.tally.labels import natural_order
from offdiag.tally.rows import ScoreKind
from offdiag.types import Array, Label
from offdiag.wording import quoted

SLACK = 1e-3
KIND_WORDS: dict[ScoreKind, str] = {
    "probabilities": r"(?:(?:pred|predicted|y|class)[ _.-]?)?(?:probability|probabilities|probas?|probs?)|p|pr",
    "logits": r"logits?",
    "scores": r"(?:y[ _.-])?scores?",
}
_WORD = "|".join([*KIND_WORDS.values(), r"\.?pred|predicted|true|actual|conf|confidence"])
_AFFIXED = re.compile(
    rf"(?P<before>{_WORD})(?:[ _.:-]|(?=\d)|[(\[])(?:class[ _]?(?=\d))?(?P<rest>.+?)[)\]]?"
    rf"|(?P<first>.+?)[ _.-](?P<after>{_WORD})",
    re.IGNORECASE | re.DOTALL,
)


def split_name(column: str) -> tuple[str, str] | None:
    """`prob_cat` or `cat_prob` as ("prob", "cat")."""
    found = _AFFIXED.fullmatch(column.strip()) if len(column) < 300 else None
    return found and (found["before"] or found["after"], found["rest"] or found["first"])


def named_classes(
    columns: Sequence[Any], known: Sequence[Label], names: Mapping[Label, str] | None = None
) -> list[Label] | None:
    """The classes that columns are named for, or None if no name is a known class's."""
    keys = as_list(columns)
    bare = [(split_name(str(key)) or ("", key))[1] for key in keys]
    known_set = set(known)
    loose = {re.sub(r"[\W_]+", "", str(label)).casefold(): label for label in known}
    squeezed = [loose.get(re.sub(r"[\W_]+", "", str(key)).casefold(), key) for key in bare]
    readings = [as_labels(option, known, names) for option in (keys, bare, squeezed)]
    best = max(readings, key=lambda labels: len(known_set.intersection(labels)))
    return best if known_set.intersection(best) else None


def column_classes(
    width: int,
    columns: Sequence[Any] | None,
    found: Sequence[Label],
    classes: Sequence[Label] | None,
    own_order: Sequence[Label],
    names: Mapping[Label, str],
) -> tuple[list[Label], str | None]:
    """The class of each column of a table, and a note if that had to be assumed."""
    way_out = f"List the class of each column, in order, in {option('classes')}."
    if columns and (named := named_classes(columns, list(classes or found), names)):
        if (lacking := set(found) - set(named)) or len(set(named)) < width:
            raise InputError(
                f"The columns {quoted(columns)} must name each class once"
                + (f", but none is for {quoted(natural_order(lacking))}." if lacking else ".")
            )
        return named, None
    if classes is not None:
        if len(classes) != width:
            raise InputError(
                f"There are {width} columns of scores but {len(classes)} classes. {way_out}"
            )
        return list(classes), None
    if columns:
        raise InputError(
            f"The columns {quoted(columns)} are not named for the classes {quoted(found)}. {way_out}"
        )
    if all(isinstance(label, int) and 0 <= label < width for label in found):
        return as_labels(range(width), found), None
    labels = natural_order({*found, *own_order})
    # scikit-learn sorts its classes. Where another order is as likely, do not guess.
    if len(labels) == width and labels == sorted(labels) and list(own_order) in ([], labels):  # type: ignore[type-var]
        return labels, f"score columns taken as {quoted(labels, 4)}"
    raise InputError(
        f"Cannot tell which of the {width} columns of scores belongs to which of the classes "
        f"{quoted(labels)}. {way_out} With scikit-learn, that is model.classes_."
    )


def own_columns(values: Array) -> Array:
    """A copy, as (columns, rows)."""
    return transposed(values.reshape(len(values), -1)) if values.ndim > 1 else _copied(values)[None]


def _copied(values: Array) -> Array:
    out = np.empty(len(values), values.dtype)
    in_parts(lambda part: np.copyto(out[part], values[part]), len(values))
    return out


def extremes(columns: Array) -> tuple[float, float]:
    """The least and the greatest value; NaN if any is."""
    ends = in_parts(
        lambda part: (columns[:, part].min(), columns[:, part].max()), *columns.shape[::-1]
    )
    return float(np.min(ends)), float(np.max(ends))


def check_range(
    inputs: Inputs, columns: Array, ends: tuple[float, float], kept: Array | None, exclusive: bool
) -> None:
    """Refuse numbers that cannot be of the kind that they were passed as."""

    def refuse(bad: Array, problem: str, way_out: str) -> None:
        if (bad := bad if kept is None else bad & kept).any():
            raise inputs.fault(bad, problem, way_out)

    low, high = ends
    other_kinds = f"Pass raw outputs as {option('logits')}, or anything that only ranks as {option('scores')}."
    if inputs.kind in ("logits", "scores"):
        if not -np.inf < low <= high < np.inf:
            masked = inputs.kind == "logits" and exclusive  # Minus infinity rules a class out.
            infinite = np.isinf(columns.max(axis=0)) if masked else np.isinf(columns).any(axis=0)
            refuse(infinite, f"{inputs.kind} are infinite", "Replace them by finite numbers.")
        return
    if not -SLACK <= low <= high <= 1 + SLACK:
        outside = ((columns < -SLACK) | (columns > 1 + SLACK)).any(axis=0)
        span = f"{np.nanmin(columns):.4g} to {np.nanmax(columns):.4g}" if outside.any() else ""
        refuse(
            outside,
            f"{inputs.kind} must lie between 0 and 1, but run from {span}, outside that",
            other_kinds,
        )
    if exclusive:
        sums = np.concatenate(
            in_parts(lambda part: columns[:, part].sum(axis=0), *columns.shape[::-1])
        )
        if (off := np.abs(sums - 1) > SLACK).any():
            off = np.abs(sums - 1) > _slack(columns[:, off.nonzero()[0][:1000]])
            way_out = f"{other_kinds} For independent labels, pass {option('multilabel', True)}."
            refuse(
                off,
                f"probabilities must add up to 1, but give sums such as {sums[off.argmax()]:.4g}",
                way_out,
            )


def _slack(columns: Array) -> float:
    """How far from 1 a row may sum, given how its values were rounded."""
    for digits in range(1, 7):
        if np.allclose(columns, columns.round(digits), rtol=1e-6, atol=0):
            return max(SLACK, min(len(columns) * 0.5001 * 10.0**-digits, 0.11))
    half_precision = (columns.astype(np.float32).view(np.uint32) & 0x1FFF == 0).all()
    return 1e-2 if half_precision else SLACK


def log_odds(logits: Array) -> Array:
    """Each class's log-odds against the rest, under the softmax of (classes, rows) logits."""
    out = np.empty(logits.shape)

    def convert(part: slice) -> None:
        for start in range(part.start, part.stop, step := max(256, (1 << 17) // len(logits))):
            block = slice(start, min(start + step, part.stop))
            out[:, block] = _log_odds(logits[:, block].astype(float).clip(-1e30))

    in_parts(convert, *logits.shape[::-1])
    return out


def _log_odds(logits: Array) -> Array:
    if len(logits) == 2:
        return logits - logits[::-1]  # type: ignore[no-any-return]
    top = logits.argmax(axis=0), np.arange(logits.shape[1])
    highest = logits[top]
    logits[top] = -np.inf  # The others are summed without it, so that they do not vanish beside it.
    second = logits.max(axis=0)
    shares = np.exp(logits - second)
    others = shares.sum(axis=0)
    odds: Array = logits - highest - np.log1p((others - shares) * np.exp(second - highest))
    odds[top] = highest - second - np.log(others)
    return odds


def best_columns(columns: Array) -> Array:
    """For each row, the first column with the highest value."""
    best = np.zeros(columns.shape[1], np.min_scalar_type(len(columns)))

    def search(part: slice) -> None:
        highest, found = columns[0, part].copy(), best[part]
        for position in range(1, len(columns)):  # Several times quicker than argmax across rows.
            beaten = columns[position, part] > highest
            np.maximum(found, beaten * best.dtype.type(position), out=found)
            np.maximum(highest, columns[position, part], out=highest)

    if columns.shape[1] < 2000:
        return columns.argmax(axis=0)  # type: ignore[no-any-return]
    in_parts(search, *columns.shape[::-1])
    return best
