"""What every result can do: be printed, and be saved in the format that a file name asks for."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import wraps
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

from offdiag.errors import InputError
from offdiag.io.files_read import recording, refuse_to_overwrite
from offdiag.render import files, markdown, terminal
from offdiag.render.blocks import Block

if TYPE_CHECKING:
    from offdiag.render.plots.named import Named

PICTURES = (".png", ".svg", ".pdf")
SUFFIXES = (".html", ".json", ".md", ".csv", ".txt", *PICTURES)

P = ParamSpec("P")
R = TypeVar("R", bound="Result")


class Result(ABC):
    _files_read: frozenset[str] = frozenset()
    """The real paths of the files that it was made from. `keeps_files_read` sets them."""

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """Plain values, as in the JSON."""

    @abstractmethod
    def _document(self) -> list[Block]: ...

    @abstractmethod
    def _records(self) -> Iterable[Mapping[str, Any]]:
        """The rows of the CSV."""

    def to_text(self, width: int | None = None, colour: bool = False) -> str:
        return terminal.render(self._document(), width or terminal.terminal_width(), colour)

    def to_markdown(self) -> str:
        return markdown.render(self._document())

    def to_json(self) -> str:
        return files.as_json(self.to_dict(), indent=True)

    def to_csv(self) -> str:
        return files.as_csv(self._records())

    def to_html(self, **options: Any) -> str:
        """One page that needs no network and no server."""
        raise InputError("This result has no page. Save it as .md, .json, .csv or .txt.")

    def show(self) -> None:
        """Print, in colour if the output is a terminal."""
        print(self.to_text(colour=terminal.wants_colour(sys.stdout)))

    def save(self, path: str | PathLike[str], **options: Any) -> Path:
        """Write .html, .json, .md, .csv, .txt, .png, .svg or .pdf, whole or not at all.

        `options` go to the page or the picture. A file that the result was made from is refused.
        """
        with recording():  # Drawing may read images.
            content = self._content(checked_suffix(path), **options)
            refuse_to_overwrite(path, self._protected(path) | files_read_by(*options.values()))
        return files.write_whole(path, content)

    def _content(self, suffix: str, /, **options: Any) -> str | bytes:
        if suffix == ".html":
            return self.to_html(**options)
        if suffix in PICTURES:
            return self._picture(suffix[1:], **options)
        if options:
            raise InputError(
                f"{', '.join(options)} can go only into a page or a picture, not a {suffix} file."
            )
        write = {".json": self._saved_json, ".md": self.to_markdown, ".csv": self.to_csv}
        return write.get(suffix, lambda: self.to_text(120))().removesuffix("\n") + "\n"

    def _protected(self, path: str | PathLike[str]) -> frozenset[str]:
        """The files that saving to this path must not replace."""
        return self._files_read

    def _saved_json(self) -> str:
        return self.to_json()

    def _picture(self, kind: str, **options: Any) -> bytes:
        raise InputError("This result has no picture. Save it as .md, .json, .csv or .txt.")

    def __str__(self) -> str:
        return self.to_text()


def files_read_by(*values: Any) -> frozenset[str]:
    """The files behind any results among these values, or in lists or dicts of results."""
    paths: frozenset[str] = frozenset()
    for value in values:
        items = value.values() if isinstance(value, Mapping) else value
        if isinstance(value, Result):
            paths |= value._files_read
        elif isinstance(value, Mapping | list | tuple) and isinstance(next(iter(items), 0), Result):
            paths |= files_read_by(*items)
    return paths


def keeps_files_read(function: Callable[P, R]) -> Callable[P, R]:
    """Make a function's result remember the files that it read, and those behind its arguments."""

    @wraps(function)
    def remembering(*args: P.args, **kwargs: P.kwargs) -> R:
        with recording() as paths:
            result = function(*args, **kwargs)
        result._files_read |= paths | files_read_by(*args, *kwargs.values())
        return result

    return remembering


@dataclass(frozen=True, repr=False)
class Page:
    """A page for a notebook to show."""

    html: str

    def _repr_html_(self) -> str:
        from offdiag.render.html.frame import in_notebook

        return in_notebook(self.html)

    def __repr__(self) -> str:
        return "<Page; a notebook shows it, and .html is its text>"


class Illustrated(Result):
    """A result with plots and a page. Matplotlib and Jinja load only when one is asked for."""

    @property
    @abstractmethod
    def plot(self) -> "Named": ...

    def page(self, **options: Any) -> Page:
        """The page for a notebook, with the options of `to_html`, such as `images` and `show`."""
        return Page(self.to_html(**options))

    def _repr_html_(self) -> str:
        return self.page()._repr_html_()

    def _picture(self, kind: str, **options: Any) -> bytes:
        return self.plot._picture(kind, **options)


def refuse_for_page(options: Mapping[str, Any]) -> None:
    if options:
        raise InputError(
            f"A page takes images, show, examples and title, not {', '.join(options)}."
        )


def checked_suffix(path: str | PathLike[str]) -> str:
    suffix = Path(path).suffix.lower()
    if suffix not in SUFFIXES:
        raise InputError(
            f"Cannot tell what to write to {path}. End its name with one of {', '.join(SUFFIXES)}."
        )
    return suffix


def flat(estimates: Mapping[str, Mapping[str, Any]], **keys: Any) -> list[dict[str, Any]]:
    """Estimates by name as rows of a CSV, each with these keys first."""
    parts = ("value", "low", "high")
    return [
        {**keys, "metric": name, **{part: each.get(part) for part in parts}}
        for name, each in estimates.items()
    ]
