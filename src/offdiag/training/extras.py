"""Libraries that only some users need."""

from importlib import import_module
from types import ModuleType

from offdiag.errors import InputError


def optional(module: str, purpose: str) -> ModuleType:
    """A module of one of the package's extras."""
    try:
        return import_module(module)
    except ImportError:
        package = module.partition(".")[0].replace("sklearn", "scikit-learn")
        raise InputError(
            f"{purpose} needs {package}. Install it with: pip install {package}"
        ) from None
