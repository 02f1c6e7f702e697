"""Whether cheaper indices would shorten a CUDA loop by a tenth, going by its text.

The weights are rough counts of SASS instructions, set against compiled public kernels.
"""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator

from kfix.discover.kernels import Kernel
from kfix.facts.device.global_memory import may_be_global
from kfix.facts.domain.values import Callee, Items, Scalar, ShapeOf
from kfix.facts.functions.row import Cost
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.syntax.tree import (
    LOOPS,
    blocks,
    bound_names,
    index_items,
    names_in,
    own_nodes,
    walk,
    walk_statements,
)

_UNROLLED, _UNROLLED_IF_INNERMOST = 8, 32  # iterations
_LEAST_SHARE = 0.15  # since the compiler saves some of it by itself
_DWARFED = 4
_COUNTER, _SIGN_TEST = 2, 5  # what `range` adds to an iteration, and to each index
_OPERATION, _AXIS = 1, 3
_SLOW = 25  # a division, or a function such as `exp`


def is_unrolled(facts: KernelFacts, loop: ast.stmt) -> bool:
    """Whether its bounds are constants to the compiler, and not known to be far apart."""
    if (iterations := facts.iterations(loop)) is None or not isinstance(loop, ast.For):
        return False
    if iterations.count is not None:
        is_innermost = not any(isinstance(s, LOOPS) for s in walk_statements(loop.body))
        return iterations.count <= (_UNROLLED_IF_INNERMOST if is_innermost else _UNROLLED)
    bounds = getattr(loop.iter, "args", ())
    return all(_is_enclosed_constant(facts, b) for b in bounds) or _is_triangular(facts, loop)


def _is_triangular(facts: KernelFacts, loop: ast.For) -> bool:
    """`range(k, n)` or `range(k)` within an unrolled `for k in range(n)`."""
    names = names_in(loop.iter)
    if any(isinstance(n, ast.Constant) and n.value not in (0, 1) for n in walk(loop.iter)):
        return False
    return any(
        isinstance(outer, ast.For)
        and not names.isdisjoint(names_in(outer.target))
        and names <= names_in(outer.target) | names_in(outer.iter)
        and is_unrolled(facts, outer)
        for outer in facts.loops_around(loop)
        if outer is not loop
    )


def is_long(facts: KernelFacts, statement: ast.stmt) -> bool:
    return isinstance(statement, LOOPS) and not is_unrolled(facts, statement)


def _is_enclosed_constant(facts: KernelFacts, node: ast.expr) -> bool:
    """A factory's argument is mostly a count of axes or of states."""
    match node:
        case ast.BinOp(left=left, right=right):
            return _is_enclosed_constant(facts, left) and _is_enclosed_constant(facts, right)
        case ast.Name(id=name) if name not in facts.frame.local_names:
            is_enclosed = facts.frame.scope.owner(name).parent is not None
            return is_enclosed and getattr(facts.value(node), "constant", None) is None
    return isinstance(node, ast.Constant)


def only_sets_up(facts: KernelFacts, loop: ast.For) -> bool:
    """A block's threads share the work on a shared array, which takes each a few iterations."""
    iterations = facts.iterations(loop)
    step = iterations.step.symbol if iterations and iterations.step else None
    return step is not None and step.kind == "blockDim" and not _reaches_global(facts, loop)


def _reaches_global(facts: KernelFacts, loop: ast.For) -> bool:
    arrays = (n.value for s in loop.body for n in walk(s) if isinstance(n, ast.Subscript))
    return any(may_be_global(facts.value(array)) for array in arrays)


def counted_indices(facts: KernelFacts, loop: ast.For) -> set[str]:
    """The different indices into arrays that follow the loop's variable."""
    derived, found = names_in(loop.target), set()
    for node in (node for statement in loop.body for node in walk(statement)):
        if isinstance(node, ast.Assign) and _follows(node.value, derived):
            derived |= bound_names(node)
        elif isinstance(node, ast.Subscript) and not _is_tuple(facts, node.value):
            items = (item for item in index_items(node) if _follows(item, derived))
            found |= {f"{ast.unparse(node.value)} {ast.unparse(item)}" for item in items}
        elif isinstance(node, ast.Call) and isinstance(facts.value(node.func), Callee):
            found |= {ast.unparse(item) for item in node.args if _follows(item, derived)}
    return found


