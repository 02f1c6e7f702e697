from __future__ import annotations

import ast
from collections.abc import Iterator

from kfix.context import Context
from kfix.discover.options import Target
from kfix.facts.domain.values import Scalar
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.loops.chains import innermost_long_loops
from kfix.facts.loops.counters import change_of_type, is_confined
from kfix.facts.loops.invariants import calls_out
from kfix.facts.loops.loop_body import LoopBody, counting_loop
from kfix.facts.loops.reorderings import Parallel
from kfix.facts.loops.scalars import Role
from kfix.facts.quirks.parallel_index import may_lose_top_bit
from kfix.rule import Advice, Change, Refusal, Rule
from kfix.syntax import build
from kfix.syntax.tree import Edits, children, names_in, variant, walk, walk_statements
from kfix.transforms.legality import ensure_can_pass_in, refusal_for
from kfix.transforms.nests import as_int64
from kfix.transforms.options import has_option, with_option
from kfix_rules.loops.parallel_loop import whole_kernel
from kfix_rules.loops.parallel_loop.short_lengths import with_lengths_read_alike


def propose(statement: ast.stmt, context: Context) -> Iterator[Change | Refusal]:
    facts = context.facts
    body, iterations = counting_loop(facts, statement), facts.iterations(statement)
    if not (body and iterations) or facts.may_be_parallel:
        return
    if iterations.parallel and has_option(facts.function, "parallel"):
        return
    is_allowed = "threads" in context.settings.allow
    if iterations.parallel and not (is_allowed and context.settings.is_measured):
        raise Advice("`prange` runs on one thread without `parallel=True`", habit="serial prange")
    if not _is_outermost_choice(context, body):
        return
    try:
        change = _threaded(context, body)
    except Refusal:
        if is_allowed:
            raise
    else:
        hint = f"`kfix tune --allow threads` could {change.message}"
        yield change if is_allowed else Advice(hint, habit="threads")


def _is_outermost_choice(context: Context, body: LoopBody) -> bool:
    """Whether it has work enough, and no loop around it is, or could be, the parallel one."""
    facts = context.facts
    if body.is_short or body.is_block:
        return False
    is_light = not (any(innermost_long_loops(facts, body.loop.body)) or calls_out(facts, body.loop))
    if is_light and not facts.threads.may_be_parallel(body.loop):
        return False
    others = [*facts.loops_around(body.loop), *list(body.loops)[1:]]
    if any(map(facts.threads.may_be_parallel, others)):
        return False
    around = filter(None, (counting_loop(facts, loop) for loop in facts.loops_around(body.loop)))
    return all(outer.is_short or any(outer.obstacles(Parallel())) for outer in around)


def _threaded(context: Context, body: LoopBody) -> Change:
    facts, loop = context.facts, body.loop
    risk, decorators = _ensure_independent(context, body), None
    whole_kernel.ensure_callers_can_take_threads(facts)
    ensure_can_pass_in(facts, loop, names_in(*loop.body))
    if not has_option(facts.function, "parallel"):
        whole_kernel.ensure_flag_changes_nothing_else(facts)
        decorators = with_option(context, "parallel", ast.Constant(True))
        for other in walk_statements(facts.function.body):
            if other is not loop and facts.threads.may_be_parallel(other):
                raise Refusal("`parallel=True` would turn another loop on too")
    assert isinstance(loop.iter, ast.Call)
    has_index = facts.threads.may_be_parallel(loop)
    function = loop.iter.func if has_index else context.library("numba.prange")
    bounds = [as_int64(context, b) if may_lose_top_bit(facts, b) else b for b in loop.iter.args]
    new = variant(loop, iter=variant(loop.iter, func=function, args=bounds))
    if _shows_sign(facts, loop):
        iterations = facts.iterations(loop)
        if not iterations or iterations.dtype.only != "int64":
            raise Refusal(f"the type of `{body.variable}` matters, and may not be int64")
        index = context.names().fresh("task", f"unsigned_{body.variable}")
        signed = build.call(context.library("numpy.int64"), build.name(index))
        new = variant(new, target=build.stored(index))
        new.body = [build.assign(body.variable, signed), *loop.body]
    edits: Edits = {**with_lengths_read_alike(context), loop: [new]}
    whole_kernel.ensure_numba_keeps_order(facts, edits)
    message = f"spread the loop over `{body.variable}` across threads"
    return Change(message, edits, decorators=decorators, risk=risk, adds_threads=True)


