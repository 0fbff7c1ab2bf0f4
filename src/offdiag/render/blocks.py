"""What a report is made of, whether it goes to a terminal or to Markdown."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


class Styled(NamedTuple):
    """Text with a role: strong, quiet, good, bad, warning, or heat1 to heat5 for errors."""

    text: str
    style: str


Text: TypeAlias = str | Styled | Sequence[str | Styled]


@dataclass(frozen=True)
class Heading:
    text: str
    note: str = ""


@dataclass(frozen=True)
class Paragraph:
    text: Text


@dataclass(frozen=True)
class Bullets:
    items: Sequence[Text]
    marks: Sequence[Styled] = ()


@dataclass(frozen=True)
class Table:
    header: Sequence[Text]
    rows: Sequence[Sequence[Text]]
    left: int = 1
    """How many of the first columns align left. The others are numbers."""
    above: str = ""
    """A title over the columns after the first."""
    narrower: "Callable[[], Sequence[Block]] | None" = None
    """What to show instead where this does not fit."""


Block: TypeAlias = Heading | Paragraph | Bullets | Table


def pieces(text: Text) -> list[Styled]:
    parts = [text] if isinstance(text, str | Styled) else text
    return [Styled(part, "") if isinstance(part, str) else part for part in parts]


def visible(text: str) -> str:
    """With control characters spelled out, so that users' text cannot command a terminal."""
    if text.isprintable():
        return text
    return _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def quiet(text: str) -> Styled:
    return Styled(text, "quiet")


def strong(text: str) -> Styled:
    return Styled(text, "strong")
