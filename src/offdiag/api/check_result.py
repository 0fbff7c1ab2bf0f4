"""The result of checking conditions."""

from collections.abc import Sequence
from typing import Any

from offdiag.analysis.checks import UNPAIRED, Outcome, Status
from offdiag.api.result import Result
from offdiag.errors import option
from offdiag.render import cells
from offdiag.render.blocks import Block, Bullets, Paragraph, Styled, Table, Text, quiet, strong
from offdiag.render.evaluation import segment_name
from offdiag.report.build import FORMAT
from offdiag.wording import counted

_STYLES = {"passed": "good", "failed": "bad", "undecided": "warning"}


class CheckResult(Result):
    """True only if every condition passed, so that `assert ev.check(...)` is a test."""

    def __init__(self, outcomes: Sequence[Outcome], level: float, read: str) -> None:
        self.outcomes, self._level, self._read = list(outcomes), level, read

    @property
    def status(self) -> Status:
        """`failed` if any condition did, else `undecided` if any is, else `passed`."""
        seen = {outcome.status for outcome in self.outcomes}
        return "failed" if "failed" in seen else "undecided" if "undecided" in seen else "passed"

    @property
    def passed(self) -> bool:
        return self.status == "passed"

    def raise_unless_passed(self) -> None:
        """Raise an AssertionError that shows every condition."""
        __tracebackhide__ = True
        if not self.passed:
            raise AssertionError(self.to_text(120))

    def to_dict(self) -> dict[str, Any]:
        checks = self._records()
        return {
            "format": FORMAT,
            "status": self.status,
            "passed": self.passed,
            "level": self._level,
            "checks": checks,
        }

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        unmet = [
            f"{_described(each)} {each.status}: it is {each.estimate!r}"
            for each in self.outcomes
            if each.status != "passed"
        ]
        return f"<{'; '.join(unmet) or counted(len(self.outcomes), 'check') + ' passed'}>"

    def _records(self) -> list[dict[str, Any]]:
        return [
            {
                "condition": each.condition,
                "status": each.status,
                "limit": each.limit,
                "straddles": each.straddles,
                **({"by": each.segment[0], "segment": each.segment[1]} if each.segment else {}),
                **each.estimate.to_dict(),
            }
            for each in self.outcomes
        ]

    def _document(self) -> list[Block]:
        rows: list[list[Text]] = [
            [
                Styled(each.status, _STYLES[each.status]),
                _described(each),
                _beside_limit(record),
                quiet(cells.interval(record)),
            ]
            for each, record in zip(self.outcomes, self._records(), strict=True)
        ]
        remarks = [
            f"{_described(each)}: "
            + (
                f"undefined, because {each.estimate.reason}."
                if not each.estimate.defined
                else "the interval straddles the limit, so other rows could decide otherwise."
            )
            for each in self.outcomes
            if each.straddles or not each.estimate.defined
        ]
        alike = sum(outcome.status == self.status for outcome in self.outcomes)
        lead = strong(f"{alike} of {counted(len(self.outcomes), 'check')} {self.status}.")
        if any(each.segment for each in self.outcomes):
            remarks.append("Each condition must hold in every segment. Those shown decide it.")
        tolerated = [e for e in self.outcomes if e.status == "passed" and not e.holds]
        if tolerated:
            remarks.append(
                "Chance can explain the falls that passed, allowing for the number of checks. "
                f"Pass {option('margin', 0)} to fail on any."
            )
        if any(each.estimate.method == UNPAIRED for each in tolerated):
            remarks.append("Against the earlier predictions, a smaller fall would show.")
        table = Table(
            ["result", "condition", "value", cells.level({"level": self._level})], rows, left=2
        )
        return [
            Paragraph(quiet(self._read)),
            Paragraph(lead),
            table,
            *([Bullets(remarks)] if remarks else []),
        ]


def _described(outcome: Outcome) -> str:
    if outcome.segment is None:
        return outcome.condition
    return f"{outcome.condition} for {outcome.segment[0]} = {segment_name(outcome.segment[1])}"


def _beside_limit(check: dict[str, Any]) -> str:
    """The value, with enough digits to show on which side of the limit it is."""
    value, limit = check["value"], check["limit"]
    if value is None or value == limit or round(value, 3) != round(limit, 3):
        return cells.number(check)
    return f"{value:.{next((d for d in range(4, 12) if round(value, d) != round(limit, d)), 3)}f}"
