"""How a finding is declared, and how an evaluation gets its findings."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from offdiag.analysis.evidence import Evidence

Level = Literal["warning", "note"]
Finder = Callable[[Evidence], str | None]


class Finding(NamedTuple):
    code: str
    level: Level
    message: str


FINDERS: list[tuple[Finder, Level, Callable[[Evidence], object]]] = []


def findings(evidence: Evidence) -> list[Finding]:
    def find() -> list[Finding]:
        messages = (
            (f.__name__, level, f(evidence)) for f, level, applies in FINDERS if applies(evidence)
        )
        found = [Finding(code, level, message) for code, level, message in messages if message]
        return sorted(found, key=lambda each: each.level != "warning")

    return list(evidence.remembered("findings", find))


def finding(level: Level, given: Callable[[Evidence], object]) -> Callable[[Finder], Finder]:
    """Declare a finding. Its code is the function's name, and it gives a message or None."""

    def declare(finder: Finder) -> Finder:
        FINDERS.append((finder, level, given))
        return finder

    return declare
