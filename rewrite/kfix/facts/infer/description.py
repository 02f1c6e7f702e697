"""Values, and what is known of them, as hashable data that belongs to no analysis.

Symbols are numbered as they are met, so `f(x[i])` has one description on every pass, whatever
symbols stand for `x` and `i`. A `Describer` writes descriptions, and a `Reader` turns them back
into values, in terms of any analysis's symbols.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import fields, is_dataclass, replace
from functools import cache
from typing import Any

from kfix.facts.domain.affine import Affine, Symbol, Symbols
from kfix.facts.domain.dtypes import DType
from kfix.facts.domain.immutable import immutable
from kfix.facts.domain.memory import Memory
from kfix.facts.domain.state import State, Traits
from kfix.facts.domain.values import Closure, Scalar, Tail, Unknown, Value

# A tuple that starts with the type that it describes, or else a thing that stands for itself.
Description = Any
Roots = frozenset[Hashable]

_MOST_PARTS = 4000
_DEEPEST = 100
_LONGEST_HISTORY = 30  # unknown values, each made from the next
_LARGEST_TOKEN = 64


class TooLargeError(Exception):
    """Such as tuples nested in each other without end."""


@immutable
class Knowledge:
    """The part of a state that bears on some symbols."""

    traits: tuple[tuple[Symbol, Traits], ...]
    equal: tuple[tuple[Symbol, Affine], ...]
    assumed: tuple[Affine, ...]
    apart: frozenset[frozenset[Symbol | None]]


@immutable
class Glossary:
    """What the numbers in a description stand for."""

    symbols: tuple[Description, ...]  # oldest first, since the prover goes by age
    unknowns: tuple[Description, ...]  # each refers only to earlier ones


class Describer:
    def __init__(self, given: Sequence[Symbol] = (), with_causes: bool = False) -> None:
        """The reader will have its own symbols for those `given`. Only hints need the causes."""
        self.symbols = list(given)
        self.roots: dict[Roots, int] = {}  # the reader is told what to put in their place
        self.unknowns: dict[Symbol, Unknown] = {}
        self.tail_causes: dict[Symbol, Value] = {}
        self.size = 0
        self._numbers = {symbol: number for number, symbol in enumerate(given)}
        self._given, self._with_causes = len(given), with_causes
        self._definitions: list[Description] = []
        self._histories: list[Description] = []
        self._history_of: dict[int, tuple[Unknown, int]] = {}
        self._depth = self._history_depth = 0

    def describe(self, item: object) -> Description:
        self.size += 1
        kind: type = type(item)
        if (method := _describing(kind)) is None:
            return item
        if self.size > _MOST_PARTS or self._depth > _DEEPEST:
            raise TooLargeError
        self._depth += 1
        description = method(self, item)
        self._depth -= 1
        return description

    def knowledge(self, state: State, since: State | None = None) -> Description:
        """What `state` tells, and `since` did not, of all that has been described."""
        since = since or State(state.symbols)
        equal = [pair for pair in state.equal.items() if since.equal.get(pair[0]) != pair[1]]
        assumed = [fact for fact in state.assumed if fact not in since.assumed]
        traits: list[tuple[Symbol, Traits]] = []
        facts: dict[Hashable, Description] = {}
        parts = [key for key in state.traits if isinstance(key, Symbol) and key.kind == "part"]
        done = 0
        while True:  # a fact brings in its other symbols, and those their own facts
            while done < len(self.symbols):
                symbol = self.symbols[done]
                if done >= self._given:
                    self._define(symbol)
                if (known := state.traits.get(symbol)) and known != since.traits.get(symbol):
                    traits.append(self.describe((symbol, known)))
                for part in (part for part in parts if part.parts[0] is symbol):
                    self._number(part)
                done += 1
            is_in_reach = self.reach()
            found = [
                *(pair for pair in equal if pair not in facts and is_in_reach(pair[0])),
                *(f for f in assumed if f not in facts and any(is_in_reach(s) for s, _ in f.terms)),
            ]
            if not found:
                break
            facts |= {fact: self.describe(fact) for fact in found}
        apart = (p for p in state.apart - since.apart if all(s in self._numbers for s in p))
        return (
            Knowledge,
            (tuple, *traits),
            (tuple, *(facts[pair] for pair in equal if pair in facts)),
            (tuple, *(facts[fact] for fact in assumed if fact in facts)),
            self.describe(frozenset(apart)),
        )

    def glossary(self) -> Glossary:
        """To be asked last, after `knowledge`."""
        own = zip(self.symbols[self._given :], self._definitions, strict=True)
        by_age = sorted(own, key=lambda pair: pair[0].serial)
        return Glossary(tuple(definition for _, definition in by_age), tuple(self._histories))

    def reach(self) -> Callable[[Symbol], bool]:
        """Tells whether a symbol has been met, or can be built from those that have."""
        known: dict[Symbol, bool] = {}

        def is_in_reach(symbol: Symbol) -> bool:
            if symbol in self._numbers or not symbol.is_built:
                return symbol in self._numbers
            if symbol not in known:
                known[symbol] = all(map(is_in_reach, _symbols_in(symbol.parts)))
            return known[symbol]

        return is_in_reach

    def _number(self, symbol: Symbol) -> int:
        number = self._numbers.setdefault(symbol, len(self.symbols))
        if number == len(self.symbols):
            self.symbols.append(symbol)
        return number

    def _define(self, symbol: Symbol) -> None:
        with_causes, self._with_causes = self._with_causes, False
        parts = self.describe(symbol.parts) if symbol.is_built else None
        self._with_causes = with_causes
        rest = (self.describe(symbol.bounds), symbol.magnitude, symbol.parameter is not None)
        self._definitions.append((self._numbers[symbol], symbol.kind, parts, *rest))

    def _symbol(self, symbol: Symbol) -> Description:
        return Symbol, self._number(symbol)

    def _affine(self, value: Affine) -> Description:
        self.size += len(value.terms)
        terms = tuple([(self._number(symbol), factor) for symbol, factor in value.terms])
        return Affine, terms, value.offset, value.label

    def _tuple(self, items: tuple[object, ...]) -> Description:
        return tuple, *map(self.describe, items)

    def _set(self, items: frozenset[object]) -> Description:
        by_age = sorted(items, key=lambda item: getattr(item, "serial", -1))
        described = frozenset(map(self.describe, by_age))
        return items if described == items else (frozenset, described)

    def _record(self, item: Any) -> Description:
        return type(item), *[self.describe(getattr(item, name)) for name in item.__slots__]

    def _traits(self, traits: Traits) -> Description:
        if not (traits.shape_like or traits.dtype_like or traits.aligned_with):
            return traits
        return self._record(replace(traits, dtype_like=_if_small(traits.dtype_like)))

    def _dtype(self, dtype: DType) -> Description:
        if dtype.token is None:
            return dtype
        return DType, dtype.options, self.describe(_if_small(dtype.token))

    def _scalar(self, value: Scalar) -> Description:
        constant: Description = value.constant
        if constant is not None:  # `==` takes 1 for 1.0 and 0.0 for -0.0
            constant = type(constant), constant if isinstance(constant, int) else repr(constant)
        dtype, number = self.describe(value.dtype), self.describe(value.number)
        return Scalar, dtype, number, constant, value.from_numpy

    def _memory(self, memory: Memory) -> Description:
        roots = self.roots.setdefault(memory.roots, len(self.roots))
        return Memory, roots, *map(self.describe, (memory.owner, memory.frame, memory.window))

    def _tail(self, tail: Tail) -> Description:
        if tail.cause:
            self.tail_causes[tail.source] = tail.cause
        cause = self._history(tail.cause) if self._with_causes else None
        return Tail, self.describe(tail.source), tail.axis, cause

    def _unknown(self, value: Unknown) -> Description:
        if id(value) not in self._history_of:
            self.unknowns[value.identity] = value
            container, cause = (value.container, value.cause) if self._with_causes else (None, None)
            self._histories.append(
                (
                    self.describe(value.identity),
                    self.describe(value.view),
                    self.describe(value.as_list),
                    value.instance_of,
                    self._history(value.operands) or (),
                    *map(self._history, (container, cause, value.copy_of)),
                )
            )
            self._history_of[id(value)] = value, len(self._histories) - 1
        return Unknown, self._history_of[id(value)][1]

    def _history(self, origin: object) -> Description:
        """What a value was made from. To leave that out is to say less."""
        if not origin or self._history_depth >= _LONGEST_HISTORY:
            return None
        self._history_depth += 1
        description = self.describe(origin)
        self._history_depth -= 1
        return description

    def _closure(self, closure: Closure) -> Description:
        return Closure(closure.node, None)  # it can be followed only in the frame that made it


_METHODS: dict[type, Callable[[Describer, Any], Description]] = {
    Symbol: Describer._symbol,
    Affine: Describer._affine,
    tuple: Describer._tuple,
    frozenset: Describer._set,
    Traits: Describer._traits,
    DType: Describer._dtype,
    Scalar: Describer._scalar,
    Memory: Describer._memory,
    Tail: Describer._tail,
    Unknown: Describer._unknown,
    Closure: Describer._closure,
}


@cache
def _describing(kind: type) -> Callable[[Describer, Any], Description] | None:
    is_value = is_dataclass(kind) and hasattr(kind, "__slots__")  # as `immutable` makes them
    return _METHODS.get(kind, Describer._record if is_value else None)


def _symbols_in(parts: Iterable[object]) -> Iterator[Symbol]:
    for part in parts:
        if isinstance(part, Symbol):
            yield part
        elif isinstance(part, Tail):
            yield part.source
        elif isinstance(part, tuple):
            yield from _symbols_in(part)
        elif is_dataclass(part):
            yield from _symbols_in(getattr(part, field.name) for field in fields(part))


def _if_small(token: Hashable) -> Hashable:
    """The token of a computed dtype spells out the whole computation."""
    parts = [token]
    for part in parts:
        if len(parts) > _LARGEST_TOKEN:
            return None
        parts += part if isinstance(part, tuple) else ()
    return token


class Reader:
    def __init__(
        self,
        glossary: Glossary,
        symbols: Symbols,
        roots: Sequence[Roots],
        original: Describer | None = None,
    ) -> None:
        """`original` described the given symbols, and has the causes that it left out."""
        self._roots, self._original = roots, original or Describer()
        self.symbols = dict(enumerate(self._original.symbols))
        for number, kind, parts, bounds, magnitude, is_parameter in glossary.symbols:
            if parts is None:
                symbol = symbols.fresh()
                symbol.kind, symbol.magnitude = kind, magnitude
                symbol.parameter = str(number) if is_parameter else None
            else:
                symbol = symbols.built(kind, *self.read(parts)).terms[0][0]
            self.symbols[number] = symbol
            symbol.bounds = symbol.bounds or self.read(bounds)
        self._unknowns: list[Unknown] = []
        for history in glossary.unknowns:
            identity, view, as_list, kind, *origins = (part and self.read(part) for part in history)
            known = self._original.unknowns.get(identity)
            unknown = known or Unknown(identity, view, *origins)
            self._unknowns.append(replace(unknown, view=view, as_list=as_list, instance_of=kind))

    def read(self, description: Description) -> Any:
        if type(description) is not tuple:
            return description
        kind, *parts = description
        if kind is Symbol:
            return self.symbols[parts[0]]
        if kind is Affine:
            terms = [(self.symbols[number], factor) for number, factor in parts[0]]
            return Affine(tuple(sorted(terms, key=lambda term: term[0].serial)), *parts[1:])
        if kind is Unknown:
            return self._unknowns[parts[0]]
        if kind is frozenset:
            return frozenset(map(self.read, parts[0]))
        parts = list(map(self.read, parts))
        if kind is Memory:
            parts[0] = self._roots[parts[0]]
        elif kind is Tail:
            parts[2] = parts[2] or self._original.tail_causes.get(parts[0])
        return tuple(parts) if kind is tuple else kind(*parts)
