"""How scalar code can go wrong if it runs earlier, or more often, than it did."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterable, Iterator

from kfix.facts.domain.affine import Affine
from kfix.facts.domain.memory import ANY_MEMORY, ANYWHERE, ARGUMENTS, Effects, Point
from kfix.facts.domain.state import State
from kfix.facts.domain.values import Array, Callee, Closure, Scalar
from kfix.facts.functions.arithmetic import DIVISIONS, OPERATORS, is_nonzero
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.uses.escape import is_only_borrowed
from kfix.syntax.tree import (
    bound_names,
    children,
    names_in,
    own_nodes,
    walk,
    walk_statements,
)


def is_arithmetic_call(facts: KernelFacts, call: ast.Call) -> bool:
    """A library function from numbers to a number, which raises nothing itself."""
    is_known = facts.library_function(call.func).is_arithmetic
    return is_known and all(isinstance(facts.value(n), Scalar) for n in (call, *call.args))


def raises_only_on_zero(facts: KernelFacts, code: Iterable[ast.AST]) -> bool:
    """Whether ZeroDivisionError is all that scalar code can raise."""
    for node in (node for part in code for node in walk(part)):
        match node:
            case ast.Raise() | ast.Assert():
                return False
            case ast.For() if not ((t := facts.iterations(node)) and t.step and t.step.constant):
                return False
            case ast.Assign(targets=[ast.Tuple(), *_], value=value):
                if not isinstance(value, ast.Tuple):
                    return False
            case ast.Subscript() if facts.effects(node).raises and not facts.selection(node):
                return False
            case ast.Call(func=function) if facts.effects(node).raises:
                if not is_arithmetic_call(facts, node) and facts.library(function) != _RANGE:
                    return False
    return True


_RANGE = "builtins.range"


def writes_own_arrays_only(facts: KernelFacts, effects: Effects) -> bool:
    """If so, nobody sees what had been written when an exception leaves the kernel."""
    roots = {root for memory in effects.writes for root in memory.roots}
    if not roots.isdisjoint((ARGUMENTS, ANYWHERE)):
        return False
    if not any(_may_publish(facts, n) for s in facts.function.body for n in walk(s)):
        return True
    names = [node for node in walk(facts.function) if isinstance(node, ast.Name)]
    holders = {
        n.id for n in names if isinstance(v := facts.value(n), Array) and v.memory.roots & roots
    }
    return all(
        isinstance(facts.statement_of(node), ast.Return) or is_only_borrowed(facts, node)
        for node in names
        if node.id in holders and isinstance(node.ctx, ast.Load)
    )


def _may_publish(facts: KernelFacts, node: ast.AST) -> bool:
    """Whether it could hand an array to the caller before the kernel returns."""
    match node:
        case ast.Subscript(value=base, ctx=ast.Store()):
            return not isinstance(facts.value(base), Array)
        case ast.Call() if not isinstance(facts.statement_of(node), ast.Raise):
            return ANY_MEMORY in facts.effects(node).writes
        case ast.Attribute(ctx=ast.Store()) | ast.Yield() | ast.AugAssign(value=ast.List()):
            return True
    return False


def constant_tests(facts: KernelFacts) -> int:
    """How many tests have nothing in them but known numbers."""
    nodes = (n.test for n in facts.parents if isinstance(n, (ast.If, ast.While, ast.IfExp)))
    tests, count = list(nodes), 0
    while tests:
        match test := tests.pop():
            case ast.BoolOp(values=parts):
                tests += parts
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                tests.append(operand)
            case _:
                operands = children(test) if isinstance(test, (ast.Compare, ast.BinOp)) else [test]
                count += all(_is_literal(facts, operand) for operand in operands)
    return count


def _is_literal(facts: KernelFacts, node: ast.AST) -> bool:
    """Numba folds no call and no load, whatever kfix knows of them."""
    is_plain = not any(isinstance(part, (ast.Call, ast.Subscript)) for part in walk(node))
    return is_plain and getattr(facts.value(node), "constant", None) is not None


Division = ast.BinOp | ast.AugAssign


def operands_of(node: Division) -> tuple[ast.expr, ast.expr]:
    return (node.left, node.right) if isinstance(node, ast.BinOp) else (node.target, node.value)


def bare_divisions(
    facts: KernelFacts, loop: ast.For, sources: Collection[ast.AST]
) -> Iterator[Division]:
    """Those that raise in plain Python, but would not if `sources` became NumPy scalars."""
    nodes = [node for statement in walk_statements(loop.body) for node in own_nodes(statement)]
    derived: set[str] = set()
    bare = {node for node in sources if not _is_numpy(facts, node)}

    def is_derived(code: ast.AST) -> bool:
        return bool(names_in(code) & derived) or not bare.isdisjoint(walk(code))

    stores = [node for node in nodes if isinstance(node, (ast.Assign, ast.AugAssign))]
    while more := bound_names(*filter(is_derived, stores)) - derived:
        derived |= more
    for node in nodes:
        if isinstance(node, Division) and OPERATORS.get(type(node.op)) in DIVISIONS:
            operands = operands_of(node)
            if any(part in sources for part in (node, *facts.ancestors(node))):
                continue
            if any(map(is_derived, operands)) and not any(_is_numpy(facts, o) for o in operands):
                if not is_nonzero(facts.state(facts.statement_of(node)), facts.value(operands[1])):
                    yield node


def _is_numpy(facts: KernelFacts, node: ast.AST) -> bool:
    value = facts.value(node)
    return isinstance(value, Scalar) and value.from_numpy


def index_margins(
    facts: KernelFacts, code: Iterable[ast.AST], state: State | None = None
) -> list[Affine] | None:
    """What must not be negative for all its subscripts to be in bounds, and is not known not to be.

    None if that cannot be said. `state` is where the code is to run, if not where it stands.
    """
    margins: list[Affine] = []
    for node in (node for part in code for node in walk(part)):
        if isinstance(node, ast.Call) and isinstance(facts.value(node.func), (Callee, Closure)):
            if facts.effects(node).reads or facts.effects(node).writes:
                return None
        if not isinstance(node, ast.Subscript):
            continue
        array, selection = facts.value(node.value), facts.selection(node)
        if selection and isinstance(array, Array) and len(selection.picks) == len(array.shape):
            known = state or facts.state(facts.statement_of(node))
            for pick, extent in zip(selection.picks, array.shape, strict=True):
                if isinstance(pick, Point):
                    margins += _margins(known, pick.index, extent)
        elif facts.effects(node).reads or facts.effects(node).raises:
            return None
    return margins


def _margins(state: State, index: Affine, extent: Affine) -> Iterator[Affine]:
    return (gap for gap in (extent - 1 - index, extent + index) if not state.is_nonnegative(gap))
