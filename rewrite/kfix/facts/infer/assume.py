"""What the outcome of a test tells: this is how preconditions become facts."""

from __future__ import annotations

import ast

from kfix.facts.domain import dtypes
from kfix.facts.domain.affine import Symbol
from kfix.facts.domain.argument_type import ArgumentType
from kfix.facts.domain.memory import Memory
from kfix.facts.domain.state import State, Traits
from kfix.facts.domain.truncation import ordered, within_length
from kfix.facts.domain.type_names import PYTHON_TYPES, TYPE_PATHS
from kfix.facts.domain.values import (
    Array,
    Library,
    Scalar,
    ShapeOf,
    TypeOf,
    Unknown,
    Value,
    integer_of,
    items_of,
)
from kfix.facts.functions.generated import OVERLAP, SAME_VIEW
from kfix.facts.infer.containers import TUPLE, tested_tuple
from kfix.facts.infer.evaluate import Evaluator
from kfix.facts.infer.instances import with_instance
from kfix.syntax import build

_KINDS = {
    "b": {"bool"},
    "i": dtypes.INTEGERS,  # as Numba has it
    "u": dtypes.UNSIGNED,
    "f": dtypes.FLOATS,
    "c": dtypes.COMPLEX,
}
_OF_REAL_NUMBERS = (Library("numpy.isscalar"), Library("builtins.max"))
_INSTANCES = {path: frozenset({dtype}) for path, dtype in (TYPE_PATHS | PYTHON_TYPES).items()}


def assume(state: State, test: ast.expr, outcome: bool, evaluator: Evaluator) -> State:
    """`state` narrowed by `test`, which `evaluator` has just evaluated, coming out as `outcome`."""
    for _ in range(2):  # a rank that one clause tells may complete an earlier clause
        before = state
        state = _Assumption(state, evaluator).clause(test, outcome)
        if state.traits is before.traits:
            break
    return state


