from __future__ import annotations

import ast
from collections.abc import Iterator

from kfix.conditions import needs
from kfix.context import Context
from kfix.discover.options import Target
from kfix.facts.domain import dtypes
from kfix.facts.domain.values import Array
from kfix.facts.functions import placeholders
from kfix.facts.uses.order import certain_expressions
from kfix.lowering.operands import shown
from kfix.lowering.products import PRODUCT_RISK, factors_of
from kfix.lowering.space import is_short
from kfix.rule import Change, Refusal, Rule
from kfix.syntax.tree import origin, with_part


def propose(statement: ast.stmt, context: Context) -> Iterator[Change | Refusal]:
    facts = context.facts
    if not (context.may_reorder and facts.is_hot(statement)) or facts.may_be_parallel:
        return
    for node in certain_expressions(statement) if facts.may_call(statement) else ():
        factors, product = factors_of(facts, node), facts.value(node)
        match list(map(facts.value, factors)):
            case [Array() as a, Array() as b] if isinstance(product, Array) and product.rank:
                lengths, state = (a.shape[-1], b.shape[0]), facts.state(statement)
            case _:
                continue
        if all(is_short([length]) for length in (*a.shape, *b.shape)):
            continue  # other rules write it out
        if product.dtype.only not in dtypes.FLOATS:
            need = needs.dtype(context, state, [a.dtype.token, b.dtype.token])
            yield Refusal(f"{shown(node)} is not known to be float32 or float64", need)
        elif not state.are_equal(*lengths):
            reason = f"the factors of {shown(node)} are not known to fit"
            yield Refusal(reason, needs.equal_lengths(context, state, *lengths))
        else:
            new = with_part(statement, node, placeholders.by_loops(*factors))
            message = f"compute {shown(node)} with loops"
            yield Change(message, {statement: [new]}, subject=origin(node), risk=PRODUCT_RISK)


RULE = Rule(
    name="product-loop",
    target=Target.CPU,
    propose=propose,
    may_lose=True,
    in_twins=True,
    summary="Compute a matrix product that is larger than 4 by 4 with loops.",
    why="""
        Up to about 10 by 10, an allocation and a call to BLAS cost more than the arithmetic.
        Beyond that BLAS wins by far, so only a measurement can tell.
    """,
    safety="Rounding must be allowed, and the factors must be floats that are known to fit.",
    before="""
        @njit("float64[:, ::1](float64[:, ::1], int64)")
        def orbit(A, steps):
            assert A.shape[0] == A.shape[1]
            path = np.ones((steps, len(A)))
            x = np.ones(len(A))
            for t in range(steps):
                x[0] = t
                path[t] = A @ x
            return path
    """,
    after="""
        @njit("float64[:, ::1](float64[:, ::1], int64)")
        def orbit(A, steps):
            assert A.shape[0] == A.shape[1]
            path = np.ones((steps, len(A)))
            x = np.ones(len(A))
            for t in range(steps):
                x[0] = t
                for k in range(path.shape[1]):
                    total = 0.0
                    for j in range(path.shape[1]):
                        total += A[k, j] * x[j]
                    path[t, k] = total
            return path
    """,
)
