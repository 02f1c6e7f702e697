from __future__ import annotations

import ast
from collections.abc import Iterator
from itertools import takewhile

from kfix.conditions import needs
from kfix.context import Context
from kfix.discover.kernels import Kernel
from kfix.discover.options import Target
from kfix.facts.domain.affine import Symbol
from kfix.facts.domain.values import Array, Callee
from kfix.facts.functions import placeholders
from kfix.facts.functions.placeholders import BUFFER, HANDED, argument_of
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.loops.overwrites import is_overwritten_unread
from kfix.facts.structure.defuse import Web
from kfix.facts.uses.escape import is_borrowed_through_view, is_only_borrowed
from kfix.lowering.buffers import empty_like
from kfix.lowering.space import views_in
from kfix.lowering.temporaries import allocated_name, read_definition
from kfix.lowering.terms import ListedTerm, Position
from kfix.rule import Change, Refusal, Rule
from kfix.syntax import build
from kfix.syntax.tree import (
    names_in,
    origin,
    own_nodes,
    parameters,
    variant,
    walk,
    walk_statements,
)
from kfix_rules.arrays.scratch_buffer.authored import as_written
from kfix_rules.arrays.scratch_buffer.bounded import with_room
from kfix_rules.arrays.scratch_buffer.leftovers import copied_alias, named_argument, still_allocates


def propose(statement: ast.stmt, context: Context) -> Iterator[Change | Refusal]:
    facts = context.facts
    if not facts.is_hot(statement):
        return
    if left := still_allocates(context, statement):
        yield left
    can_move = bool(facts.loops_around(statement)) or facts.kernel in facts.program.twins.borrowing
    if can_move and not facts.is_spread_over_threads(statement):
        for enabling in (named_argument, copied_alias) if context.settings.is_measured else ():
            yield from filter(None, [enabling(context, statement)])
        if target := allocated_name(facts, statement):
            if context.settings.is_measured:
                yield from filter(None, [with_room(context, target, _refilled)])
            yield from _lent(context, target)
            yield from _hoisted(context, target) if facts.loops_around(statement) else ()


def _lent(context: Context, target: ast.Name) -> Iterator[Change]:
    """A twin's caller makes the array, in a loop of its own that it may then leave."""
    facts, name = context.facts, target.id
    web = facts.flow.web(target)
    made = [s for s in map(facts.statement_of, web.definitions) if not isinstance(s, ast.AugAssign)]
    if facts.kernel not in facts.program.twins.borrowing or name in parameters(facts.function):
        return
    if _others(facts, web) or not web.reads or not facts.is_plain_local(name):
        return
    uses = (read for read in web.reads if not argument_of(HANDED, facts.parents[read]))
    if all(allocated_name(facts, s) for s in made) and all(_passes(facts, u, made) for u in uses):
        array = _common_type(context, made, name)
        symbols = [symbol for length in array.shape for symbol, _ in length.terms]
        owners = (symbol.parts[0] if symbol.kind == "extent" else None for symbol in symbols)
        is_given = all(isinstance(o, Symbol) and o.parameter and not o.is_built for o in owners)
        is_sure = _is_surely_made(facts, facts.function, made[0], array)
        buffer = empty_like(context, facts.entry, array) if is_given and is_sure else None
        if isinstance(buffer, ast.Call) and array.dtype.only:
            first = build.assign(name, placeholders.lasting(BUFFER, *buffer.args))
            edits = {s: _refilled(context, s, name) for s in made}
            yield Change(f"take `{name}` from the caller", edits, [first], subject=(name, BUFFER))


