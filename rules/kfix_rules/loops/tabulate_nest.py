from __future__ import annotations

import ast
from collections.abc import Callable, Iterator, Sequence

from kfix.conditions import needs
from kfix.context import Context
from kfix.discover.options import Target
from kfix.facts.domain.values import Scalar, Value
from kfix.facts.loops.accesses import Loop
from kfix.facts.loops.invariants import largest_expensive
from kfix.facts.loops.loop_body import LoopBody
from kfix.facts.loops.nest import Nest
from kfix.facts.loops.repetition import Level, repetitions
from kfix.lowering.operands import shown
from kfix.rule import Change, Refusal, Rule
from kfix.syntax import build
from kfix.syntax.names import describe_result
from kfix.syntax.tree import LOOPS, own_nodes, same_code, substitute_own, variant, walk
from kfix.transforms.early_failure import ensure_python_still_raises, ensure_table_is_alike
from kfix.transforms.early_work import ensure_can_go_first, unused_sources
from kfix.transforms.nest_table import Table
from kfix.transforms.table_loads import load_for


def propose(statement: ast.stmt, context: Context) -> Iterator[Change | Refusal]:
    facts = context.facts
    if not isinstance(statement, LOOPS) or not facts.loops_around(statement):
        return
    works: list[ast.expr | Loop] = []
    if not facts.effects(statement).writes and _results(context, statement):
        works.append(statement)
    if isinstance(statement, ast.For) and facts.effects(statement).costly:
        works += largest_expensive(LoopBody(facts, statement), _is_repeated_in(context))
    for work in works:
        refusal = None
        for levels in reversed(list(repetitions(facts, work))):
            try:
                if isinstance(work, ast.stmt):
                    yield _with_loop_tabulated(context, work, levels)
                elif _is_beyond_one_row(context, work, levels):
                    yield _with_number_tabulated(context, work, levels)
            except Refusal as found:
                refusal = found
        yield from filter(None, [refusal])


def _is_repeated_in(context: Context) -> Callable[[ast.expr], bool]:
    return lambda node: any(
        _is_beyond_one_row(context, node, levels) for levels in repetitions(context.facts, node)
    )


def _is_beyond_one_row(context: Context, node: ast.expr, levels: Sequence[Level]) -> bool:
    """hoist-call and tabulate-call see to the rest."""
    is_plain = isinstance(levels[-1].loop, ast.For) and not context.facts.effects(node).raises
    is_row = is_plain and not any(level.is_axis or level.sources for level in levels[1:])
    return any(level.is_axis for level in levels) and not is_row


def _with_number_tabulated(context: Context, node: ast.expr, levels: Sequence[Level]) -> Change:
    facts, outer, user = context.facts, levels[-1].loop, levels[0].within
    copies = [part for part in own_nodes(user) if same_code(part, node)]
    ensure_can_go_first(context, node, levels)
    loaded = load_for(context, outer, copies)
    table = Table(context, levels, context.names())
    entry = table.entry(_dtype(context, outer, facts.value(node), node), *describe_result(node))
    setup = table.filled_by([build.assign(variant(entry, ctx=ast.Store()), node)])
    found = ast.IfExp(table.flag, loaded(entry), node) if table.flag else loaded(entry)
    edits = {user: [substitute_own(user, lambda part: found if same_code(part, node) else None)]}
    if not table.flag:
        edits |= {statement: [] for statement in unused_sources(facts, copies, levels)}
    message = f"look {shown(node)} up in a table"
    return Change(message, edits | {outer: [*setup, outer]}, subject=(ast.dump(node), len(levels)))