class _Assumption:
    def __init__(self, state: State, evaluator: Evaluator) -> None:
        self.state, self._evaluator = state, evaluator
        self._value_of = evaluator.record.values.get

    def clause(self, test: ast.expr, outcome: bool) -> State:
        match test:
            case ast.UnaryOp(op=ast.Not(), operand=inner):
                self.clause(inner, not outcome)
            case ast.BoolOp(op=op, values=parts) if isinstance(op, ast.And) == outcome:
                for part in parts:
                    self.clause(part, outcome)
            case ast.BoolOp(values=[first, second]):
                self._either(_unnegated(first, outcome), _unnegated(second, outcome))
            case _ if whole := tested_tuple(test, outcome, self._value):
                self._learn(whole.identity, TUPLE)
            case ast.Compare(left=left, ops=ops, comparators=rights) if outcome or len(ops) == 1:
                for a, sign, b in zip([left, *rights], ops, rights, strict=False):
                    self._comparison(a, sign if outcome else build.opposite(sign), b)
                    if outcome and isinstance(sign, (ast.Lt, ast.LtE)):
                        sides = self._value(a), self._value(b)
                        self.state = ordered(self.state, *sides, isinstance(sign, ast.Lt))
                if outcome and all(isinstance(sign, (ast.Eq, ast.Is)) for sign in ops):
                    for earlier in [left, *rights][:-2]:  # as in `a.ndim == b.ndim == 2`
                        self._about_type(earlier, ops[-1], rights[-1])
            case ast.Attribute(value=ast.Attribute(value=base, attr="flags"), attr="c_contiguous"):
                if outcome and (array := self._array(self._value(base))) and _is_argument(array):
                    self._learn(array.memory.frame, ArgumentType(is_array=True, is_row_major=True))
            case ast.Call() if outcome and (tested := self._evaluator.tested_instance(test)):
                self.state = with_instance(self.state, *tested)
            case ast.Call(outer, [ast.Call(inner, [_, _, *_] as numbers, [])]) if outcome:
                if (self._value(outer), self._value(inner)) == _OF_REAL_NUMBERS:
                    self._real_numbers(numbers)
            case ast.Call(func=function, args=arguments) if arguments:
                if isinstance(called := self._value(function), Library):
                    self._call(called.path, list(map(self._value, arguments)), outcome)
        return self.state

    def _value(self, node: ast.AST) -> Value | None:
        value = self._value_of(node)
        return value and self.state.refined(value)

    def _call(self, path: str, arguments: list[Value | None], outcome: bool) -> None:
        match path, arguments, outcome:
            case "numpy.isscalar", [Unknown(view=None) as subject], True:
                self._learn(subject.identity, ArgumentType(is_scalar=True))
            case "builtins.isinstance", [subject, kinds], True if subject and kinds:
                paths = [getattr(kind, "path", "") for kind in items_of(kinds) or [kinds]]
                dtype = getattr(subject, "dtype", None)
                identity = dtype.token if dtype else getattr(subject, "identity", None)
                if all(p in _INSTANCES for p in paths) and not getattr(subject, "view", None):
                    options = frozenset().union(*(_INSTANCES[p] for p in paths))
                    self._learn(
                        identity,
                        ArgumentType(is_scalar=isinstance(subject, Unknown), options=options),
                    )
            case "builtins.isinstance", [Scalar() as subject, kinds], False if kinds:
                paths = [getattr(kind, "path", "") for kind in items_of(kinds) or [kinds]]
                options = dtypes.ALL.difference(*(_INSTANCES.get(p, ()) for p in paths))
                self._learn(subject.dtype.token, ArgumentType(options=options))
            case "numpy.isrealobj" | "numpy.iscomplexobj", [Scalar() | Array() as subject], _:
                if outcome == (path == "numpy.isrealobj"):
                    self._learn(subject.dtype.token, ArgumentType(options=dtypes.REAL))
            case "numpy.isrealobj" | "numpy.iscomplexobj", [Unknown(view=None) as subject], _:
                is_real = outcome == (path == "numpy.isrealobj")
                if is_real and self.state.type_of(subject.identity).has_no_axes:
                    self._learn(subject.identity, ArgumentType(options=dtypes.REAL))
            case _, _, False if path == OVERLAP.path and (pair := self._arguments(arguments)):
                self.state = self.state.separating(*pair)

    def _real_numbers(self, nodes: list[ast.expr]) -> None:
        if not any(isinstance(node, ast.Starred) for node in nodes):
            for node in nodes:
                self._call("numpy.isscalar", [self._value(node)], True)
                self._call("numpy.isrealobj", [self._value(node)], True)

    def _either(self, *cases: tuple[ast.expr, bool]) -> None:
        """One of these tests has its outcome: `not _overlap(a, b) or _same_view(a, b)`."""
        tested = {
            (self._value(test.func), outcome): self._arguments(list(map(self._value, test.args)))
            for test, outcome in cases
            if isinstance(test, ast.Call) and isinstance(self._value(test.func), Library)
        }
        apart = tested.get((Library(OVERLAP.path), False))
        same = tested.get((Library(SAME_VIEW.path), True))
        if apart and same and set(apart) == set(same):
            self.state = self.state.aligning(*apart)

    def _arguments(self, values: list[Value | None]) -> tuple[Memory, Memory] | None:
        match list(map(self._array, values)):
            case [Array() as a, Array() as b] if _is_argument(a) and _is_argument(b):
                return a.memory, b.memory
        return None

    def _array(self, value: Value | None) -> Array | None:
        if isinstance(value, Unknown):
            return self.state.as_array(value)
        return value if isinstance(value, Array) else None

    def _learn(self, identity: object, learnt: ArgumentType) -> None:
        if isinstance(identity, Symbol):
            self.state = self.state.learning(identity, learnt)

    def _comparison(self, left: ast.expr, op: ast.cmpop, right: ast.expr) -> None:
        a, b = self._value(left), self._value(right)
        self._about_type(left, op, right)
        self._about_type(right, _mirrored(op), left)
        if a and b and isinstance(op, ast.Eq):
            self._equal(a, b)
        elif (first := integer_of(a)) and (second := integer_of(b)):
            gap = second - first if isinstance(op, (ast.Lt, ast.LtE, ast.NotEq)) else first - second
            if isinstance(op, build.ORDERINGS):
                self.state = self.state.assuming(gap - int(isinstance(op, (ast.Lt, ast.Gt))))
            elif isinstance(op, ast.NotEq):
                for side in (gap, gap * -1):
                    if self.state.is_nonnegative(side):
                        self.state = self.state.assuming(side - 1)
        elif isinstance(op, (ast.LtE, ast.GtE)) and not self._evaluator.machine.on_cuda:
            self.state = within_length(self.state, *((a, b) if isinstance(op, ast.LtE) else (b, a)))

    def _about_type(self, subject: ast.expr, op: ast.cmpop, other: ast.expr) -> None:
        same = isinstance(op, (ast.Eq, ast.Is))
        match subject:
            case ast.Attribute(value=base, attr="ndim"):
                number, array = integer_of(self._value(other)), self._array(self._value(base))
                if (
                    array
                    and number
                    and number.constant
                    and isinstance(op, (ast.Eq, ast.GtE, ast.Gt))
                ):
                    self._rank(array, number.offset + isinstance(op, ast.Gt), exact=same)
            case ast.Call(func=function, args=[argument]) if isinstance(op, ast.Eq):
                is_empty = isinstance(other, ast.Tuple) and not other.elts
                if is_empty and self._value(function) == Library("numpy.shape"):
                    if isinstance(value := self._value(argument), Unknown) and not value.view:
                        self._learn(value.identity, ArgumentType(has_no_axes=True))
            case ast.Call(ast.Attribute(value=base, attr="type"), [ast.UnaryOp(ast.USub(), one)]):
                numbers = [getattr(node, "value", None) for node in (one, other)]
                if isinstance(dtype := self._value(base), TypeOf) and isinstance(op, ast.Lt):
                    if numbers == [1, 0] and isinstance(numbers[0], int):
                        signed = ArgumentType(options=dtypes.FLOATS | dtypes.SIGNED)
                        self._learn(dtype.dtype.token, signed)
            case ast.Attribute(value=base, attr="type") if same:
                dtype, kind = self._value(base), self._value(other)
                if (
                    isinstance(dtype, TypeOf)
                    and isinstance(kind, Library)
                    and kind.path in TYPE_PATHS
                ):
                    self._learn(
                        dtype.dtype.token, ArgumentType(options=frozenset({TYPE_PATHS[kind.path]}))
                    )
            case ast.Attribute(value=base, attr="kind") if isinstance(op, (ast.Eq, ast.In)):
                dtype, letters = self._value(base), getattr(other, "value", None)
                if (
                    isinstance(dtype, TypeOf)
                    and isinstance(letters, str)
                    and set(letters) <= set(_KINDS)
                ):
                    options = frozenset().union(*(_KINDS[letter] for letter in letters))
                    self._learn(dtype.dtype.token, ArgumentType(options=options))

    def _rank(self, array: Array, rank: int, exact: bool) -> None:
        if array.tail and rank >= len(array.shape):
            total = array.tail.axis + rank - len(array.shape)
            self._learn(
                array.tail.source, ArgumentType(is_array=True, min_rank=total, rank_is_exact=exact)
            )

    def _equal(self, a: Value, b: Value) -> None:
        if (first := integer_of(a)) and (second := integer_of(b)):
            self.state = self.state.equating(first, second)
        elif isinstance(a, TypeOf) and isinstance(b, TypeOf) and not a.dtype.is_same(b.dtype):
            self._learn(a.dtype.token, ArgumentType(options=b.dtype.options))
            self._learn(b.dtype.token, ArgumentType(options=a.dtype.options))
            if isinstance(b.dtype.token, Symbol):
                self.state = self.state.relating(b.dtype.token, Traits(dtype_like=a.dtype.token))
        elif (left := items_of(a)) is not None and (right := items_of(b)) is not None:
            for pair in zip(left, right, strict=False) if len(left) == len(right) else ():
                self._equal(*pair)
        elif isinstance(a, ShapeOf) and isinstance(b, ShapeOf) and a.array.tail and b.array.tail:
            self._same_shape(a.array, b.array)
        else:
            for shape, other in ((a, b), (b, a)):
                if isinstance(shape, ShapeOf) and (items := items_of(other)):
                    self._rank(shape.array, len(items), exact=True)

    def _same_shape(self, a: Array, b: Array) -> None:
        assert a.tail and b.tail
        rank = max(len(a.shape), len(b.shape))
        for array in (a, b):
            self._rank(array, rank, exact=False)
        a, b = self.state.array(a), self.state.array(b)
        for first, second in zip(a.shape, b.shape, strict=False):
            self.state = self.state.equating(first, second)
        if a.tail and b.tail and a.tail.source is not b.tail.source:
            if _is_argument(a) and _is_argument(b) and a.tail.axis == b.tail.axis:
                self.state = self.state.relating(b.tail.source, Traits(shape_like=a.tail.source))


def _is_argument(array: Array) -> bool:
    """A whole argument: a test on part of one says nothing about the rest."""
    memory = array.memory
    return bool(memory.frame and memory.frame.parameter) and not memory.window


def _unnegated(test: ast.expr, outcome: bool) -> tuple[ast.expr, bool]:
    if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        return _unnegated(test.operand, not outcome)
    return test, outcome


def _mirrored(op: ast.cmpop) -> ast.cmpop:
    mirror = {ast.Lt: ast.Gt, ast.Gt: ast.Lt, ast.LtE: ast.GtE, ast.GtE: ast.LtE, ast.In: ast.NotIn}
    return mirror.get(type(op), type(op))()
