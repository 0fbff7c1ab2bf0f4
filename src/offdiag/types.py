"""Type names that every layer uses."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Label: TypeAlias = int | float | bool | str