def _with_loop_tabulated(context: Context, loop: Loop, levels: Sequence[Level]) -> Change:
    facts, outer, results = context.facts, levels[-1].loop, _results(context, loop)
    ensure_can_go_first(context, loop, levels)
    reads = {n for n in walk(outer) if getattr(n, "id", None) in results} - set(walk(loop))
    ensure_python_still_raises(context, outer, reads)
    table, stores, loads = Table(context, levels, context.names()), [], list[ast.stmt]()
    has_axes = any(level.is_axis for level in levels)
    for name, value in results.items():
        names = [f"{name}_table"] if has_axes else [f"fixed_{name}"]
        entry = table.entry(_dtype(context, outer, value, build.name(name)), *names)
        stores.append(build.assign(variant(entry, ctx=ast.Store()), build.name(name)))
        loads.append(build.assign(name, entry))
    edits: dict[ast.stmt, list[ast.stmt]] = {
        outer: [*table.filled_by([loop, *stores]), outer],
        loop: loads,
    }
    if table.flag:
        edits[loop] = [ast.If(table.flag, loads, [loop])]
    else:
        edits |= {statement: [] for statement in unused_sources(facts, [loop], levels)}
    listed = ", ".join(f"`{name}`" for name in results)
    message = f"look {listed} up in a table" if has_axes else f"compute {listed} before the loop"
    return Change(message, edits, subject=len(levels))


def _results(context: Context, loop: Loop) -> dict[str, Value | None]:
    """The variables that it leaves for the next statement, if that is reached."""
    facts, block = context.facts, context.facts.block_of(loop)
    following = block[block.index(loop) + 1 :][:1]
    if not (following and facts.is_reached(following[0])):
        return {}
    names = sorted(Nest(facts, loop).read_afterwards)
    return {name: facts.state(following[0]).get(name) for name in names}


def _dtype(context: Context, outer: Loop, value: Value | None, code: ast.expr) -> str:
    if not (isinstance(value, Scalar) and value.dtype.only):
        tokens = [value.dtype.token] if isinstance(value, Scalar) else []
        need = needs.dtype(context, context.facts.state(outer), tokens)
        raise Refusal(f"the type of {shown(code)} is not known", need)
    ensure_table_is_alike(context, outer, value.dtype)
    return value.dtype.only


RULE = Rule(
    name="tabulate-nest",
    target=Target.CPU,
    propose=propose,
    may_lose=True,
    summary="Tabulate an inner loop or a pure call that depends on only some outer loops.",
    why="""
        The other loops repeat the same work. The table has an axis for each loop that the work
        depends on, up to three. It is at most 16 times as large as an array that exists; where
        that is not proved, it is made only up to 2**22 elements, and the old code runs beyond.
    """,
    safety="""
        The work writes nothing, and the loops change nothing that it reads. Its type must be known.
        No branch or early exit may skip it, and the table is filled only if the loops run. If
        the work may raise, the loops must write only arrays of the kernel's own; `np.interp` cannot
        once a precondition gives it samples of one length. No table is shared by the iterations of
        a `prange`.
    """,
    before="""
        @njit("float64[:, ::1](float64[:, ::1], float64[::1], float64[::1])")
        def best_prices(odds, worth, costs):
            out = np.empty((costs.shape[0], odds.shape[0]))
            for c in range(costs.shape[0]):
                for s in range(odds.shape[0]):
                    mean = 0.0
                    for k in range(worth.shape[0]):
                        mean += odds[s, k] * worth[k]
                    out[c, s] = mean - costs[c]
            return out
    """,
    after="""
        @njit("float64[:, ::1](float64[:, ::1], float64[::1], float64[::1])")
        def best_prices(odds, worth, costs):
            out = np.empty((costs.shape[0], odds.shape[0]))
            mean_table = np.empty(odds.shape[0])
            if costs.shape[0] > 0:
                for s in range(odds.shape[0]):
                    mean = 0.0
                    for k in range(worth.shape[0]):
                        mean += odds[s, k] * worth[k]
                    mean_table[s] = mean
            for c in range(costs.shape[0]):
                for s in range(odds.shape[0]):
                    mean = mean_table[s]
                    out[c, s] = mean - costs[c]
            return out
    """,
)
