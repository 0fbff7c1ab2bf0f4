"""What workbooks and NumPy files share: each may be a zip archive, opened by another library."""

import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from offdiag.errors import InputError
from offdiag.io.origin import Origin, check_unpacked
from offdiag.io.table import unreadable

_DAMAGE = (zipfile.BadZipFile, zlib.error, OSError, EOFError, ValueError, MemoryError, RuntimeError)


def checked_source(origin: Origin) -> Path | bytes:
    """Something to open, once the size that it claims to unpack to has been checked."""
    source = origin.for_library()
    if origin.head(2) == b"PK":
        opened = io.BytesIO(source) if isinstance(source, bytes) else source
        with intact(origin), zipfile.ZipFile(opened) as archive:
            check_unpacked(origin.name, sum(member.file_size for member in archive.infolist()))
    return source


@contextmanager
def intact(origin: Origin, *faults: type[BaseException]) -> Iterator[None]:
    """Turn the ways in which a damaged file fails into one message."""
    damage: tuple[type[BaseException], ...] = (*_DAMAGE, *faults)
    try:
        yield
    except InputError:
        raise
    except damage as error:
        if "pickle" in str(error) or "Python objects" in str(error):
            raise InputError(
                f"{origin.name} holds pickled objects, which can run code, or is not a NumPy file. "
                "Save numbers or text instead, as with array.astype(str)."
            ) from None
        raise unreadable(origin.name, error) from None
