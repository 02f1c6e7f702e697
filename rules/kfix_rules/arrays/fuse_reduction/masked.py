"""A reduction of the elements that a boolean mask picks, with the test inside its loop."""

from __future__ import annotations

import ast
from collections.abc import Callable

from kfix.conditions import needs
from kfix.facts.functions.forms import Finish, Reduce
from kfix.lowering.exactness import ensure_exact
from kfix.lowering.loops import Loops
from kfix.lowering.operands import bind, shown
from kfix.lowering.reader import Reader
from kfix.lowering.reductions import Reduced, Reduction
from kfix.lowering.space import is_worth_hoisting, views_in
from kfix.lowering.terms import Position, Term
from kfix.rule import Refusal
from kfix.syntax import build


class _MaskedLoops(Loops):
    mask: Term
    count: str | None

    def around(
        self, body: Callable[[list[Position]], list[ast.stmt]], backwards: bool = False
    ) -> list[ast.stmt]:
        def guarded(at: list[Position]) -> list[ast.stmt]:
            test, picked = self.mask.element(self._writer, at), self._writer.block(lambda: body(at))
            if self.count:
                picked.append(ast.AugAssign(build.stored(self.count), ast.Add(), ast.Constant(1)))
            return [ast.If(test, picked, [])]

        return super().around(guarded, backwards)


class MaskedReduction(Reduction):
    def __init__(self, reader: Reader, form: Reduce, operand: ast.Subscript) -> None:
        if form.finish is Finish.POSITION or reader.facts.may_be_parallel:
            raise Refusal(f"kfix has no loop for this `{form.label}` through a mask")
        super().__init__(reader, form, [operand.value])
        self._mask = reader.read(operand.slice, 1)
        lengths = self._mask.shape[0], self._shape[0]
        if not reader.state.are_equal(*lengths):
            reason = f"the mask is not known to have the length of {shown(operand.value)}"
            raise Refusal(reason, needs.equal_lengths(reader.context, reader.state, *lengths))
        ensure_exact(reader, self._mask)
        self._picked: str | None = None

    @property
    def has_no_arithmetic(self) -> bool:
        return False

    def lowered(self, variable: str | None) -> Reduced:
        writer, terms = self._writer, (*self._terms, self._mask)
        if any(term.must_unroll for term in terms):
            raise Refusal("it has too many elements to write out")
        loops = _MaskedLoops(writer, self._shape, views_in(*terms))
        setup = bind(
            self._reader.operands,
            writer.names,
            lambda o: o.effects.is_observable or is_worth_hoisting(o, self._shape),
        )
        if self._form.finish is Finish.MEAN or self._form.is_extreme:
            self._picked = writer.names.fresh("count", "picked")
            setup.append(build.assign(self._picked, ast.Constant(0)))
        loops.mask, loops.count = self._mask, self._picked
        ahead, value = self._looped(loops, self._accumulator(variable))
        if self._form.is_extreme:  # only the loop tells whether any was picked
            ahead.append(ahead.pop(0))
        return Reduced(setup + ahead, value)

    def _count(self, loops: Loops) -> ast.expr:
        assert self._picked
        return build.name(self._picked)

    def _is_never_empty(self) -> bool:
        return False
