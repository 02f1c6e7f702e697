from __future__ import annotations

import ast
from collections.abc import Iterator

from kfix.context import Context
from kfix.discover.options import Target
from kfix.facts.device.ceilings import Ceilings, truncated_division
from kfix.facts.domain import dtypes
from kfix.facts.domain.values import Scalar, integer_of
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.loops.counters import ignores_integer_type, ignores_widening
from kfix.facts.structure.defuse import Web
from kfix.rule import Change, Refusal, Rule
from kfix.syntax import build
from kfix.syntax.tree import bound_names, in_place_of, substitute, substitute_own, variant, walk
from kfix.transforms.sites import conversion, loaded

_MOST_WIDENED = 2  # reads that get their int64 back


def propose(statement: ast.stmt, context: Context) -> Iterator[Change | Refusal]:
    facts = context.facts
    if not isinstance(statement, ast.While) or context.index_bits.value != 32:
        return
    changing = bound_names(*statement.body)
    tested = {n.id: n for n in walk(statement.test) if isinstance(n, ast.Name) and n.id in changing}
    for name, read in tested.items():
        seen = [d for d in facts.flow.definitions_seen(read) if isinstance(d, ast.Name)]
        if seen and _has_dtype(facts, read, {"int32", "int64"}):
            try:
                yield _change(context, facts.flow.web(seen[0]))
            except Refusal as refusal:
                yield Refusal(f"`{name}` {refusal.reason}")


def _change(context: Context, web: Web) -> Change:
    facts, name = context.facts, web.definitions[0].id
    ceilings, updates = Ceilings(facts), [facts.parents[d] for d in web.definitions]
    if not all(map(facts.is_reached, map(facts.statement_of, (*web.definitions, *web.reads)))):
        raise Refusal("is also used in code that Numba may prune")
    if not all(map(_is_plain_assignment, updates)) or ceilings.of_variable(web) is None:
        raise Refusal("is not known to stay from 0 to 2**32")
    if facts.program.contexts(facts.kernel).may_use_mlir:
        raise Refusal("would be a uint32, which numba-cuda-mlir takes for a signed subscript")
    widened = [read for read in web.reads if not _ignores_type(facts, ceilings, read, updates)]
    if len(widened) > _MOST_WIDENED or not all(_may_widen(facts, read) for read in widened):
        raise Refusal("has uses for which its type matters")

    def widen(node: ast.AST) -> ast.AST | None:
        return conversion(context, "int64", build.name(name)) if node in widened else None

    edits = {s: [substitute_own(s, widen)] for s in map(facts.statement_of, widened)}
    for update in updates:
        assert isinstance(update, (ast.Assign, ast.AugAssign))
        value = update.value
        if pair := truncated_division(facts, value):
            value = ast.BinOp(pair[0], ast.FloorDiv(), pair[1])
        value = substitute(value, widen)
        if isinstance(update, ast.AugAssign):
            value = conversion(
                context, "uint32", ast.BinOp(loaded(update.target), update.op, value)
            )
            edits[update] = [in_place_of(update, build.assign(name, value))]
        else:
            edits[update] = [variant(update, value=conversion(context, "uint32", value))]
    return Change(f"count `{name}` in a uint32", edits, subject=name)


def _is_plain_assignment(update: ast.AST) -> bool:
    is_single = isinstance(update, ast.Assign) and len(update.targets) == 1
    return is_single or isinstance(update, ast.AugAssign)


def _has_dtype(facts: KernelFacts, node: ast.AST, options: set[str] | frozenset[str]) -> bool:
    value = facts.value(node)
    return isinstance(value, Scalar) and value.dtype.within(options)


def _ignores_type(
    facts: KernelFacts, ceilings: Ceilings, node: ast.expr, updates: list[ast.AST]
) -> bool:
    """In the simulator uint32 arithmetic wraps, so every step on the way must fit too."""
    parent = facts.parents[node]
    if isinstance(parent, (ast.BinOp, ast.AugAssign)):
        whole = facts.parents[parent]
        if truncated_division(facts, whole):
            return any(whole is getattr(update, "value", None) for update in updates)
        sides = [n for n in ast.iter_child_nodes(parent) if isinstance(n, ast.expr)]
        if not all(_has_dtype(facts, side, dtypes.INTEGERS - {"uint64"}) for side in sides):
            return False
        if not ceilings.is_narrow_operation(parent):
            return False
        if isinstance(parent, ast.AugAssign):
            return parent in updates
        return _ignores_type(facts, ceilings, parent, updates)
    if isinstance(parent, ast.Compare):
        is_whole = all(integer_of(facts.value(side)) for side in (parent.left, *parent.comparators))
        return is_whole and not any(isinstance(op, (ast.Is, ast.IsNot)) for op in parent.ops)
    is_test = isinstance(parent, (ast.If, ast.While))
    return is_test or parent in updates or ignores_integer_type(facts, node)


def _may_widen(facts: KernelFacts, read: ast.Name) -> bool:
    """A literal may have to stay one, as the length of a local array does."""
    if isinstance(read.ctx, ast.Store) or getattr(facts.value(read), "constant", None) is not None:
        return False
    is_signed = _has_dtype(facts, read, {"int32", "int64"})
    return _has_dtype(facts, read, {"int64"}) or (is_signed and ignores_widening(facts, read))


RULE = Rule(
    name="cuda-narrow-counter",
    target=Target.CUDA,
    propose=propose,
    may_lose=True,
    is_habit=True,
    summary="On CUDA, keep the counter of a `while` loop in a uint32.",
    why="""
        Each operation on an int64 takes two instructions, and `half //= 2` also rounds a negative
        number down. That is nearly half of the loop of a tree reduction.
    """,
    safety="""
        Every assignment must keep the variable from 0 to 2**32, as halving does, or doubling
        under a bound. So must any arithmetic on its way to a subscript or a comparison, since
        the simulator wraps. Other uses, at most two, get an int64 again. No check is added.
    """,
    before="""
        @cuda.jit
        def fold(x):
            half = cuda.blockDim.x // 2
            while half > 0:
                x[0] += x[np.uint64(half)]
                half //= 2
    """,
    after="""
        @cuda.jit
        def fold(x):
            half = np.uint32(cuda.blockDim.x // 2)
            while half > 0:
                x[0] += x[np.uint64(half)]
                half = np.uint32(half // 2)
    """,
)
