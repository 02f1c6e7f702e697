from __future__ import annotations

import ast
from collections.abc import Iterator
from itertools import takewhile

from kfix.context import Context
from kfix.discover.options import Target
from kfix.facts.domain.values import Array, Scalar
from kfix.facts.functions.forms import Fill, Generate
from kfix.facts.loops.loop_body import LoopBody, counting_loop
from kfix.rule import Change, Rule
from kfix.syntax.tree import names_in, parameters, same_code, substitute, variant, walk
from kfix.transforms.fusion import ensure_fusable


def propose(statement: ast.stmt, context: Context) -> Iterator[Change]:
    facts = context.facts
    if not (first := counting_loop(facts, statement)) or facts.may_be_parallel:
        return
    block = facts.block_of(statement)
    following = block[block.index(statement) + 1 :]
    between = list(takewhile(lambda each: isinstance(each, ast.Assign), following))
    rest = following[len(between) :]
    second = counting_loop(facts, rest[0]) if rest and facts.is_reached(rest[0]) else None
    if not (second and same_code(first.loop.iter, second.loop.iter)):
        return
    if not (passed := _passed_on(context, first, second)):
        return
    ensure_fusable(context, first, second, between)
    pool, edits = context.names(), dict[ast.stmt, list[ast.stmt]]()
    names = {second.variable: first.variable}
    elements = {array: pool.fresh(f"{array}_{first.variable}") for array in passed}

    def replacement(node: ast.AST) -> ast.AST | None:
        match node:
            case ast.Subscript(value=ast.Name(id=array)) if array in elements:
                return ast.Name(elements[array], node.ctx)
            case ast.Name(id=name) if name in names:
                return ast.Name(names[name], node.ctx)
        return None

    body = [substitute(each, replacement) for each in (*first.loop.body, *second.loop.body)]
    edits |= {statement: [], second.loop: [variant(first.loop, body=body)]}
    edits |= {made: [] for made in passed.values()}
    listed = ", ".join(f"`{array}`" for array in passed)
    yield Change(f"join two loops, and keep one element of {listed}", edits)


def _passed_on(context: Context, first: LoopBody, second: LoopBody) -> dict[str, ast.stmt]:
    """Vectors whose element `i` only iteration `i` of each loop uses, with their allocations."""
    facts, found = context.facts, dict[str, ast.stmt]()
    for store in first.loop.body:
        match store:
            case ast.Assign([ast.Subscript(ast.Name() as array, ast.Name(id=first.variable))]):
                whole, mentions = facts.value(array), facts.flow.mentions[array.id]
            case _:
                continue
        if array.id in parameters(facts.function):
            continue
        own = {
            node
            for each in first.loop.body[first.loop.body.index(store) + 1 :]
            for node in walk(each)
        }
        others = [m for m in mentions if m is not array and not _is_element(first, m, own)]
        others = [m for m in others if not _is_element(second, m, set(second.nodes))]
        value = facts.value(store.value)
        if not (isinstance(whole, Array) and whole.rank == 1 and isinstance(value, Scalar)):
            continue
        if not (value.dtype.only and value.dtype.only == whole.dtype.only and value.from_numpy):
            continue  # the store converts it, in plain Python at least
        match [facts.parents[other] for other in others]:
            case [ast.Assign([ast.Name()], ast.Call() as call) as made] if array.id in names_in(
                *second.loop.body
            ):
                form = facts.library_function(call.func).form
                is_plain = isinstance(form, Fill) or form is Generate.UNSET
                if is_plain and not facts.effects(made).is_observable:
                    found |= {array.id: made} if facts.is_plain_local(array.id) else {}
    return found


def _is_element(body: LoopBody, mention: ast.Name, within: set[ast.AST]) -> bool:
    match body.facts.parents[mention]:
        case ast.Subscript(slice=ast.Name(id=body.variable), ctx=ast.Load()) as load:
            return load in within
    return False


RULE = Rule(
    name="fuse-loops",
    target=Target.CPU,
    propose=propose,
    may_lose=True,
    summary="Join two loops over one range, and keep one element of the vector that they pass on.",
    why="The vector is neither allocated, written nor read back.",
    safety="""
        The first loop must store element `i` on every iteration, with no conversion, and nothing
        else may be read. No iteration of either loop may touch what another iteration of the other
        writes. Neither may raise or draw random numbers, nor the kernel have `parallel=True`.
    """,
    before="""
        @njit("float64(float64[::1], float64[::1])")
        def worst(x, y):
            gap = np.empty(len(x))
            for i in range(len(x)):
                gap[i] = x[i] - y[i]
            top = 0.0
            for j in range(len(x)):
                top = max(top, gap[j] * gap[j])
            return top
    """,
    after="""
        @njit("float64(float64[::1], float64[::1])")
        def worst(x, y):
            top = 0.0
            for i in range(len(x)):
                gap_i = x[i] - y[i]
                top = max(top, gap_i * gap_i)
            return top
    """,
)
