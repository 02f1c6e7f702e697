"""Whether writing one array element by element can disturb what is read from another."""

from __future__ import annotations

from kfix.facts.domain.affine import Affine
from kfix.facts.domain.indexing import unclamped
from kfix.facts.domain.memory import Memory, Point, Span
from kfix.facts.domain.state import State
from kfix.facts.domain.values import Array


def is_lockstep(state: State, written: Array, read: Array) -> bool:
    """Whether each element of `read` is its own counterpart in `written`, or outside all of it.

    Two rows of one array are so: they are either the same row or have nothing in common.
    """
    if not state.are_aligned(written.memory, read.memory) or len(written.shape) != len(read.shape):
        return False
    first, second = (array.memory.spanning(len(array.shape)) for array in (written, read))
    return len(first) == len(second) and all(
        a == b or (isinstance(a, Point) and isinstance(b, Point))
        for a, b in zip(first, second, strict=True)
    )


def lead(state: State, written: Array, read: Array) -> Affine | None:
    """For two vectors along one axis of an array: how far `read` starts ahead of `written`."""
    if not state.are_aligned(written.memory, read.memory) or not written.rank == read.rank == 1:
        return None
    first, second = (array.memory.spanning(1) for array in (written, read))
    if len(first) != len(second):
        return None
    for a, b in zip(first, second, strict=True):
        if isinstance(a, Span) and isinstance(b, Span) and a.step == b.step:
            return (b.start - a.start) * (1 if a.step > 0 else -1)
    return None


def are_disjoint(
    state: State, written: Array, read: Memory, shape: tuple[Affine, ...] | None
) -> bool:
    """`shape` is that of the part that is read, if known; its points tell enough otherwise."""
    if not state.may_overlap(written.memory, read):
        return True
    if not state.are_aligned(written.memory, read):
        return False
    pairs = zip(_intervals(written.memory, written.shape), _intervals(read, shape), strict=False)
    return any(
        a and b and (state.at_most(a[1] + 1, b[0]) or state.at_most(b[1] + 1, a[0]))
        for a, b in pairs
    )


def _intervals(
    memory: Memory, shape: tuple[Affine, ...] | None
) -> list[tuple[Affine, Affine] | None]:
    """The first and last position touched on each axis of the frame, given that any is."""
    extents = list(shape or ())
    found: list[tuple[Affine, Affine] | None] = []
    for entry in memory.spanning(len(extents)):
        if isinstance(entry, Span) and extents:
            end = entry.start + (unclamped(extents.pop(0)) - 1) * entry.step
            found.append((entry.start, end) if entry.step > 0 else (end, entry.start))
        else:
            found.append((entry.index, entry.index) if isinstance(entry, Point) else None)
    return found
