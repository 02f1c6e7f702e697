"""The value and the effects of an expression."""

from __future__ import annotations

import ast
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import TYPE_CHECKING

from kfix import limits
from kfix.discover.modules import dotted_path
from kfix.facts.domain import dtypes, launch
from kfix.facts.domain.affine import ZERO, fixed
from kfix.facts.domain.immutable import immutable
from kfix.facts.domain.indexing import Selection
from kfix.facts.domain.join import Join
from kfix.facts.domain.machine import Machine
from kfix.facts.domain.memory import ANY_MEMORY, COSTLY, LISTS, NO_EFFECTS, RAISES, Effects, Memory
from kfix.facts.domain.values import (
    Array,
    Callee,
    Closure,
    Items,
    Library,
    Nothing,
    Scalar,
    ShapeOf,
    TypeOf,
    Unknown,
    Value,
    literal,
    may_be_record,
    size,
)
from kfix.facts.functions import placeholders
from kfix.facts.functions.arithmetic import OPERATORS, operate
from kfix.facts.functions.binding import Call
from kfix.facts.functions.forms import DOT
from kfix.facts.functions.reductions import summed_by_threads
from kfix.facts.functions.results import size_of
from kfix.facts.functions.table import function_at, method_named
from kfix.facts.functions.views import part_of_complex, transposed
from kfix.facts.infer import containers, subscripts
from kfix.facts.infer.comprehensions import listed_array
from kfix.facts.infer.wrapping import may_wrap
from kfix.facts.structure.folding import as_folded
from kfix.facts.structure.frame import Frame
from kfix.syntax.tree import bound_names

if TYPE_CHECKING:
    from kfix.facts.infer.program import Program

_MAY_WRAP = (ast.Add, ast.Sub, ast.Mult, ast.USub)
_ONLY_ARRAYS_HAVE = ("shape", "ndim", "dtype", "strides", "flags", "ctypes")


@immutable
class Invocation:
    """What a kernel or a closure is called with."""

    arguments: tuple[Value, ...]
    keywords: Mapping[str, Value]


@dataclass
class Record:
    """What the analysis found for the expressions of the kernel itself."""

    values: dict[ast.AST, Value] = field(default_factory=dict)
    effects: dict[ast.AST, Effects] = field(default_factory=dict)
    selections: dict[ast.AST, Selection] = field(default_factory=dict)


