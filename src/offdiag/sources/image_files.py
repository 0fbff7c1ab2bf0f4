"""An array of images in a NumPy file, of which no more is read than is needed."""

import os
import zlib
from math import prod
from tokenize import TokenError
from typing import IO, Any, NamedTuple
from zipfile import BadZipFile

import numpy as np
from numpy.lib import format as npy

from offdiag.errors import InputError, option
from offdiag.sources.files_read import record
from offdiag.wording import listing

MOST_BYTES = 2 << 30  # As for any input that must be unpacked whole.
_DAMAGE = OSError, ValueError, EOFError, BadZipFile, zlib.error, RuntimeError, TokenError


class _Header(NamedTuple):
    shape: tuple[int, ...]
    size: int
    """In bytes."""


def numpy_file(name: str) -> tuple[str, str] | None:
    """The path, and the array's name if one is given, as in `mnist.npz:x_test`."""
    path, _, key = name.rpartition(":") if ".npz:" in name.lower() else (name, "", "")
    return (path, key) if path.lower().endswith((".npy", ".npz")) else None


def read_images(path: str, key: str, length: int) -> Any:
    """An .npy is mapped. Of an .npz, only the array named `key`, or of that length, is unpacked."""
    try:
        loaded = np.load(os.path.expanduser(path), mmap_mode="r", allow_pickle=False)
        record(os.path.expanduser(path))
        if isinstance(loaded, np.ndarray):
            return loaded
        with loaded:
            headers = {}
            for member in loaded.zip.namelist():
                if member.endswith(".npy"):
                    with loaded.zip.open(member) as stream:
                        headers[member.removesuffix(".npy")] = _header(stream)
            return loaded[_chosen(headers, path, key, length) + ".npy"]
    except InputError:
        raise
    except _DAMAGE as error:
        cause = getattr(error, "strerror", None) or "it is not a NumPy file of numbers"
        raise InputError(f"Cannot read {path}: {cause}.") from None


def _header(stream: IO[bytes]) -> _Header:
    is_first_version = npy.read_magic(stream) == (1, 0)
    read: Any = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
    shape, _, dtype = read(stream)
    return _Header(shape, prod(shape) * dtype.itemsize)


def _chosen(headers: dict[str, _Header], path: str, key: str, length: int) -> str:
    stacks = [name for name, each in headers.items() if len(each.shape) > 1]
    fitting = [name for name in stacks if headers[name].shape[0] == length] or stacks
    names = [name for name in headers if name == key] if key else fitting
    if len(names) != 1:
        example = option("images", f"{path}:{next(iter(fitting), 'NAME')}")
        raise InputError(
            f"{path} holds {listing(headers) or 'no array'}. Say which has the {length:,} images, "
            f"as in {example}."
        )
    if headers[names[0]].size > MOST_BYTES:
        raise InputError(
            f"{names[0]!r} in {path} unpacks to more than the limit of {MOST_BYTES >> 30} GiB. "
            "Save it as .npy, of which only the images that are shown are read."
        )
    return names[0]
