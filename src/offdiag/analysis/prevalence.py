"""The same model where the classes come in another mix."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Real

import numpy as np

from offdiag.analysis.evidence import Evidence
from offdiag.errors import InputError, option
from offdiag.tally.decisions import reweighted
from offdiag.tally.matrix import ConfusionMatrix
from offdiag.tally.whole import Tally
from offdiag.types import Array
from offdiag.wording import listing


def at_prevalence(evidence: Evidence, prevalence: float | Mapping[object, float]) -> Evidence:
    """Weight each class's rows so that it has the given share. The others keep their ratios."""
    if evidence.multilabel:
        raise InputError("Multi-label rows have no one mix of classes to change.")
    if not isinstance(prevalence, Mapping):
        if evidence.positive is None:
            choices = listing(
                (option("positive", label) for label in evidence.classes), 4, last="or"
            )
            raise InputError(f"A prevalence is the positive class's share. Pass {choices}.")
        prevalence = {evidence.positive: prevalence}
    rows, matrix = evidence.rows, evidence.matrix
    if rows is not None:
        totals = np.bincount(rows.actual, rows.weights, len(rows.labels)).astype(float)
    elif matrix is not None:
        totals = np.bincount(matrix.cells[0], matrix.cells[2], len(matrix.labels)).astype(float)
    else:
        raise InputError(
            "Another prevalence needs the rows or a matrix, and this result has neither."
        )
    shares = _shares(evidence, prevalence, totals)
    factors = shares * totals.sum() / np.where(totals > 0, totals, 1)
    mix = {label: float(share) for label, share in zip(evidence.classes, shares, strict=False)}
    if rows is not None:
        return evidence.of(reweighted(rows, factors), prevalence=mix)
    assert matrix is not None and isinstance(evidence.source, Tally)
    return evidence.of(_reweighted_tally(evidence.source, factors), prevalence=mix)


def _reweighted_tally(tally: Tally, factors: Array) -> Tally:
    assert tally.matrix is not None
    whole = tally.each_segment(lambda part: _reweighted_tally(part.among(tally.labels), factors))
    return replace(whole, matrix=_reweighted(tally.matrix, factors), scores=None)


def _shares(evidence: Evidence, given: Mapping[object, float], totals: Array) -> Array:
    shares = np.zeros(len(totals))
    for label, share in given.items():
        if not isinstance(share, Real) or not 0 < share < 1:
            raise InputError(
                f"A prevalence is a share between 0 and 1, such as 0.005, not {share!r}."
            )
        if not totals[position := evidence.position(label)]:
            raise InputError(
                f"No row is of class {label!r}, so nothing says how the model treats it."
            )
        shares[position] = share
    others, left = totals * (shares == 0), 1 - shares.sum()
    if not (left > 0 if others.any() else abs(left) < 1e-6):
        raise InputError(
            f"The shares add up to {shares.sum():g}. They must leave some to the other classes "
            "that have rows, or add up to 1 if there are none."
        )
    return shares + others / others.sum() * left if others.any() else shares


def _reweighted(matrix: ConfusionMatrix, factors: Array) -> ConfusionMatrix:
    actual, predicted, counts = matrix.cells
    squares = (counts if matrix.squares is None else matrix.squares) * factors[actual] ** 2
    return ConfusionMatrix.from_cells(
        matrix.labels, actual, predicted, counts * factors[actual], squares
    )
