from __future__ import annotations

import ast
from collections.abc import Iterator

from kfix.conditions import needs
from kfix.context import Context
from kfix.discover.options import Target
from kfix.facts.domain import dtypes
from kfix.facts.domain.values import Scalar
from kfix.facts.loops.dependence import blocks_interchange, stride_cost
from kfix.facts.loops.loop_body import LoopBody, counting_loop, is_innermost
from kfix.rule import Change, Refusal, Rule
from kfix.syntax.tree import LOOPS, names_in, walk_statements
from kfix.transforms.distribution import Distribution
from kfix.transforms.early_failure import ensure_failure_is_alike
from kfix.transforms.nests import has_steady_bounds, refuse_under_boundscheck


def propose(statement: ast.stmt, context: Context) -> Iterator[Change]:
    facts = context.facts
    if not (outer := counting_loop(facts, statement)) or is_innermost(outer.loop):
        return
    first, *others = (s for s in walk_statements(outer.loop.body) if isinstance(s, LOOPS))
    inner = counting_loop(facts, first) if first in outer.loop.body else None
    if not inner or not set(others) <= set(inner.nodes) or not inner.is_transparent:
        return
    outer_cost, inner_cost = (stride_cost(inner, loop.counter) for loop in (outer, inner))
    if outer_cost is None or outer_cost >= (inner_cost or 0):
        return
    refuse_under_boundscheck(context)
    if any(
        iterations and iterations.parallel
        for iterations in map(facts.iterations, (outer.loop, inner.loop))
    ):
        raise Refusal("one of the loops is a `prange`")
    if not outer.is_scalar_code or outer.leaves_by(ast.Continue):
        raise Refusal("it is not known to do only arithmetic on elements, on every turn")
    if not (has_steady_bounds(outer, outer) and has_steady_bounds(inner, outer)):
        raise Refusal("the range of the inner loop depends on the outer one")
    if {outer.variable, inner.variable} & (
        inner.reassigned | outer.read_afterwards | outer.carried
    ):
        raise Refusal("a loop variable is changed, or read outside its loop")
    if clash := blocks_interchange(outer, inner):
        raise Refusal(
            "a turn may depend on what an earlier one wrote", needs.separation(context, *clash)
        )
    risks = [
        _risk_of_total(context, outer, n) for n in sorted(outer.carried | outer.read_afterwards)
    ]
    ensure_failure_is_alike(context, outer)
    yield Change(
        f"put the loop over `{outer.variable}` inside the one over `{inner.variable}`",
        {statement: Distribution(context, outer, inner).interchanged()},
        risk=next(filter(None, risks), None),
    )


def _risk_of_total(context: Context, nest: LoopBody, name: str) -> str | None:
    """A variable that outlasts an iteration must be a plain sum, whose order may not matter."""
    facts = context.facts
    uses = [node for node in nest.nodes if isinstance(node, ast.Name) and node.id == name]
    sums = [_summed(facts.parents[store], name) for store in nest.stores(name)]
    parts = [part for found in sums if found for part in found]
    if (
        None in sums
        or not {*parts, *nest.stores(name)}.issuperset(uses)
        or any(name in names_in(term) for term in parts[1::2])
    ):
        raise Refusal(f"`{name}` carries a value from turn to turn")
    values = list(map(facts.value, parts))
    if all(isinstance(v, Scalar) and v.dtype.within(dtypes.SIGNED | {"bool"}) for v in values):
        return None
    if not context.may_reorder or not all(isinstance(value, Scalar) for value in values):
        raise Refusal(f"`{name}` would be summed in another order; `--allow rounding` admits that")
    return f"`{name}` is summed in another order"


def _summed(update: ast.AST, name: str) -> tuple[ast.expr, ast.expr] | None:
    """The total so far, and the term."""
    match update:
        case ast.AugAssign(target=total, op=ast.Add() | ast.Sub(), value=term):
            return total, term
        case ast.Assign(
            targets=[ast.Name()],
            value=ast.BinOp(left=ast.Name() as total, op=ast.Add() | ast.Sub(), right=term),
        ) if total.id == name:
            return total, term
    return None


RULE = Rule(
    name="loop-order",
    target=Target.CPU,
    propose=propose,
    may_lose=True,
    summary="Interchange nested loops, so that the inner one walks along rows.",
    why="""
        An inner loop that walks down a column misses the cache on every iteration, and does not
        vectorise. The gain needs rows of some length, in C order.
    """,
    safety="""
        No two accesses to one element may change places, so each element's sum keeps its order. A
        scalar that belongs to one outer iteration becomes an element of an array. A sum over the
        whole nest must be of integers, unless rounding is allowed. If a division may raise, the
        nest must write only arrays of the kernel's own, within their bounds.
    """,
    before="""
        @njit("float64[::1](float64[:, ::1])")
        def energies(data):
            n, m = data.shape
            out = np.empty(m)
            for j in range(m):
                total = 0.0
                for i in range(n):
                    total += data[i, j] * data[i, j]
                out[j] = total
            return out
    """,
    after="""
        @njit("float64[::1](float64[:, ::1])")
        def energies(data):
            n, m = data.shape
            out = np.empty(m)
            for j in range(m):
                out[j] = 0.0
            for i in range(n):
                for j in range(m):
                    out[j] += data[i, j] * data[i, j]
            return out
    """,
)
