from __future__ import annotations

import ast
from collections.abc import Iterator

from kfix.context import Context
from kfix.discover.options import Target
from kfix.facts.domain.affine import Affine
from kfix.facts.domain.state import State
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.loops.boundary_indices import (
    indexed_extent,
    int64_code,
    is_int64,
    plain_integer,
    remainder_operands,
)
from kfix.lowering.operands import shown
from kfix.rule import Change, Rule
from kfix.syntax import build
from kfix.syntax.tree import LOOPS, names_in, own_nodes, substitute_own, variant, walk_statements


def propose(statement: ast.stmt, context: Context) -> Iterator[Change]:
    facts = context.facts
    nodes = (
        n for n in own_nodes(statement) if isinstance(n, ast.BinOp) and isinstance(n.op, ast.Mod)
    )
    cheaper: dict[ast.AST, ast.expr] = {}
    for node in nodes:
        operands = remainder_operands(facts, node)
        if (
            not operands
            or operands[1].constant is not None
            or not _is_in_inner_loop(facts, statement)
        ):
            continue  # a constant modulus costs a multiplication
        if not (isinstance(node.left, ast.BinOp) and isinstance(node.left.op, (ast.Add, ast.Sub))):
            continue
        if code := _wrapped_once(facts, facts.state(statement), node, *operands):
            cheaper[node] = code
        elif context.settings.is_measured and _is_neighbour(facts, node.left, *operands):
            if not isinstance(facts.parents[node], (ast.IfExp, ast.Compare, ast.If, ast.UnaryOp)):
                in_range = ast.Compare(
                    ast.Constant(0), [ast.LtE(), ast.Lt()], [node.left, node.right]
                )
                cheaper[node] = ast.IfExp(in_range, node.left, node)
    if cheaper:
        first = next(iter(cheaper))
        assert isinstance(first, ast.expr)
        yield Change(
            f"wrap {shown(first)} without dividing",
            {statement: [substitute_own(statement, cheaper.get)]},
        )
    elif context.settings.is_measured and _is_in_inner_loop(facts, statement):
        yield from _wrapped_if_outside(facts, statement)


def _wrapped_if_outside(facts: KernelFacts, statement: ast.stmt) -> Iterator[Change]:
    """For a neighbour whose offset is read from an array, as in `(i - steps[q]) % n`."""
    match statement:
        case ast.Assign(
            [ast.Name(id=name)], ast.BinOp(ast.BinOp() as near, ast.Mod(), period) as node
        ):
            modulus = plain_integer(facts, period)
        case _:
            return
    if not (modulus and modulus.terms and is_int64(facts, near) and is_int64(facts, period)):
        return
    if isinstance(near.op, (ast.Add, ast.Sub)) and facts.effects(near).reads:
        if (
            name not in names_in(period)
            and facts.is_plain_local(name)
            and not facts.may_be_parallel
        ):
            inside = ast.Compare(ast.Constant(0), [ast.LtE(), ast.Lt()], [build.name(name), period])
            wrap = ast.AugAssign(build.stored(name), ast.Mod(), period)
            new = [
                variant(statement, value=near),
                ast.If(ast.UnaryOp(ast.Not(), inside), [wrap], []),
            ]
            yield Change(f"wrap {shown(node)} only if it is outside", {statement: new})


def _is_in_inner_loop(facts: KernelFacts, statement: ast.stmt) -> bool:
    if isinstance(statement, LOOPS) or not facts.is_hot(statement):
        return False
    around = facts.loops_around(statement)
    block = around[0].body if around else facts.function.body
    return not any(isinstance(other, LOOPS) for other in walk_statements(block))


def _is_neighbour(facts: KernelFacts, dividend: ast.BinOp, top: Affine, modulus: Affine) -> bool:
    """A sum of a few indices, which is likely to be in range already."""
    parts = [plain_integer(facts, side) for side in (dividend.left, dividend.right)]
    if not (parts[0] and parts[1] and top in (parts[0] + parts[1], parts[0] - parts[1])):
        return False  # it may wrap
    return all(abs(f) == 1 and s.kind != "product" for s, f in top.terms) and not any(
        top.coefficient(symbol) for symbol, _ in modulus.terms
    )


def _wrapped_once(
    facts: KernelFacts, state: State, node: ast.BinOp, top: Affine, modulus: Affine
) -> ast.expr | None:
    """For a dividend that, less a whole period perhaps, lies from -modulus up to modulus."""
    for value in (top, top - modulus):
        if not (state.is_nonnegative(value + modulus) and state.at_most(value + 1, modulus)):
            continue
        low = node.left if value is top else int64_code(facts, state, value)
        high = int64_code(facts, state, value + modulus) if value is top else node.left
        extent = indexed_extent(facts, node)
        if low and (state.is_nonnegative(value) or (extent and state.are_equal(extent, modulus))):
            return low  # a negative index counts from the end
        if not (low and high and is_int64(facts, node)):
            return None
        if state.is_nonnegative(value + 1):
            high = int64_code(facts, state, modulus - 1) or high
        elif state.is_nonnegative(value * -1):
            return ast.IfExp(ast.Compare(high, [ast.Lt()], [node.right]), high, build.number(0))
        if value is top or state.is_nonnegative(value + 1):
            return ast.IfExp(ast.Compare(low, [ast.GtE()], [build.number(0)]), low, high)
        return ast.IfExp(ast.Compare(high, [ast.Lt()], [node.right]), high, low)
    return None


RULE = Rule(
    name="periodic-index",
    target=Target.CPU,
    propose=propose,
    may_lose=True,
    summary="Find a periodic neighbour such as `(i + 1) % n` without dividing.",
    why="""
        A 64-bit division, with its tests for zero and for the sign, takes longer than the rest of
        a small stencil.
    """,
    safety="""
        The dividend must be known to be at most one period out of range. As the index of an axis
        of that length it is left negative, to count from the end; elsewhere it becomes a
        conditional. Where the range is not known, `kfix tune` tries a test that skips the division
        if there is nothing to wrap.
    """,
    before="""
        @njit("void(float64[::1], float64[::1])")
        def slope(u, out):
            n = u.shape[0]
            for i in range(n):
                right = (i + 1) % n
                out[i] = u[right] - u[(i - 1) % n]
    """,
    after="""
        @njit("void(float64[::1], float64[::1])")
        def slope(u, out):
            n = u.shape[0]
            for i in range(n):
                right = i + 1 if i + 1 < n else 0
                out[i] = u[right] - u[i - 1]
    """,
)
