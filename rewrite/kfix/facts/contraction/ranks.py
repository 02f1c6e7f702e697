"""Which of two products in one sum fuses with it.

LLVM puts first the operand of lower rank, and that one fuses. Loads are ranked in the order that
they are made, and a result ranks one above its operands. So the choice can move when a repeated
load is dropped, when blocks are merged, or when a load leaves its loop.
"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

_BLOCK, _OUTSIDE = 10**3, -(10**6)


class Rank(NamedTuple):
    """One for each shape that the code may be in when LLVM ranks it."""

    plain: int = _OUTSIDE
    without_repeats: int = _OUTSIDE
    in_blocks: int = _OUTSIDE
    in_blocks_without_repeats: int = _OUTSIDE
    without_fixed_loads: int = _OUTSIDE

    @property
    def is_from_this_turn(self) -> bool:
        return self.plain > 0

    def raised(self) -> Rank:
        return Rank(*(rank + 1 for rank in self))


FROM_OUTSIDE, FROM_LAST_TURN = Rank(), Rank(0, 0, 0, 0, 0)


def keep_their_order(first: Rank, second: Rank, may_move_loads: bool) -> bool:
    gaps = [a - b for a, b in zip(first, second, strict=True)][: None if may_move_loads else -1]
    return len(set(gaps)) == 1 or min(gaps) > 0 or max(gaps) < 0


@dataclass
class Ranking:
    """The loads of one iteration of a loop, so far."""

    _loads: int = 0
    _distinct: int = 0
    _moving: int = 0
    _blocks: int = 1
    _known: dict[Hashable, tuple[Rank, set[str]]] = field(default_factory=dict)

    def load(self, element: Hashable, names: set[str], is_moving: bool) -> Rank:
        self._loads += 1
        self._moving += is_moving
        self._distinct += element not in self._known
        start, distinct = self._blocks * _BLOCK, self._distinct
        moving = self._moving if is_moving else _OUTSIDE
        rank = Rank(self._loads, distinct, start + self._loads, start + distinct, moving)
        first, _ = self._known.setdefault(element, (rank, names))
        return rank._replace(
            without_repeats=first.without_repeats,
            in_blocks_without_repeats=first.in_blocks_without_repeats,
        )

    def assign(self, name: str) -> None:
        self._known = {key: known for key, known in self._known.items() if name not in known[1]}

    def store(self) -> None:
        """Any two arguments may overlap, so no later load repeats an earlier one."""
        self._known = {}

    def start_block(self) -> None:
        self._blocks += 1