class Evaluator:
    def __init__(
        self,
        machine: Machine,
        program: Program,
        frame: Frame,
        record: Record,
        run: Callable[[ast.Call, Callee | Closure, Invocation], Value],
    ) -> None:
        self.machine, self.record = machine, record
        self._program, self._frame, self._run = program, frame, run
        self._global_arrays: dict[str, Array] = {}

    def value(self, node: ast.expr) -> Value:
        limits.spend(1)
        machine = self.machine
        outer, machine.effects = machine.effects, NO_EFFECTS
        value = self.record.values[node] = self._evaluate(node)
        if self._program.defines_operators and isinstance(value, Unknown) and not value.view:
            machine.anything()  # whatever is done with it next may run a method
        own = self.record.effects[node] = machine.effects
        machine.effects = outer if own is NO_EFFECTS else outer | own
        return value

    def operation(self, node: ast.AST, operator: ast.AST, *operands: Value) -> Value:
        machine = self.machine
        machine.site = (self._frame.identity, node)
        operands = tuple(map(machine.state.refined, operands))
        if name := OPERATORS.get(type(operator)):
            return self._unless_wrapped(node, operate(machine, name, operands), operands)
        if isinstance(operator, ast.MatMult):
            return self._library(Call(function_at("numpy.dot"), operands, {}))
        if not isinstance(operator, (ast.Is, ast.IsNot)):
            machine.read(*operands)
            if not all(isinstance(operand, (Scalar, Items)) for operand in operands):
                machine.note(RAISES)
        return Scalar(dtypes.BOOL)

    def _unless_wrapped(self, node: ast.AST, result: Value, operands: tuple[Value, ...]) -> Value:
        state, sizes = self.machine.state, self._frame.code.index_arithmetic
        if isinstance(result, Scalar) and result.integer and result.integer.terms:
            if isinstance(getattr(node, "op", None), _MAY_WRAP):
                if may_wrap(state, node, operands, sizes, self.record.values):
                    return state.scalar(result.dtype, result.from_numpy)
        return result

    def selected(self, node: ast.Subscript, loading: bool) -> Value:
        base = self.value(node.value)
        self.machine.site = (self._frame.identity, node)
        value, selection = subscripts.subscript(self.machine, base, node, self.value, loading)
        self.record.selections.pop(node, None)
        if selection:
            self.record.selections[node] = selection
        return value

    def _evaluate(self, node: ast.expr) -> Value:
        if type(node) is ast.Name:  # half of all nodes, and quicker than a pattern
            return self._name(node.id)
        machine = self.machine
        match node:
            case ast.Constant(value=int() | float() | complex() as number):
                return literal(number) or machine.state.unknown()
            case ast.Constant(value=constant):
                return Nothing() if constant is None else machine.state.unknown()
            case ast.Subscript():
                return self.selected(node, loading=True)
            case ast.BinOp(left=left, op=op, right=right):
                result = self.operation(node, op, self.value(left), self.value(right))
                return as_folded(machine.state, node, result)
            case ast.UnaryOp(op=op, operand=operand):
                result = self.operation(node, op, self.value(operand))
                return as_folded(machine.state, node, result)
            case ast.Compare(left=left, ops=[op], comparators=[right]):
                return self.operation(node, op, self.value(left), self.value(right))
            case ast.Attribute(value=base, attr=attribute):
                return self._attribute(self.value(base), attribute)
            case ast.Call():
                return self._call(node)
            case ast.Tuple(elts=items) | ast.List(elts=items):
                if not any(isinstance(item, ast.Starred) for item in items):
                    return Items(tuple(map(self.value, items)), isinstance(node, ast.List))
            case ast.Starred(value=inner):
                self.value(inner)
            case ast.Lambda():
                return Closure(node, self._frame.identity)
            case ast.IfExp(test=test, body=first, orelse=second):
                return self._either(self.value(test), [first, second])
            case ast.BoolOp(values=[first, *rest]):
                start = self.value(first)
                with machine.perhaps() if self._tests_tuple(node, first) else nullcontext():
                    return self._merged([start, self._clauses(node, start, [first, *rest])])
            case ast.Compare(left=left, comparators=rest):
                self._either(self.value(left), rest)
                machine.read(*(self.record.values[item] for item in rest))
                return Scalar(dtypes.BOOL) if self._all_scalars(left, *rest) else machine.anything()
        return machine.anything()

    def _clauses(self, test: ast.BoolOp, start: Value, parts: list[ast.expr]) -> Value:
        """Tests for tuples may lead, and the other clauses are reached only if they pass."""
        machine, (first, *rest) = self.machine, parts
        if whole := self._tests_tuple(test, first):
            machine.state = machine.state.learning(whole.identity, containers.TUPLE)
            following = self.value(rest[0])
            others = [self._clauses(test, following, rest)] if rest[1:] else []
            return self._merged([following, *others])
        return self._either(start, rest)

    def _tests_tuple(self, test: ast.BoolOp, clause: ast.expr) -> Unknown | None:
        if isinstance(test.op, ast.Or):
            if not (isinstance(clause, ast.UnaryOp) and isinstance(clause.op, ast.Not)):
                return None
            clause = clause.operand
        return containers.tested_tuple(clause, self.record.values.get)

    def _all_scalars(self, *nodes: ast.expr) -> bool:
        return all(isinstance(self.record.values[node], Scalar) for node in nodes)

    def _either(self, test: Value, options: list[ast.expr]) -> Value:
        machine = self.machine
        if not isinstance(test, Scalar):
            machine.read(test)
            machine.note(RAISES)
        values = []
        for option in options:
            with machine.perhaps():
                values.append(self.value(option))
        return self._merged(values)

    def _merged(self, values: list[Value]) -> Value:
        state = self.machine.state
        return reduce(lambda a, b: Join(state, state).value(a, b), values)

    def _name(self, name: str) -> Value:
        state, frame = self.machine.state, self._frame
        if name in placeholders.NAMES:
            return Library(name)
        if name not in frame.local_names:
            known = self._global_arrays.get(name) or self._program.global_value(
                name, frame.scope, state
            )
            return (
                self._global_arrays.setdefault(name, known) if isinstance(known, Array) else known
            )
        value = (name not in frame.volatile and state.get(name)) or state.unknown()
        if isinstance(value, Scalar) and value.number and isinstance(value.constant, int):
            return replace(value, number=replace(value.number, label=name))
        return value

    def _attribute(self, base: Value, attribute: str) -> Value:
        machine = self.machine
        state = machine.state
        if isinstance(base, Library):
            register = base.path.removeprefix("numba.cuda.")
            if register in launch.REGISTERS and attribute in launch.AXES:
                number = launch.quantity(state.symbols, register, launch.AXES.index(attribute))
                return Scalar(dtypes.exactly("int32"), number)
            if f"{base.path}.{attribute}" == "numba.cuda.warpsize":
                return Scalar(dtypes.exactly("int32"), launch.warp_size(state.symbols))
            return self._program.member(base.path, attribute, state)
        if part := containers.part_of(state, base, attribute):
            return part
        if isinstance(base, Unknown) and attribute in _ONLY_ARRAYS_HAVE:
            base = machine.must_be_array(base, int(base.view is not None)) or base
        if isinstance(base, Unknown) and attribute == "size":
            machine.sized.add(base.identity)
        if isinstance(base, Scalar) and may_be_record(base):
            machine.note(Effects(reads=frozenset({ANY_MEMORY})))
            return state.unknown()
        if isinstance(base, Scalar) and attribute in ("real", "imag"):
            if base.dtype.only in dtypes.COMPLEX:
                return state.scalar(dtypes.exactly(f"float{dtypes.bits(base.dtype.only or '')}"))
            return state.scalar(dtypes.DType(base.dtype.options - dtypes.COMPLEX | dtypes.FLOATS))
        if not isinstance(base, Array):
            # A jitclass may run a property here.
            return machine.anything() if isinstance(base, Unknown) else state.unknown()
        match attribute:
            case "shape":
                return ShapeOf(base)
            case "dtype":
                return TypeOf(base.dtype)
            case "ndim":
                return size(machine.some_extent() if base.rank is None else fixed(base.rank))
            case "size" if base.tail:
                return size(state.symbols.built("size", base.tail, base.shape, lows=[ZERO]))
            case "size":
                return size(size_of(machine, base))
            case "T":
                return transposed(machine, base)
            case "real" | "imag":
                return part_of_complex(machine, base)
        return machine.state.unknown()

    def _call(self, node: ast.Call) -> Value:
        machine = self.machine
        receiver: tuple[Value, ...] = ()
        function: Value
        if special := self._listed_array(node) or self._appended(node):
            return special
        if imported := self._kernel_of_module(node.func):
            function = self.record.values[node.func] = imported
        elif isinstance(node.func, ast.Attribute) and method_named(node.func.attr).result:
            base = self.value(node.func.value)
            if isinstance(base, Unknown) and not base.view and node.func.attr == "astype":
                base = machine.must_be_array(base) or base
            if isinstance(base, Unknown) and not base.view and node.func.attr == "copy":
                return replace(machine.anything(), cause=base, copy_of=base)
            if (isinstance(base, Unknown) and base.view) or isinstance(base, Array):
                function, receiver = Library(f"method.{node.func.attr}"), (base,)
            else:
                function = self._attribute(base, node.func.attr)
            self.record.values[node.func] = function
            self.record.effects[node.func] = machine.effects
        else:
            function = self.value(node.func)
        arguments = [*receiver, *map(self.value, node.args)]
        keywords = {keyword.arg: self.value(keyword.value) for keyword in node.keywords}
        named = {name: value for name, value in keywords.items() if name}
        if len(named) < len(keywords) or any(isinstance(a, ast.Starred) for a in node.args):
            return machine.anything()
        machine.site = (self._frame.identity, node)
        given = tuple(map(machine.state.refined, arguments))
        if isinstance(function, Library):
            return self._library(Call(function_at(function.path), given, named, bool(receiver)))
        if isinstance(function, (Callee, Closure)):
            return self._run(node, function, Invocation(given, named))
        return machine.anything()

    def _listed_array(self, node: ast.Call) -> Value | None:
        match node:
            case ast.Call(func=ast.Attribute(attr="array"), args=[ast.ListComp() as items]):
                if node.keywords or self.value(node.func) != Library("numpy.array"):
                    return None
            case _:
                return None
        machine, frame, record = self.machine, self._frame, Record()
        own = bound_names(*(loop.target for loop in items.generators))
        frame = replace(frame, local_names=frame.local_names | own)
        inner = Evaluator(machine, self._program, frame, record, self._run)
        array = listed_array(machine, items, inner.value, record.values, (frame.identity, node))
        machine.anything()
        return array

    def _appended(self, node: ast.Call) -> Value | None:
        """A number that is added to a list of the kernel's own changes no array."""
        machine = self.machine
        match node:
            case ast.Call(func=ast.Attribute(value=ast.Name() as name, attr="append"), args=[item]):
                items = self.value(name)
            case _:
                return None
        if not (isinstance(items, Unknown) and machine.state.type_of(items.identity).is_list):
            return None
        self.record.effects[node.func] = NO_EFFECTS
        if not isinstance(value := self.value(item), Scalar):
            return machine.anything()
        if may_be_record(value):  # which is copied from its array
            machine.note(Effects(reads=frozenset({ANY_MEMORY})))
        machine.note(Effects(writes=frozenset({Memory(frozenset({LISTS}))}), ordered=True))
        machine.note(COSTLY)
        return Nothing()

    def _kernel_of_module(self, function: ast.expr) -> Callee | None:
        """As in `geometry.distance(a, b)`."""
        path = dotted_path(function) if isinstance(function, ast.Attribute) else None
        if path is None or path.partition(".")[0] in self._frame.local_names:
            return None
        return self._program.imported_kernel(path, self._frame.scope)

    def _library(self, call: Call[Value]) -> Value:
        value = call.function.evaluate(self.machine, call)
        if self._frame.may_be_parallel and call.function.form is DOT and isinstance(value, Scalar):
            return summed_by_threads(value)
        return value
