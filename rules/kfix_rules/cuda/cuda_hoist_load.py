from __future__ import annotations

import ast
from collections.abc import Iterator

from kfix.context import Context
from kfix.discover.options import Target
from kfix.facts.device.first_iteration import always_reaches
from kfix.facts.device.global_memory import is_global, may_be_global
from kfix.facts.device.loop_gain import is_long
from kfix.facts.domain import dtypes
from kfix.facts.domain.values import Array, Scalar, integer_of
from kfix.facts.loops.motion import means_the_same_before
from kfix.facts.loops.nest import Nest
from kfix.facts.loops.python_failures import may_be_unbound
from kfix.facts.loops.wraparound import may_overflow
from kfix.lowering.operands import shown
from kfix.rule import Change, Rule
from kfix.syntax import build
from kfix.syntax.names import descriptions
from kfix.syntax.tree import clone, index_items, names_in, substitute, variant, walk
from kfix.transforms.sites import conversion

_PLAIN = (ast.Name, ast.Constant, ast.BinOp, ast.Add, ast.Sub, ast.Mult, ast.Load)


def propose(statement: ast.stmt, context: Context) -> Iterator[Change]:
    facts = context.facts
    if not isinstance(statement, (ast.For, ast.While)) or not is_long(facts, statement):
        return
    nest = Nest(facts, statement)
    if not _only_reads(nest):
        return
    outer = [Nest(facts, loop) for loop in facts.loops_around(statement)[:1]]
    groups: dict[str, list[ast.Subscript]] = {}
    for node in nest.nodes:
        if isinstance(node, ast.Subscript) and _can_precede(nest, node):
            if not any(_only_reads(around) and _can_precede(around, node) for around in outer):
                groups.setdefault(ast.unparse(node), []).append(node)
    # The compiler moves a load that the first iteration is sure to make.
    skipped = [
        loads for loads in groups.values() if not always_reaches(facts, statement.body, loads)
    ]
    if not skipped:
        return
    pool, names, early = context.names(), dict[ast.AST, str](), list[ast.stmt]()
    for loads in skipped:
        name = pool.fresh(*descriptions(loads[0]), "fixed")
        names |= dict.fromkeys(loads, name)
        early.append(build.assign(name, _if_in_bounds(context, nest, loads[0])))
    body = [
        substitute(inner, lambda node: build.name(names[node]) if node in names else None)
        for inner in statement.body
    ]
    message = f"load {', '.join(shown(loads[0]) for loads in skipped)} before the loop"
    yield Change(message, {statement: [*early, variant(statement, body=body)]}, moves_loads=True)


def _only_reads(nest: Nest) -> bool:
    """With a store, the test that the arrays do not overlap would cost more than a short loop."""
    options = nest.facts.kernel.options
    if options.may_be_on("debug") or options.may_be_on("boundscheck") or not nest.is_transparent:
        return False
    is_counted = isinstance(nest.loop, ast.For) or not _may_wait(nest)
    return is_counted and not (nest.effects.ordered or any(map(is_global, nest.effects.writes)))


def _may_wait(nest: Nest) -> bool:
    """For another thread's store: a `while` loop whose end may depend on what it loads."""
    facts, tested = nest.facts, names_in(getattr(nest.loop, "test", nest.loop))
    updates = [facts.statement_of(store) for name in tested for store in nest.stores(name)]
    return (
        nest.leaves_by(ast.Break, ast.Return)
        or any(facts.effects(code).reads for code in (nest.parts[0].code, *updates))
        or any(update not in nest.loop.body for update in updates)
        or bool(names_in(*updates) & nest.assigned - tested)
    )


def _can_precede(nest: Nest, load: ast.Subscript) -> bool:
    facts, array, element = nest.facts, nest.facts.value(load.value), nest.facts.value(load)
    if not (isinstance(load.value, ast.Name) and isinstance(array, Array) and may_be_global(array)):
        return False
    if not (facts.is_element(load) and isinstance(element, Scalar)):
        return False
    if element.dtype.only not in dtypes.REAL - {"bool"} or not nest.is_invariant(load):
        return False
    for item in index_items(load):
        number = integer_of(facts.value(item))
        is_plain = all(isinstance(node, _PLAIN) for node in walk(item))
        if not (is_plain and number and nest.state.is_nonnegative(number)):
            return False
        if may_overflow(facts, item):
            return False
    return means_the_same_before(nest, load) and not may_be_unbound(facts, [load], nest.loop)


def _if_in_bounds(context: Context, nest: Nest, load: ast.Subscript) -> ast.expr:
    """Where it is not, the loop cannot have read it, so any number will do."""
    facts, tests = context.facts, list[ast.expr]()
    array, element = nest.state.get(ast.unparse(load.value)), facts.value(load)
    shape = array.shape if isinstance(array, Array) else ()
    for axis, item in enumerate(index_items(load)):
        number = integer_of(facts.value(item))
        if not (number and shape[axis:] and nest.state.at_most(number + 1, shape[axis])):
            tests.append(_is_below(clone(item), build.extent(load.value, axis)))
    if not tests:
        return load
    assert isinstance(element, Scalar) and element.dtype.only
    test = ast.BoolOp(ast.And(), tests) if tests[1:] else tests[0]
    return ast.IfExp(test, load, conversion(context, element.dtype.only, ast.Constant(0)))


def _is_below(index: ast.expr, extent: ast.expr) -> ast.expr:
    if isinstance(index, ast.Constant):
        return ast.Compare(extent, [ast.Gt()], [index])
    return ast.Compare(index, [ast.Lt()], [extent])


_EXAMPLE = """
        @cuda.jit("void(f4[::1], f4[::1])")
        def spread(x, out):
            i = cuda.grid(1)
            total = np.float32(0)
"""
RULE = Rule(
    name="cuda-hoist-load",
    target=Target.CUDA,
    propose=propose,
    may_lose=True,
    summary="On CUDA, load an element once, before a loop that reads it under a test.",
    why="""
        The compiler moves a load out of a loop only if the first iteration is sure to make it.
        Under `if j != i`, a thread reads its own `x[i]` from global memory again for every `j`.
    """,
    safety="""
        The loop may hold no barrier, atomic or store to global memory. The indices must stay the
        same and be known not to be negative. The loop may never have read the element, so unless
        that is known to exist, a test of the bounds goes with the load.
    """,
    before=f"""{_EXAMPLE}\
            j = np.uint32(0)
            while j < 100:
                if j != i:
                    total += abs(x[j] - x[i])
                j = np.uint32(j + 1)
            out[i] = total
    """,
    after=f"""{_EXAMPLE}\
            j = np.uint32(0)
            x_i = x[i] if i < x.shape[0] else np.float32(0)
            while j < 100:
                if j != i:
                    total += abs(x[j] - x_i)
                j = np.uint32(j + 1)
            out[i] = total
    """,
)
