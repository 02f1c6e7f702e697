from __future__ import annotations

import ast
from collections.abc import Iterator

from kfix.context import Context
from kfix.discover.kernels import Kernel
from kfix.discover.options import Target
from kfix.facts.domain.values import Array, Callee, items_of
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.infer.twins import is_twin
from kfix.lowering.tuples import tuple_length
from kfix.rule import Advice, Change, Refusal, Rule
from kfix.syntax.tree import LOOPS, origin, own_nodes, walk, walk_statements
from kfix_rules.arrays.twin_call.building import twin_for
from kfix_rules.arrays.twin_call.calling import Calling
from kfix_rules.arrays.twin_call.site import Site, is_one_formula, makers, may_be_tuple


def propose(statement: ast.stmt, context: Context) -> Iterator[Change | Refusal]:
    facts = context.facts
    for call in own_nodes(statement) if facts.may_call(statement) else ():
        if isinstance(call, ast.Call) and isinstance(call.func, ast.Name):
            callee = facts.value(call.func)
            if isinstance(callee, Callee) and _may_gain(facts, call, callee.kernel):
                try:
                    yield _to_twin(context, statement, Site(context, call, callee.kernel))
                except Advice as advice:
                    yield advice
                except Refusal as refusal:
                    yield Refusal(f"`{call.func.id}` gets no twin: {refusal.reason}", refusal.needs)


def _may_gain(facts: KernelFacts, call: ast.Call, callee: Kernel) -> bool:
    if is_twin(callee) or not facts.program.owns(callee):
        return False
    statement, allocates = facts.statement_of(call), facts.effects(call).allocations > 0
    given = [*call.args, *(keyword.value for keyword in call.keywords)]
    if any(isinstance(facts.value(argument), Callee) for argument in given):
        return allocates
    if not facts.is_hot(statement):
        return False
    results = items_of(result := facts.value(call)) or [result]
    if any(isinstance(item, Array) for item in results) and is_one_formula(facts, call, callee):
        return False
    own = facts.effects(call).allocations - sum(facts.effects(node).allocations for node in given)
    if any(may_be_tuple(facts, node) for node in given) or (
        own and any(map(tuple_length, results))
    ):
        return True
    # A nest outweighs its buffers, and does as well with preconditions as with a copy.
    loops = (node for node in walk(callee.node) if isinstance(node, LOOPS))
    has_nest = any(isinstance(s, LOOPS) for loop in loops for s in walk_statements(loop.body))
    return own > 0 and (
        not has_nest or bool(facts.kernel.twin_of or facts.prange_around(statement))
    )


def _to_twin(context: Context, statement: ast.stmt, site: Site) -> Change:
    facts, name = context.facts, site.callee.node.name
    if not context.settings.is_measured:
        raise Advice(f"`kfix tune` could call a private twin of `{name}`, if it pays", "twin-call")
    twin = facts.program.twins.by_name[stand_in := twin_for(context, site)]
    tuples = [site.passed[parameter] for parameter in sorted(site.tuples & twin.tuple_parameters)]
    if twin.allocations >= site.allocations and not tuples:
        raise Refusal("it would allocate as much")
    statements = Calling(context, site, stand_in).statements()
    saves = twin.allocations + len(twin.buffers) < site.allocations
    must_pay = not (saves or (facts.kernel.twin_of and not twin.buffers))
    made = list(dict.fromkeys(s for node in tuples for s in makers(facts, node)))
    return Change(
        f"call a private twin of `{name}`",
        {statement: statements},
        brought_in=statements * must_pay,
        answers_for=made * must_pay,
        must_beat_original=True,
        subject=origin(site.call),
        risk=twin.risk,
    )


_HELPER = """
        @njit(fastmath=True)
        def heading(turn):
            if turn < 0.0:
                return np.zeros(2)
            return np.array([np.cos(turn), np.sin(turn)])
"""
RULE = Rule(
    name="twin-call",
    target=Target.CPU,
    propose=propose,
    may_lose=True,
    in_twins=True,
    summary="Call a private twin of a helper, which works on tuples and buffers.",
    why="""
        Helpers that hand short vectors to each other allocate at every level. A twin is a copy of
        the helper, rewritten for what its callers are known to pass, so it needs no precondition
        and may be called inside `prange`. It takes and returns short vectors as tuples. For longer
        arrays its caller lends it buffers, which can then leave the caller's loop. Its own calls
        get twins in turn, to any depth. It calls by name a kernel that was passed as an argument.
    """,
    safety="""
        The helper stays as it is, for its other callers. It must be a module-level `njit` function
        of the same file, with no signature, and flags that do not depend on who calls it. Only
        float64 vectors of 2 to 6 elements become tuples. A result that may be one of the arguments
        becomes a tuple only if nothing ever writes to that array.
    """,
    before=f"""{_HELPER}

        @njit
        def walk(n):
            path = np.zeros((n, 2))
            for i in range(1, n):
                step = heading(0.1 * i)
                path[i] = path[i - 1] + step
            return path
    """,
    after=f"""{_HELPER}

        # A faster copy of `heading`, for this file. Keep the two in step.
        @njit(fastmath=True)
        def _heading(turn):
            if turn < 0.0:
                return 0.0, 0.0
            return np.cos(turn), np.sin(turn)


        @njit
        def walk(n):
            path = np.zeros((n, 2))
            for i in range(1, n):
                step = _heading(0.1 * i)
                for k in range(2):
                    path[i, k] = path[i - 1, k] + step[k]
            return path
    """,
)
