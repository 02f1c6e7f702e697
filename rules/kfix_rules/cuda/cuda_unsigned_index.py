from __future__ import annotations

import ast
from collections.abc import Iterator

from kfix.context import Context
from kfix.discover.options import Target
from kfix.facts.device.loop_gain import is_long, pays_for_indices
from kfix.facts.domain.values import Callee, integer_of
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.loops.counters import ignores_integer_type
from kfix.facts.loops.wraparound import is_index, needlessly_tested
from kfix.rule import Change, Rule
from kfix.syntax import build
from kfix.syntax.tree import (
    LOOPS,
    Edits,
    bound_names,
    names_in,
    origin,
    same_code,
    walk,
    walk_statements,
)
from kfix.transforms.sites import cast, replaced


def propose(statement: ast.stmt, context: Context) -> Iterator[Change]:
    facts = context.facts
    loops = [loop for loop in facts.loops_around(statement) if is_long(facts, loop)]
    if not loops and (not context.settings.is_measured or _calls_loop(facts)):
        return
    for index in needlessly_tested(facts, statement):
        # A kernel that has loops spends its time on the indices that change in the innermost.
        block = loops[0].body if loops else facts.function.body
        if any(is_long(facts, inner) for inner in walk_statements(block)):
            return
        if loops and not names_in(index) & bound_names(loops[0]):
            continue
        if not (context.settings.is_measured or _pays(facts, loops[0])):
            return
        edits = _at_definition(context, index) or _for_rest_of_block(context, index)
        if edits or loops or _is_sole_use(facts, index):
            edits = edits or {statement: [replaced(statement, {index: _unsigned(context, index)})]}
            yield Change(f"index with `{ast.unparse(index)}` as an unsigned integer", edits)


def _pays(facts: KernelFacts, loop: ast.For | ast.While) -> bool:
    calls = (n for n in walk(loop) if isinstance(n, ast.Call))
    passed = (a for c in calls if isinstance(facts.value(c.func), Callee) for a in c.args)
    arrays = [node.value for node in walk(loop) if isinstance(node, ast.Subscript)]
    if any(same_code(argument, array) for argument in passed for array in arrays):
        return False  # the callee still works out the signed address
    statements = filter(facts.is_reached, walk_statements(loop.body))
    indices: list[ast.AST] = [index for s in statements for index in needlessly_tested(facts, s)]
    indices += [node for node in walk(loop) if _is_cast_index(facts, node)]  # by earlier changes
    changing = {ast.unparse(index) for index in indices if names_in(index) & bound_names(loop)}
    return pays_for_indices(facts, loop, len(changing))


def _is_cast_index(facts: KernelFacts, node: ast.AST) -> bool:
    is_cast = isinstance(node, ast.Call) and (facts.library(node.func) or "").endswith(".uint64")
    return is_cast and origin(node) is None


def _calls_loop(facts: KernelFacts) -> bool:
    callees = facts.program.reached_from(facts.kernel) - {facts.kernel}
    return any(isinstance(node, LOOPS) for callee in callees for node in walk(callee.node))


def _is_sole_use(facts: KernelFacts, index: ast.expr) -> bool:
    """Outside a loop, a few instructions are not worth a cast in every subscript."""
    alike = (node for node in walk(facts.function) if same_code(node, index))
    return sum(is_index(facts, node) for node in alike) == 1


def _unsigned(context: Context, code: ast.expr) -> ast.expr:
    return cast(context, "uint64", code)


def _at_definition(context: Context, index: ast.expr) -> Edits | None:
    """`at = uint64(...)`, for a variable that does nothing but index."""
    facts = context.facts
    seen = facts.flow.definitions_seen(index) if isinstance(index, ast.Name) else ()
    match [facts.parents.get(definition) for definition in seen]:
        case [ast.Assign(value=value, targets=[ast.Name()]) as definition]:
            number = integer_of(facts.value(value))
            if number and facts.state(definition).is_nonnegative(number):
                if ignores_integer_type(facts, value):
                    return {definition: [replaced(definition, {value: _unsigned(context, value)})]}
    return None


def _for_rest_of_block(context: Context, index: ast.expr) -> Edits | None:
    """`i = uint64(i)`, once the tests of `i` are over and several subscripts are left."""
    facts, statement = context.facts, context.facts.statement_of(index)
    if not isinstance(index, ast.Name) or not facts.is_plain_local(index.id):
        return None
    if facts.loops_around(statement):
        return None
    mentions = [n for n in walk(facts.function) if isinstance(n, ast.Name) and n.id == index.id]
    rest = mentions[mentions.index(index) :]
    block = facts.block_of(statement)
    inside = {node for later in block[block.index(statement) :] for node in walk(later)}
    uses = [node for node in mentions if node in inside]
    if len(uses) < 2 or not inside.issuperset(rest) or not all(is_index(facts, n) for n in uses):
        return None
    return {statement: [build.assign(index.id, _unsigned(context, index)), statement]}


RULE = Rule(
    name="cuda-unsigned-index",
    target=Target.CUDA,
    propose=propose,
    summary="On CUDA, give an index that cannot be negative an unsigned type.",
    why="""
        Numba tests every signed index, to count a negative one from the end. In a loop the test
        also keeps the compiler from stepping a pointer, which can triple the instructions.
    """,
    safety="""
        The index must be known not to be negative. Only the subscripts see the unsigned value.
        Plain kfix casts the indices that change in an innermost loop, and whose sign the compiler
        cannot see, if their tests are a tenth of that loop. Elsewhere only `kfix tune` does it.
    """,
    before="""
        @cuda.jit
        def window_sums(x, out):
            i = cuda.grid(1)
            k = 0
            while k < 40:
                out[i] += x[i + k]
                k += 1
    """,
    after="""
        @cuda.jit
        def window_sums(x, out):
            i = cuda.grid(1)
            k = 0
            while k < 40:
                out[i] += x[np.uint64(i + k)]
                k += 1
    """,
)
