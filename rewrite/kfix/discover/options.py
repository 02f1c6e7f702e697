"""How a kernel is compiled."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import Final

from kfix.discover.scopes import Written


class Target(Enum):
    CPU = "cpu"
    CUDA = "cuda"
    UNKNOWN = "unknown"  # computed, or compiled for both


class Special(Enum):
    UNSET = "unset"
    UNKNOWN = "unknown"


OTHER_PASSES = ("no_rewrites", "pipeline_class")  # options after which array code may differ
UNSET: Final = Special.UNSET
UNKNOWN: Final = Special.UNKNOWN


@dataclass(frozen=True)
class Options:
    """One use of a Numba decorator, or what several uses on one function have in common."""

    decorator: str
    target: Target
    flags: Mapping[str, object] = field(default_factory=dict)
    has_unknown_flags: bool = False
    signatures: Written | Special = UNSET
    layout: str | None = None  # of guvectorize
    is_by_wrapper: bool = False  # the arguments at the function are not Numba's own
    may_be_skipped: bool = False  # a wrapper may return the function uncompiled

    def flag(self, name: str) -> object:
        """The literal value of an option, UNSET or UNKNOWN."""
        return self.flags.get(name, UNKNOWN if self.has_unknown_flags else UNSET)

    def may_be_on(self, name: str) -> bool:
        return self.flag(name) not in (UNSET, False, None)

    def merged(self, other: Options) -> Options:
        names = {*self.flags, *other.flags}
        return Options(
            self.decorator if self.decorator == other.decorator else "mixed",
            self.target if self.target is other.target else Target.UNKNOWN,
            {n: self.flag(n) if self.flag(n) == other.flag(n) else UNKNOWN for n in names},
            self.has_unknown_flags or other.has_unknown_flags,
            self.signatures if self.signatures == other.signatures else UNKNOWN,
            self.layout if self.layout == other.layout else None,
            self.is_by_wrapper or other.is_by_wrapper,
            self.may_be_skipped or other.may_be_skipped,
        )
