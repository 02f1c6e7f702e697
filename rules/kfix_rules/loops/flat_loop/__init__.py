from __future__ import annotations

import ast
from collections.abc import Iterator

from kfix.context import Context
from kfix.discover.options import Target
from kfix.facts.domain.affine import ZERO
from kfix.facts.loops.loop_body import counting_loop
from kfix.rule import Change, Refusal, Rule
from kfix_rules.loops.flat_loop.flat_index import Digits
from kfix_rules.loops.flat_loop.flat_nest import FlatNest


def propose(statement: ast.stmt, context: Context) -> Iterator[Change]:
    body, iterations = counting_loop(context.facts, statement), context.facts.iterations(statement)
    if not (body and iterations and iterations.stop and iterations.start == ZERO):
        return
    if "int32" in iterations.dtype.options or not any(map(_may_divide, body.nodes)):
        return
    digits = Digits(body, iterations.stop)
    if not digits.are_indices():
        return
    if body.leaves_by(ast.Break):
        raise Refusal("`break` would leave only the innermost loop")
    changed = body.reassigned - digits.stepped
    if not body.is_transparent or body.variable in body.read_afterwards | changed:
        raise Refusal(f"`{body.variable}` or an index is used where kfix cannot replace it")
    if iterations.parallel and body.carried:
        raise Refusal("the threads would share a reduction out differently")
    if iterations.parallel != body.is_parallel:
        raise Refusal("a `prange` that runs serially may count in another type")
    loop = FlatNest(context, body, digits).loop()
    message = f"turn the loop over `{body.variable}` into {len(digits.places)} nested loops"
    yield Change(message, {statement: [loop]})


def _may_divide(node: ast.AST) -> bool:
    is_divmod = isinstance(node, ast.Name) and node.id == "divmod"
    return is_divmod or isinstance(getattr(node, "op", None), (ast.FloorDiv, ast.Mod))


RULE = Rule(
    name="flat-loop",
    target=Target.CPU,
    propose=propose,
    may_lose=True,
    summary="Turn a flat loop that recovers its indices with `//`, `%` or `divmod` into a nest.",
    why="""
        Each iteration pays for a 64-bit division for every axis, and LLVM cannot see that the last
        index goes up in ones, so the loop does not vectorise.
    """,
    safety="""
        The iterations come in the same order. The divisors must stay fixed and divide one another,
        and at most one length may be negative. There must be no `break` or `else`, and no index may
        be read after the loop.
    """,
    before="""
        @njit
        def ramp(x):
            n, m = x.shape
            for cell in range(n * m):
                i = cell // m
                j = cell % m
                x[i, j] += i
    """,
    after="""
        @njit
        def ramp(x):
            n, m = x.shape
            for i in range(n):
                for j in range(m):
                    x[i, j] += i
    """,
)
