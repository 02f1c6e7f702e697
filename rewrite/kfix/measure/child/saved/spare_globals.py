"""Chooses the globals that a rewrite may need although its original does not."""

from collections.abc import Mapping, Set
from types import ModuleType
from typing import Any

from .. import numba_internals
from ..project import Project

LIBRARIES = {"numba", "numpy", "math", "cmath", "builtins"}


def spare_names(namespace: Mapping[str, Any], decorating: Set[str], project: Project) -> list[str]:
    """Imports, constants, whatever decorators use, and helpers that an earlier run generated."""

    def is_spare(name: str, value: object) -> bool:
        if isinstance(value, ModuleType):
            return not project.owns_module(value)
        if described := numba_internals.describe_kernel(value):
            used = namespace.keys() & described[0].__code__.co_names
            return name.startswith("_") and all(type(namespace[n]) is ModuleType for n in used)
        home = getattr(value if callable(value) else None, "__module__", None)
        return isinstance(value, int | float) or str(home).partition(".")[0] in LIBRARIES

    return [
        name
        for name, value in list(namespace.items())
        if name in decorating or is_spare(name, value)
    ]
