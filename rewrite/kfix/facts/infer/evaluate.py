"""The value and the effects of an expression."""

from __future__ import annotations

import ast
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import TYPE_CHECKING

from kfix import limits
from kfix.facts.domain import dtypes
from kfix.facts.domain.elements import one_of
from kfix.facts.domain.indexing import Selection
from kfix.facts.domain.item_types import either
from kfix.facts.domain.lists import kept, type_of_each, value_of
from kfix.facts.domain.machine import Machine
from kfix.facts.domain.memory import NO_EFFECTS, RAISES, Effects
from kfix.facts.domain.state import State
from kfix.facts.domain.values import (
    Array,
    Callee,
    ClassType,
    Closure,
    Items,
    Library,
    Nothing,
    Scalar,
    TypeOf,
    Unknown,
    Value,
    class_of,
    items_of,
    literal,
)
from kfix.facts.functions import placeholders
from kfix.facts.functions.arithmetic import OPERATORS, operate
from kfix.facts.functions.binding import Call
from kfix.facts.functions.table import function_at
from kfix.facts.infer import (
    comprehensions,
    containers,
    instances,
    list_code,
    subscripts,
)
from kfix.facts.infer.attributes import attribute_of
from kfix.facts.infer.call_values import CallValues, Invocation, Run
from kfix.facts.infer.iteration import flattened
from kfix.facts.infer.wrapping import may_wrap
from kfix.facts.structure.folding import as_folded
from kfix.facts.structure.frame import Frame
from kfix.syntax.tree import bound_names

if TYPE_CHECKING:
    from kfix.facts.infer.program import Program

_MAY_WRAP = (ast.Add, ast.Sub, ast.Mult, ast.USub)


@dataclass
class Record:
    """What the analysis found for the expressions of the kernel itself."""

    values: dict[ast.AST, Value] = field(default_factory=dict)
    effects: dict[ast.AST, Effects] = field(default_factory=dict)
    selections: dict[ast.AST, Selection] = field(default_factory=dict)
    in_comprehensions: dict[ast.AST, Value] = field(default_factory=dict)
    # What each assignment gave, if the loops around it have come to it in their present pass.
    assigned: dict[ast.AST, tuple[State, Value]] = field(default_factory=dict)


