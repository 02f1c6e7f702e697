"""Whether two accesses touch one element, on iterations that are related in a given way."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from itertools import product

from kfix.facts.domain.affine import ONE, ZERO, Affine, Symbol
from kfix.facts.domain.indexing import unclamped
from kfix.facts.domain.memory import Memory, Point, Span
from kfix.facts.domain.state import State
from kfix.facts.domain.values import Array, Items, Scalar, ShapeOf, Unknown, Value
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.loops.accesses import Access, Footprint, Loop, accesses_of
from kfix.facts.loops.constraints import Case, System

_COMPUTED = ("product", "quotient", "min", "max", "position", "slice-bound")


class Direction(IntEnum):
    """The sink's iteration of a loop, seen from the source's."""

    EARLIER = -1
    SAME = 0
    LATER = 1


Directions = tuple[Direction, ...]  # outermost loop first; the loops left out may be in any


@dataclass(frozen=True)
class Dependence:
    """`sink` may touch an element after `source` has, and at least one of them writes it."""

    source: Access
    sink: Access
    directions: Directions

    @property
    def memories(self) -> tuple[Memory, Memory]:
        """One that is written, and the other."""
        first, second = self.source.memory, self.sink.memory
        return (first, second) if self.source.is_write else (second, first)


class Settled:
    """The integers and arrays that stay as they are while a statement runs."""

    def __init__(self, facts: KernelFacts, statement: ast.stmt) -> None:
        self.state = state = facts.state(statement)
        self._symbols = {s for value in state.variables.values() for s in _held(state, value)}
        if iterations := facts.iterations(statement):
            bounds = (iterations.start, iterations.stop, iterations.step)
            self._symbols.update(_symbols_in(filter(None, bounds)))

    def __contains__(self, symbol: Symbol) -> bool:
        if symbol.kind == "extent" and symbol.parts[0] in self._symbols:
            return True
        return symbol in self._symbols or (
            symbol.kind in _COMPUTED and all(map(self._holds, symbol.operands))
        )

    def has_one_frame(self, a: Memory, b: Memory) -> bool:
        """Whether the two can meet only where their indices are equal, on any iterations."""
        return a.frame in self._symbols and self.state.are_aligned(a, b)

    def keeps_apart(self, a: Memory, b: Memory, unequal: Sequence[tuple[Symbol, Symbol]]) -> bool:
        """The usual cases, with no system to solve: `m[0]` and `m[1]`, or `a[i]` and `a[i]`.

        Each pair in `unequal` is a counter of either access; the two are known to differ.
        """
        if not self.has_one_frame(a, b):
            return False
        for one, other in zip(a.window, b.window, strict=False):
            if isinstance(one, Point) and isinstance(other, Point):
                x, y = one.index, other.index
                if x.terms == y.terms and x.offset != y.offset and self._holds(x):
                    return True
                for first, second in unequal:
                    if factor := x.coefficient(first):
                        rest = x - first.value * factor
                        if rest == y - second.value * factor and self._holds(rest):
                            return True
        return False

    def _holds(self, number: Affine) -> bool:
        return all(symbol in self for symbol, _ in number.terms)


def _held(state: State, value: Value) -> Iterator[Symbol]:
    match value := state.refined(value):
        case Scalar(number=Affine() as number):
            yield from _symbols_in([number])
        case (Array() as array) | ShapeOf(array=array) | Unknown(view=Array() as array):
            yield from _symbols_in([*array.shape, *_starts(array.memory)])
            yield from filter(None, (array.memory.frame, array.tail and array.tail.source))
        case Unknown(identity=identity):
            yield identity
        case Items(values=items):
            yield from (symbol for item in items for symbol in _held(state, item))


def _starts(memory: Memory) -> list[Affine]:
    return [entry.index if isinstance(entry, Point) else entry.start for entry in memory.window]


def _symbols_in(numbers: Iterable[Affine]) -> Iterator[Symbol]:
    for number in numbers:
        for symbol, _ in number.terms:
            yield symbol
            yield from _symbols_in(symbol.operands)


class _Instance:
    """One execution of an access. It has its own unknown for each symbol that is not settled."""

    def __init__(self, meeting: _Meeting, footprint: Footprint) -> None:
        self._meeting, self._system, self._footprint = meeting, meeting.system, footprint
        self._own: dict[Symbol, Affine] = {}
        self._offsets: list[Affine] = []  # along each span of the window
        self.indices = list(self._element())

    def __call__(self, number: Affine) -> Affine:
        return number.mapped(self._unknown)

    def add_guards(self) -> None:
        self._system.nonnegative.extend([self(guard) for guard in self._footprint.guards])

    def iteration(self, root: ast.stmt, counter: Symbol | None) -> Affine | None:
        """That of the outermost loop, or of the one that Numba makes of array code."""
        if isinstance(root, ast.For):
            return self(counter.value) if counter and self._footprint.loops else None
        span = next(e for e in self._footprint.memory.spanning(1) if isinstance(e, Span))
        return self._offsets[0] if span.step == 1 else None

    def _element(self) -> Iterator[Affine]:
        lengths = list(self._footprint.shape)
        for entry in self._footprint.memory.spanning(max(1, len(lengths))):
            if isinstance(entry, Point):
                yield self(entry.index)
                continue
            self._offsets.append(offset := self._system.unknown())
            self._system.nonnegative.append(offset)
            if lengths:
                self._system.nonnegative.append(self(unclamped(lengths.pop(0))) - 1 - offset)
            yield self(entry.start) + offset * entry.step

    def _unknown(self, symbol: Symbol) -> Affine:
        meeting = self._meeting
        known = meeting.shared if meeting.is_shared(symbol) else self._own
        if symbol not in known:
            is_product = symbol.kind == "product"
            known[symbol] = self._product(symbol) if is_product else self._system.unknown()
            self._define(symbol, known[symbol])
            self._system.nonnegative.extend([self(bound) for bound in symbol.bounds])
        return known[symbol]

    def _product(self, symbol: Symbol) -> Affine:
        system, (a, b) = self._system, map(self, symbol.operands)
        for operand, stride in zip(symbol.operands, (a, b), strict=True):
            if stride.terms and all(self._meeting.is_shared(s) for s, _ in operand.terms):
                system.strides.append(stride)
        result = system.product(a, b)
        if not symbol.bounds:  # the signs were not known where it was computed
            signs = [Case((a * -1 - 1,)), Case((b * -1 - 1,)), Case((a, b, result))]
            system.alternatives.append(signs)
        return result

    def _define(self, symbol: Symbol, unknown: Affine) -> None:
        if symbol.kind not in ("position", "min", "max"):
            return
        cases: list[Case] = []
        self._system.alternatives.append(cases)  # before those of its operands
        a, b = map(self, symbol.operands)
        if symbol.kind == "position":  # a negative index wraps
            options = [(a, a), (a * -1 - 1, a + b)]
        else:
            lead = b - a if symbol.kind == "min" else a - b
            options = [(lead, a), (lead * -1 - 1, b)]
        cases += [Case((condition,), unknown.symbol, value) for condition, value in options]


class _Meeting:
    """The constraints under which two accesses touch one element."""

    def __init__(
        self, settled: Settled, a: Footprint, b: Footprint, alike: Iterable[Symbol] = ()
    ) -> None:
        """The symbols in `alike` have one value for both, though they are not settled."""
        self.system, self._settled, self._alike = System(), settled, set(alike)
        self.shared: dict[Symbol, Affine] = {}
        self.first, self.second = first, second = _Instance(self, a), _Instance(self, b)
        if settled.has_one_frame(a.memory, b.memory):
            pairs = zip(first.indices, second.indices, strict=False)
            self.system.zeros += [one - other for one, other in pairs]

    def is_shared(self, symbol: Symbol) -> bool:
        return symbol in self._alike or symbol in self._settled

    def differ(self, a: Affine, b: Affine) -> None:
        self.system.alternatives.insert(0, [Case((a - b - 1,)), Case((b - a - 1,))])

    def is_possible(self) -> bool:
        if not self.system.zeros:
            return True
        self.first.add_guards()
        self.second.add_guards()
        return self.system.may_be_satisfied()


class DependenceTest:
    """For the accesses of one nest. As in the promise, subscripts are taken to be in bounds."""

    def __init__(self, facts: KernelFacts, root: Loop) -> None:
        self._facts, self._root = facts, root
        self._settled: dict[Loop, Settled] = {}
        self._answers: dict[tuple[Footprint, Footprint, Directions], bool] = {}

    def may_meet(self, source: Access, sink: Access, directions: Directions) -> bool:
        """`a[i]` meets `a[i - 1]` on a later iteration, but not `a[i + n]` within `range(n)`."""
        key = source.footprint, sink.footprint, directions
        if key not in self._answers:
            self._answers[key] = self._may_meet(source.loops_shared_with(sink), *key)
        return self._answers[key]

    def may_touch(self, access: Access, invariant: Memory) -> bool:
        """On any iteration: `a[i, j]` never touches `a[i, n]` within `for j in range(n)`.

        Guards do not count, since a copy of `invariant` may be kept where they do not hold.
        """
        settled = self._settled_in(self._root)
        if not settled.state.may_overlap(access.memory, invariant):
            return False
        kept = Footprint(invariant, guards=settled.state.assumed)
        other = replace(access.footprint, guards=())
        return _Meeting(settled, kept, other, _symbols_in(_starts(invariant))).is_possible()

    def _may_meet(
        self, loops: Sequence[Loop], source: Footprint, sink: Footprint, directions: Directions
    ) -> bool:
        same = next((n for n, direction in enumerate(directions) if direction), len(directions))
        settled = self._settled_in(loops[min(same, len(loops) - 1)])
        if not settled.has_one_frame(source.memory, sink.memory):
            return True
        counters = [counter_of(self._facts, loop) for loop in loops]
        unequal = [(c, c) for c, way in zip(counters, directions, strict=False) if c and way]
        if settled.keeps_apart(source.memory, sink.memory, unequal):
            return False
        meeting = _Meeting(settled, source, sink, filter(None, counters[:same]))
        for instance, footprint in ((meeting.first, source), (meeting.second, sink)):
            for loop in footprint.loops:
                self._add_step(meeting.system, instance, loop)
        for level in range(same, len(directions)):
            if counter := counters[level]:
                self._relate(meeting, loops[level], counter, directions[level], level == same)
        return meeting.is_possible()

    def _add_step(self, system: System, instance: _Instance, loop: Loop) -> None:
        """In `range(0, n, 2)` the counter is even."""
        iterations, counter = self._facts.iterations(loop), counter_of(self._facts, loop)
        if counter and iterations and iterations.start and iterations.step:
            if abs(step := iterations.step.constant or 0) > 1:
                travelled = instance(counter.value - iterations.start)
                system.zeros.append(travelled - system.unknown() * step)

    def _relate(
        self, meeting: _Meeting, loop: Loop, counter: Symbol, direction: Direction, is_one_run: bool
    ) -> None:
        """Within one run of a loop, two iterations are at least a step apart."""
        iterations, state = self._facts.iterations(loop), self._facts.state(loop)
        gap = meeting.second(counter.value) - meeting.first(counter.value)
        step = iterations.step if iterations else None
        sign = state.is_positive(step) - state.is_negative(step) if step else 0
        if direction is Direction.SAME:
            meeting.system.zeros.append(gap)
        elif step and sign:
            least = meeting.first(step * sign) if is_one_run else ONE
            meeting.system.nonnegative.append(gap * (sign * direction) - least)
        else:
            meeting.differ(gap, ZERO)

    def _settled_in(self, loop: Loop) -> Settled:
        if loop not in self._settled:
            self._settled[loop] = Settled(self._facts, loop)
        return self._settled[loop]


def counter_of(facts: KernelFacts, loop: ast.stmt) -> Symbol | None:
    """The variable of a loop over a range."""
    if not (isinstance(loop, ast.For) and facts.iterations(loop)):
        return None
    value = facts.value(loop.target)
    return value.number.symbol if isinstance(value, Scalar) and value.number else None


def dependences_if_fused(
    facts: KernelFacts, first: ast.stmt, second: ast.stmt
) -> Iterator[Dependence]:
    """Those that one loop in the place of two would carry: `a[i] = ...`, then `... = a[i + 1]`.

    A statement on whole arrays counts as a loop over their first axis. Of accesses that are
    alike, one stands for all.
    """
    state, settled = facts.state(second), Settled(facts, first)
    one, other = (counter_of(facts, loop) for loop in (first, second))
    unequal = [(one, other)] if one and other else []

    def may_meet(a: Footprint, b: Footprint) -> bool:
        if settled.keeps_apart(a.memory, b.memory, unequal):
            return False
        meeting = _Meeting(settled, a, b)
        mine, theirs = meeting.first.iteration(first, one), meeting.second.iteration(second, other)
        if mine and theirs:
            meeting.differ(mine, theirs)
        return meeting.is_possible()

    for source, sink in product(_distinct(facts, first), _distinct(facts, second)):
        if (source.is_write or sink.is_write) and state.may_overlap(source.memory, sink.memory):
            if may_meet(source.footprint, sink.footprint):
                yield Dependence(source, sink, ())


def _distinct(facts: KernelFacts, root: ast.stmt) -> list[Access]:
    return list({(a.footprint, a.is_write): a for a in accesses_of(facts, root)}.values())
