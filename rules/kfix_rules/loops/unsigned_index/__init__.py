from __future__ import annotations

import ast
from collections.abc import Iterator

from kfix.conditions import needs
from kfix.context import Context
from kfix.discover.options import Target
from kfix.facts.domain import dtypes
from kfix.facts.domain.affine import ZERO, Affine, Symbol
from kfix.facts.domain.values import Scalar
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.loops.boundary_indices import indexed_extent
from kfix.facts.loops.invariants import calls_out
from kfix.facts.loops.loop_body import LoopBody, long_inner_loop
from kfix.facts.loops.strides import PLAIN_STARTS
from kfix.facts.uses.affine_to_code import AffineWriter
from kfix.rule import Change, Refusal, Rule
from kfix.syntax import build
from kfix.syntax.tree import bound_names, clone, names_in, substitute, variant, walk_statements
from kfix.transforms.nests import is_fallback_copy, is_versioned, refuse_under_boundscheck
from kfix_rules.loops.unsigned_index.views import Views

_MOST_TESTS, _MOST_STATEMENTS = 3, 10


def propose(statement: ast.stmt, context: Context) -> Iterator[Change]:
    facts = context.facts
    body, iterations = long_inner_loop(facts, statement), facts.iterations(statement)
    if not (body and iterations) or not (indices := _tested_indices(body)):
        return
    if body.is_block and names_in(body.loop.iter) & bound_names(*facts.block_of(statement)):
        return  # it runs once for its block, and so is not where the time goes
    if body.effects.array_steps or not any(_is_last_index(facts, node) for node in indices):
        return  # it would not vectorise
    if not body.is_transparent or not (
        context.settings.is_measured or _is_promising(body, indices)
    ):
        return
    refuse_under_boundscheck(context)
    tests: dict[Affine, ast.expr] = {}
    is_fallback = is_fallback_copy(facts, body.loop, "numpy.uint64")
    is_copy = any(is_versioned(facts, body.loop, f"numpy.{name}") for name in ("divide", "uint64"))
    may_copy = not iterations.parallel and (is_fallback or not is_copy)
    for node, index in list(indices.items()):
        if facts.state(facts.statement_of(node)).is_nonnegative(index):
            continue
        factor = index.coefficient(body.counter)
        end = iterations.start if factor > 0 else iterations.stop and iterations.stop - 1
        least = index + (end - body.counter.value) * factor if end and factor else ZERO
        if least.terms and may_copy and (test := _test(body, least)):
            tests[least] = test
        else:
            del indices[node]
    if not indices:
        return
    if is_fallback:
        reason = "it is the copy for indices that are negative"
        raise needs.not_negative(
            context, facts.state(facts.statement_of(facts.parents[statement])), list(tests), reason
        )

    views = Views(context, body, {} if tests else indices)

    def replacement(node: ast.AST) -> ast.AST | None:
        if isinstance(node, ast.Subscript) and node in views.loads:
            return views.loads[node]
        if isinstance(node, ast.expr) and node in indices:
            return build.call(context.library("numpy.uint64"), node)
        return None

    kept = [each for each in body.loop.body if each not in views.unread()]
    fast: ast.stmt = substitute(variant(statement, body=kept), replacement)
    needed = [
        t
        for a, t in tests.items()
        if not any(b != a and a.terms == b.terms and b.offset < a.offset for b in tests)
    ]
    if needed:
        if (
            needed[_MOST_TESTS:]
            or sum(1 for _ in walk_statements(body.loop.body)) > _MOST_STATEMENTS
        ):
            raise Refusal("the test and the second copy of the loop would be too long")
        fast = ast.If(
            ast.BoolOp(ast.And(), needed) if needed[1:] else needed[0], [fast], [clone(statement)]
        )
    first, *others = map(ast.unparse, indices)
    more = f" and {len(others)} more" if others else ""
    yield Change(
        f"drop the sign of the index `{first}`{more}",
        {statement: [*views.setup, fast]},
    )


def _is_promising(body: LoopBody, indices: dict[ast.AST, Affine]) -> bool:
    """Enough for a hint. A bare counter from a run-time start is common, and seldom gains."""
    walks_elements = any(
        not isinstance(node, ast.Name) and abs(index.coefficient(body.counter)) == 1
        for node, index in indices.items()
    )
    return walks_elements and not calls_out(body.facts, body.loop)


def _tested_indices(body: LoopBody) -> dict[ast.AST, Affine]:
    """Those that move with the loop, and that LLVM cannot see are not negative."""
    found: dict[ast.AST, Affine] = {}
    for node in body.nodes:
        value = body.facts.value(node) if isinstance(node, (ast.Name, ast.BinOp)) else None
        if isinstance(value, Scalar) and value.number and value.number.mentions(body.counter):
            is_signed = value.dtype.within(dtypes.INTEGERS) and value.dtype.options & dtypes.SIGNED
            is_plain = all(factor > 0 and _counts_up(s) for s, factor in value.number.terms)
            is_plain &= not (body.is_block and value.number.terms[1:])
            if is_signed and not is_plain and indexed_extent(body.facts, node):
                found[node] = value.number
    return found


def _is_last_index(facts: KernelFacts, node: ast.AST) -> bool:
    parent = facts.parents[node]
    return not isinstance(parent, ast.Tuple) or parent.elts[-1] is node


def _counts_up(symbol: Symbol) -> bool:
    starts = ((symbol.value - bound).constant for bound in symbol.bounds)
    return symbol.kind == "counter" and any(start in PLAIN_STARTS for start in starts)


def _test(body: LoopBody, least: Affine) -> ast.expr | None:
    """That `least` is not negative, before the loop."""
    start, iterations = body.bounds[0], body.facts.iterations(body.loop)
    first = iterations.start.symbol if iterations and iterations.start else None
    is_repeatable = start and not body.facts.effects(start).is_observable

    def loaded_start(symbol: Symbol) -> ast.expr | None:
        return start if is_repeatable and symbol is first else None

    writer = AffineWriter(body.facts, body.state, other=loaded_start)
    rising = Affine(tuple(term for term in least.terms if term[1] > 0))
    left, right = writer.to_code(rising), writer.to_code(rising - least)
    return ast.Compare(left, [ast.GtE()], [right]) if left and right else None


RULE = Rule(
    name="unsigned-index",
    target=Target.CPU,
    propose=propose,
    may_lose=True,
    seldom_pays=True,
    summary="Make an index with a run-time offset unsigned, behind one test outside the loop.",
    why="""
        Numba adds the length to an index that is negative. Unless LLVM can see that it never is,
        that happens on every iteration, and the loop does not vectorise. An index that falls with
        the loop around it, as in `x[t - lag]`, also needs a view that starts there.
    """,
    safety="""
        The index must be known not to be negative, or its least value is tested before the loop.
        If that test fails, a copy of the loop as it was runs instead.
    """,
    before="""
        @njit("void(float64[::1], float64[::1], int64)")
        def add_at(out, pulse, start):
            for k in range(pulse.shape[0]):
                out[start + k] += pulse[k]
    """,
    after="""
        @njit("void(float64[::1], float64[::1], int64)")
        def add_at(out, pulse, start):
            if start >= 0:
                for k in range(pulse.shape[0]):
                    out[np.uint64(start + k)] += pulse[k]
            else:
                for k in range(pulse.shape[0]):
                    out[start + k] += pulse[k]
    """,
)
