from __future__ import annotations

import ast
from collections.abc import Iterator

from kfix.context import Context
from kfix.discover.options import Target
from kfix.facts.domain.values import Array, Scalar
from kfix.facts.functions.arithmetic import OPERATORS
from kfix.facts.uses.overlap import are_disjoint, is_lockstep
from kfix.lowering.exactness import ensure_exact
from kfix.lowering.loops import Loops
from kfix.lowering.operands import bind, shown
from kfix.lowering.reader import Reader
from kfix.lowering.space import views_in
from kfix.lowering.store import as_stored, store_target
from kfix.lowering.terms import Position
from kfix.rule import Change, Refusal, Rule
from kfix.syntax.tree import variant
from kfix_rules.arrays.mask_loop.packing import packed
from kfix_rules.arrays.mask_loop.selections import as_choice, over_positions, picked_last


def propose(statement: ast.stmt, context: Context) -> Iterator[Change]:
    facts, target = context.facts, store_target(statement)
    if isinstance(statement, ast.For) and facts.is_hot(statement) and not facts.may_be_parallel:
        yield from filter(None, [over_positions(context, statement)])
    if facts.is_hot(statement) and not facts.may_be_parallel and facts.may_call(statement):
        yield from filter(None, [picked_last(context, statement) or packed(context, statement)])
    if not isinstance(target, ast.Subscript) or not isinstance(
        statement, (ast.Assign, ast.AugAssign)
    ):
        return
    mask = facts.value(target.slice)
    if not isinstance(mask, Array) or mask.dtype.only != "bool" or facts.may_be_parallel:
        return
    operator = OPERATORS.get(type(statement.op)) if isinstance(statement, ast.AugAssign) else None
    if not isinstance(facts.value(statement.value), Scalar):
        yield as_choice(context, statement, target)
        return
    if isinstance(statement, ast.AugAssign) and operator not in ("+", "-", "*"):
        raise Refusal("only a scalar is stored, added or multiplied through a mask")
    reader = Reader(context, statement)
    array, test = reader.view(target.value, 1), reader.read(target.slice, 1)
    value = reader.read(statement.value, 0)
    if sum(operand.effects.is_observable for operand in reader.operands) > 1 or test.must_unroll:
        raise Refusal("the order in which its parts are evaluated could change")
    if len(test.shape) != len(array.shape) or not all(
        map(reader.state.are_equal, test.shape, array.shape)
    ):
        raise Refusal(f"the mask is not known to have the shape of {shown(target.value)}")
    ensure_exact(reader, test)
    ensure_exact(reader, value, array, operator)
    for view in views_in(test):
        is_own = (
            view.is_in_step
            and view.shape == array.shape
            and is_lockstep(reader.state, array.array, view.array)
        )
        if not is_own and not are_disjoint(
            reader.state, array.array, view.array.memory, view.shape
        ):
            raise Refusal(f"{shown(view.operand.node)} may overlap the destination")
    writer = reader.writer
    loops = Loops(writer, array.shape, views_in(test), array)
    setup = bind(reader.operands, writer.names, lambda operand: not operand.is_trivial)

    def body(at: list[Position]) -> list[ast.stmt]:
        place = variant(array.element(writer, at), ctx=ast.Store())
        fields = {"target": place} if operator else {"targets": [place]}
        code = value.element(writer, at)
        if not (operator or value.is_python_number):
            code = as_stored(writer, code, value, array)
        store = variant(statement, value=code, **fields)
        return [ast.If(test.element(writer, at), [store], [])]

    yield Change(
        f"test each element of {shown(target.value)} in a loop",
        {statement: setup + loops.around(body)},
    )


RULE = Rule(
    name="mask-loop",
    target=Target.CPU,
    propose=propose,
    may_lose=True,
    in_twins=True,
    summary="Store through a boolean mask with an `if` in a loop.",
    why="""
        `x[x > limit] = 0.0` makes an array of booleans, and then walks it with Numba's general
        fancy-indexing routine. One loop needs neither. The same goes for `v[m] = c[m]`, and for a
        loop over `np.where(m)[0]`, which becomes a loop over all positions with a test. In a hot
        loop, `kept = x[m]` packs the elements into a buffer, which can then leave the loop,
        and `np.sum(a[m] * b[m])` becomes one loop with a test.
    """,
    safety="""
        The mask must have the array's shape, and may read the array only at the element that is
        being decided. The value must be a scalar, or arithmetic on vectors of the array's dtype
        under the same mask. A loop over positions must not change the mask.
    """,
    before="""
        @njit("void(float64[::1], float64)")
        def reset(v, threshold):
            v[v > threshold] = 0.0
    """,
    after="""
        @njit("void(float64[::1], float64)")
        def reset(v, threshold):
            for k in range(v.shape[0]):
                if v[k] > threshold:
                    v[k] = 0.0
    """,
)