class Evaluator:
    def __init__(
        self,
        machine: Machine,
        program: Program,
        frame: Frame,
        record: Record,
        run: Run,
    ) -> None:
        self.machine, self.record = machine, record
        self._program, self._frame, self._run = program, frame, run
        self._global_arrays: dict[str, Array] = {}
        self._calls = CallValues(self, program, frame, run)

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

    def instance(self, node: ast.expr) -> Value | None:
        """The variable before a dot, if it holds an instance. No operator of its class runs."""
        frame = self._frame
        if not isinstance(node, ast.Name) or frame.may_be_parallel or node.id in frame.volatile:
            return None
        value = self.machine.state.variables.get(node.id)
        if not (value and class_of(value)):
            return None
        self.record.values[node], self.record.effects[node] = value, NO_EFFECTS
        return value

    def tested_instance(self, test: ast.expr) -> tuple[str, ClassType] | None:
        """The variable and the class of `isinstance(model, Model)`, which has been evaluated."""
        match test:
            case ast.Call(function, [ast.Name(id=name) as subject, named], []):
                value, values = self.machine.state.variables.get(name), self.record.values
                if (
                    values.get(function) == Library("builtins.isinstance")
                    and isinstance(value, Unknown)
                    and value == values.get(subject)
                    and value.identity in self.machine.testable
                    and not (value.view or value.instance_of or name in self._frame.volatile)
                    and (kind := self._calls.class_named(named))
                ):
                    return name, kind
        return None

    def operation(self, node: ast.AST, operator: ast.AST, *operands: Value) -> Value:
        machine = self.machine
        machine.site = (self._frame.identity, node)
        operands = tuple(map(machine.state.refined, operands))
        if name := OPERATORS.get(type(operator)):
            if not isinstance(operands[0], Scalar) or not isinstance(operands[-1], Scalar):
                if made := list_code.operation(machine, operator, operands):
                    return made
            return self._unless_wrapped(node, operate(machine, name, operands), operands)
        if isinstance(operator, ast.MatMult):
            return self._calls.library(Call(function_at("numpy.dot"), operands, {}))
        if not isinstance(operator, (ast.Is, ast.IsNot)):
            machine.read(*operands)
            if not all(isinstance(operand, (Scalar, Items)) for operand in operands):
                machine.note(RAISES)
        return Scalar(dtypes.BOOL)

    def _unless_wrapped(self, node: ast.AST, result: Value, operands: tuple[Value, ...]) -> Value:
        if isinstance(result, Scalar) and result.integer and result.integer.terms:
            if isinstance(getattr(node, "op", None), _MAY_WRAP):
                state, sizes = self.machine.state, self._frame.code.index_arithmetic
                if may_wrap(state, node, operands, sizes, self.record.values):
                    return state.scalar(result.dtype, result.from_numpy)
        return result

    def selected(self, node: ast.Subscript, loading: bool) -> Value:
        base = self.value(node.value)
        if array := flattened(node.value, self.record.values):
            return subscripts.flat_item(self.machine, array, node, self.value)
        self.machine.site = (self._frame.identity, node)
        value, selection = subscripts.subscript(self.machine, base, node, self.value, loading)
        self.record.selections.pop(node, None)
        if selection:
            self.record.selections[node] = selection
        return value

    def _evaluate(self, node: ast.expr) -> Value:
        if type(node) is ast.Name:  # half of all nodes, and quicker than a pattern
            return self._name(node)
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
                sides = self.value(left), self.value(right)
                if self._is_test_of_kind(left, right):
                    return Scalar(dtypes.BOOL)
                return self.operation(node, op, *sides)
            case ast.Attribute(value=ast.Attribute(value=owner, attr="flags") as flags):
                tested = self.value(flags)
                if isinstance(machine.state.refined(self.record.values[owner]), Array):
                    return Scalar(dtypes.BOOL)
                return self._attribute(tested, node.attr)
            case ast.Attribute(value=base, attr=attribute):
                return self._attribute(self.instance(base) or self.value(base), attribute)
            case ast.Call(ast.Attribute(ast.Attribute(_, "dtype"), "type") as kind, [number], []):
                return self._converted(kind, number)
            case ast.Call():
                return self._calls.evaluated(node)
            case ast.Tuple() | ast.List():
                return self._sequence(node) or machine.anything()
            case ast.ListComp() if comprehensions.can_follow(node) and not machine.on_cuda:
                return self._comprehension(node)
            case ast.Starred(value=inner):
                self.value(inner)
            case ast.Lambda():
                return Closure(node, self._frame.identity)
            case ast.IfExp(test=test, body=first, orelse=second):
                return self._either(self.value(test), [first, second])
            case ast.BoolOp(values=[first, *rest]):
                start = self.value(first)
                with machine.perhaps() if self._tests_whole(node, first) else nullcontext():
                    return self._merged([start, self._clauses(node, start, [first, *rest])])
            case ast.Compare(left=left, comparators=rest):
                self._either(self.value(left), rest)
                machine.read(*(self.record.values[item] for item in rest))
                return Scalar(dtypes.BOOL) if self._all_scalars(left, *rest) else self._vague(node)
        return machine.anything()

    def _is_test_of_kind(self, left: ast.expr, right: ast.expr) -> bool:
        """`x.dtype.kind in "fiu"` is no array code, though its operands are unknown values."""
        is_kind = isinstance(left, ast.Attribute) and left.attr == "kind"
        dtype = self.record.values.get(getattr(left, "value", left)) if is_kind else None
        return isinstance(dtype, TypeOf) and isinstance(getattr(right, "value", None), str)

    def _converted(self, kind: ast.Attribute, number: ast.expr) -> Value:
        """`x.dtype.type(-1)`, by which a precondition tests for a sign."""
        self.value(kind)
        dtype, given = self.record.values.get(kind.value), self.value(number)
        if isinstance(dtype, TypeOf) and isinstance(getattr(given, "constant", None), int):
            self.record.values[kind] = Library("numpy.generic")
            return self.machine.state.scalar(dtype.dtype, from_numpy=True)
        return self.machine.anything()

    def _vague(self, chain: ast.Compare) -> Value:
        """Of `a < b < c` on more than numbers."""
        machine = self.machine
        if any(isinstance(op, (ast.In, ast.NotIn)) for op in chain.ops):
            return machine.anything()
        machine.note(RAISES)
        operands = (self.record.values[node] for node in (chain.left, *chain.comparators))
        return machine.state.unknown(next(v for v in operands if not isinstance(v, Scalar)))

    def _sequence(self, node: ast.Tuple | ast.List) -> Value | None:
        if not any(isinstance(item, ast.Starred) for item in node.elts):
            values = tuple(map(self.value, node.elts))
            is_list = isinstance(node, ast.List)
            return Items(values, is_list, (self._frame.identity, node) if is_list else None)
        if isinstance(node, ast.List) or len(node.elts) < 2:
            return None
        lengths: list[Value] = []  # only numbers, as in `(*x.shape, 3)`
        for item in node.elts:
            value = self.value(item.value if isinstance(item, ast.Starred) else item)
            parts = items_of(value) if isinstance(item, ast.Starred) else [value]
            if not (parts and all(isinstance(part, Scalar) for part in parts)):
                return None
            lengths += parts
        return Items(tuple(lengths))

    def _comprehension(self, node: ast.ListComp) -> Value:
        machine, outer, record = self.machine, self._frame, Record()
        own = bound_names(*(loop.target for loop in node.generators))

        def run(call: ast.Call, function: Callee | Closure, given: Invocation) -> Value:
            if isinstance(function, Closure) and own & outer.local_names:
                return machine.anything()  # it would see these in place of the kernel's variables
            return self._run(call, function, given)

        frame = replace(outer, local_names=outer.local_names | own)
        inner = Evaluator(machine, self._program, frame, record, run)
        made = comprehensions.listed(
            machine, node, inner.value, record.values, (frame.identity, node), frame.may_be_parallel
        )
        if not frame.may_be_parallel:
            self.record.in_comprehensions |= record.values | record.in_comprehensions
        return made

    def _clauses(self, test: ast.BoolOp, start: Value, parts: list[ast.expr]) -> Value:
        """Tests for tuples and classes may lead. The other clauses are reached if they pass."""
        machine, (first, *rest) = self.machine, parts
        if passed := self._tests_whole(test, first):
            machine.state = passed
            following = self.value(rest[0])
            others = [self._clauses(test, following, rest)] if rest[1:] else []
            return self._merged([following, *others])
        return self._either(start, rest)

    def _tests_whole(self, test: ast.BoolOp, clause: ast.expr) -> State | None:
        """The state in which the next clause is reached."""
        state, goes_on_if = self.machine.state, isinstance(test.op, ast.And)
        if whole := containers.tested_tuple(clause, goes_on_if, self.record.values.get):
            return state.learning(whole.identity, containers.TUPLE)
        if not goes_on_if:
            if not (isinstance(clause, ast.UnaryOp) and isinstance(clause.op, ast.Not)):
                return None
            clause = clause.operand
        tested = self.tested_instance(clause)
        return instances.with_instance(state, *tested) if tested else None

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
        return one_of(state, [kept(state, value) for value in values])

    def _name(self, node: ast.Name) -> Value:
        state, frame, name = self.machine.state, self._frame, node.id
        if name in placeholders.NAMES:
            return Library(name)
        if name not in frame.local_names:
            known = self._global_arrays.get(name) or self._program.global_value(
                name, frame.scope, state
            )
            return (
                self._global_arrays.setdefault(name, known) if isinstance(known, Array) else known
            )
        if name in frame.volatile:
            return state.unknown()
        value = state.get(name) or self._if_set(node)
        if isinstance(value, Scalar) and value.number and isinstance(value.constant, int):
            return replace(value, number=replace(value.number, label=name))
        return value

    def _if_set(self, read: ast.Name) -> Value:
        """Of a variable that only a loop or a branch assigns. Reading it unset is not defined."""
        machine, flow = self.machine, self._frame.code.flow
        known, seen = self.record.assigned, flow.definitions_seen(read)
        if flow.is_pinned(read.id) or not seen <= known.keys():
            return machine.state.unknown()
        types = (type_of_each(*known[store], machine.lists.start) for store in seen)
        return value_of(machine.state, reduce(either, types, None))

    def _attribute(self, base: Value, attribute: str) -> Value:
        return attribute_of(self.machine, self._program, self._frame, base, attribute)
