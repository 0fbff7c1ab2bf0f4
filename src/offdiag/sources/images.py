"""Each row's image, from an array, from files or from a column, as a thumbnail."""

import io
import os
from collections.abc import Mapping
from math import isqrt
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from PIL import Image, ImageOps

from offdiag.errors import InputError, option
from offdiag.sources.alignment import check_alignment
from offdiag.sources.columns import resolve
from offdiag.sources.containers import to_array
from offdiag.tally.rows import Rows
from offdiag.types import Array
from offdiag.wording import listing

# Pillow knows more, but it opens some of those by running another program.
FORMATS = ("PNG", "JPEG", "GIF", "BMP", "TIFF", "WEBP", "PPM")
_CHANNELS = (1, 3, 4)
_UNREADABLE = OSError, ValueError, SyntaxError, EOFError, Image.DecompressionBombError


class Images:
    """`given` has an image for each row of the input, or names a column or a NumPy file that has.

    A relative path is tried beside `source`, the file of predictions, and then where we are.
    """

    def __init__(self, given: Any, rows: Rows, source: str | None = None) -> None:
        length = rows.input_length or len(rows)
        self.is_column = isinstance(given, str) and _numpy_file(given) is None
        if isinstance(given, str | os.PathLike):
            given = _named(os.fspath(given), rows, length, source)
        if not hasattr(given, "__len__") or isinstance(given, Mapping | bytes | set):
            raise InputError(f"{option('images')} takes an array, a list of paths or a column.")
        if len(given) != length:
            raise InputError(
                f"There are {len(given):,} images for {length:,} rows. Give one for each row, "
                "in the same order."
            )
        check_alignment({"actual": rows.index, "images": given})
        self._items = to_array(given) if hasattr(given, "__array__") else given
        self._folders = [Path(source).parent, Path()] if source else [Path()]
        self._range = None
        if isinstance(self._items, np.ndarray) and self._items.dtype.kind in "biuf":
            if _as_pixels(self._items[0]) is None:
                raise InputError(
                    f"An array of shape {self._items.shape} does not hold images. Each must be "
                    "height by width, with any 1, 3 or 4 channels first or last."
                )
            self._range = _range(self._items[:: max(length // 64, 1)])

    def thumbnail(self, row: int, side: int) -> Image.Image | None:
        """Grey or RGB pixels and no metadata, or None if the row has nothing that decodes."""
        try:
            image = self._opened(self._items[row], side)
        except _UNREADABLE:
            return None
        if image is None:
            return None
        image.thumbnail((side, side))
        if image.has_transparency_data:
            image = Image.alpha_composite(
                Image.new("RGBA", image.size, "white"), image.convert("RGBA")
            )
        return Image.fromarray(np.asarray(image if image.mode == "L" else image.convert("RGB")))

    def _opened(self, item: Any, side: int) -> Image.Image | None:
        if isinstance(item, tuple):  # A PyTorch dataset's image and label.
            item = item[0]
        if isinstance(item, Mapping):  # A Hugging Face dataset's image.
            item = item.get("bytes") or item.get("path")
        if isinstance(item, str | os.PathLike):
            paths = (folder / os.path.expanduser(item) for folder in self._folders)
            item = next((path for path in paths if path.is_file()), None)
        if isinstance(item, Path | bytes):
            with Image.open(
                io.BytesIO(item) if isinstance(item, bytes) else item, "r", FORMATS
            ) as file:
                file.draft(None, (side, side))
                item = ImageOps.exif_transpose(file)
        if isinstance(item, Image.Image) and not item.mode.startswith(("I", "F")):
            return item.copy()
        pixels = _as_pixels(to_array(item))
        if pixels is None:
            return None
        low, high = self._range or _range(pixels)
        scaled = np.nan_to_num((pixels.astype(float) - low) / (high - low)).clip(0, 1)
        return Image.fromarray((scaled * 255).round().astype(np.uint8))


def _as_pixels(values: Array) -> Array | None:
    """Height, width and any colours. A flat row is taken for a square."""
    if values.dtype.kind not in "biuf" or values.size < 4:
        return None
    if values.ndim == 1 and isqrt(values.size) ** 2 == values.size:
        return values.reshape(isqrt(values.size), -1)
    if values.ndim == 3 and values.shape[2] not in _CHANNELS and values.shape[0] in _CHANNELS:
        values = np.moveaxis(values, 0, 2)
    if values.ndim == 3 and values.shape[2] in _CHANNELS:
        return values[..., 0] if values.shape[2] == 1 else values
    return values if values.ndim == 2 else None


def _range(values: Array) -> tuple[float, float]:
    """Black and white: 0 and 1, or 0 and 255 for bytes, or else the ends of the values."""
    finite = values[np.isfinite(values)]
    low, high = float(finite.min(initial=0)), float(finite.max(initial=1))
    return (0, 255) if values.dtype == np.uint8 and high > 1 else (low, high)


def _numpy_file(name: str) -> tuple[str, str] | None:
    """The path, and the array's name if one is given, as in `mnist.npz:x_test`."""
    path, _, key = name.rpartition(":") if ".npz:" in name.lower() else (name, "", "")
    return (path, key) if path.lower().endswith((".npy", ".npz")) else None


def _named(name: str, rows: Rows, length: int, source: str | None) -> Any:
    if file := _numpy_file(name):
        return _from_file(*file, length)
    if rows.details is None or not rows.details.columns:
        raise InputError(
            f"{name!r} is not an .npy or .npz file, and there are no columns to find it among. "
            "Pass the images or their paths themselves."
        )
    column = rows.details.column(resolve([name], rows.details.columns, source or "the data")[0])
    return column.to_list() if hasattr(column, "to_list") else column


def _from_file(path: str, key: str, length: int) -> Any:
    try:
        loaded = np.load(os.path.expanduser(path), mmap_mode="r", allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return loaded
        with loaded:
            held = loaded.files
            arrays = {name: loaded[name] for name in held if name == key or not key}
    except (OSError, ValueError, EOFError, BadZipFile) as error:
        cause = getattr(error, "strerror", None) or "it is not a NumPy file of numbers"
        raise InputError(f"Cannot read {path}: {cause}.") from None
    fitting = [each for each in arrays.values() if key or (each.ndim > 1 and len(each) == length)]
    if len(fitting) != 1:
        example = option("images", f"{path}:{held[0] if held else 'NAME'}")
        raise InputError(
            f"{path} holds {listing(held)}. Say which has the {length:,} images, as in {example}."
        )
    return fitting[0]
