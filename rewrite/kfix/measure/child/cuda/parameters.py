"""Describes a launch's arguments as the kernel's body sees them, wherever their memory is."""

import itertools
from collections.abc import Sequence
from typing import Any

from ...call_facts import Argument
from ..record.parameters import Parameters, cast, describe_value, numeric_name
from ..saved.arguments import View, view_of
from . import internals


class LaunchParameters(Parameters):
    def describe(self, kernel: Any, values: Sequence[Any]) -> list[Argument]:
        arguments = list(map(_describe, values))
        for position, declared in enumerate(internals.declared_scalars(kernel)):
            arguments[position] = cast(arguments[position], declared)
        return arguments

    def strided(self, names: Sequence[str], values: Sequence[Any]) -> list[str]:
        return [name for name, view in self._views(names, values) if not view.c_contiguous]

    def overlapping(self, names: Sequence[str], values: Sequence[Any]) -> list[tuple[str, str]]:
        return [
            (name, other_name)
            for (name, view), (other_name, other) in itertools.combinations(
                self._views(names, values), 2
            )
            if view.meets(other)
        ]

    def _views(self, names: Sequence[str], values: Sequence[Any]) -> list[tuple[str, View]]:
        pairs = zip(names, map(view_of, values), strict=True)
        return [(name, view) for name, view in pairs if view is not None]


def _describe(value: Any) -> Argument:
    view = view_of(value)
    if view is None:
        return describe_value(value)
    name = view.dtype.name if view.dtype.names else numeric_name(view.dtype)
    return (name, view.shape, None) if name and view.shape else None
