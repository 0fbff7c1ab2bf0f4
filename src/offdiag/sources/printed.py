"""Text in which Python, NumPy or a person wrote one label or several."""

import re
from typing import Any

from offdiag.tally.labels import as_number

_PRINTED = re.compile(
    r"(?:(?:tensor|array|np\.\w{1,9})\()?\[{0,2}\s{0,9}"
    r"(?:(?P<number>[-+.\de]{1,40}|True|False)|b?'(?P<text>[^']{1,200})')"
    r"\s{0,9}\]{0,2}(?:(?:, ?\w{1,12}=[^,()]{1,40}){0,3}\))?"
)
_OTHERWISE_PRINTED = re.compile(
    r"np\.(True|False)_|\(([^,()]{1,200}),\)"
    r"|tf\.Tensor\((.{1,200}), shape=\((?:1,)?\), dtype=\w{1,12}\)"
    r"|<tf\.Tensor: shape=\(\), dtype=\w{1,12}, numpy=(.{1,200})>"
)
_QUOTED = re.compile(r"""b'([^'\\]+)'|"([^"]+)\"""")
_CALL = re.compile(r"(?:tensor|array|(?:frozen)?set)\((\[[^\]]*\]|\{[^}]*\}|)(?:,[^()]*)?\)")
_QUOTED_ITEM = r"""(?:np\.\w+\()?(?:'([^']*)'|"([^"]*)")\)?"""
_ITEMS = re.compile(rf"{_QUOTED_ITEM}|([^,;|\s][^,;|]*)")
_SPACED_ITEMS = re.compile(rf"{_QUOTED_ITEM}|(\S+)")


def unwrapped(text: str) -> str:
    """`tensor(3)`, `[3]` and `b'cat'` without what Python printed around the label."""
    if text.endswith((")", "_", ">")) and (other := _OTHERWISE_PRINTED.fullmatch(text)):
        inner = "".join(other.groups(""))
        return unwrapped(f"[{inner}]" if inner[0] == "'" else inner)
    if text.endswith((")", "]")) and text.count("(") == text.count(")"):
        printed = _PRINTED.fullmatch(text)
        if printed and (printed["text"] or as_number(printed["number"]) is not None):
            return printed["text"] or printed["number"]
    quoted = _QUOTED.fullmatch(text) if text.endswith(("'", '"')) else None
    return quoted[1] or quoted[2] if quoted else text


def is_interval(text: str) -> bool:
    """A class such as (0, 10], as cutting a number into ranges gives."""
    return text[:1] + text[-1:] in ("(]", "[)")


def split_sets(columns: list[list[Any]], empty_is_set: bool) -> list[list[Any]]:
    """Each cell as a collection of labels, or None if it is missing.

    Text is cut at commas, semicolons and bars. If no cell has any, it may be cut at spaces.
    """
    texts = [cell for column in columns for cell in column if isinstance(cell, str)]
    spaced = not any(re.search("[,;|]", text) for text in texts) and _spaces_part_labels(texts)

    def split(cell: Any) -> Any:
        if isinstance(cell, str):
            return _items(cell.strip(), _SPACED_ITEMS if spaced else _ITEMS)
        if cell is None:
            return [] if empty_is_set else None
        return [cell] if isinstance(cell, int | float) else cell

    return [[split(cell) for cell in column] for column in columns]


def _spaces_part_labels(texts: list[str]) -> bool:
    """They do in "3 17", and in "clear road" if road also stands alone; not in "New York"."""
    cells = [text.strip("[]{}() ").split() for text in texts]
    alone = {words[0] for words in cells if len(words) == 1}
    several = (words for words in cells if len(words) > 1)
    return any(not alone.isdisjoint(words) or "".join(words).isdigit() for words in several)


def _items(text: str, pattern: re.Pattern[str]) -> list[str]:
    if call := _CALL.fullmatch(text):
        text = call[1]
    if text[:1] + text[-1:] in ("[]", "{}", "()"):
        text = text[1:-1]
    return [item for groups in pattern.findall(text) if (item := "".join(groups).strip())]
