"""A document as GitHub's Markdown, fit for a pull request comment."""

import re
from collections.abc import Iterable

from offdiag.render.blocks import Block, Bullets, Heading, Paragraph, Table, Text, pieces, visible

_MARKUP = re.compile(r"[\\`*\[\]<|~$&]|(?<![^\W_])_|_(?![^\W_])|^[#>+=-]|(?<=^\d)[.)](?= )")
_INTERVAL = re.compile(r"(?<=\d) ([-\d.,]+–[-\w.,]+)$")
_LINKING = re.compile(r"[@#](?=\w)|:(?=//|\w+:)|(?<=www)\.")


def render(blocks: Iterable[Block]) -> str:
    return "\n\n".join(map(_block, blocks))


def _block(block: Block) -> str:
    match block:
        case Heading(text, note):
            return f"### {_inline(text)}" + (
                f"\n\n{_inline(note[0].upper() + note[1:])}." if note else ""
            )
        case Paragraph(text):
            return _inline(text)
        case Bullets(items):
            return "\n".join(f"- {_inline(item)}" for item in items)
        case Table():
            return _table(block)


def _table(table: Table) -> str:
    header = [_inline(cell) for cell in table.header or [""] * len(table.rows[0])]
    if table.above:
        header[0] += rf" \\ {_inline(table.above)}"
    rule = [":--" if column < table.left else "--:" for column in range(len(header))]
    rows = [header, rule, *([_inline(cell) for cell in row] for row in table.rows)]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _inline(text: Text) -> str:
    parts = ((_escaped(piece.text), piece.style) for piece in pieces(text))
    bold = ("strong", "bad", "warning", "heat4", "heat5")
    joined = "".join(
        f"**{part.strip()}**" if style in bold and part.strip() else part for part, style in parts
    )
    return _INTERVAL.sub(r" (\1)", re.sub(" +", " ", joined).strip())


def _escaped(text: str) -> str:
    """Neither markup, nor a link or a mention: an empty comment breaks those and shows nothing."""
    marked = _MARKUP.sub(lambda found: "\\" + found[0], visible(text))
    return _LINKING.sub(lambda found: found[0] + "<!-- -->", marked)
