"""Two nested loops the other way round, where one is a `prange`. The new outer one is."""

from __future__ import annotations

import ast

from kfix.context import Context
from kfix.facts.domain import dtypes
from kfix.facts.domain.values import Scalar
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.loops.loop_body import LoopBody
from kfix.facts.loops.reorderings import ThreadedInterchange
from kfix.facts.loops.scalars import Role
from kfix.facts.quirks.parallel_fusion import harmful_fusion
from kfix.facts.quirks.parallel_index import may_lose_top_bit, signedness_shown
from kfix.lowering.operands import shown
from kfix.rule import Refusal
from kfix.syntax import build
from kfix.syntax.tree import names_in, variant
from kfix.transforms.distribution import Distribution
from kfix.transforms.legality import ensure_can_pass_in, ensure_reorderable
from kfix.transforms.nests import as_int64


def is_prange(body: LoopBody) -> bool:
    iterations = body.facts.iterations(body.loop)
    return bool(iterations and iterations.parallel)


def interchanged_in_threads(context: Context, outer: LoopBody, inner: LoopBody) -> ast.For:
    """It holds whether or not the kernel is compiled with `parallel=True`."""
    facts = context.facts
    _ensure_threads_are_alike(outer, inner)
    for name in sorted(outer.reassigned):
        if outer.role(name) is not Role.PRIVATE:
            raise Refusal(f"`{name}` outlasts an iteration of a `prange`")
        if not all(isinstance(facts.value(store), Scalar) for store in outer.stores(name)):
            raise Refusal(f"`{name}` is not known to be a number")
    if facts.may_be_parallel:
        inside = names_in(*(outer if is_prange(outer) else inner).loop.body)
        ensure_can_pass_in(facts, outer.loop, names_in(outer.loop) - inside)
    # A call that raises on a worker thread is not well defined, in either order.
    is_threaded = facts.kernel.options.flag("parallel") is True
    order = ThreadedInterchange(outer.loop, inner.loop, is_prange(outer), is_threaded)
    ensure_reorderable(context, outer, order)
    match Distribution(context, outer, inner).interchanged():
        case [
            ast.For(
                iter=ast.Call() as rows, body=[ast.For(iter=ast.Call() as along) as new]
            ) as whole
        ]:
            pass
        case _:
            raise Refusal("the statements beside the inner loop would need loops of their own")
    if not is_prange(inner):  # the two trade `prange` and `range`; a step can only be 1
        new = variant(new, iter=variant(along, func=rows.func))
        rows = build.call(along.func, *rows.args[:2])
    bounds = [b if _suits_threads(facts, b) else as_int64(context, b) for b in rows.args]
    return variant(whole, iter=variant(rows, args=bounds), body=[new])


def _suits_threads(facts: KernelFacts, bound: ast.expr) -> bool:
    """`range` cuts a float short, where a parallel loop does not compile."""
    value = facts.value(bound)
    return isinstance(value, Scalar) and value.dtype.within(dtypes.SIGNED | {"uint64"})


def _ensure_threads_are_alike(outer: LoopBody, inner: LoopBody) -> None:
    facts = outer.facts
    pranges = [each for each in (outer, inner) if is_prange(each)]
    if facts.may_be_parallel and not all(facts.threads.is_parallel(p.loop) for p in pranges):
        raise Refusal("it is not known whether the `prange` runs in parallel")
    for bound in (bound for each in (outer, inner) for bound in each.bounds if bound):
        value = facts.value(bound)
        if not (isinstance(value, Scalar) and value.dtype.within(dtypes.REAL)):
            raise Refusal(f"{shown(bound)} is not known to be a number")
        if bound in pranges[0].bounds and may_lose_top_bit(facts, bound):
            raise Refusal(
                f"{shown(bound)} may be a short unsigned integer, which `prange` misreads"
            )
    if read := signedness_shown(facts, [outer.loop, inner.loop]):
        raise Refusal(f"`{read.id}` may be unsigned in one order only, which could show")
    if facts.may_be_parallel and harmful_fusion(facts):
        raise Refusal("`parallel=True` may fuse loops that overlap, in one order only")
