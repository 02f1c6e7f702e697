"""What a call does, for every call whose arguments have the same description.

A body is interpreted from that description alone, among symbols of its own, so its summary can
hold nothing that is true of only one of those calls.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from kfix import limits
from kfix.facts.domain.affine import Symbol, Symbols
from kfix.facts.domain.argument_type import ANY_TYPE, ArgumentType
from kfix.facts.domain.immutable import immutable
from kfix.facts.domain.machine import Machine
from kfix.facts.domain.memory import ANY_MEMORY, COSTLY, Effects, Memory
from kfix.facts.domain.state import State, Traits
from kfix.facts.domain.values import Array, Items, Value
from kfix.facts.infer.description import Describer, Description, Glossary, Knowledge, Reader, Roots
from kfix.facts.infer.interpret import RESULT
from kfix.facts.infer.ranges import at_worst_iteration

_PARTS_IN_STEP = 16
_MOST_WINDOWS = 64


@immutable
class Entry:
    """All that a callee is told at a call."""

    arguments: Description
    knowledge: Description
    sized: Description
    glossary: Glossary
    roots: tuple[Roots, ...]
    on_cuda: bool


@dataclass(frozen=True)
class Summary:
    result: Description
    side_effects: Description  # effects, last loads, sizes read, and lengths expected to fit
    knowledge: Description  # what holds once the call has returned
    glossary: Glossary
    roots: tuple[Roots, ...]
    parameter_types: Mapping[int, ArgumentType]  # by the number of the argument's symbol
    size: int


@immutable
class _Passed:
    """The allocations that just these of the arguments' arrays may come from."""

    arrays: frozenset[int]


@immutable
class _Allocated:
    """The callee's own allocations that just these of the result's arrays may come from."""

    arrays: frozenset[int]


