"""What the user can set, on the command line or under `[tool.kfix]`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

INDEX_BITS = "index-bits"  # as the name of a change's parameter


@dataclass(frozen=True)
class Settings:
    select: frozenset[str] | None = None  # None selects every rule
    ignore: frozenset[str] = frozenset()
    allow: frozenset[str] = frozenset()
    index_bits: int = 32
    line_length: int | None = None  # None follows the file
    wrappers: Mapping[str, str] = field(default_factory=dict)

    kernels: frozenset[str] | None = None  # only those with these qualified names; None for all
    is_measured: bool = False  # every change will be timed, so those that may lose can be tried
    chosen: Mapping[str, int] = field(default_factory=dict)  # by `tune`, for changes' parameters

    def covers(self, kernel: str) -> bool:
        return self.kernels is None or kernel in self.kernels

    def enables(self, rule: str) -> bool:
        return (self.select is None or rule in self.select) and rule not in self.ignore
