"""Conditions on the memory that two arrays share. Their tests call functions that `tune` adds."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from kfix.conditions.condition import Condition, Spelling, Stage
from kfix.facts.domain.memory import Memory
from kfix.facts.domain.paths import Path
from kfix.facts.domain.state import State
from kfix.facts.domain.values import Unknown
from kfix.facts.functions.generated import OVERLAP, SAME_VIEW, Generated

if TYPE_CHECKING:
    from kfix.conditions.observed import Observed


@dataclass(frozen=True)
class MemoryCondition(Condition):
    first: Path
    second: Path
    relation: ClassVar[str]

    @property
    def subjects(self) -> frozenset[Path]:
        return frozenset({self.first, self.second})

    def words(self) -> str:
        return f"{self.first} {self.relation} {self.second}"

    def _call(self, test: Generated) -> str:
        return f"{test.name}({self.first}, {self.second})"

    def _memories(self, entry: State) -> list[Memory]:
        values = (Unknown(entry.identity_of(path)) for path in (self.first, self.second))
        return [entry.as_array(value).memory for value in values]


class Aligned(MemoryCondition):
    """They meet only where their indices are equal, as in `f(x, x)`."""

    stage = Stage.ALIGNED
    relation = "the same as or apart from"

    def requirement(self, numpy: Spelling) -> str:
        return f"(not {self._call(OVERLAP)} or {self._call(SAME_VIEW)})"

    def rejection(self, numpy: Spelling) -> str:
        return f"{self._call(OVERLAP)} and not {self._call(SAME_VIEW)}"

    def assumed(self, entry: State) -> State:
        return entry.aligning(*self._memories(entry))

    def holds(self, observed: Observed) -> bool:
        return self.subjects not in observed.overlapping


class Apart(MemoryCondition):
    stage = Stage.APART
    relation = "apart from"

    def requirement(self, numpy: Spelling) -> str:
        return f"not {self._call(OVERLAP)}"

    def rejection(self, numpy: Spelling) -> str:
        return self._call(OVERLAP)

    def assumed(self, entry: State) -> State:
        return entry.separating(*self._memories(entry))

    def holds(self, observed: Observed) -> bool:
        return self.subjects not in observed.overlapping | observed.identical
