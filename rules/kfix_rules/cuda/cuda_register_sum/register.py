"""One element of an array as a variable, for the length of a loop."""

from __future__ import annotations

import ast

from kfix.context import Context
from kfix.facts.device.first_iteration import always_reaches
from kfix.facts.device.thread_end import may_end_thread, why_thread_may_end
from kfix.facts.domain import dtypes
from kfix.facts.domain.values import Scalar, integer_of
from kfix.facts.functions.arithmetic import OPERATORS
from kfix.facts.loops.accesses import expressions_behind
from kfix.facts.loops.nest import Nest
from kfix.facts.uses.plain_python import bare_numbers_differ
from kfix.lowering.operands import shown
from kfix.rule import Refusal
from kfix.syntax import build
from kfix.syntax.names import describe
from kfix.syntax.tree import (
    Edits,
    bound_names,
    in_place_of,
    names_in,
    same_code,
    substitute,
    variant,
    walk,
)
from kfix.transforms.loop_entry import entry_test
from kfix.transforms.sites import conversion, loaded


class NotObserved(Refusal):
    """The missing fact is one that `kfix tune` observes."""


class Register:
    def __init__(self, context: Context, nest: Nest, element: ast.Subscript) -> None:
        self._context, self._facts, self._element = context, context.facts, element
        self._nest, self._loop = nest, nest.loop
        self._uses = [node for node in walk(nest.loop) if same_code(node, element)]
        self._name = context.names().fresh(*filter(None, (describe(element), "total", "running")))

    def edits(self) -> Edits:
        loop, element = self._loop, loaded(self._element)
        earlier = self._store_just_before()
        if may_end_thread(self._nest.facts, self._nest.loop):
            ending = why_thread_may_end(self._facts, loop)
            reason = f"the loop may end the thread before the element is stored: {ending.words}"
            raise NotObserved(reason) if ending.needs_dtypes else Refusal(reason)
        if earlier is None and not self._is_always_stored():
            raise Refusal(f"{shown(element)} may be another thread's on the turns that skip it")
        self._check_alone(earlier)
        body = [substitute(statement, self._in_register) for statement in loop.body]
        rest = [variant(loop, body=body), build.assign(self._element, build.name(self._name))]
        block = self._facts.block_of(loop)
        is_adjacent = earlier is not None and block[block.index(earlier) + 1] is loop
        if earlier and is_adjacent and (start := self._as_element(earlier.value, may_refuse=False)):
            return {
                earlier: [variant(earlier, targets=[build.stored(self._name)], value=start)],
                loop: rest,
            }
        whole: list[ast.stmt] = [build.assign(self._name, element), *rest]
        test = None if earlier else self._has_iterations()
        return {loop: [ast.If(test, whole, [])] if test else whole}

    def _store_just_before(self) -> ast.Assign | None:
        """It shows that the element exists and is this thread's, even if the loop skips it."""
        facts, block = self._facts, self._facts.block_of(self._loop)
        for earlier in reversed(block[: block.index(self._loop)]):
            if not isinstance(earlier, ast.Assign):
                return None
            if same_code(earlier.targets, [self._element]):
                return earlier
            effects = facts.effects(earlier)
            if effects.writes or effects.ordered or bound_names(earlier) & names_in(self._element):
                return None
        return None

    def _is_always_stored(self) -> bool:
        stores = [use for use in self._uses if isinstance(getattr(use, "ctx", None), ast.Store)]
        return always_reaches(self._facts, self._loop.body, stores)

    def _has_iterations(self) -> ast.expr | None:
        test, header = entry_test(self._context, self._loop), getattr(self._loop, "iter", None)
        bounds = header.args if test and isinstance(header, ast.Call) else []
        if not all(integer_of(self._facts.value(bound)) for bound in bounds):
            raise NotObserved("the loop's bounds are not known to be integers")
        return test

    def _check_alone(self, earlier: ast.Assign | None) -> None:
        facts, nest, loop, text = self._facts, self._nest, self._loop, shown(self._element)
        if any(part.effects.ordered for part in nest.parts):
            raise Refusal("the loop has a barrier, an atomic or a call that kfix cannot follow")
        if any(
            use in self._uses for use in walk(loop.iter if isinstance(loop, ast.For) else loop.test)
        ):
            raise Refusal(f"the loop's header reads {text}")
        selections = [facts.selection(use) for use in self._uses]
        views = [selection.view for selection in selections if selection]
        if len(views) < len(selections) or not isinstance(facts.value(self._element), Scalar):
            raise NotObserved(f"{text} is not known to be one number")
        own = {view.memory for view in views}
        if earlier and (stored := facts.selection(earlier.targets[0])):
            own.add(stored.view.memory)  # under a guard, a use may know more of the index's sign
        others = [
            access.memory
            for element in own
            for access in nest.touching(element)
            # The same element may also be reached in other words, or in a device function.
            if access.memory not in own
            or not set(expressions_behind(facts, access)).issubset(self._uses)
        ]
        if any(memory.owner is views[0].memory.owner for memory in others):
            raise Refusal(f"the loop may reach {text} by another subscript")
        if others:
            raise NotObserved("the arrays are not known to be separate")

    def _in_register(self, node: ast.AST) -> ast.AST | None:
        match node:
            case ast.AugAssign(target=target, op=op, value=value) if target in self._uses:
                old, operand = self._facts.value(target), self._facts.value(value)
                if not (isinstance(old, Scalar) and isinstance(operand, Scalar)):
                    raise NotObserved(f"{shown(value)} is not known to be one number")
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
            if value.from_numpy or not bare_numbers_differ(self._facts, value.dtype):
                return code
        if element.dtype.only in dtypes.REAL - {"bool"} and element.dtype.only:
            return conversion(self._context, element.dtype.only, code)
        if may_refuse:
            raise NotObserved(f"the dtype of {shown(self._element)} is not known")
        return None
