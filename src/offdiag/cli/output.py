"""Send a result to standard output and to files."""

import sys
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from offdiag.cli.streams import tell
from offdiag.errors import InputError
from offdiag.evaluation.result import PICTURES, Result, checked_suffix
from offdiag.sources.files_read import refuse_to_overwrite
from offdiag.views.files import write_whole
from offdiag.views.terminal import wants_colour

CHUNK = 1 << 20
_PLAINER = str.maketrans({"·": ".", "–": "-", "…": "~"})


def check_outputs(options: Namespace, inputs: Sequence[str | None]) -> None:
    """Before any work, refuse an output that cannot be written or would overwrite an input."""
    others = [getattr(options, name, None) for name in ("truth", "names", "costs", "images")]
    named = [path for path in (*inputs, *others) if isinstance(path, str)]
    for path in options.output or []:
        checked_suffix(path)
        if not Path(path).expanduser().parent.is_dir():
            raise InputError(f"Cannot write {path}: its folder does not exist.")
        refuse_to_overwrite(path, named)


def deliver(result: Result, options: Namespace, page: bool = True) -> int:
    asked = {
        name: getattr(options, name, None)
        for name in ("show", "images", "examples", "title", "plot")
        if page
    }
    asked = {name: value for name, value in asked.items() if value is not None}
    suffixes = [checked_suffix(path) for path in options.output or []]
    takes: dict[str, tuple[str, ...]] = dict.fromkeys(PICTURES, ("images", "plot")) | {
        ".html": ("show", "images", "examples", "title")
    }
    if ".html" in suffixes and "plot" not in asked:  # The images are then meant for the page.
        takes |= dict.fromkeys(PICTURES, ())
    for name in asked:
        if not any(name in takes.get(suffix, ()) for suffix in suffixes):
            raise InputError(
                f"--{name} needs an output to go into, as in -o "
                f"report.{'png' if name == 'plot' else 'html'}."
            )
    # All are drawn and checked before any is written, since drawing one may read another's path.
    contents = [
        result._content(
            suffix, **{name: asked[name] for name in takes.get(suffix, ()) if name in asked}
        )
        for suffix in suffixes
    ]
    for path in options.output or []:
        refuse_to_overwrite(path)
    for path, content in zip(options.output or [], contents, strict=True):
        write_whole(path, content)
    _print(result, options.format)
    sys.stdout.flush()
    for path in options.output or []:
        tell(f"Wrote {path}")
    return 0


def _print(result: Result, form: str | None) -> None:
    if form in (None, "text"):
        text = result.to_text(colour=wants_colour(sys.stdout))
        print(text if "utf" in (sys.stdout.encoding or "").lower() else text.translate(_PLAINER))
        return
    text = {"json": result.to_json, "markdown": result.to_markdown, "csv": result.to_csv}[
        str(form)
    ]()
    for start in range(0, len(text), CHUNK):  # A second copy of all of it could be large.
        sys.stdout.buffer.write(text[start : start + CHUNK].encode(errors="backslashreplace"))
    sys.stdout.buffer.write(b"" if text.endswith("\n") else b"\n")
