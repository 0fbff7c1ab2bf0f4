"""How far an area can be from exact when it comes from a summary of the scores."""

from offdiag.tally.ranking import Ranking


def error_bound(name: str, ranking: Ranking) -> float:
    return 0.0
