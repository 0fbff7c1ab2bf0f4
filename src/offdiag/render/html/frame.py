"""The frame of every page: sections, made of a document's blocks or of templates, in one file.

>>> from offdiag.render.blocks import Paragraph
>>> html = whole_page("Training", [section("Loss", blocks_html([Paragraph("1 < 2")]))])
>>> "<p>1 &lt; 2</p>" in html
True
"""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from offdiag.render.blocks import Block, pieces, visible

_HERE = Path(__file__).parent
_SECTION = re.compile(r'<section id="([\w-]+)">\s*<h2>(.*?)</h2>')


def whole_page(
    title: str, sections: Iterable[Markup], subtitle: str = "", scripts: Sequence[str] = ()
) -> str:
    """A whole file, with links to its sections. `scripts` are names of files in `static`."""
    body = Markup("\n").join(sections)
    return str(
        rendered(
            "base.html",
            title=title,
            subtitle=subtitle,
            links=[(anchor, Markup(text)) for anchor, text in _SECTION.findall(body)],
            body=body,
            styles=_static(*sorted(path.name for path in _HERE.glob("static/*.css"))),
            script=_static("frame.js", *scripts),
        )
    )


def section(title: str, *parts: Markup, note: str = "") -> Markup:
    """A titled part of a page, or nothing if all its parts are empty."""
    if not any(parts):
        return Markup()
    anchor = re.sub(r"\W+", "-", title.lower()).strip("-")
    return rendered("section.html", anchor=anchor, title=title, note=note, parts=parts)


def blocks_html(blocks: Iterable[Block]) -> Markup:
    """The blocks of a document, as the terminal and Markdown show them."""
    return rendered("blocks.html", blocks=[(type(block).__name__, block) for block in blocks])


def rendered(template: str, **values: Any) -> Markup:
    """A file in `templates`, filled in. All text is escaped unless it is Markup."""
    return Markup(_environment().get_template(template).render(values).strip())


def in_notebook(page: str) -> str:
    """A page in a frame of its own, where no style or script can reach another's."""
    return str(rendered("notebook.html", page=Markup.escape(page)))


@cache
def _static(*names: str) -> Markup:
    return Markup("\n".join((_HERE / "static" / name).read_text("utf-8") for name in names))


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(_HERE / "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: visible(value) if type(value) is str else value,
    )
    environment.filters["pieces"] = pieces
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment
