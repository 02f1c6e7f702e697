"""Which memory an array looks at, and what evaluating code may do."""

from __future__ import annotations

from collections.abc import Hashable

from kfix.facts.domain.affine import ZERO, Affine, Symbol
from kfix.facts.domain.immutable import immutable

ARGUMENTS = "arguments"  # any two of them may overlap
CONSTANTS = "constants"  # global arrays, which a kernel cannot write to by that name
ANYWHERE = "anywhere"


@immutable
class Point:
    """An axis that an integer index removed. In a window, it is counted from the start."""

    index: Affine


@immutable
class Span:
    start: Affine = ZERO
    step: int = 1


@immutable
class Memory:
    """With no frame, two equal ones may still be of different arrays, such as two globals."""

    roots: frozenset[Hashable]  # the allocations that it may come from
    owner: Symbol | None = None  # equal owners: the same allocation
    frame: Symbol | None = None  # equal frames: windows onto the same array
    window: tuple[Point | Span, ...] = ()  # leading axes of the frame; the others are whole

    def spanning(self, axes: int) -> tuple[Point | Span, ...]:
        """The window, with whole axes written out until it has `axes` spans."""
        spans = sum(isinstance(entry, Span) for entry in self.window)
        return self.window + (Span(),) * (axes - spans)


ANY_MEMORY = Memory(frozenset({ANYWHERE}))


@immutable
class Effects:
    reads: frozenset[Memory] = frozenset()
    writes: frozenset[Memory] = frozenset()
    raises: bool = False
    ordered: bool = False  # draws random numbers, prints, or does what kfix cannot see
    costly: bool = False  # calls a function
    allocations: int = 0
    array_steps: int = 0  # operations on whole arrays, which `parallel=True` treats its own way

    @property
    def is_observable(self) -> bool:
        """Whether it matters if, when or how often the code runs."""
        return bool(self.writes) or self.raises or self.ordered

    def __or__(self, other: Effects) -> Effects:
        if other is NO_EFFECTS or self is NO_EFFECTS:
            return self if other is NO_EFFECTS else other
        if other is RAISES and self.raises:
            return self
        return Effects(
            self.reads | other.reads if other.reads else self.reads,
            self.writes | other.writes if other.writes else self.writes,
            self.raises or other.raises,
            self.ordered or other.ordered,
            self.costly or other.costly,
            self.allocations + other.allocations,
            self.array_steps + other.array_steps,
        )

    def commutes_with(self, other: Effects) -> bool:
        for first, second in ((self, other), (other, self)):
            if first.writes and (second.reads or second.is_observable):
                return False
        return not (self.is_observable and other.is_observable)


NO_EFFECTS = Effects()
RAISES = Effects(raises=True)
COSTLY = Effects(costly=True)
ANY_EFFECTS = Effects(frozenset({ANY_MEMORY}), frozenset({ANY_MEMORY}), True, True, True, 0, 1)