def _hoisted(context: Context, target: ast.Name) -> Iterator[Change]:
    facts = context.facts
    web, name = facts.flow.web(target), target.id
    made = [s for s in map(facts.statement_of, web.definitions) if not isinstance(s, ast.AugAssign)]
    if (
        web.includes_parameter
        or not web.reads
        or not facts.is_plain_local(name)
        or not all(allocated_name(facts, s) for s in made)
    ):
        return
    if not all(
        _passes(facts, read, made) or isinstance(facts.statement_of(read), ast.Return)
        for read in web.reads
    ):
        return
    array = _common_type(context, made, name)
    if _is_copy_of_grid(facts, made, array):
        raise Refusal(f"copying `{name}` costs far more than allocating it")
    if facts.loops_around(made[0]):
        loop, buffer = _outermost_place(context, web, array)
        edits = {s: _refilled(context, s, name) for s in made}
        edits[loop] = [build.assign(name, as_written(facts, made, loop) or buffer), loop]
    elif (
        facts.parents[made[0]] is facts.function
        and not facts.may_be_parallel
        and not _others(facts, web)
        and not any(map(facts.threads.loops_around, made))
    ):
        edits = {s: _refilled(context, s, name) for s in made if facts.loops_around(s)}
    else:
        return
    yield Change(f"allocate `{name}` once, outside the loop", edits, subject=name)


def _is_copy_of_grid(facts: KernelFacts, made: list[ast.stmt], array: Array) -> bool:
    """One for each time step, as the author wrote it. No loop beats the `memcpy` that it is."""
    match made:
        case [ast.Assign(value=ast.Call(ast.Attribute(ast.Name(), "copy"), [], []) as call)]:
            is_outermost = len(facts.loops_around(made[0])) == 1
            is_top = facts.kernel not in facts.program.called_in_loops and not facts.kernel.twin_of
            is_grid = sum(length.constant is None for length in array.shape) > 1
            return bool(origin(call)) and is_outermost and is_top and is_grid
    return False


def _passes(facts: KernelFacts, use: ast.Name, made: list[ast.stmt]) -> bool:
    return is_only_borrowed(facts, use) or (
        len(made) == 1 and is_borrowed_through_view(facts, use, made[0])
    )


def _common_type(context: Context, made: list[ast.stmt], name: str) -> Array:
    facts = context.facts
    arrays = [
        array for s in made if isinstance(array := facts.value(getattr(s, "value", s)), Array)
    ]
    first = arrays[0]
    alike = all(
        a.shape == first.shape and a.dtype.is_same(first.dtype) and a.is_row_major for a in arrays
    )
    if not first.rank or not alike:
        state = facts.state(made[-1])
        pairs = (pair for a in arrays for pair in zip(a.shape, first.shape, strict=False))
        wanted = (needs.bound(state, a - b, True) for a, b in pairs if a != b)
        need = next(filter(None, wanted), None) if context.settings.is_measured else None
        raise Refusal(f"`{name}` is not known to keep one shape, dtype and memory order", need)
    return first


def _outermost_place(context: Context, web: Web, array: Array) -> tuple[ast.stmt, ast.expr]:
    facts = context.facts
    statements = [facts.statement_of(node) for node in (*web.definitions, *web.reads)]
    if facts.threads.would_leave(statements[0], facts.loops_around(statements[0])[0]):
        raise Refusal("nothing leaves a `prange`, where each thread needs its own array")
    for loop in reversed(facts.loops_around(statements[0])):
        is_private = not any(facts.threads.would_leave(s, loop) for s in statements)
        if is_private and all(loop in facts.loops_around(statement) for statement in statements):
            can_move = _is_name_free(facts, loop, web) and _is_surely_made(
                facts, loop, statements[0], array
            )
            if can_move and (buffer := empty_like(context, facts.state(loop), array)):
                return loop, buffer
    raise Refusal("its shape or dtype is not known before the loop, or its length may be negative")


def _others(facts: KernelFacts, web: Web) -> list[ast.Name]:
    """Where the same name stands for another value."""
    own, name = {*web.definitions, *web.reads}, web.definitions[0].id
    return [
        n for n in walk(facts.function) if isinstance(n, ast.Name) and n.id == name and n not in own
    ]


def _is_name_free(facts: KernelFacts, loop: ast.stmt, web: Web) -> bool:
    """Whether no other value of the name is used in the loop, or may be read after it."""
    inside = set(walk(loop))
    order = {node: position for position, node in enumerate(walk(facts.function))}
    for other in _others(facts, web):
        seen = facts.flow.definitions_seen(other)
        crosses = any(
            order[d] < order[loop] < order[other] or order[d] > order[other] for d in seen
        )
        if other in inside or crosses:
            return False
    return True


