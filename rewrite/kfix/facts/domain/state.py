"""Everything that is known at one point of a kernel."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import field, replace
from functools import reduce

from kfix.facts.domain import dtypes
from kfix.facts.domain.affine import ONE, ZERO, Affine, Symbol, Symbols, proves_nonnegative
from kfix.facts.domain.argument_type import ANY_TYPE, ArgumentType
from kfix.facts.domain.dtypes import DType
from kfix.facts.domain.immutable import immutable
from kfix.facts.domain.memory import ANY_MEMORY, ANYWHERE, ARGUMENTS, Memory
from kfix.facts.domain.paths import Path, Quantity
from kfix.facts.domain.values import Array, Items, Scalar, ShapeOf, Tail, TypeOf, Unknown, Value


@immutable
class Traits:
    """What has been learnt about a value that was unknown: its type, and its ties to others."""

    type: ArgumentType = ANY_TYPE
    shape_like: Symbol | None = None
    dtype_like: Hashable | None = None
    aligned_with: frozenset[Symbol] = frozenset()  # arrays that are this very view, or apart

    def __and__(self, other: Traits) -> Traits:
        return Traits(
            self.type & other.type,
            self.shape_like or other.shape_like,
            self.dtype_like or other.dtype_like,
            self.aligned_with | other.aligned_with,
        )


NO_TRAITS = Traits()


@immutable
class State:
    symbols: Symbols
    variables: Mapping[str, Value] = field(default_factory=dict)
    traits: Mapping[Hashable, Traits] = field(default_factory=dict)
    equal: Mapping[Symbol, Affine] = field(default_factory=dict)
    assumed: tuple[Affine, ...] = ()  # each is >= 0
    apart: frozenset[frozenset[Symbol | None]] = frozenset()  # owners that share no memory

    def bound(self, name: str, value: Value) -> State:
        variables = {**self.variables, name: value}
        return State(self.symbols, variables, self.traits, self.equal, self.assumed, self.apart)

    def with_parameter(self, name: str) -> State:
        identity = self.symbols.fresh()
        identity.parameter = name
        return self.bound(name, Unknown(identity))

    def identity_of(self, path: Path) -> Symbol:
        """Of an argument or a part of one, in a state on entry."""
        value = self.variables[path.parameter]
        assert isinstance(value, Unknown)
        return reduce(self.part, path.steps, value.identity)

    def part(self, whole: Symbol, step: int | str) -> Symbol:
        return self.symbols.built("part", whole, step).terms[0][0]

    def quantity(self, quantity: Quantity) -> Affine:
        """In a state on entry."""
        identity = self.identity_of(quantity.path)
        return identity.value if quantity.axis is None else self.extent(identity, quantity.axis)

    def unknown(self, cause: Value | None = None) -> Unknown:
        return Unknown(self.symbols.fresh(), cause=cause)

    def scalar(self, dtype: DType, from_numpy: bool = False) -> Scalar:
        """A scalar of which only the type is known."""
        if not dtype.options & dtypes.INTEGERS:
            return Scalar(dtype, from_numpy=from_numpy)
        symbol = self.symbols.fresh(ZERO if dtype.within(dtypes.UNSIGNED) else None)
        symbol.magnitude = dtypes.magnitude(dtype.options)
        return Scalar(dtype, symbol.value, from_numpy=from_numpy)

    def new_memory(self, root: Hashable) -> Memory:
        identity = self.symbols.fresh()
        return Memory(frozenset({root}), identity, identity)

    # Types

    def type_of(self, identity: Hashable) -> ArgumentType:
        return self.traits.get(identity, NO_TRAITS).type

    def learning(self, identity: Hashable, learnt: ArgumentType) -> State:
        known = self.type_of(identity)
        return self if known & learnt == known else self.relating(identity, Traits(learnt))

    def relating(self, identity: Hashable, traits: Traits) -> State:
        known = self.traits.get(identity, NO_TRAITS)
        if (both := known & traits) == known:
            return self
        learnt = {**self.traits, identity: both}
        return State(self.symbols, self.variables, learnt, self.equal, self.assumed, self.apart)

    def get(self, name: str) -> Value | None:
        value = self.variables.get(name)
        return None if value is None else self.refined(value)

    def refined(self, value: Value) -> Value:
        """`value` in the light of what has been learnt since it was made."""
        match value:
            case Scalar():
                dtype = self.dtype(value.dtype)
                number = value.number and self.simplified(value.number)
                unchanged = dtype is value.dtype and number is value.number
                if unchanged:
                    return value
                return Scalar(dtype, number, value.constant, value.from_numpy)
            case Unknown():
                return self._refined_unknown(value)
            case Array():
                return self.array(value)
            case Items():
                return replace(value, values=tuple(map(self.refined, value.values)))
            case ShapeOf():
                return ShapeOf(self.array(value.array))
            case TypeOf():
                return TypeOf(self.dtype(value.dtype))
        return value

    def _refined_unknown(self, value: Unknown) -> Value:
        identity = value.identity
        if value.view:
            view = self.array(value.view)
            if view.shape or view.tail:
                return view if view.shape else replace(value, view=view)
            return Scalar(view.dtype, self.simplified(identity.value), from_numpy=True)
        known = self.type_of(identity)
        if known.is_scalar:
            return self.refined(Scalar(DType(dtypes.ALL, identity), identity.value))
        return self.as_array(value) if known.is_array else value

    def held_number(self, value: Value | None) -> Scalar | None:
        """The type of what `value` is or holds, if it is a real number or else a 0-d array."""
        if not isinstance(value, Unknown) or value.view:
            return None
        known = self.type_of(value.identity)
        if not (known.has_no_axes and known.options <= dtypes.REAL):
            return None
        return Scalar(self.dtype(DType(dtypes.ALL, value.identity)))

    def as_array(self, value: Unknown) -> Array:
        """What `value` is if it is an array."""
        if value.view:
            return self.array(value.view)
        identity = value.identity
        passed = identity.parameter is not None
        memory = Memory(frozenset({ARGUMENTS}), identity, identity) if passed else ANY_MEMORY
        dtype = DType(dtypes.ALL, identity)
        return self.array(Array(dtype, (), memory, Tail(identity, 0), frozenset({identity})))

    def array(self, value: Array) -> Array:
        shape, tail = value.shape, value.tail
        if not (tail or value.column_major) and self.dtype(value.dtype) == value.dtype:
            if all(self.simplified(extent) is extent for extent in shape):
                return value
        if tail:
            source = self.shape_source(tail.source)
            known = self.type_of(source)
            learnt = range(tail.axis, known.min_rank)
            shape += tuple([self.extent(source, axis) for axis in learnt])
            tail = (
                None if known.rank_is_exact else Tail(source, tail.axis + len(learnt), tail.cause)
            )
        order = value.column_major
        for why in order:
            known = self.type_of(why)
            if known.is_row_major or (known.rank_is_exact and known.min_rank == 1):
                order -= {why}
        shape = tuple(map(self.simplified, shape))
        return Array(self.dtype(value.dtype), shape, value.memory, tail, order)

    def shape_source(self, identity: Symbol) -> Symbol:
        while like := self.traits.get(identity, NO_TRAITS).shape_like:
            identity = like
        return identity

    def extent(self, identity: Symbol, axis: int) -> Affine:
        return self.symbols.built("extent", identity, axis, lows=[ZERO])

    def dtype(self, dtype: DType) -> DType:
        while (traits := self.traits.get(dtype.token)) is not None:
            options = (dtype.options & traits.type.options) or dtype.options
            if traits.dtype_like or options != dtype.options:
                dtype = DType(options, traits.dtype_like or dtype.token)
            if not traits.dtype_like:
                break
        return dtype

    # Integers

    def simplified(self, value: Affine) -> Affine:
        for symbol, _ in value.terms if self.equal else ():
            if symbol in self.equal or (symbol.kind in ("min", "max") and self._is_dated(symbol)):
                return value.mapped(self._simplified_symbol)
        return value

    def _is_dated(self, symbol: Symbol) -> bool:
        return any(self.simplified(part) is not part for part in symbol.operands)

    def _simplified_symbol(self, symbol: Symbol) -> Affine:
        if symbol in self.equal:
            return self.simplified(self.equal[symbol])
        if symbol.kind in ("min", "max"):
            parts = [self.simplified(part) for part in symbol.operands]
            if parts != symbol.operands:
                # The prover simplifies too, so it is given nothing to start on.
                plain = replace(self, equal={})
                return (plain.smaller if symbol.kind == "min" else plain.larger)(*parts)
        return symbol.value

    def at_most(self, a: Affine, b: Affine) -> bool:
        if a.terms == b.terms:
            return a.offset <= b.offset
        return proves_nonnegative(b - a, self.assumed, self.simplified)

    def is_nonnegative(self, value: Affine) -> bool:
        return self.at_most(ZERO, value)

    def is_positive(self, value: Affine) -> bool:
        return self.at_most(ONE, value)

    def is_negative(self, value: Affine) -> bool:
        return self.at_most(value + 1, ZERO)

    def are_equal(self, a: Affine, b: Affine) -> bool:
        return a == b or (self.at_most(a, b) and self.at_most(b, a))

    def smaller(self, a: Affine, b: Affine) -> Affine:
        if self.at_most(a, b):
            return a
        return b if self.at_most(b, a) else self.symbols.built("min", a, b, highs=(a, b))

    def larger(self, a: Affine, b: Affine) -> Affine:
        if self.at_most(b, a):
            return a
        if self.at_most(a, b):
            return b
        parts = (a, b) if b.terms else (b, a)  # `max(n, 0)` is `max(0, n)`
        return self.symbols.built("max", *parts, lows=parts)

    def assuming(self, nonnegative: Affine) -> State:
        fact = self.simplified(nonnegative)
        if not fact.terms or fact in self.assumed:
            return self
        state = replace(self, assumed=(*self.assumed, fact))
        for symbol, factor in fact.terms:
            if symbol.kind == ("min" if factor > 0 else "max"):  # so it holds for each operand
                for operand in symbol.operands:
                    state = state.assuming(fact + (operand - symbol.value) * factor)
        return state

    def equating(self, a: Affine, b: Affine) -> State:
        gap = self.simplified(a - b)
        if not gap.terms:
            return self
        symbol, factor = gap.terms[-1]  # the newest, so that no symbol is defined by itself
        if abs(factor) != 1:
            return self.assuming(gap).assuming(gap * -1)
        state = replace(self, equal={**self.equal, symbol: symbol.value - gap * factor}, assumed=())
        for fact in (*self.assumed, *symbol.bounds):
            state = state.assuming(fact)
        return state

    # Memory

    def may_overlap(self, a: Memory, b: Memory) -> bool:
        if ANYWHERE not in a.roots | b.roots and a.roots.isdisjoint(b.roots):
            return False
        return a.owner is b.owner or frozenset({a.owner, b.owner}) not in self.apart

    def are_aligned(self, a: Memory, b: Memory) -> bool:
        """Whether two windows can meet only where their indices are equal."""
        if a.frame is None or b.frame is None:
            return False
        return a.frame is b.frame or b.frame in self.traits.get(a.frame, NO_TRAITS).aligned_with

    def aligning(self, a: Memory, b: Memory) -> State:
        if a.frame is None or b.frame is None:
            return self
        state = self.relating(a.frame, Traits(aligned_with=frozenset({b.frame})))
        return state.relating(b.frame, Traits(aligned_with=frozenset({a.frame})))

    def separating(self, a: Memory, b: Memory) -> State:
        if a.owner is None or b.owner is None or a.owner is b.owner:
            return self
        return replace(self, apart=self.apart | {frozenset({a.owner, b.owner})})
