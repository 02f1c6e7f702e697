"""Running a kernel's statements on what is known, instead of on data."""

from __future__ import annotations

import ast
import weakref
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from kfix.facts.domain.affine import Symbol
from kfix.facts.domain.dtypes import DType
from kfix.facts.domain.join import Join, joined
from kfix.facts.domain.lists import kept
from kfix.facts.domain.machine import Machine
from kfix.facts.domain.memory import NO_EFFECTS, RAISES, Effects
from kfix.facts.domain.state import State
from kfix.facts.domain.values import (
    Array,
    Callee,
    Closure,
    Items,
    Nothing,
    Scalar,
    Unknown,
    Value,
    has_axes,
    list_of,
)
from kfix.facts.infer import instances, list_code
from kfix.facts.infer.assume import assume
from kfix.facts.infer.call_values import Invocation
from kfix.facts.infer.evaluate import Evaluator, Record
from kfix.facts.infer.iteration import flattened, item_of, unpacked
from kfix.facts.infer.ranges import Iterations, iterations_of
from kfix.facts.structure.frame import Frame
from kfix.facts.structure.pruning import preamble_length
from kfix.syntax.exits import exits_in
from kfix.syntax.tree import blocks, bound_names, walk

if TYPE_CHECKING:
    from kfix.facts.infer.program import Program

RESULT = "<result>"
_MAX_ITERATIONS = 8
RunCall = Callable[["Interpreter", ast.Call, Callee | Closure, Invocation], Value]


@dataclass
class Trace(Record):
    """What the analysis found for the statements of one function as well."""

    before: dict[ast.stmt, State] = field(default_factory=dict)
    iterations: dict[ast.For, Iterations] = field(default_factory=dict)
    always_typed: set[ast.stmt] = field(default_factory=set)
    prunable: dict[ast.expr, bool] = field(default_factory=dict)


@dataclass
class _Loop:
    breaks: list[State] = field(default_factory=list)
    continues: list[State] = field(default_factory=list)