def _is_surely_made(facts: KernelFacts, loop: ast.stmt, statement: ast.stmt, array: Array) -> bool:
    """A test in the loop may be what keeps a huge array from being made."""
    symbols = [symbol for length in array.shape for symbol, _ in length.terms]
    if len(symbols) <= 1 and all(symbol.kind == "extent" for symbol in symbols):
        return True  # no larger than an array that exists
    inside = loop.body if isinstance(loop, ast.FunctionDef) else [loop]
    around = takewhile(lambda node: node is not loop, facts.ancestors(statement))
    earlier = takewhile(lambda s: s is not statement, walk_statements(inside))
    exits = (ast.Break, ast.Continue, ast.Return, ast.Raise, ast.Assert)
    return not any(isinstance(n, ast.If) for n in around) and not any(
        isinstance(s, exits) or _calls_check(facts, s) for s in earlier
    )


def _calls_check(facts: KernelFacts, statement: ast.stmt) -> bool:
    called = (facts.value(node) for node in own_nodes(statement))
    kernels = (callee.kernel for callee in called if isinstance(callee, Callee))
    return facts.effects(statement).raises and any(
        not facts.program.owns(kernel) or any(map(_has_check, facts.program.reached_from(kernel)))
        for kernel in kernels
    )


def _has_check(kernel: Kernel) -> bool:
    return any(isinstance(node, (ast.Raise, ast.Assert)) for node in walk(kernel.node))


def _refilled(context: Context, statement: ast.stmt, name: str) -> list[ast.stmt]:
    definition = read_definition(context, statement, stays=True)
    term, value = definition.term, definition.statement.value
    whole = variant(build.subscript(build.name(name), [ast.Slice()]), ctx=ast.Store())
    if term is None:
        return []
    if isinstance(term, ListedTerm) and not term.must_unroll:
        if not term.items[0].operand.effects.is_observable:
            if is_overwritten_unread(context.facts, statement, name, term.shape):
                return []
        fill = term.items[0].element(definition.reader.writer, [Position(None)])
        if isinstance(fill, ast.Constant) and fill.value in (0, 1) and origin(fill) is None:
            kinds = {"bool": bool, "float32": float, "float64": float}
            fill = ast.Constant(kinds.get(term.dtype.only or "", int)(fill.value == 1))
        return [variant(statement, targets=[whole], value=fill)]
    if any(
        not (view.is_in_step and isinstance(view.operand.node, ast.Name))
        and not view.operand.effects.allocations
        and name in names_in(view.operand.node)
        for view in views_in(term)
    ):
        staged = context.names().fresh(f"{name}_next")  # it reads what it would overwrite
        return [
            variant(statement, targets=[build.stored(staged)]),
            build.assign(whole, build.name(staged)),
        ]
    return [variant(statement, targets=[whole], value=placeholders.stored(value, name))]


RULE = Rule(
    name="scratch-buffer",
    target=Target.CPU,
    propose=propose,
    summary="Allocate a scratch array once, outside its loop.",
    why="""
        An array that is made anew on every iteration costs an allocation and a release each time.
        One buffer, filled again on each iteration, does not. A [twin](#twin-call) takes its buffers
        from its caller. Under `tune`, an argument such as the sum in `f(a + b)` gets one too, and
        `best = trial` becomes a copy if nothing changes either array afterwards. An array
        whose length changes, such as `x[i:] - y`, takes the start of a longer buffer. Where an
        allocation stays in a hot loop, `--explain` says why.
    """,
    safety="""
        The shape must be the same on every iteration, and known not to be negative before the loop.
        Nothing may keep the array or a view of it beyond its iteration. It never moves out of
        a `prange`, even a serial one, where it would race once the kernel gets `parallel=True`.
    """,
    before="""
        @njit
        def busiest(labels):
            best = 0
            for i in range(labels.shape[0]):
                counts = np.zeros(10, np.int64)
                for j in range(labels.shape[1]):
                    counts[labels[i, j]] += 1
                best = max(best, counts.max())
            return best
    """,
    after="""
        @njit
        def busiest(labels):
            best = 0
            counts = np.empty(10, np.int64)
            for i in range(labels.shape[0]):
                counts[:] = 0
                for j in range(labels.shape[1]):
                    counts[labels[i, j]] += 1
                best = max(best, counts.max())
            return best
    """,
)