class CallSite:
    """One call, as its caller sees it."""

    def __init__(self, machine: Machine, arguments: Mapping[str, Value]) -> None:
        self._machine, self._arguments = machine, arguments
        describer = self._describer = Describer()
        described = describer.describe(tuple(arguments.items()))
        knowledge = describer.knowledge(machine.state)
        sized = describer.describe(frozenset(machine.sized.intersection(describer.symbols)))
        names = {root: _Passed(arrays) for root, arrays in _holders(describer.roots).items()}
        self._passed: dict[Hashable, set[Hashable]] = defaultdict(set)
        for root, name in names.items():
            self._passed[name].add(root)
        roots = tuple(frozenset(names.get(r, r) for r in own) for own in describer.roots)
        glossary = describer.glossary()
        self.entry = Entry(described, knowledge, sized, glossary, roots, machine.on_cuda)
        limits.spend(describer.size // _PARTS_IN_STEP)

    def apply(self, summary: Summary, chain: Hashable) -> Value | None:
        """The result, if the call returns. `chain` names the arrays that it allocates."""
        limits.spend(summary.size // _PARTS_IN_STEP)
        machine = self._machine
        roots = [frozenset(self._own_roots(roots, chain)) for roots in summary.roots]
        reader = Reader(summary.glossary, machine.state.symbols, roots, self._describer)
        result: Value | None = reader.read(summary.result)
        effects, loaded, sized, gaps = reader.read(summary.side_effects)
        for gap, exact in gaps:
            machine.expect(gap, exact)
        machine.state = _knowing(machine.state, reader.read(summary.knowledge))
        machine.effects |= effects
        machine.lists.are_lost |= ANY_MEMORY in effects.writes
        machine.loaded = dict(loaded)
        machine.sized |= sized
        for number, learnt in summary.parameter_types.items() if machine.always_typed else ():
            name = reader.symbols[number].parameter or ""
            machine.parameter_types[name] = machine.parameter_types.get(name, ANY_TYPE) & learnt
        new = {own for own, named in zip(roots, summary.roots, strict=True) if _is_new(named)}
        for made in (memory for memory in _memories([result]) if memory.roots in new):
            for given in _memories(self._arguments.values()):
                if made.roots & given.roots:  # as in `x = step(x)`, from an earlier iteration
                    machine.state = machine.state.separating(made, given)
        return result

    def _own_roots(self, roots: Roots, chain: Hashable) -> Iterator[Hashable]:
        for root in roots:
            if isinstance(root, _Allocated):
                yield chain, root
            else:
                yield from self._passed.get(root, [root])


class Activation:
    """One run of a callee's body: interpret it on `machine`, and then ask for the summary."""

    def __init__(self, entry: Entry) -> None:
        symbols = Symbols()
        reader = Reader(entry.glossary, symbols, entry.roots)
        self._given: list[Symbol] = [symbol for _, symbol in sorted(reader.symbols.items())]
        known: Knowledge = reader.read(entry.knowledge)
        variables, traits = dict(reader.read(entry.arguments)), dict[Hashable, Traits](known.traits)
        self._start = State(
            symbols, variables, traits, dict(known.equal), known.assumed, known.apart
        )
        self.machine = Machine(self._start, entry.on_cuda)
        self._sized = reader.read(entry.sized)

    def start(self) -> None:
        """Before each run."""
        self.machine.start(self._start)
        self.machine.effects, self.machine.sized = COSTLY, set(self._sized)

    def summary(self, end: State | None, effects: Effects) -> Summary:
        machine, describer = self.machine, Describer(self._given, with_causes=True)
        is_in_reach = describer.reach()
        gaps = dict.fromkeys(
            (e.state.simplified(e.gap if e.exact else at_worst_iteration(e.gap)), e.exact)
            for e in machine.expectations
        )
        askable = tuple(gap for gap in gaps if all(is_in_reach(s) for s, _ in gap[0].terms))
        returned = end.get(RESULT) if end else None
        result = describer.describe(returned and machine.lists.handed_over(returned))
        names = {
            root: _Allocated(arrays)
            for root, arrays in _holders(describer.roots).items()
            if isinstance(root, tuple)
        }
        effects = replace(effects, reads=_few(effects.reads), writes=_few(effects.writes))
        sized = frozenset(machine.sized.intersection(describer.symbols))
        loaded = tuple(machine.loaded.items())[-_MOST_WINDOWS:]
        rest = describer.describe((effects, loaded, sized, askable))
        knowledge = describer.knowledge(end or self._start, self._start)
        unseen = _Allocated(frozenset())
        roots = tuple(
            frozenset(names.get(r, unseen) if isinstance(r, tuple) else r for r in own)
            for own in describer.roots
        )
        types = {int(number): learnt for number, learnt in machine.parameter_types.items()}
        return Summary(result, rest, knowledge, describer.glossary(), roots, types, describer.size)


def _holders(arrays: Iterable[Roots]) -> dict[Hashable, frozenset[int]]:
    """For each allocation, which of the arrays may come from it. Nothing else tells them apart."""
    found: dict[Hashable, frozenset[int]] = defaultdict(frozenset)
    for number, roots in enumerate(arrays):
        for root in roots:
            if isinstance(root, (tuple, _Passed)):
                found[root] |= {number}
    return found


def _is_new(roots: Roots) -> bool:
    return all(isinstance(root, _Allocated) for root in roots)


def _memories(values: Iterable[Value | None]) -> Iterator[Memory]:
    for value in values:
        if isinstance(value, Array):
            yield value.memory
        elif isinstance(value, Items):
            yield from _memories(value.values)


def _few(windows: frozenset[Memory]) -> frozenset[Memory]:
    """Calls that branch would double them at each level, so many become whole arrays."""
    if len(windows) <= _MOST_WINDOWS:
        return windows
    return frozenset(Memory(memory.roots, memory.owner) for memory in windows)


def _knowing(state: State, knowledge: Knowledge) -> State:
    for symbol, traits in knowledge.traits:
        state = state.relating(symbol, traits)
    for symbol, value in knowledge.equal:
        state = state.equating(symbol.value, value)
    for fact in knowledge.assumed:
        state = state.assuming(fact)
    return replace(state, apart=state.apart | knowledge.apart) if knowledge.apart else state
