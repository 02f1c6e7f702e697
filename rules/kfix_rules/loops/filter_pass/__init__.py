from __future__ import annotations

import ast
from collections.abc import Iterator

from kfix.context import Context
from kfix.discover.options import Target
from kfix.facts.domain.values import Scalar
from kfix.facts.functions.placeholders import awaiting, pending
from kfix.facts.loops.filters import Filter
from kfix.facts.loops.loop_body import counting_loop
from kfix.facts.loops.motion import has_steady_bounds
from kfix.facts.uses.order import is_certain
from kfix.rule import Change, Refusal, Rule
from kfix.syntax.tree import Edits, origin
from kfix.transforms.inlined_call import expanded_call
from kfix.transforms.legality import refusal_for
from kfix.transforms.nests import refuse_under_boundscheck
from kfix_rules.loops.filter_pass.gain import helpers_in, worth_a_pass
from kfix_rules.loops.filter_pass.passes import Passes

_IDLE = "with its helper inlined, the test could still not run ahead"


def propose(statement: ast.stmt, context: Context) -> Iterator[Change | Refusal]:
    facts = context.facts
    body = counting_loop(facts, statement)
    if not body or not facts.is_hot(statement) or facts.threads.may_be_parallel(body.loop):
        return
    filters = worth_a_pass(body)
    if not filters or body.is_short or not has_steady_bounds(body, body):
        return
    refuse_under_boundscheck(context)
    for found in reversed(filters):  # the last test lets the fewest through
        try:
            yield _inlined(context, found) or _filtered(context, found)
            return
        except Refusal as refusal:
            yield refusal


def _filtered(context: Context, found: Filter) -> Change:
    body = found.body
    for obstacle in found.obstacles():
        raise refusal_for(context, body.state, obstacle)
    spent = awaiting(context.facts.block_of(body.loop), body.loop)
    edits: Edits = {body.loop: Passes(context, found).written(), **{s: [] for s in spent}}
    return Change("find the turns that pass the test in a loop of their own", edits)


def _inlined(context: Context, found: Filter) -> Change | None:
    """A helper's subscripts and divisions must be in sight. LLVM itself inlines the others."""
    facts, loop = context.facts, found.body.loop
    for call, function in helpers_in(found):
        operands = [facts.value(argument) for argument in call.args]
        if facts.effects(call).raises or not all(isinstance(o, Scalar) for o in operands):
            statement, name = facts.statement_of(call), ast.unparse(call.func)
            if not (context.settings.is_measured and is_certain(facts, call)):
                raise Refusal(f"its test calls `{name}`")
            new, rest = expanded_call(context, statement, call, function, of_any_size=True)
            edits: Edits = {statement: [*new, *rest], loop: [pending(), loop]}
            return Change(f"inline `{name}`", edits, subject=origin(call), if_idle=_IDLE)
    return None


RULE = Rule(
    name="filter-pass",
    target=Target.CPU,
    propose=propose,
    may_lose=True,
    waits_for_threads=True,
    summary="Test all the turns of an inner loop first, and then run only those that pass.",
    why="""
        In a pair loop with a cutoff, the few pairs in range keep the distances of all the others
        from vectorising, and their branch is hard to predict. A loop that only tests does
        vectorise, and a second lists the hits without a branch. It loses if most turns pass.
    """,
    safety="""
        The hits run the body as it was, in order, so sums keep their bits. The body must not change
        what a later turn tests. If it may raise, the test's subscripts must be known to be within
        bounds. The test may divide by what is the same on every turn, since it then raises before
        any work; by anything else only if the loop writes no argument.
    """,
    before="""
        @njit("float64(float64[::1], float64[::1], float64)")
        def overlap(x, y, cut):
            total = 0.0
            assert len(x) == len(y)
            for i in range(len(x)):
                for j in range(len(x)):
                    r2 = (x[i] - x[j]) ** 2 + (y[i] - y[j]) ** 2
                    if r2 < cut:
                        total += np.exp(-r2)
            return total
    """,
    after="""
        @njit("float64(float64[::1], float64[::1], float64)")
        def overlap(x, y, cut):
            total = 0.0
            assert len(x) == len(y)
            is_hit = np.empty(x.shape[0], np.bool_)
            hits = np.empty(x.shape[0], np.int64)
            for i in range(len(x)):
                for j in range(len(x)):
                    r2 = (x[i] - x[j]) ** 2 + (y[i] - y[j]) ** 2
                    is_hit[j] = r2 < cut
                n_hits = 0
                for j in range(len(x)):
                    hits[np.uint64(n_hits)] = j
                    n_hits += is_hit[j]
                for hit in range(n_hits):
                    j = hits[hit]
                    r2 = (x[i] - x[j]) ** 2 + (y[i] - y[j]) ** 2
                    if r2 < cut:
                        total += np.exp(-r2)
            return total
    """,
)
