"""Tell when the rows of a test also had a part in making the model."""

from collections.abc import Iterator
from typing import Any

from offdiag.analysis.findings import Finding
from offdiag.errors import InputError, option
from offdiag.evaluation.evaluation import Evaluation
from offdiag.evaluation.result import Result, keeps_files_read
from offdiag.sources.classes import as_list
from offdiag.views.cells import finding_blocks
from offdiag.views.document import Block, Paragraph, strong
from offdiag.views.summary import FORMAT
from offdiag.wording import counted, quoted

_USES = {
    "trained_on": ("used_for_training", "for training"),
    "tuned_on": ("used_for_tuning", "to choose the threshold or other settings"),
}


class HeldOut(Result):
    """True only if no test row was used before, so that `assert` makes it a test."""

    def __init__(self, rows: int, findings: list[Finding]) -> None:
        self._rows, self.findings = rows, findings

    def to_dict(self) -> dict[str, Any]:
        return {"format": FORMAT, "passed": bool(self), "findings": self._records()}

    def __bool__(self) -> bool:
        return not self.findings

    def __repr__(self) -> str:
        return self.to_text()

    def _records(self) -> list[dict[str, Any]]:
        return [finding._asdict() for finding in self.findings]

    def _document(self) -> list[Block]:
        verdict = f"The {counted(self._rows, 'test row')} are {'' if self else 'not all '}held out."
        return [Paragraph(strong(verdict)), *finding_blocks(self._records())]


@keeps_files_read
def check_held_out(ev: Evaluation, *, trained_on: Any = None, tuned_on: Any = None) -> HeldOut:
    """Whether the evaluation's rows are new to the model and its threshold, going by their ids.

    `trained_on` and `tuned_on` are ids, or evaluations that carry them. Between evaluations that
    both have clusters, a shared cluster counts too.

    >>> import offdiag as od
    >>> ev = od.evaluate([0, 1, 1], [0, 1, 0], ids=["c", "d", "e"])
    >>> bool(od.check_held_out(ev, trained_on=["a", "b"], tuned_on=["c"]))
    False
    """
    earlier = {"trained_on": trained_on, "tuned_on": tuned_on}
    if trained_on is None and tuned_on is None:
        raise InputError(
            f"Say which rows were used, in {option('trained_on')} or {option('tuned_on')}."
        )
    own = _identities(ev, "The evaluation")
    findings = [
        finding
        for role, used in earlier.items()
        if used is not None
        for finding in _shared(own, _identities(used, role), role)
    ]
    if ev._evidence.reading.tuned:
        message = "The threshold was chosen on these same rows. See held_out for a fair result."
        findings.append(Finding(_USES["tuned_on"][0], "warning", message))
    return HeldOut(ev.rows, findings)


def _identities(source: Any, role: str) -> dict[str, list[Any]]:
    if not isinstance(source, Evaluation):
        return {"row": as_list(source)}
    rows = source._evidence.each_row("Checking for shared rows")
    if rows.ids is None:
        raise InputError(f"{role} has no ids. Evaluate with {option('ids')}, such as the split's.")
    clusters = {"cluster": list(dict.fromkeys(rows.cluster.decoded()))} if rows.cluster else {}
    return {"row": as_list(rows.ids), **clusters}


def _shared(own: dict[str, list[Any]], used: dict[str, list[Any]], role: str) -> Iterator[Finding]:
    code, purpose = _USES[role]
    for unit in (unit for unit in own if unit in used):
        sides = [{isinstance(each, str) for each in side[unit]} for side in (own, used)]
        if all(sides) and not sides[0] & sides[1]:
            raise InputError(
                f"The test has the {unit} ids {quoted(own[unit], 2)}, and {role} has "
                f"{quoted(used[unit], 2)}. Numbers never match text: convert one to the other."
            )
        known = set(used[unit])
        if both := [each for each in own[unit] if each in known]:
            yield Finding(
                code,
                "warning",
                f"{len(both):,} of the test's {counted(len(own[unit]), unit)} also served "
                f"{purpose} ({quoted(both, 3)}), so the result is too hopeful. Test on others.",
            )
            return
