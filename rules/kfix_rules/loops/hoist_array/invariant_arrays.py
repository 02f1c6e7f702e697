"""Arrays that a loop makes again and again, and whether one would do for all its iterations."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from itertools import product, takewhile

from kfix.facts.domain.memory import ANYWHERE, Memory
from kfix.facts.domain.values import Array, Scalar, Value, items_of
from kfix.facts.functions.forms import Fill, Generate, Map
from kfix.facts.functions.placeholders import is_placeholder
from kfix.facts.functions.row import Cost
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.loops.invariants import highest_cost
from kfix.facts.loops.loop_body import LoopBody
from kfix.facts.quirks.expression_fusion import fused_operands
from kfix.facts.uses.escape import is_only_borrowed
from kfix.facts.uses.order import certain_expressions
from kfix.syntax.tree import names_in, parameters, walk

_DOUBLE = ("float64", "complex128")
_NOT_ROUNDED = (*_DOUBLE, "int64")


def invariant_arrays(body: LoopBody) -> Iterator[ast.expr]:
    """The largest costly ones that every iteration computes, if it gets that far.

    They are invariant provided that `overlapping_arguments` are apart.
    """
    facts = body.facts
    for statement in body.loop.body:
        if not facts.effects(statement).allocations or any(map(is_placeholder, walk(statement))):
            continue
        covered: set[ast.AST] = set()
        for node in reversed(list(certain_expressions(statement))):
            if node in covered or not _is_costly_array(facts, node):
                continue
            effects, changing = facts.effects(node), body.assigned | facts.frame.volatile
            if effects.writes or effects.ordered or names_in(node) & changing:
                continue
            if all(_are_two_arguments(*pair) for pair in overlapping_arguments(body, node)):
                covered.update(walk(node))
                yield node


def overlapping_arguments(body: LoopBody, node: ast.expr) -> list[tuple[Memory, Memory]]:
    """What it reads, with what the loop writes that may be the same memory."""
    pairs = product(body.facts.effects(node).reads, body.effects.writes)
    return sorted((pair for pair in pairs if body.state.may_overlap(*pair)), key=_parameters)


def _parameters(pair: tuple[Memory, Memory]) -> list[str]:
    return [(memory.owner and memory.owner.parameter) or "" for memory in pair]


def _are_two_arguments(a: Memory, b: Memory) -> bool:
    return len(set(_parameters((a, b))) - {""}) == 2


def _is_costly_array(facts: KernelFacts, node: ast.expr) -> bool:
    if not isinstance(node, (ast.Call, ast.BinOp, ast.UnaryOp, ast.Compare)):
        return False
    if not facts.effects(node).allocations or not _arrays_in(facts.value(node)):
        return False
    return any(_is_costly_step(facts, part) for part in walk(node))


def _is_costly_step(facts: KernelFacts, node: ast.AST) -> bool:
    """A fill, a copy or a literal is no work to repeat, and other rules spare its allocation."""
    if not isinstance(node, (ast.Call, ast.BinOp)) or not _arrays_in(facts.value(node)):
        return False
    if isinstance(node, ast.BinOp):
        is_power = isinstance(node.op, ast.Pow) and highest_cost(facts, node) > Cost.CHEAP
        return is_power or isinstance(node.op, ast.MatMult)
    function = facts.library_function(node.func)
    is_plain = isinstance(function.form, (Fill, Generate)) and function.form is not Generate.COUNT
    is_work = function.cost > Cost.CHEAP and not is_plain and function.form is not Map.COPY
    return is_work and facts.effects(node).allocations > 0


def _arrays_in(value: Value) -> list[Array]:
    """Empty unless it is an array, or a tuple of arrays and numbers."""
    items = items_of(value) or [value]
    arrays = [item for item in items if isinstance(item, Array)]
    return arrays if all(isinstance(item, (Array, Scalar)) for item in items) else []


def sole_targets(body: LoopBody, node: ast.expr) -> list[ast.Name]:
    """`a` and `b` of `a, b = node`, if the names mean nothing else and stay in the iteration."""
    facts = body.facts
    match facts.parents[node]:
        case ast.Assign(targets=[target], value=value) if value is node:
            targets = target.elts if isinstance(target, ast.Tuple) else [target]
        case _:
            return []
    names = [each for each in targets if isinstance(each, ast.Name)]
    if len(names) < len(targets) or (target not in names and not items_of(facts.value(node))):
        return []
    shared = {*parameters(facts.function), *body.carried, *body.read_afterwards}
    for name in names:
        stores = [n for n in facts.flow.mentions[name.id] if not isinstance(n.ctx, ast.Load)]
        if stores != [name] or name.id in shared:
            return []
    return names


def is_shared_safely(body: LoopBody, node: ast.expr) -> bool:
    """Whether the loop only reads the result, as it does `w` in `w = np.hanning(n); y = w * x`."""
    facts = body.facts
    roots = {root for array in _arrays_in(facts.value(node)) for root in array.memory.roots}
    written = {root for memory in body.effects.writes for root in memory.roots}
    if written and (ANYWHERE in written | roots or written & roots):
        return False
    if not (names := sole_targets(body, node)):
        return _is_borrowed(facts, node)
    reads = (read for name in names for read in facts.flow.reads_of(name))
    return all(isinstance(facts.value(r), Scalar) or _is_borrowed(facts, r) for r in reads)


def _is_borrowed(facts: KernelFacts, use: ast.expr) -> bool:
    """Of a tuple it is not known: `pair + (1,)` keeps the arrays."""
    return isinstance(facts.value(use), Array) and is_only_borrowed(facts, use)


def is_computed_alike(facts: KernelFacts, node: ast.expr) -> bool:
    """Numba fuses `np.exp(a) * b` into one loop, where nothing rounds `np.exp(a)` to a dtype."""
    if not (fused_operands(facts, node) and fused_operands(facts, facts.parents[node])):
        return True
    whole = facts.value(node)
    if not (isinstance(whole, Array) and whole.dtype.within(_DOUBLE) and whole.is_row_major):
        return False
    parts = list(_fused_parts(facts, node))
    values = [value for part in parts if isinstance(value := facts.value(part), (Array, Scalar))]
    arrays = [value.dtype for value in values if isinstance(value, Array)]
    if len(values) < len(parts) or not all(dtype.within(_NOT_ROUNDED) for dtype in arrays):
        return False
    if all(dtype.only == "float64" for dtype in arrays):
        return True
    if any("uint64" in value.dtype.options for value in values):
        return False  # beside an int64 array it gives a float64, but fused an int64
    # Complex and integer arithmetic can raise, but not where it is broadcast to no elements.
    around = takewhile(lambda outer: fused_operands(facts, outer), facts.ancestors(node))
    return all(getattr(facts.value(outer), "shape", None) == whole.shape for outer in around)


def _fused_parts(facts: KernelFacts, node: ast.expr) -> Iterator[ast.expr]:
    yield node
    for part in fused_operands(facts, node) if isinstance(facts.value(node), Array) else ():
        yield from _fused_parts(facts, part)
