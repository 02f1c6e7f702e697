"""A precondition as data."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from functools import reduce
from typing import TYPE_CHECKING, ClassVar

from kfix.facts.domain.paths import Path
from kfix.facts.domain.state import State

if TYPE_CHECKING:
    from kfix.conditions.observed import Observed
    from kfix.conditions.sizes import Bound

Spelling = Callable[[str], str]  # how the module names a member of NumPy: `np.float64`


class Stage(IntEnum):
    """The order of a guard's tests, where each may rely on those before it."""

    TUPLE = 0
    RANK = 1
    FAMILY = 2
    DTYPE = 3
    ORDER = 4
    LENGTH = 5
    PIN = 6
    ALIGNED = 7
    APART = 8


class Condition(ABC):
    """Something that a kernel's arguments keep to. Inference reads both printed tests back."""

    stage: ClassVar[Stage]

    @property
    @abstractmethod
    def subjects(self) -> frozenset[Path]:
        """What it is about."""

    @abstractmethod
    def requirement(self, numpy: Spelling) -> str:
        """The test that a call must pass: `x.ndim == 2`."""

    def rejection(self, numpy: Spelling) -> str:
        """The test that turns a call away: `x.ndim != 2`."""
        return f"not {self.requirement(numpy)}"

    @abstractmethod
    def words(self) -> str:
        """For a message: `2-D x`."""

    @abstractmethod
    def assumed(self, entry: State) -> State:
        """A kernel's state on entry, given this."""

    @abstractmethod
    def holds(self, observed: Observed) -> bool:
        """Whether every call is known to keep to it."""

    def bounds(self) -> tuple[Bound, ...]:
        """The bounds on lengths and integer arguments that it asks for."""
        return ()


@dataclass(frozen=True)
class AllOf(Condition):
    parts: tuple[Condition, ...]
    stage = Stage.LENGTH

    @property
    def subjects(self) -> frozenset[Path]:
        return frozenset().union(*(part.subjects for part in self.parts))

    def requirement(self, numpy: Spelling) -> str:
        return " and ".join(part.requirement(numpy) for part in self.parts)

    def rejection(self, numpy: Spelling) -> str:
        return " or ".join(part.rejection(numpy) for part in self.parts)

    def words(self) -> str:
        return "; ".join(part.words() for part in self.parts)

    def assumed(self, entry: State) -> State:
        return reduce(lambda state, part: part.assumed(state), self.parts, entry)

    def holds(self, observed: Observed) -> bool:
        return all(part.holds(observed) for part in self.parts)

    def bounds(self) -> tuple[Bound, ...]:
        return tuple(bound for part in self.parts for bound in part.bounds())
