"""One element of an array as a variable, for the length of a loop."""

from __future__ import annotations

import ast

from kfix.context import Context
from kfix.facts import dtypes
from kfix.facts.arithmetic import OPERATORS
from kfix.facts.interference import parts_of
from kfix.facts.overlap import are_disjoint
from kfix.facts.values import Scalar
from kfix.lowering.reader import shown
from kfix.lowering.sites import cast, loaded
from kfix.rule import Refusal
from kfix.syntax import build
from kfix.syntax.exits import exits_in
from kfix.syntax.names import describe
from kfix.syntax.tree import Edits, in_place_of, same_code, substitute, variant, walk

OBSERVABLE = "what `kfix tune` observes"  # as the `needs` of a refusal


class Register:
    def __init__(self, context: Context, loop: ast.For, element: ast.Subscript) -> None:
        self._context, self._facts, self._loop, self._element = (
            context,
            context.facts,
            loop,
            element,
        )
        self._uses = [node for node in walk(loop) if same_code(node, element)]
        self._name = context.names().fresh(*filter(None, (describe(element), "total", "running")))

    def edits(self) -> Edits:
        loop, element = self._loop, loaded(self._element)
        earlier = self._store_just_before()
        if earlier is None and not self._is_stored_every_turn():
            raise Refusal(f"{shown(element)} may be another thread's on the turns that skip it")
        self._check_alone()
        body = [substitute(statement, self._in_register) for statement in loop.body]
        rest = [variant(loop, body=body), build.assign(self._element, build.name(self._name))]
        if earlier and (start := self._as_element(earlier.value, may_refuse=False)):
            return {
                earlier: [variant(earlier, targets=[build.stored(self._name)], value=start)],
                loop: rest,
            }
        whole: list[ast.stmt] = [build.assign(self._name, element), *rest]
        test = None if earlier else self._has_turns()
        return {loop: [ast.If(test, whole, [])] if test else whole}

    def _store_just_before(self) -> ast.Assign | None:
        """It shows that the element exists and is this thread's, even if the loop skips it."""
        block = self._facts.block_of(self._loop)
        match block[: block.index(self._loop)][-1:]:
            case [ast.Assign(targets=[target]) as store] if same_code(target, self._element):
                return store
        return None

    def _is_stored_every_turn(self) -> bool:
        for statement in self._loop.body:
            if any(exits_in([statement], ast.Break)) or any(exits_in([statement], ast.Continue)):
                return False
            targets = [*getattr(statement, "targets", ()), getattr(statement, "target", None)]
            if any(target in self._uses for target in targets):
                return True
        return False

    def _has_turns(self) -> ast.expr | None:
        """The test that the loop is not empty; None if that is known."""
        facts, loop = self._facts, self._loop
        turns, state = facts.turns(loop), facts.state(loop)
        assert turns and isinstance(loop.iter, ast.Call)
        if not (turns.start and turns.stop and turns.step):
            raise Refusal("the loop's bounds are not known to be integers", OBSERVABLE)
        is_rising = state.is_positive(turns.step)
        if state.is_positive((turns.stop - turns.start) * (1 if is_rising else -1)):
            return None
        bounds = loop.iter.args[:2]
        if any(facts.effects(bound).writes or facts.effects(bound).ordered for bound in bounds):
            raise Refusal("the loop's bounds would be evaluated twice")
        if not bounds[1:]:
            return ast.Compare(bounds[0], [ast.Gt()], [ast.Constant(0)])
        return ast.Compare(bounds[0], [ast.Lt() if is_rising else ast.Gt()], [bounds[1]])

    def _check_alone(self) -> None:
        facts, loop, text = self._facts, self._loop, shown(self._element)
        parts = list(parts_of(facts, loop))
        if any(effects.ordered for _, effects in parts):
            raise Refusal("the loop has a barrier, an atomic or a call that kfix cannot follow")
        selections = [facts.selection(use) for use in self._uses]
        views = [selection.view for selection in selections if selection]
        if len(views) < len(selections) or not isinstance(facts.value(self._element), Scalar):
            raise Refusal(f"{text} is not known to be one number", OBSERVABLE)
        own, state = {view.memory for view in views}, facts.state(loop)
        if any(use in self._uses for use in walk(loop.iter)):
            raise Refusal(f"the loop's bounds read {text}")
        touched = {m for _, effects in parts for m in effects.reads | effects.writes} - own
        for node in walk(loop):  # the same element in other words, or in a device function
            if isinstance(node, (ast.Subscript, ast.Call)) and node not in self._uses:
                selection = facts.selection(node)
                touched |= {selection.view.memory} & own if selection else set()
                if isinstance(node, ast.Call) and not facts.library(node.func):
                    touched |= facts.effects(node).reads | facts.effects(node).writes
        for memory in touched:
            if not are_disjoint(state, views[0], memory, None):
                if memory.owner is views[0].memory.owner:
                    raise Refusal(f"the loop may reach {text} by another subscript")
                raise Refusal("the arrays are not known to be separate", OBSERVABLE)

    def _in_register(self, node: ast.AST) -> ast.AST | None:
        match node:
            case ast.AugAssign(target=target, op=op, value=value) if target in self._uses:
                old, operand = self._facts.value(target), self._facts.value(value)
                if not (isinstance(old, Scalar) and isinstance(operand, Scalar)):
                    raise Refusal(f"{shown(value)} is not known to be one number", OBSERVABLE)
                name = OPERATORS.get(type(op), "")
                result = dtypes.lifted(dtypes.scalar_result, name, old.dtype, operand.dtype)
                value = substitute(value, self._in_register)
                if result.is_same(old.dtype):
                    return variant(node, target=build.stored(self._name), value=value)
                new = self._as_element(ast.BinOp(build.name(self._name), op, value))
                return new and in_place_of(node, build.assign(self._name, new))
            case ast.Assign(targets=[target], value=value) if target in self._uses:
                new = self._as_element(value)
                new = new and substitute(new, self._in_register)
                return variant(node, targets=[build.stored(self._name)], value=new)
        if node not in self._uses:
            return None
        if isinstance(getattr(node, "ctx", None), ast.Store):
            raise Refusal(f"{shown(self._element)} is one of several targets")
        return build.name(self._name)

    def _as_element(self, code: ast.expr, may_refuse: bool = True) -> ast.expr | None:
        """`code` converted as the store would convert it."""
        element, value = self._facts.value(self._element), self._facts.value(code)
        assert isinstance(element, Scalar)
        if isinstance(value, Scalar) and value.dtype.is_same(element.dtype):
            return code
        if element.dtype.only in dtypes.REAL - {"bool"} and element.dtype.only:
            return cast(self._context, element.dtype.only, code)
        if may_refuse:
            raise Refusal(f"the dtype of {shown(self._element)} is not known", OBSERVABLE)
        return None