def _shows_sign(facts: KernelFacts, loop: ast.For) -> bool:
    """The index of a `prange` is unsigned, and so is `i * i`, though `i * 2` is not."""
    sums = (node for node in walk(loop) if isinstance(node, ast.BinOp))
    meets_itself = any(names_in(loop.target) & _operands(n.left) & _operands(n.right) for n in sums)
    return meets_itself or change_of_type(facts, loop, "int64") is not None


def _operands(node: ast.expr) -> set[str]:
    """The variables whose types may decide its own."""
    parts = [
        n
        for n in children(node)
        if isinstance(n, ast.expr) and n is not getattr(node, "slice", None)
    ]
    return {node.id} if isinstance(node, ast.Name) else set[str]().union(*map(_operands, parts))


def _ensure_independent(context: Context, body: LoopBody) -> str | None:
    """Gives the risk of a float sum, if that is allowed."""
    facts, iterations, risk = context.facts, context.facts.iterations(body.loop), None
    if not (iterations and iterations.start and iterations.stop and is_confined(facts, body.loop)):
        raise Refusal(f"`{body.variable}` is not known to be a plain integer counter")
    if not body.state.is_nonnegative(iterations.start):
        raise Refusal(f"`{body.variable}` may be negative")
    if body.effects.array_steps or body.effects.allocations:
        raise Refusal("`parallel=True` would change what its array code means")
    for obstacle in body.obstacles(Parallel()):
        if not (obstacle.rounding and "rounding" in context.settings.allow):
            raise refusal_for(context, body.state, obstacle)
        risk = obstacle.rounding
    for name in sorted(name for name in body.assigned if body.role(name) is Role.REDUCTION):
        updates = [facts.parents[store] for store in body.stores(name)]
        types = {getattr(facts.value(store), "dtype", None) for store in body.stores(name)}
        first = body.state.get(name)
        is_added = all(isinstance(n, ast.AugAssign) and isinstance(n.op, ast.Add) for n in updates)
        if updates[1:] or not (is_added and isinstance(first, Scalar) and types == {first.dtype}):
            raise Refusal(f"`{name}` is not a sum of one type that a single `+=` changes")
    return risk


RULE = Rule(
    name="parallel-loop",
    target=Target.CPU,
    propose=propose,
    may_lose=True,
    sets_options=True,
    summary="Spread a loop whose iterations are independent across threads, with `prange`.",
    why="""
        It needs `--allow threads`, and is a hint otherwise, as is a `prange` with no
        `parallel=True`. `tune` keeps it only if it wins at every recorded size, and reports the
        number of threads. A parallel kernel takes longer to compile.
    """,
    safety="""
        No iteration may touch what another writes, draw random numbers, or raise; a division by a
        variable may. A float sum over all iterations needs `--allow rounding` too. Numba would make
        parallel loops of array code, so the kernel may have no slices, and no array code but new
        arrays and copies, outside the loop. A kernel that may run on several threads already is
        left alone: one that has `nogil`, is passed around, or is called in a `prange`.
    """,
    before="""
        @njit("float64[::1](float64[::1])")
        def waves(x):
            out = np.empty(x.shape[0])
            for i in range(x.shape[0]):
                out[i] = np.sin(np.exp(x[i]))
            return out
    """,
    after="""
        @njit("float64[::1](float64[::1])", parallel=True)
        def waves(x):
            out = np.empty(x.shape[0])
            for i in prange(x.shape[0]):
                out[i] = np.sin(np.exp(x[i]))
            return out
    """,
)
