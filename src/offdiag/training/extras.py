"""Libraries that only some users need."""

from importlib import import_module
from types import ModuleType

from offdiag.errors import InputError


def optional(module: str, purpose: str) -> ModuleType:
    """A module of one of the package's extras, each of which is named for its library."""
    try:
        return import_module(module)
    except ImportError:
        extra = module.partition(".")[0]
        raise InputError(
            f'{purpose} needs {extra}. Install it with: pip install "offdiag[{extra}]"'
        ) from None
