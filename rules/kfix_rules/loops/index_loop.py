from __future__ import annotations

import ast
from collections.abc import Iterator

from kfix.conditions import needs
from kfix.context import Context
from kfix.discover.options import Target
from kfix.facts.domain.affine import Affine
from kfix.facts.domain.values import Array, Unknown
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.loops.invariants import calls_out
from kfix.facts.loops.loop_body import LoopBody, is_innermost
from kfix.lowering.operands import shown
from kfix.rule import Change, Refusal, Rule
from kfix.syntax import build
from kfix.syntax.names import describe
from kfix.syntax.tree import names_in, variant, walk
from kfix.transforms.nests import builtin_call


def propose(statement: ast.stmt, context: Context) -> Iterator[Change]:
    facts = context.facts
    if not isinstance(statement, ast.For) or facts.iterations(statement):
        return
    prepares = not is_innermost(statement)
    if prepares and not context.settings.is_measured:
        return
    counts, walks = list[tuple[ast.Name, int]](), list[tuple[ast.Name, ast.expr]]()
    if not _unpack(context, statement.target, statement.iter, counts, walks):
        return
    body, pool = LoopBody(facts, statement), context.names()
    if body.leaves_by(ast.Break, ast.Return) or not body.is_transparent:
        return  # it would not vectorise anyway
    if calls_out(body.facts, body.loop) and not context.settings.is_measured:
        return  # the call costs more than the iterator, so it is not worth a hint
    targets = [node.id for node in walk(statement.target) if isinstance(node, ast.Name)]
    if len(set(targets)) < len(targets) or set(targets) & body.read_afterwards:
        raise Refusal("one of its variables is repeated, or is read after the loop")
    is_usable = counts and not counts[0][1] and counts[0][0].id not in body.reassigned
    counter = counts.pop(0)[0].id if is_usable else context.counter(pool, statement, "ijkm")
    setup: list[ast.stmt] = []
    fetches = [build.assign(count.id, _counted(counter, start)) for count, start in counts]
    lengths: dict[Affine, ast.expr] = {}
    for target, source in walks:
        length = _length(context, source, target if prepares else None)
        if not isinstance(source, ast.Name) or source.id in body.assigned | facts.frame.volatile:
            name = pool.fresh(*filter(None, [describe(source)]), f"{target.id}_values")
            setup, source = [*setup, build.assign(name, source)], build.name(name)
        lengths.setdefault(length, build.extent(source, 0))
        fetches.append(build.assign(target.id, build.subscript(source, [build.name(counter)])))
    read = names_in(*statement.body)
    fetches = [fetch for fetch in fetches if names_in(*fetch.targets) & read]
    stop, *others = lengths.values()
    iterations = builtin_call(
        context, "range", builtin_call(context, "min", stop, *others) if others else stop
    )
    loop = variant(
        statement, target=build.stored(counter), iter=iterations, body=[*fetches, *statement.body]
    )
    message = f"index {shown(walks[0][1])} instead of iterating over it"
    yield Change(message, {statement: [*setup, loop]}, prepares=prepares)


def _counted(counter: str, start: int) -> ast.expr:
    iteration = build.name(counter)
    return ast.BinOp(iteration, ast.Add(), ast.Constant(start)) if start else iteration


def _first_count(arguments: list[ast.expr]) -> int | None:
    match arguments:
        case []:
            return 0
        case [ast.Constant(value=int(start))] if start < 2**31:
            return int(start)
    return None


def _unpack(
    context: Context,
    target: ast.expr,
    source: ast.expr,
    counts: list[tuple[ast.Name, int]],
    walks: list[tuple[ast.Name, ast.expr]],
) -> bool:
    """Pair each variable with the array that it walks, or note that it counts the iterations."""
    path = context.facts.library(source.func) if isinstance(source, ast.Call) else None
    match target, source, path:
        case ast.Tuple(elts=[ast.Name() as count, item]), ast.Call(
            args=[inner, *rest], keywords=[]
        ), "builtins.enumerate":
            if (start := _first_count(rest)) is None:
                return False
            counts.append((count, start))
            return _unpack(context, item, inner, counts, walks)
        case ast.Tuple(elts=items), ast.Call(args=sources, keywords=[]), "builtins.zip":
            pairs = zip(items, sources, strict=False)
            return len(items) == len(sources) > 0 and all(
                _unpack(context, *pair, counts, walks) for pair in pairs
            )
        case ast.Name() as name, _, _ if isinstance(context.facts.value(source), (Array, Unknown)):
            walks.append((name, source))
            return not isinstance(source, ast.Starred)
    return False


def _length(context: Context, source: ast.expr, row: ast.Name | None) -> Affine:
    array = context.facts.value(source)
    if not isinstance(array, Array) or not array.rank or (array.rank > 1 and not row):
        raise Refusal(
            f"{shown(source)} is not known to be a 1-D array", needs.rank(context, array, 1)
        )
    if row and array.rank > 1 and not _is_only_indexed(context.facts, row):
        raise Refusal(f"`{row.id}` would get another memory order, which its uses might show")
    return array.shape[0]


def _is_only_indexed(facts: KernelFacts, row: ast.Name) -> bool:
    """An iterator's rows are typed as strided, and those of a subscript as contiguous."""

    def is_blind(user: ast.AST) -> bool:
        is_length = isinstance(user, ast.Call) and facts.library(user.func) == "builtins.len"
        return is_length or facts.is_element(user) or getattr(user, "attr", "") in ("shape", "size")

    reads = facts.flow.reads_of(row)
    is_alone = all(facts.flow.definitions_seen(read) == {row} for read in reads)
    return is_alone and all(is_blind(facts.parents[read]) for read in reads)


RULE = Rule(
    name="index-loop",
    target=Target.CPU,
    propose=propose,
    may_lose=True,
    summary="Index arrays instead of walking them with `for v in a`, `enumerate` or `zip`.",
    why="""
        An array iterator steps by a stride that is read at run time, even if the array is
        contiguous, so LLVM does not vectorise the loads.
    """,
    safety="""
        Each operand must be a 1-D array. Elements are still read at the start of their iteration,
        and `zip` still stops at the shortest. A loop with `break` or `return` stays. An outer loop
        changes only if another rule can then change it; it may walk rows that are only indexed.
    """,
    before="""
        @njit("int64(float64[::1], float64)")
        def above(samples, level):
            count = 0
            for v in samples:
                count += v > level
            return count
    """,
    after="""
        @njit("int64(float64[::1], float64)")
        def above(samples, level):
            count = 0
            for i in range(samples.shape[0]):
                v = samples[i]
                count += v > level
            return count
    """,
)
