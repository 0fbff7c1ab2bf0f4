"""The part of a saved result that lets it be merged with others."""

import msgspec

from offdiag.analysis.evidence import Evidence
from offdiag.analysis.segment_tallies import whole_tally
from offdiag.tally.sketch import FULL_BUDGETS, LEAST_SHARE, bounded
from offdiag.tally.stored import packed, stored
from offdiag.views.summary import Plain

MOST_SAVED_SCORES = 1 << 16
"""The distinct scores that a lone column keeps. Several columns share twice as many."""


def tally_section(evidence: Evidence) -> Plain:
    columns, budget = len(evidence.scored), MOST_SAVED_SCORES
    if columns > 1:
        budget = int(budget / 2 * min(FULL_BUDGETS * LEAST_SHARE / columns, 1))
    section = {
        "counts": msgspec.to_builtins(stored(bounded(whole_tally(evidence), budget))),
        "clustered": evidence.clustered_rows is not None,
        "costs": None if evidence.costs is None else packed(evidence.costs.astype(float)),
    }
    return {"tally": section}
