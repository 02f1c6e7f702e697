from __future__ import annotations

import ast
from collections.abc import Iterator

from kfix.context import Context
from kfix.discover.options import Target
from kfix.facts import placeholders
from kfix.facts.order import can_be_delayed, run_between
from kfix.lowering.operands import bind
from kfix.lowering.space import element_count, is_uniform
from kfix.lowering.temporaries import allocated_name, is_read_as_value, read_definition
from kfix.rule import Change, Refusal, Rule
from kfix.syntax.tree import blocks, substitute


def propose(statement: ast.stmt, context: Context) -> Iterator[Change]:
    facts = context.facts
    target = allocated_name(facts, statement)
    if target is None or not facts.is_plain_local(target.id):
        return
    web = facts.flow.web(target)
    if web.definitions != [target] or web.includes_parameter or len(web.reads) != 1:
        return
    read = web.reads[0]
    user = facts.statement_of(read)
    between = run_between(facts, statement, user)
    if (
        between is None
        or blocks(user)
        or not facts.is_reached(user)
        or not is_read_as_value(facts, read)
    ):
        return
    if isinstance(user, (ast.Return, ast.Expr)):
        return
    definition = read_definition(context, statement)
    term, value = definition.term, definition.statement.value
    if term is None or (is_uniform(term) and element_count(term.shape) and facts.is_hot(statement)):
        return  # one scalar under the author's name reads better
    if not can_be_delayed(facts, value, between, user):
        raise Refusal(f"what `{target.id}` is computed from may change before it is used")
    operands = definition.reader.operands
    for operand in operands:
        operand.must_bind &= operand.effects.is_observable or operand.effects.costly
    setup = bind(operands, context.names(), lambda operand: operand.effects.is_observable)
    named = {part.node: part.code for o in operands for part in (o, *(o.parts or ())) if part.name}
    fused = placeholders.stored(
        substitute(value, lambda node: named.get(node) if isinstance(node, ast.expr) else None)
    )
    new_user = substitute(user, lambda node: fused if node is read else None)
    yield Change(
        f"compute `{target.id}` where it is used",
        {statement: setup, user: [new_user]},
        subject=target.id,
    )


RULE = Rule(
    name="fuse-temporary",
    target=Target.CPU,
    propose=propose,
    summary="Compute a temporary array that is used once inside the loop that uses it.",
    why="""
        Naming an intermediate array makes Numba allocate and fill it. Folded into the element loop
        of the statement that reads it, it needs no memory. The step is kept only if that loop
        follows.
    """,
    safety="""
        Nothing that the temporary is computed from may change between the two statements. Where
        storing it would have rounded or wrapped its elements, the loop casts them in the same way.
    """,
    before="""
        @njit("float64[:, ::1](float64[:, ::1])")
        def midpoints(x):
            out = np.zeros_like(x)
            for i in range(1, x.shape[0]):
                both = x[i - 1] + x[i]
                out[i] = 0.5 * both
            return out
    """,
    after="""
        @njit("float64[:, ::1](float64[:, ::1])")
        def midpoints(x):
            out = np.zeros_like(x)
            for i in range(1, x.shape[0]):
                for k in range(out.shape[1]):
                    out[i, k] = 0.5 * (x[i - 1, k] + x[i, k])
            return out
    """,
)