def _is_tuple(facts: KernelFacts, node: ast.expr) -> bool:
    return isinstance(facts.value(node), (Items, ShapeOf))


def _follows(node: ast.AST, names: set[str]) -> bool:
    """By arithmetic; nothing is known of the sign of a value from memory."""
    if isinstance(node, ast.Subscript):
        return False
    if isinstance(node, ast.Name):
        return node.id in names
    return any(_follows(part, names) for part in ast.iter_child_nodes(node))


def pays_for_counter(facts: KernelFacts, loop: ast.For) -> bool:
    """For a `while` in place of `range`. With a step that varies, that also saves a division."""
    iterations, indices = facts.iterations(loop), len(counted_indices(facts, loop))
    if _prints(loop):
        return False  # that costs more than all the rest
    if indices and iterations and iterations.step and iterations.step.constant is None:
        return True
    if iterations and iterations.count is not None and not _reaches_global(facts, loop):
        return False  # the compiler may unroll it whole, and then needs no index
    if any(isinstance(s, ast.For) and is_long(facts, s) for s in walk_statements(loop.body)):
        return False  # the time goes to an inner loop that stays as it is
    return indices > 0 and _pays(facts, loop, _COUNTER + _SIGN_TEST * indices)


def _prints(loop: ast.For) -> bool:
    return any("print" in names_in(statement) for statement in loop.body)


def pays_for_indices(facts: KernelFacts, loop: ast.For | ast.While, count: int) -> bool:
    return _pays(facts, loop, _SIGN_TEST * count)


def _pays(facts: KernelFacts, loop: ast.For | ast.While, saved: int) -> bool:
    weight = sum(_weights(facts, loop.body))
    return saved >= _LEAST_SHARE * weight and not _is_dwarfed(facts, loop, weight)


def _is_dwarfed(facts: KernelFacts, loop: ast.For | ast.While, weight: int) -> bool:
    """By a far longer loop beside it."""
    if any(is_long(facts, inner) for inner in walk_statements(loop.body)):
        return False
    others = (s for s in facts.block_of(loop) if isinstance(s, LOOPS) and is_long(facts, s))
    return any(sum(_weights(facts, other.body)) > _DWARFED * weight for other in others)


def _weights(facts: KernelFacts, block: Iterable[ast.stmt]) -> Iterator[int]:
    for statement in block:
        yield from (_weight(facts, node) for node in own_nodes(statement))
        iterations = facts.iterations(statement)
        copies = iterations.count if iterations and is_unrolled(facts, statement) else None
        if copies or not isinstance(statement, LOOPS):  # a longer loop is judged by itself
            yield from (sum(_weights(facts, inner)) * (copies or 1) for inner in blocks(statement))


def _weight(facts: KernelFacts, node: ast.AST) -> int:
    match node:
        case ast.Call(func=function):
            if isinstance(callee := facts.value(function), Callee):
                return _weight_of_callee(facts, callee.kernel)
            is_cheap = facts.library_function(function).cost is Cost.CHEAP
            return _OPERATION if is_cheap or "cuda." in ast.unparse(function) else _SLOW
        case ast.Subscript() if not may_be_global(facts.value(node.value)):
            return _OPERATION
        case ast.BinOp(right=right) | ast.AugAssign(value=right):
            if isinstance(value := facts.value(right), Scalar) and isinstance(value.constant, int):
                return _OPERATION
    return _weight_of_text(node)


def _weight_of_callee(facts: KernelFacts, callee: Kernel) -> int:
    kernels = facts.program.reached_from(callee) if facts.program.owns(callee) else [callee]
    return sum(_weight_of_text(node) for kernel in kernels for node in walk(kernel.node))


def _weight_of_text(node: ast.AST) -> int:
    match node:
        case ast.Subscript():
            return _AXIS * len(index_items(node))
        case ast.BinOp(op=op) | ast.AugAssign(op=op):
            return _SLOW if isinstance(op, (ast.Div, ast.FloorDiv, ast.Mod)) else _OPERATION
        case ast.Call(func=ast.Attribute(value=ast.Name(id="math"))):
            return _SLOW
    return _OPERATION if isinstance(node, (ast.Compare, ast.If, ast.Call)) else 0
