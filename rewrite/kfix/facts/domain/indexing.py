"""What a subscript selects from an array, with Numba's clamping of slice bounds."""

from __future__ import annotations

from collections.abc import Sequence

from kfix.facts.domain.affine import ONE, ZERO, Affine, constant_of, fixed
from kfix.facts.domain.immutable import immutable
from kfix.facts.domain.memory import Memory, Point, Span
from kfix.facts.domain.state import State
from kfix.facts.domain.values import Array


@immutable
class Cut:
    """A slice as written; None is a bound that was left out."""

    lower: Affine | None = None
    upper: Affine | None = None
    step: Affine = ONE


@immutable
class Run:
    """The elements that a slice selects: `length` of them, from `start`, `step` apart."""

    start: Affine
    step: int | None
    length: Affine


@immutable
class NewAxis:
    """`None` in a subscript."""


_WHOLE, _REVERSED = Cut(), Cut(step=fixed(-1))
Pick = Point | Run | NewAxis


@immutable
class Selection:
    picks: tuple[Pick, ...]  # one for each written index, then one for each remaining axis
    view: Array


def select(state: State, array: Array, indices: Sequence[Point | Cut | NewAxis]) -> Selection:
    """`array` must have a known axis for each index that consumes one."""
    axes = list(array.shape)
    picks: list[Pick] = []
    for index in indices:
        extent = ONE if isinstance(index, NewAxis) else axes.pop(0)
        picks.append(_run(state, index, extent) if isinstance(index, Cut) else index)
    picks += [Run(ZERO, 1, extent) for extent in axes]
    shape = tuple(
        ONE if isinstance(p, NewAxis) else p.length for p in picks if not isinstance(p, Point)
    )
    window = _window(state, array, picks)
    frame = state.symbols.fresh() if window is None else array.memory.frame
    memory = Memory(array.memory.roots, array.memory.owner, frame, window or ())
    # A column of a Fortran array is typed as one too, and hands that on to what is made from it.
    is_row = len(shape) == 1 and not array.tail and isinstance(picks[0], Point)
    view = Array(
        array.dtype, shape, memory, array.tail, frozenset() if is_row else array.column_major
    )
    return Selection(tuple(picks), view)


def unclamped(length: Affine) -> Affine:
    """`n` for `max(0, n)`: as the stop of a range, or a count of elements, they are the same."""
    symbol = length.symbol
    if symbol and symbol.kind == "max" and symbol.operands[0] == ZERO:
        return symbol.operands[1]
    return length


def _run(state: State, cut: Cut, extent: Affine) -> Run:
    step = cut.step.constant
    if cut == _WHOLE:
        return Run(ZERO, 1, extent)
    if cut == _REVERSED:
        return Run(extent - 1, -1, extent)
    if step == 1:
        start = ZERO if cut.lower is None else _start(state, cut.lower, extent)
        stop = unclamped(extent) if cut.upper is None else _stop(state, cut.upper, extent, start)
        return Run(start, 1, state.larger(ZERO, stop - start))
    bounds = (cut.lower or ZERO, cut.upper or ZERO, extent)
    if step and all(bound.constant is not None for bound in bounds):
        lower, upper = map(constant_of, (cut.lower, cut.upper))
        chosen = range(extent.offset)[lower:upper:step]
        return Run(fixed(chosen.start), step, fixed(len(chosen)))
    if step == -1:
        first = extent - 1 if cut.lower is None else _backwards(state, cut.lower, extent)
        end = fixed(-1) if cut.upper is None else _backwards(state, cut.upper, extent, is_stop=True)
        if first and end:
            return Run(first, -1, state.larger(ZERO, first - end))
    length = state.symbols.built("slice-length", cut, extent, lows=[ZERO], highs=[extent])
    return Run(state.symbols.built("slice-start", cut, extent), step or None, length)


def _start(state: State, lower: Affine, extent: Affine) -> Affine:
    """Never negative. It may lie past the end, where the slice is empty anyway."""
    if state.is_nonnegative(lower):
        return lower
    if state.is_negative(lower):
        return state.larger(ZERO, extent + lower)
    return state.symbols.built("slice-bound", lower, extent, lows=[ZERO], highs=[extent])


def _stop(state: State, upper: Affine, extent: Affine, start: Affine) -> Affine:
    """Never past the end. It may be negative, where the slice is empty anyway."""
    if state.is_nonnegative(upper):
        return state.smaller(upper, extent)
    if state.is_negative(upper):
        return unclamped(extent) + upper
    if state.assuming(upper * -1 - 1).at_most(extent + upper, start):
        return state.smaller(upper, extent)  # as in `x[:n - 2]`, which is empty if it wraps
    return state.symbols.built("slice-bound", upper, extent, lows=[ZERO], highs=[extent])


def _backwards(state: State, bound: Affine, extent: Affine, is_stop: bool = False) -> Affine | None:
    """For a step of -1. It is not clamped on the side where the slice is empty anyway."""
    if state.is_nonnegative(bound):
        return bound if is_stop else state.smaller(bound, extent - 1)
    if state.is_negative(bound):
        return state.larger(fixed(-1), extent + bound) if is_stop else extent + bound
    return None


def _window(state: State, array: Array, picks: Sequence[Pick]) -> tuple[Point | Span, ...] | None:
    """The selection in terms of the array's own frame, if it can be put that way."""
    if any(isinstance(p, NewAxis) or (isinstance(p, Run) and p.step is None) for p in picks):
        return None
    remaining = iter(zip(picks, array.shape, strict=True))
    window: list[Point | Span] = []
    for entry in array.memory.spanning(len(array.shape)):
        pick, extent = next(remaining) if isinstance(entry, Span) else (None, ZERO)
        if isinstance(entry, Span) and isinstance(pick, Run) and pick.step:
            entry = Span(entry.start + pick.start * entry.step, entry.step * pick.step)
        elif isinstance(entry, Span) and isinstance(pick, Point):
            entry = Point(entry.start + _position(state, pick.index, extent) * entry.step)
        window.append(entry)
    return tuple(window)


def _position(state: State, index: Affine, extent: Affine) -> Affine:
    if state.is_nonnegative(index):
        return index
    if state.is_negative(index):
        return extent + index
    return state.symbols.built("position", index, extent)
