"""What every result can do: be printed, and be saved in the format that a file name asks for."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from offdiag.errors import InputError
from offdiag.views import files, markdown, terminal
from offdiag.views.document import Block

PICTURES = (".png", ".svg", ".pdf")
SUFFIXES = (".html", ".json", ".md", ".csv", ".txt", *PICTURES)


class Result(ABC):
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

        `options` go to the page or the picture.
        """
        suffix = checked_suffix(path)
        if suffix == ".html":
            return files.write_whole(path, self.to_html(**options))
        if suffix in PICTURES:
            return files.write_whole(path, self._picture(suffix[1:], **options))
        if options:
            raise InputError(
                f"{', '.join(options)} can go only into a page or a picture, not a {suffix} file."
            )
        write = {".json": self._saved_json, ".md": self.to_markdown, ".csv": self.to_csv}
        text = write.get(suffix, lambda: self.to_text(120))()
        return files.write_whole(path, text.removesuffix("\n") + "\n")

    def _saved_json(self) -> str:
        return self.to_json()

    def _picture(self, kind: str, **options: Any) -> bytes:
        raise InputError("This result has no picture. Save it as .md, .json, .csv or .txt.")

    def __str__(self) -> str:
        return self.to_text()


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
