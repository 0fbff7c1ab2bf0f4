"""The part of a saved result that lets it be merged with others."""

import hashlib
import zlib
from typing import Any

import msgspec

from offdiag.analysis.dataset import Dataset
from offdiag.analysis.segment_tallies import whole_tally
from offdiag.core.sketch import FULL_BUDGETS, LEAST_SHARE, bounded
from offdiag.render.files import as_json
from offdiag.report.build import Plain
from offdiag.report.stored_tally import packed, stored

MOST_SAVED_SCORES = 1 << 16
"""The distinct scores that a lone column keeps. Several columns share twice as many."""
FINGERPRINTED_ROWS = 1 << 16  # Enough to tell parts apart, in a time that does not grow with them.
UNIQUE_BYTES = 256  # Rows that do not compress below this are too varied to recur by chance.


def tally_section(dataset: Dataset) -> Plain:
    columns, budget = len(dataset.scored), MOST_SAVED_SCORES
    if columns > 1:
        budget = int(budget / 2 * min(FULL_BUDGETS * LEAST_SHARE / columns, 1))
    counts = msgspec.to_builtins(stored(bounded(whole_tally(dataset), budget)))
    return {
        "counts": counts,
        "clustered": dataset.clustered,
        "costs": None if dataset.costs is None else packed(dataset.costs.astype(float)),
        "fingerprint": _fingerprint(dataset, counts),
    }


def digest(content: Any) -> str:
    """128 bits that stand for anything that JSON can hold."""
    return hashlib.sha256(as_json(content).encode()).hexdigest()[:32]


def _fingerprint(dataset: Dataset, counts: Plain) -> Plain:
    """A digest of the rows, and whether it is `unique`: no other rows would have it by chance.

    Counts never make it so, since separate parts often have equal ones. Scores and the order of
    the rows can. Ids tell parts apart, but equal ids may only be row numbers.
    """
    rows, first = dataset.rows, slice(FINGERPRINTED_ROWS)
    beside: list[Any]
    if rows is not None and rows.repeats is None:
        scores = rows.scores.columns if rows.scores else None
        arrays = [each for each in (rows.actual, rows.predicted, scores) if each is not None]
        # As many values in all, however many columns there are.
        kept = [each[..., : FINGERPRINTED_ROWS * len(rows) // each.size + 1] for each in arrays]
        ids = None if rows.ids is None else repr(rows.ids[first].tolist())
        content, beside = b"".join(each.tobytes() for each in kept), [rows.size, ids]
    else:
        ranked = [dataset.ranking(label).positives.values for label in dataset.scored[:1]]
        content, beside = b"".join(each[first].tobytes() for each in ranked), [counts]
    compressed = zlib.compress(zlib.compress(content))  # One pass shrinks at most a thousandfold.
    return {
        "digest": digest([dataset.labels, hashlib.sha256(content).hexdigest(), beside]),
        "unique": len(compressed) > UNIQUE_BYTES,
    }
