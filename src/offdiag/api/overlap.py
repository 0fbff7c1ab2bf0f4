"""Refuse saved results that hold the same rows, which a merge would count twice."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from offdiag.errors import InputError
from offdiag.views.saved import digest

if TYPE_CHECKING:
    from offdiag.api.merging import Part


def distinct_parts(parts: Sequence["Part"]) -> list[str]:
    """A mark for each evaluation that went into these results, if none went in twice."""
    marks: list[str] = []
    holders: dict[str, Part] = {}
    for part in parts:
        _refuse_unlisted_merge(part, parts)
        for mark in (part_marks := part.report.input.parts or [_mark(part)]):
            earlier = holders.setdefault(mark, part)
            if earlier is part:
                continue
            if part.report.input.parts or earlier.report.input.parts or _is_unique(part):
                raise _counted_twice(earlier, part)
        marks += part_marks
    return sorted(marks)


def _is_unique(part: "Part") -> bool:
    tally = part.report.tally
    return bool(tally and tally.fingerprint and tally.fingerprint.unique)


def _mark(part: "Part") -> str:
    """Rows that another part could equal by chance are told apart by the file's name too."""
    report = part.report
    if not (fingerprint := report.tally and report.tally.fingerprint):
        content = [report.labels, report.rows, report.matrix, report.classes]
        return digest([part.file_name, report.input.source, content])
    if fingerprint.unique:
        return fingerprint.digest
    return digest([part.file_name, report.input.source, fingerprint.digest])


def _refuse_unlisted_merge(merge: "Part", parts: Sequence["Part"]) -> None:
    """A merge that was saved without a list of its parts still names the first one."""
    source = merge.report.input.source or ""
    if merge.report.input.parts or not source.endswith(("saved result", "saved results")):
        return
    for part in parts:
        if part is not merge and source.startswith(f"{part.file_name} and "):
            raise _counted_twice(merge, part)


def _counted_twice(first: "Part", second: "Part") -> InputError:
    message = (
        f"{first.name} and {second.name} hold some of the same rows, which would count twice. "
        "Leave one out, and save a merged result where the parts' glob does not match it."
    )
    if not (_is_unique(first) or _is_unique(second)):
        message += " If two parts are alike only by chance, give their files different names."
    return InputError(message)
