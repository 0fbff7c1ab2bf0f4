"""The part of a saved result that lets it be merged with others."""

from offdiag.analysis.evidence import Evidence
from offdiag.views.summary import Plain


def tally_section(evidence: Evidence) -> Plain:
    return {}
