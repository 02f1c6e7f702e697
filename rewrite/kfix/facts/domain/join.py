"""What is still known where two paths through a kernel meet."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterable
from dataclasses import replace
from functools import reduce
from itertools import combinations

from kfix.facts.domain import dtypes
from kfix.facts.domain.affine import ZERO, Affine, Symbol
from kfix.facts.domain.item_types import either_list
from kfix.facts.domain.magnitude import magnitude
from kfix.facts.domain.memory import Memory
from kfix.facts.domain.state import State
from kfix.facts.domain.values import Array, Items, Scalar, Tail, Unknown, Value


def joined(states: Iterable[State | None]) -> State | None:
    live = [state for state in states if state is not None]
    return reduce(lambda a, b: Join(a, b).state(), live) if live else None


class Join:
    """Values that differ get a new symbol; those that differ in the same way share it.

    At a loop head, `own` holds the symbols that earlier joins made for it. They are kept where
    they still fit, so that the loop's state settles.
    """

    def __init__(self, first: State, second: State, own: set[Symbol] | None = None) -> None:
        self._first, self._second = first, second
        self._own = set() if own is None else own
        self._made: dict[Hashable, Symbol] = {}
        self._is_loop_head = False

    def state(self) -> State:
        first, second = self._first, self._second
        shared = State(
            first.symbols,
            {},
            {key: t for key, t in first.traits.items() if second.traits.get(key) == t},
            {key: v for key, v in first.equal.items() if second.equal.get(key) == v},
            tuple(fact for fact in first.assumed if fact in second.assumed),
            first.apart & second.apart,
        )
        return self._with_variables(shared, [n for n in first.variables if n in second.variables])

    def loop_head(self, assigned: Collection[str]) -> State:
        """The first state, widened to cover the second in the variables that the loop assigns."""
        head, self._is_loop_head = self._first, True
        apart = frozenset(pair for pair in head.apart if self._own.isdisjoint(pair))
        names = [name for name in head.variables if name in assigned]
        state = self._with_variables(replace(head, apart=apart), names)
        for name in names:
            before, now = head.variables[name], state.variables[name]
            if isinstance(before, Unknown) and isinstance(now, Unknown) and before.copy_of:
                state = state.bound(name, replace(now, copy_of=before.copy_of))
        return state

    def _with_variables(self, state: State, names: list[str]) -> State:
        first, second = self._first.variables, self._second.variables
        variables = dict(state.variables)
        for name in names:
            variables[name] = self.value(first[name], second.get(name) or state.unknown())
        state = replace(state, variables=variables)
        made = set(self._made.values())
        arrays = (
            {n: v.memory for n in variables if isinstance(v := state.get(n), Array)} if made else {}
        )
        for (a, one), (b, other) in combinations(arrays.items(), 2):
            if made & {one.owner, other.owner} and state.may_overlap(one, other):
                if _apart(self._first, a, b) and _apart(self._second, a, b):
                    state = state.separating(one, other)
        return state

    def value(self, a: Value, b: Value) -> Value:
        if a is b and not self._own:
            return a
        raw = a
        a, b = self._first.refined(a), self._second.refined(b)
        match a, b:
            case Scalar(), Scalar():
                numbers = a.number and b.number and self._number(a.number, b.number)
                same = a.constant == b.constant and repr(a.constant) == repr(b.constant)
                return Scalar(
                    self._dtype(a.dtype, b.dtype),
                    numbers,
                    a.constant if same else None,
                    a.from_numpy and b.from_numpy,
                )
            case Array(), Array():
                return self._array(a, b)
            case Items(), Items() if len(a.values) == len(b.values) and not a.is_list:
                fields = a.fields if a.fields == b.fields else ()
                return Items(tuple(map(self.value, a.values, b.values)), fields=fields)
            case Unknown(), Unknown() if a.as_list and b.as_list:
                return Unknown(a.identity, as_list=either_list(a.as_list, b.as_list))
        if isinstance(raw, Unknown) and raw.identity in self._own:
            return replace(raw, identity=self._symbol(raw.identity, len(self._made)), as_list=None)
        if a == b and not self._own:
            return a
        return Unknown(self._symbol(None, len(self._made)), cause=_vaguer(a, b))

    def _dtype(self, a: dtypes.DType, b: dtypes.DType) -> dtypes.DType:
        """Numba types a loop's body with the first value too, and keeps what covers both results.

        If that value is unsigned and a later one signed, a uint64 and an int64 make a float64.
        """
        dtype = dtypes.merged(a, b)
        is_mixed = a.options & dtypes.UNSIGNED and b.options & dtypes.SIGNED and not a.is_same(b)
        return (
            dtypes.DType(dtype.options | {"float64"}) if self._is_loop_head and is_mixed else dtype
        )

    def _array(self, a: Array, b: Array) -> Array:
        shape = tuple(map(self._number, a.shape, b.shape))
        tail = a.tail
        if len(a.shape) != len(b.shape) or a.tail != b.tail or (tail and tail.source in self._own):
            source = a.tail.source if a.tail and len(shape) == len(a.shape) else None
            tail = Tail(self._symbol(source, ("tail", a.tail, b.tail, len(b.shape))), 0)
        same = a.dtype.is_same(b.dtype)
        dtype = dtypes.DType(a.dtype.options | b.dtype.options, a.dtype.token if same else None)
        memory = self._memory(a.memory, b.memory)
        return Array(dtype, shape, memory, tail, a.column_major | b.column_major)

    def _memory(self, a: Memory, b: Memory) -> Memory:
        if a == b and self._own.isdisjoint((a.owner, a.frame)):
            return a
        kept = a.owner is b.owner and a.owner not in self._own
        owner = frame = None  # what has none shares no symbol with another that has none
        if a.owner and b.owner:
            owner = a.owner if kept else self._symbol(a.owner, ("owner", b.owner))
        if a.frame and b.frame:
            frame = self._symbol(None if a.window else a.frame, ("frame", a.frame, a.window, b))
        return Memory(a.roots | b.roots, owner, frame)

    def _number(self, a: Affine, b: Affine) -> Affine:
        if a == b and a.symbol not in self._own:
            return a
        nonnegative = self._first.is_nonnegative(a) and self._second.is_nonnegative(b)
        symbol = a.symbol if a.symbol and bool(a.symbol.bounds) == nonnegative else None
        either = self._symbol(symbol, (a, b), ZERO if nonnegative else None)
        if not self._is_loop_head:  # where it may grow without end
            either.magnitude = max(magnitude(self._first, a), magnitude(self._second, b))
        return either.value

    def _symbol(self, old: Symbol | None, key: Hashable, low: Affine | None = None) -> Symbol:
        key = (old, key)
        if key not in self._made:
            reusable = old is not None and old in self._own and old not in self._made.values()
            self._made[key] = old if old and reusable else self._first.symbols.fresh(low)
        return self._made[key]

    @property
    def made(self) -> set[Symbol]:
        return set(self._made.values())


def _apart(state: State, a: str, b: str) -> bool:
    one, other = state.get(a), state.get(b)
    if not (isinstance(one, Array) and isinstance(other, Array)):
        return False
    return not state.may_overlap(one.memory, other.memory)


def _vaguer(a: Value, b: Value) -> Value:
    return a if isinstance(a, Unknown) else b
