"""A file or standard input, as bytes and as text."""

import codecs
import glob
import gzip
import io
import os
import sys
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import IO, Any

from offdiag.errors import InputError, option
from offdiag.tally.labels import natural_order
from offdiag.wording import shortened

DETECTED_BYTES = 1 << 22
MOST_WHOLE_BYTES = 2 << 30  # For formats that must be unpacked whole.
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
LONGEST_PATH = 4096


@dataclass(frozen=True)
class FileOptions:
    header: bool | None = None
    sheet: str | int | None = None
    encoding: str | None = None
    expected: Sequence[Any] = ()
    """Column names that the user gave, which help to find the header."""


@dataclass(frozen=True)
class Origin:
    """Where bytes come from: a path, or what a pipe held."""

    name: str
    path: Path | None
    options: FileOptions = field(default_factory=FileOptions)
    content: bytes = b""

    @property
    def gzipped(self) -> bool:
        return self.name.lower().endswith(".gz") or self.content[:2] == b"\x1f\x8b"

    @cached_property
    def suffix(self) -> str:
        return Path(self.name.lower().removesuffix(".gz")).suffix

    @property
    def stamp(self) -> tuple[int, int]:
        """Size and time of change, to notice a file that is no longer what was read."""
        if self.path is None:
            return len(self.content), 0
        with self.reading():
            status = self.path.stat()
        return status.st_size, status.st_mtime_ns

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Turn the ways in which reading fails into one message."""
        try:
            yield
        except UnicodeError:
            raise InputError(
                f"{self.name} is not all {self.encoding} text. Save it as UTF-8, or pass "
                f"{option('encoding')}."
            ) from None
        except (OSError, EOFError, zlib.error) as error:
            raise InputError(
                f"Cannot read {self.name}: {getattr(error, 'strerror', None) or error}."
            ) from None

    @contextmanager
    def binary(self) -> Iterator[IO[bytes]]:
        with (
            self.reading(),
            io.BytesIO(self.content) if self.path is None else self.path.open("rb") as raw,
        ):
            yield gzip.GzipFile(fileobj=raw) if self.gzipped else raw  # type: ignore[misc]

    def head(self, size: int) -> bytes:
        with self.binary() as stream:
            return stream.read(size)

    def whole(self) -> bytes:
        with self.binary() as stream:
            chunks = []
            while chunk := stream.read(1 << 24):
                chunks.append(chunk)
                check_unpacked(self.name, len(chunks) << 24)
        return b"".join(chunks)

    def for_library(self) -> Path | bytes:
        """The path, made absolute so that nothing takes it for a URL, or else the bytes."""
        return self.whole() if self.path is None or self.gzipped else self.path.absolute()

    @cached_property
    def encoding(self) -> str:
        if self.options.encoding:
            try:
                "".encode(self.options.encoding)
            except (LookupError, ValueError):
                raise InputError(f"There is no text encoding {self.options.encoding!r}.") from None
            return codecs.lookup(self.options.encoding).name
        from charset_normalizer import from_bytes

        sample = self.head(DETECTED_BYTES)
        if len(sample) == DETECTED_BYTES:  # End between characters, in UTF-16 too.
            sample = sample[: (sample.rfind(b"\n") + 1) // 2 * 2]
        # With so little text to judge the looks of, what is valid decides, and UTF-8 comes first.
        match = from_bytes(
            sample, steps=1, chunk_size=1, cp_isolation=ENCODINGS, preemptive_behaviour=False
        ).best()
        if match is None or "\0" in sample[:16].decode(match.encoding, "ignore"):
            raise InputError(
                f"{self.name} is not text in UTF-8, Windows-1252 or UTF-16 with a byte order mark. "
                f"If it is text, name its encoding with {option('encoding')}."
            )
        return codecs.lookup(match.encoding).name

    @contextmanager
    def text(self) -> Iterator[IO[str]]:
        """The text, with every kind of line end as a newline."""
        encoding = "utf-8-sig" if self.encoding == "utf-8" else self.encoding
        with self.binary() as stream:
            yield io.TextIOWrapper(stream, encoding)

    def whole_text(self) -> str:
        with self.reading():
            return self.whole().decode(self.encoding).removeprefix("\ufeff")


def check_unpacked(name: str, size: int) -> None:
    if size > MOST_WHOLE_BYTES:
        raise InputError(
            f"{name} unpacks to more than the limit of {MOST_WHOLE_BYTES >> 30} GiB for its "
            "format. Save the predictions as Parquet or CSV, which are read in parts."
        )


def origins(paths: Any, options: FileOptions) -> list[Origin]:
    """The files that paths, globs and folders of parts stand for; `-` is standard input."""
    found: list[Origin] = []
    for given in map(os.fsdecode, paths if isinstance(paths, list | tuple) else [paths]):
        if given == "-":
            found.append(Origin("standard input", None, options, sys.stdin.buffer.read()))
            continue
        for name in _matching(os.path.expanduser(given)):
            origin = Origin(name, Path(name).absolute(), options)
            if not Path(name).is_file():  # A pipe can be read only once.
                with origin.reading():
                    origin = Origin(name, None, options, Path(name).read_bytes())
            found.append(origin)
    real = [origin.path.resolve() for origin in found if origin.path and len(found) > 1]
    if len(set(real)) < len(real):
        twice = next(path for path in real if real.count(path) > 1)
        raise InputError(f"{twice.name} is given twice, so its rows would count twice.")
    return found


def _matching(given: str) -> list[str]:
    if os.path.isdir(given):
        names = [
            str(path)
            for path in Path(given).rglob("*.parquet")
            if path.is_file() and not any(part[0] in "._" for part in path.relative_to(given).parts)
        ]
        if not names:
            raise InputError(
                f"{given} is a folder without Parquet parts. Name its files, as in "
                f"{os.path.join(given, '*.csv')}."
            )
    else:
        names = (
            [given] if os.path.exists(given) else glob.glob(given[:LONGEST_PATH], recursive=True)
        )
        if not names:
            way_out = "Download it first" if "://" in given else "Check the name and the folder"
            raise InputError(f"There is no file {shortened(given, 200)}. {way_out}.")
    return list(map(str, natural_order(names)))
