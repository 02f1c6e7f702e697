from __future__ import annotations

import ast
from collections.abc import Iterator

from kfix.context import Context
from kfix.discover.options import Target
from kfix.facts.domain.values import Array, Scalar
from kfix.facts.functions import placeholders
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.structure.defuse import Web
from kfix.facts.uses.escape import is_read_as_value, takes_tuple
from kfix.facts.uses.snapshots import may_be_copied
from kfix.lowering.space import SHORT
from kfix.lowering.temporaries import allocated_name, is_written_across_threads
from kfix.lowering.tuples import tuple_length
from kfix.rule import Change, Refusal, Rule
from kfix.syntax import build
from kfix.syntax.tree import Edits, bound_names, substitute_own, tags, variant, walk
from kfix_rules.arrays.tuple_temporary.items import spelled_out


def propose(statement: ast.stmt, context: Context) -> Iterator[Change | Refusal]:
    facts = context.facts
    target = allocated_name(facts, statement)
    if target and tuple_length(facts.value(target)) and facts.is_hot(statement):
        web, name = facts.flow.web(target), target.id
        if facts.is_plain_local(name) and _suits_tuple(facts, web) and _can_be_tuple(facts, web):
            yield Change(f"keep `{name}` in a tuple", _edits(facts, web), subject=name)
    yield from spelled_out(statement, context)


def _suits_tuple(facts: KernelFacts, web: Web) -> bool:
    """Scalars serve elsewhere, and need no subscripts."""
    made = [facts.statement_of(name) for name in web.definitions]
    values = [getattr(statement, "value", statement) for statement in made]
    if any(placeholders.argument_of(placeholders.VECTOR, value) for value in values):
        return True
    if web.includes_parameter or not all(allocated_name(facts, s) for s in made):
        return True
    if all(map(tags, made)) and any(_is_indexed_by_counter(facts, read) for read in web.reads):
        return True  # an inlined result
    is_long = (tuple_length(facts.value(web.definitions[0])) or 0) > SHORT
    return (is_long and bool(facts.kernel.twin_of)) or any(
        takes_tuple(facts, read)
        or placeholders.argument_of(placeholders.TUPLE, facts.parents[read])
        for read in web.reads
    )


def _is_indexed_by_counter(facts: KernelFacts, read: ast.Name) -> bool:
    """Of a short loop, which LLVM unrolls."""
    index = getattr(getattr(facts.parents[read], "slice", None), "id", None)
    loops = facts.loops_around(facts.statement_of(read))
    own = (n for n in loops if isinstance(n, ast.For) and bound_names(n.target) == {index})
    return any(0 < (getattr(facts.iterations(n), "count", None) or 0) <= SHORT for n in own)


def _can_be_tuple(facts: KernelFacts, web: Web) -> bool:
    length = tuple_length(facts.value(web.definitions[0]))
    if not web.reads or is_written_across_threads(facts, web):
        return False
    for name in web.definitions:
        statement, array = facts.statement_of(name), facts.value(name)
        if not (isinstance(statement, ast.Assign) and statement.targets == [name]):
            return False
        if not (isinstance(array, Array) and tuple_length(array) == length):
            return False
        if not (allocated_name(facts, statement) or may_be_copied(facts, statement, array)):
            return False
    if web.includes_parameter:
        first = _first_rebinding(facts, web)
        given = facts.state(first).get(web.definitions[0].id)
        if not (isinstance(given, Array) and tuple_length(given) == length):
            return False
        if not may_be_copied(facts, first, given):
            return False
    return all(_only_reads(facts, read) for read in _reads(facts, web))


def _reads(facts: KernelFacts, web: Web) -> list[ast.Name]:
    """An argument stays an array until the statement that rebinds it."""
    body = facts.function.body
    earlier = body[: body.index(_first_rebinding(facts, web))] if web.includes_parameter else []
    skipped = {node for statement in earlier for node in walk(statement)}
    return [read for read in web.reads if read not in skipped]


def _first_rebinding(facts: KernelFacts, web: Web) -> ast.stmt:
    return next(s for s in facts.function.body if web.definitions[0] in walk(s))


def _only_reads(facts: KernelFacts, use: ast.expr) -> bool:
    statement, array = facts.statement_of(use), facts.value(use)
    if not (facts.is_reached(statement) and isinstance(array, Array)):
        return False
    match parent := facts.parents[use]:
        case ast.Subscript(value=base, ctx=ast.Load()) if base is use:
            return isinstance(facts.value(parent), Scalar) or is_read_as_value(facts, parent)
        case ast.Assign(targets=[ast.Tuple()]) | ast.Attribute(attr="shape" | "size"):
            return True
        case ast.Call(func=function) if facts.library(function) == "builtins.len":
            return True
        case ast.Assign(targets=[ast.Name()]) | ast.Return() | ast.Tuple(ctx=ast.Load()):
            return may_be_copied(facts, statement, array)
    return is_read_as_value(facts, use)


def _edits(facts: KernelFacts, web: Web) -> Edits:
    name, reads = web.definitions[0].id, _reads(facts, web)
    vector = placeholders.as_vector(build.name(name))
    swaps: dict[ast.AST, ast.AST] = dict.fromkeys(reads, vector)
    edits: dict[ast.stmt, list[ast.stmt]] = {}
    made = [facts.statement_of(node) for node in web.definitions]
    for statement in dict.fromkeys([*made, *map(facts.statement_of, reads)]):
        new = substitute_own(statement, swaps.get)
        if statement in made:
            assert isinstance(new, ast.Assign)
            new = variant(new, value=placeholders.as_tuple(new.value))
        is_idle = statement in made and getattr(getattr(new, "value", None), "id", None) == name
        edits[statement] = [] if is_idle else [new]
    if web.includes_parameter:
        first = _first_rebinding(facts, web)
        read = build.assign(name, placeholders.as_tuple(build.name(name)))
        edits[first] = [read, *edits.get(first, [first])]
    return edits


RULE = Rule(
    name="tuple-temporary",
    target=Target.CPU,
    propose=propose,
    summary="Keep a short vector that never changes in a tuple.",
    why="""
        A tuple needs no allocation, and unlike separate scalars it can be handed on whole: round
        a loop that starts from an argument, or to a [twin](#twin-call). The step is kept only if
        no use is left that needs an array.
    """,
    safety="""
        The vector must be float64, with a known length of 2 to 6, and no element is ever stored
        to. Where two names may stand for one array, nothing in the kernel may write to that array,
        and the kernel must not return an argument that way.
    """,
    before="""
        @njit("float64(float64[::1], int64)")
        def swing(y, steps):
            assert len(y) == 2
            for _ in range(steps):
                y = y + 0.01 * np.array([y[1], -y[0]])
            return y[0]
    """,
    after="""
        @njit("float64(float64[::1], int64)")
        def swing(y, steps):
            assert len(y) == 2
            y = y[0], y[1]
            for _ in range(steps):
                y = y[0] + 0.01 * y[1], y[1] + 0.01 * -y[0]
            return y[0]
    """,
)
