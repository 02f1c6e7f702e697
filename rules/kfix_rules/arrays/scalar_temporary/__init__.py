from __future__ import annotations

import ast
from collections.abc import Iterator

from kfix.context import Context
from kfix.discover.options import Target
from kfix.facts.domain import dtypes
from kfix.facts.domain.values import Array
from kfix.lowering.space import element_count
from kfix.lowering.temporaries import allocated_name, is_written_across_threads, read_definition
from kfix.lowering.widening import with_float64_items
from kfix.rule import Change, Refusal, Rule
from kfix_rules.arrays.scalar_temporary.scalars import Scalars


def propose(statement: ast.stmt, context: Context) -> Iterator[Change]:
    facts = context.facts
    target = allocated_name(facts, statement)
    if target and (converted := with_float64_items(context, statement)):
        yield Change(f"convert the items of `{target.id}` one by one", {statement: [converted]})
    if target is None or not facts.is_hot(statement):
        return
    array, name = facts.value(target), target.id
    if not isinstance(array, Array) or not array.shape or not element_count(array.shape):
        return
    if not facts.is_plain_local(name):
        raise Refusal(f"`{name}` is also used where kfix does not follow it, such as in a closure")
    web = facts.flow.web(target)
    if web.includes_parameter or not web.reads:
        return
    if is_written_across_threads(facts, web):
        raise Refusal(f"`{name}` is shared with a `prange` loop")
    statements = [facts.statement_of(node) for node in web.definitions]
    definitions = [
        read_definition(context, s) for s in statements if not isinstance(s, ast.AugAssign)
    ]
    first = definitions[0].array
    if not all(
        d.array.shape == first.shape and d.array.dtype.is_same(first.dtype) for d in definitions
    ):
        if len(definitions) > 1:
            raise Refusal(f"`{name}` is not known to keep one shape and dtype")
    if first.dtype.options == dtypes.ALL:
        raise Refusal(f"the dtype of `{name}` is not known")
    scalars = Scalars(context, web, definitions)
    kept = "a scalar" if len(scalars.names) == 1 else f"{len(scalars.names)} scalars"
    edits = scalars.edits()
    yield Change(f"keep `{name}` in {kept}", edits, subject=name, risk=scalars.risk)


RULE = Rule(
    name="scalar-temporary",
    target=Target.CPU,
    propose=propose,
    summary="Keep a short temporary array in scalar variables.",
    why="""
        An array of three elements costs a heap allocation each time round the loop, which is far
        more than its arithmetic. Scalars stay in registers. If all elements are equal, as in
        `np.zeros(3) + s`, one scalar does.
    """,
    safety="""
        The length must be a known constant, and every use must be one that can do without the
        array: a constant index, or a statement that becomes element code. Values are cast as
        storing them would have cast them.
    """,
    before="""
        @njit
        def loads(n):
            total = np.zeros((n, 3))
            for a in range(n):
                part = np.zeros(3) + np.sqrt(a * n)
                total[a] += part
            return total
    """,
    after="""
        @njit
        def loads(n):
            total = np.zeros((n, 3))
            for a in range(n):
                part = 0.0 + np.sqrt(a * n)
                for k in range(3):
                    total[a, k] += part
            return total
    """,
)
