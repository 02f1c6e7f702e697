"""Rewrites Numba kernels to run faster, with the same results."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kfix.errors import InputError
    from kfix.library import Rewrite, rewrite_source
    from kfix.results import Finding
    from kfix.version import __version__

__all__ = ["Finding", "InputError", "Rewrite", "__version__", "rewrite_source"]

_HOMES = {
    "Finding": "results",
    "InputError": "errors",
    "Rewrite": "library",
    "__version__": "version",
    "rewrite_source": "library",
}

if not TYPE_CHECKING:  # or a type checker would accept any misspelt name

    def __getattr__(name: str) -> object:
        """Loads on first use, since every command imports this package."""
        if name not in _HOMES:
            raise AttributeError(f"module 'kfix' has no attribute {name!r}")
        return getattr(import_module(f"kfix.{_HOMES[name]}"), name)
