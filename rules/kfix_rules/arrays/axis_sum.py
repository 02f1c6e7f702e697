from __future__ import annotations

import ast
from collections.abc import Iterator

from kfix.conditions import needs
from kfix.context import Context
from kfix.discover.options import Target
from kfix.facts.domain.affine import ONE, constant_of
from kfix.facts.domain.values import Array, integer_of
from kfix.facts.functions.forms import Reduce
from kfix.facts.uses.order import can_go_first, certain_expressions
from kfix.lowering.buffers import buffer_for, empty_like
from kfix.lowering.exactness import ensure_exact
from kfix.lowering.loops import Loops
from kfix.lowering.operands import bind, shown
from kfix.lowering.reader import Reader
from kfix.lowering.space import is_worth_hoisting, views_in
from kfix.lowering.terms import Position
from kfix.rule import Change, Refusal, Rule
from kfix.syntax import build
from kfix.syntax.tree import origin, variant

_ADDED_AS_THEY_ARE = ("float32", "float64", "complex128")


def propose(statement: ast.stmt, context: Context) -> Iterator[Change | Refusal]:
    facts = context.facts
    if not facts.is_hot(statement) or facts.may_be_parallel or not facts.may_call(statement):
        return
    for node in certain_expressions(statement):
        if not (isinstance(node, ast.Call) and isinstance(facts.value(node), Array)):
            continue
        call = facts.library_call(node)
        form = call.function.form
        if isinstance(form, Reduce) and form.is_plain_sum and (given := call.get("axis")):
            axis = constant_of(integer_of(facts.value(given)))
            is_plain = not facts.effects(given).is_observable and can_go_first(facts, node)
            if axis is not None and is_plain:
                try:
                    yield from _looped(Reader(context, statement), node, call["a"], axis)
                except Refusal as refusal:
                    yield refusal


def _looped(reader: Reader, node: ast.Call, operand: ast.expr, axis: int) -> Iterator[Change]:
    context, writer = reader.context, reader.writer
    source, result = reader.known_array(operand, 2), reader.known_array(node, 1)
    axis %= len(source.shape)
    if all(length == ONE for length in source.shape[axis + 1 :]):
        return  # each element is then a sum of its own, which the other rules write
    if source.dtype.only not in _ADDED_AS_THEY_ARE:
        need = needs.dtype(context, reader.state, [source.dtype.token])
        raise Refusal(f"{shown(operand)} is not known to hold floats of one type", need)
    term = reader.read(operand, 2)
    ensure_exact(reader, term)
    empty = empty_like(context, reader.state, result)
    if term.must_unroll or not isinstance(empty, ast.Call):
        raise Refusal("the shape or memory order of the sum is not known", needs.row_major(source))
    zeros = variant(empty, func=context.library("numpy.zeros"))
    held = reader.state.variables  # the loop may reach an operand or a length through any of them
    name, first, rest = buffer_for(context, writer.names, node, zeros, ["sums", "totals"], held)
    loops = Loops(writer, source.shape, views_in(term))
    setup = bind(
        reader.operands,
        writer.names,
        lambda o: o.effects.is_observable or is_worth_hoisting(o, source.shape),
    )

    def body(at: list[Position]) -> list[ast.stmt]:
        kept = (position for number, position in enumerate(at) if number != axis)
        terms = (([(build.name(p.variable), 1)] if p.variable else [], p.offset) for p in kept)
        indices = [writer.writer.sum(*each) for each in terms]
        if not all(indices):
            raise Refusal("an index cannot be written with the variables at hand")
        place = variant(
            build.subscript(build.name(name), list(filter(None, indices))), ctx=ast.Store()
        )
        return [ast.AugAssign(place, ast.Add(), term.element(writer, at))]

    edits = {reader.statement: [*setup, first, *loops.around(body), *rest]}
    yield Change("sum along the axis in one loop", edits, subject=origin(node), risk=writer.risk)


RULE = Rule(
    name="axis-sum",
    target=Target.CPU,
    propose=propose,
    may_lose=True,
    in_twins=True,
    summary="Sum along an axis other than the last in one loop over the elements.",
    why="""
        Numba's `sum(axis=0)` adds one slice after another through its general indexing, and needs
        its operand as an array. A loop in memory order needs neither, and vectorises.
    """,
    safety="""
        Each element of the result starts at zero and gets its terms in Numba's order. The axis must
        be a constant, and the operand must hold floats and not be in Fortran order.
    """,
    before="""
        @njit("float64(float64[:, ::1], int64)")
        def spread(x, steps):
            widest = 0.0
            for step in range(steps):
                squares = np.sum((x - step) ** 2, axis=0)
                widest += squares.max()
            return widest
    """,
    after="""
        @njit("float64(float64[:, ::1], int64)")
        def spread(x, steps):
            widest = 0.0
            squares = np.empty(x.shape[1])
            for step in range(steps):
                squares[:] = 0.0
                for i in range(x.shape[0]):
                    for j in range(x.shape[1]):
                        squares[j] += (x[i, j] - step) ** 2
                widest += squares.max()
            return widest
    """,
)
