"""Which changes of an untimed run would save too little of their kernel's work."""

from __future__ import annotations

import ast
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

from kfix.engine.steps import Step
from kfix.engine.work import Work
from kfix.syntax.tree import anchor, walk_statements

# As shares of the rewritten kernel's work:
_LEAST_SAVING = 0.25  # that all the hunks make together
_IDLE = 0.1  # that the least of them may make, and be left out
_PER_STATEMENT = 0.1  # that a long hunk makes for each statement that it adds
_SHORT = 3  # statements added


@dataclass(frozen=True)
class Hunk:
    """Steps that edit the same statements, and so stay or go together."""

    places: frozenset[Hashable]  # where the steps were offered
    edited: frozenset[Hashable]
    saving: float
    added: int  # statements


def hunks_of(steps: Sequence[Step], before: Work, after: Work) -> Iterator[Hunk]:
    """Those that spend lines on the waste of array code. Others cost their reader nothing."""
    groups: list[tuple[set[Hashable], set[Hashable]]] = []
    for step in steps:
        places: set[Hashable] = {step.place}
        edited = _edited(step)
        for group in [each for each in groups if each[1] & edited]:
            groups.remove(group)
            places, edited = places | group[0], edited | group[1]
        groups.append((places, edited))
    for places, edited in groups:
        old, new = ([p for at in edited for p in w.by_place.get(at, ())] for w in (before, after))
        hoisted = sum(_hoisted(step) for step in steps if step.place in places)
        added = len(new) + hoisted - len(old)
        if added > 0 and any(price.waste for price in old):
            saving = sum(price.whole for price in old) - sum(price.whole for price in new)
            yield Hunk(frozenset(places), frozenset(edited), saving / after.total, added)


def save_too_little(hunks: Sequence[Hunk]) -> bool:
    return sum(hunk.saving for hunk in hunks) < _LEAST_SAVING


def too_long(hunks: Sequence[Hunk]) -> list[Hunk]:
    return [h for h in hunks if h.added > _SHORT and h.saving < _PER_STATEMENT * h.added]


def idle(hunks: Sequence[Hunk]) -> list[Hunk]:
    """Together they save too little, so a second run declines them all again."""
    ranked = sorted(hunks, key=lambda hunk: hunk.saving / hunk.added)
    totals = accumulate(max(hunk.saving, 0) for hunk in ranked)
    return [hunk for hunk, total in zip(ranked, totals, strict=True) if total <= _IDLE]


def _edited(step: Step) -> set[Hashable]:
    """A statement that only gets a neighbour, as a loop gets a buffer, joins no hunks."""
    replaced: list[ast.stmt] = [old for old, new in step.change.edits.items() if old not in new]
    return {step.place, *map(anchor, walk_statements(replaced))}


def _hoisted(step: Step) -> int:
    others = (new for old, new in step.change.edits.items() if anchor(old) is not step.place)
    return sum(len(new) - 1 for new in others if any(map(anchor, new[-1:])) and new[1:])