class Interpreter:
    def __init__(self, machine: Machine, program: Program, frame: Frame, run_call: RunCall) -> None:
        self.machine, self.program, self.frame = machine, program, frame
        self.trace = Trace()
        me = weakref.proxy(self)  # a cycle would leave every trace to the garbage collector
        self.evaluator = Evaluator(machine, program, frame, self.trace, lambda *c: run_call(me, *c))
        self._loops: list[_Loop] = []
        self._returns: list[State] = []

    def run(self, body: Sequence[ast.stmt]) -> State | None:
        """The state on return, with the value under RESULT; None if it never returns."""
        typed, start = self.machine.always_typed, preamble_length(body)
        reachable = self._block(body[:start])
        if not self.frame.identity:
            self.machine.always_typed = typed  # no work has been done on the calls they refuse
        if reachable and self._block(body[start:]):
            self._returns.append(self.machine.state.bound(RESULT, Nothing()))
        return joined(self._returns)

    def _block(self, block: Sequence[ast.stmt]) -> bool:
        """Whether the end is reached."""
        machine = self.machine
        machine.loaded.clear()
        for statement in block:
            self.trace.before[statement] = machine.state
            may_be_dropped = statement in self.frame.code.maybe_untyped
            if machine.always_typed and not may_be_dropped:
                self.trace.always_typed.add(statement)
            else:
                self.trace.always_typed.discard(statement)
            outer, machine.effects = machine.effects, NO_EFFECTS
            with machine.teaching_nothing() if may_be_dropped else nullcontext():
                goes_on = self._statement(statement)
            if blocks(statement):
                machine.loaded.clear()
            self.trace.effects[statement] = machine.effects
            machine.effects = outer | machine.effects
            if not goes_on:
                return False
        return True

    def _statement(self, statement: ast.stmt) -> bool:
        machine, value_of = self.machine, self.evaluator.value
        match statement:
            case ast.Assign(targets=targets, value=node):
                value = self._as_flag(node, value_of(node))
                for target in targets:
                    self._assign(target, value)
            case ast.AnnAssign(target=target, value=ast.expr() as node):
                self._assign(target, self._as_flag(node, value_of(node)))
            case ast.AugAssign():
                self._update(statement)
            case ast.Expr(value=node):
                value_of(node)
            case ast.If():
                return self._branch(statement)
            case ast.For() | ast.While():
                return self._loop(statement)
            case ast.Assert(test=test):
                self._test(test)
                machine.note(RAISES)
                machine.always_typed &= not self._may_be_pruned(test)
                machine.state = assume(machine.state, test, True, self.evaluator)
            case ast.Return(value=node):
                result = value_of(node) if node else Nothing()
                self._returns.append(machine.state.bound(RESULT, kept(machine.state, result)))
            case ast.Raise(exc=exception):
                self._raise(exception)
                machine.note(RAISES)
            case ast.Break() if self._loops:
                self._loops[-1].breaks.append(machine.state)
            case ast.Continue() if self._loops:
                self._loops[-1].continues.append(machine.state)
            case ast.FunctionDef(name=name, decorator_list=[]):
                machine.state = machine.state.bound(name, Closure(statement, self.frame.identity))
            case ast.Pass() | ast.Nonlocal() | ast.Global():
                pass
            case _:
                self._opaque(statement)
        return not isinstance(statement, (ast.Return, ast.Raise, ast.Break, ast.Continue))

    def _as_flag(self, node: ast.expr, value: Value) -> Value:
        """If Numba prunes `if flag:` after `flag = w is None`, it makes `flag` the int 0 or 1."""
        match node, value:
            case ast.UnaryOp(op=ast.Not(), operand=inner), _:  # Python folds `not (a is b)`
                return self._as_flag(inner, value)
            case ast.Tuple(elts=parts), Items() as items if len(parts) == len(items.values):
                return replace(items, values=tuple(map(self._as_flag, parts, items.values)))
            case ast.Compare(), Scalar():
                if self.frame.run_time.may_be_pruned(node, self.trace.values):
                    return Scalar(DType(frozenset({"bool", "int64"})))
        return value

    def _raise(self, exception: ast.expr | None) -> None:
        """Numba only notes the class and its arguments. Python makes the exception later."""
        if not isinstance(exception, ast.Call) or exception.keywords:
            return
        if not any(isinstance(node, (ast.JoinedStr, ast.Starred)) for node in walk(exception)):
            with self.machine.perhaps():
                for part in (exception.func, *exception.args):
                    self.evaluator.value(part)
            self.trace.effects[exception] = self.machine.effects | RAISES

    def _opaque(self, statement: ast.stmt) -> None:
        """`try`, `with` and the like: forget what they assign, and let them leave by any exit."""
        machine = self.machine
        for name in sorted(bound_names(statement)):
            machine.state = machine.state.bound(name, machine.state.unknown())
        result = machine.anything()
        if any(exits_in([statement], ast.Return)):
            self._returns.append(machine.state.bound(RESULT, result))
        machine.always_typed = False
        for loop in self._loops[-1:]:
            loop.breaks.append(machine.state)
            loop.continues.append(machine.state)

    def _assign(self, target: ast.expr, value: Value) -> None:
        machine = self.machine
        match target:
            case ast.Name():
                self._bind(target, kept(machine.state, value))
                self.trace.values[target] = value
            case ast.Tuple(elts=parts) | ast.List(elts=parts):
                for part, item in zip(parts, unpacked(machine, value, parts), strict=True):
                    self._assign(part, item)
            case ast.Subscript():
                place = self._place(target, loading=False)
                if isinstance(place, Scalar) and isinstance(value, Unknown):
                    machine.must_fit_element(value)
                self._store(target, place, value)
            case ast.Attribute(value=base) if whole := self.evaluator.instance(base):
                instances.store(machine, whole, target.attr, value)
            case _:
                machine.anything()
                for name in sorted(bound_names(target)):
                    machine.state = machine.state.bound(name, machine.state.unknown())

    def _bind(self, target: ast.Name, value: Value) -> None:
        self.trace.assigned[target] = self.machine.state, value
        self.machine.state = self.machine.state.bound(target.id, value)

    def _place(self, target: ast.Subscript, loading: bool) -> Value:
        machine, values = self.machine, self.trace.values
        outer, machine.effects = machine.effects, NO_EFFECTS
        place = values[target] = self.evaluator.selected(target, loading)
        if list_of(values[target.value]):  # the store replaces the item, and writes nothing into it
            values[target] = machine.state.unknown()
        self.trace.effects[target] = machine.effects
        machine.effects |= outer
        return place

    def _whole(self, target: ast.Subscript) -> Value:
        values = self.trace.values
        return flattened(target.value, values) or self.machine.state.refined(values[target.value])

    def _store(self, target: ast.Subscript, place: Value, value: Value) -> None:
        machine, base = self.machine, self._whole(target)
        if items := list_of(base):
            if isinstance(target.slice, ast.Slice):
                return list_code.extend(machine, self.frame, items, value)
            if isinstance(self.trace.values.get(target.slice), Scalar):
                return list_code.put(machine, self.frame, items, value)
        selection = self.trace.selections.get(target)
        if selection and has_axes(value):  # an element could not take it
            self.trace.values[target] = machine.must_be_array(place, 1) or place
        machine.write(selection.view if selection else base)
        if not isinstance(place, Scalar):
            _match_lengths(machine, place, value)
            machine.read(value)
            machine.note(Effects(raises=True, array_steps=1))
        return None

    def _update(self, statement: ast.AugAssign) -> None:
        machine, target, whole = self.machine, statement.target, None
        if isinstance(target, ast.Subscript):
            old, whole = self._place(target, loading=True), self._whole(target)
        else:
            old = self.evaluator.value(target)
        operand = self.evaluator.value(statement.value)
        if isinstance(old, Scalar) and whole and not list_of(whole):
            operand = machine.must_fit_element(operand)
        is_vague_part = isinstance(old, Unknown) and not old.view and isinstance(whole, Array)
        if isinstance(old, Array) or (whole and is_vague_part):
            changed = whole if whole and is_vague_part else old
            _match_lengths(machine, old, operand)
            machine.read(changed, operand)
            machine.note(RAISES)
            machine.write(changed)
            new = old
        else:
            new = self._updated(statement, old, operand)
        if isinstance(target, ast.Subscript):
            self._store(target, old, new if list_of(whole) else operand)
        elif isinstance(target, ast.Name):
            self._bind(target, new)
        elif isinstance(target, ast.Attribute) and (owner := self.evaluator.instance(target.value)):
            # An update puts back the array that a steady field already holds.
            if not (isinstance(old, Array) and instances.is_steady(machine.changing, target.attr)):
                instances.store(machine, owner, target.attr, new)
        else:
            machine.anything()

    def _updated(self, statement: ast.AugAssign, old: Value, operand: Value) -> Value:
        machine = self.machine
        if (items := list_of(old)) and isinstance(statement.op, ast.Add):
            list_code.extend(machine, self.frame, items, operand)
            return old
        new = self.evaluator.operation(statement, statement.op, old, operand)
        if isinstance(old, Scalar):
            return new
        machine.write(old)
        return machine.state.unknown(old)

    def _test(self, test: ast.expr) -> None:
        value = self.evaluator.value(test)
        if not isinstance(value, Scalar):
            self.machine.read(value)
            self.machine.note(RAISES)

    def _may_be_pruned(self, test: ast.expr) -> bool:
        trace = self.trace
        trace.prunable[test] = self.frame.run_time.may_be_pruned(test, trace.values)
        return trace.prunable[test]

    def _branch(self, statement: ast.If) -> bool:
        machine = self.machine
        self._test(statement.test)
        start, typed = machine.state, machine.always_typed
        prunable = self._may_be_pruned(statement.test)
        starts = [assume(start, statement.test, way, self.evaluator) for way in (True, False)]
        ends, stays_typed = [], typed
        for block, machine.state in zip((statement.body, statement.orelse), starts, strict=True):
            machine.always_typed = typed and not prunable
            ends.append(self._end_of(block))
            stays_typed &= prunable or machine.always_typed
        leaves = (ast.Return, ast.Raise, ast.Assert, ast.Break, ast.Continue)
        may_cut_off = prunable and any(isinstance(n, leaves) for n in walk(statement))
        machine.always_typed = stays_typed and not may_cut_off
        return self._go_on(ends)

    def _end_of(self, block: Sequence[ast.stmt]) -> State | None:
        return self.machine.state if self._block(block) else None

    def _go_on(self, ends: Sequence[State | None]) -> bool:
        end = joined(ends)
        self.machine.state = end or self.machine.state
        return end is not None

    def _loop(self, statement: ast.For | ast.While) -> bool:
        machine = self.machine
        iteration = self._turn_of_for(statement) if isinstance(statement, ast.For) else None
        assigned = self.frame.code.loop(statement).assigned
        head, typed, returns = machine.state, machine.always_typed, len(self._returns)
        own: set[Symbol] = set()
        effects, earlier = machine.effects, self.trace.assigned
        for attempt in range(_MAX_ITERATIONS + 1):
            if attempt == _MAX_ITERATIONS:
                forgotten = {n: v for n, v in head.variables.items() if n not in assigned}
                head = replace(head, variables=forgotten)
            del self._returns[returns:]
            self.trace.assigned = dict(earlier)  # this pass may give the loop's own wider types
            machine.state, machine.always_typed, machine.effects = head, typed, effects
            loop, finished = self._one_iteration(statement, iteration)
            again = joined(loop.continues)
            join = Join(head, again or head, own)
            widened = join.loop_head(assigned) if again else head
            if widened.variables == head.variables and widened.apart == head.apart:
                break
            head, own = widened, own | join.made
        machine.state = finished
        return self._go_on([self._end_of(statement.orelse), *loop.breaks])

    def _one_iteration(
        self, statement: ast.For | ast.While, iteration: Callable[[], Value] | None
    ) -> tuple[_Loop, State]:
        """Run the body once. Also gives the state in which the loop runs out."""
        machine = self.machine
        finished, typed = machine.state, machine.always_typed
        prunable = False
        if isinstance(statement, ast.While):
            machine.loaded.clear()
            self._test(statement.test)
            prunable = self._may_be_pruned(statement.test)
            finished = assume(machine.state, statement.test, False, self.evaluator)
            machine.state = assume(machine.state, statement.test, True, self.evaluator)
            machine.always_typed = typed and not prunable
        elif iteration:
            self._assign(statement.target, iteration())
        self._loops.append(_Loop())
        if self._block(statement.body):
            self._loops[-1].continues.append(machine.state)
        return self._loops.pop(), finished

    def _turn_of_for(self, statement: ast.For) -> Callable[[], Value]:
        machine = self.machine
        self.evaluator.value(statement.iter)
        self.trace.iterations.pop(statement, None)
        if iterations := iterations_of(machine, statement.iter, self.trace.values):
            self.trace.iterations[statement] = iterations
            return lambda: iterations.variable(machine)
        return item_of(machine, statement.iter, self.trace.values)


def _match_lengths(machine: Machine, place: Value, value: Value) -> None:
    if isinstance(place, Array) and isinstance(value, Array) and place.rank and value.rank:
        for a, b in zip(reversed(place.shape), reversed(value.shape), strict=False):
            machine.are_equal(a, b)
