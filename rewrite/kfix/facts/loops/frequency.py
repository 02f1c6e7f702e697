"""How often a statement runs, as far as the source tells. No result may depend on the answer."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from itertools import pairwise

from kfix.facts.domain import dtypes
from kfix.facts.domain.values import Scalar
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.syntax.tree import LOOPS, blocks, bound_names, names_in, walk

_ONE_IN = 100  # a branch that is taken less often is rare
_TINY = 1e-9  # a bound on a magnitude that only guards against zero


def is_rare(facts: KernelFacts, statement: ast.stmt) -> bool:
    """Whether it is in a branch that is hardly ever taken, and in no loop within that branch."""
    if is_for_odd_shapes(facts, statement):
        return True
    for inner, outer in pairwise([statement, *facts.ancestors(statement)]):
        if isinstance(outer, LOOPS) and inner in outer.body:
            return False
        if isinstance(outer, ast.If):
            is_taken = inner in outer.body
            block = outer.body if is_taken else outer.orelse
            if isinstance(block[-1], ast.Raise) or _is_unlikely(facts, outer.test, is_taken):
                return True
    return False


def is_for_odd_shapes(facts: KernelFacts, statement: ast.stmt) -> bool:
    """Whether it is the one line under the `else` of `if a.shape == b.shape`."""
    match facts.parents[statement]:
        case ast.If(ast.Compare(left, [ast.Eq(), *_], others), orelse=[only]) if only is statement:
            are_shapes = all(getattr(side, "attr", None) == "shape" for side in (left, *others))
            return are_shapes and not blocks(statement)
    return False


def repeating_loops(facts: KernelFacts, statement: ast.stmt) -> Iterator[ast.For | ast.While]:
    """The loops around it, less those that it runs in once, as under `if i == 0`."""
    is_once = returns = False
    tests: list[ast.expr] = []
    for inner, outer in pairwise([statement, *facts.ancestors(statement)]):
        if isinstance(outer, ast.If):
            block = outer.body if inner in outer.body else outer.orelse
            leaves = isinstance(block[-1], (ast.Break, ast.Return))
            if leaves and not any(isinstance(n, ast.Continue) for s in block for n in walk(s)):
                is_once |= isinstance(block[-1], ast.Break)
                returns |= isinstance(block[-1], ast.Return)
            tests += [outer.test] * (block is outer.body)
        elif isinstance(outer, LOOPS) and inner in outer.body:
            if not (is_once or returns or any(_picks_one(facts, outer, test) for test in tests)):
                yield outer
            is_once, tests = False, []


def runs_often(facts: KernelFacts, statement: ast.stmt) -> bool:
    if not facts.is_hot(statement) or is_rare(facts, statement):
        return False
    return facts.kernel in facts.program.called_in_loops or any(repeating_loops(facts, statement))


def _picks_one(facts: KernelFacts, loop: ast.stmt, test: ast.expr) -> bool:
    match loop, test:
        case ast.For(target=ast.Name(id=counter)), ast.Compare(ops=[ast.Eq()]):
            sides = [test.left, *test.comparators]
            others = [side for side in sides if getattr(side, "id", None) != counter]
            is_fixed = len(others) == 1 and not facts.effects(others[0]).reads
            is_fixed = is_fixed and names_in(*others).isdisjoint(bound_names(loop))
            return is_fixed and facts.iterations(loop) is not None
    return False


def _is_unlikely(facts: KernelFacts, test: ast.expr, outcome: bool) -> bool:
    match test:
        case ast.UnaryOp(op=ast.Not()):
            return _is_unlikely(facts, test.operand, not outcome)
        case ast.BoolOp():
            needs_each = isinstance(test.op, ast.And) == outcome
            found = (_is_unlikely(facts, part, outcome) for part in test.values)
            return any(found) if needs_each else all(found)
        case ast.Compare(left, [ast.Eq() | ast.NotEq() as op], [right]):
            return isinstance(op, ast.Eq) == outcome and _seldom_equal(facts, left, right)
        case ast.Compare(ast.Call() as call, [ast.Lt() | ast.LtE()], [right]) if outcome:
            name = (facts.library(call.func) or "").rpartition(".")[2]
            limit = {"abs": _TINY, "fabs": _TINY, "random": 1 / _ONE_IN, "rand": 1 / _ONE_IN}
            return 0 < _number(facts, right) <= limit.get(name, 0)
    return False


def _seldom_equal(facts: KernelFacts, left: ast.expr, right: ast.expr) -> bool:
    """Data are often equal to a constant, and labels to each other, but measurements are not."""
    match left:
        case ast.BinOp(op=ast.Mod(), right=period):
            return _number(facts, period) >= _ONE_IN
        case ast.Subscript() if isinstance(right, ast.Subscript):
            return ast.dump(left) != ast.dump(right) and _is_measurement(facts, left)
    return False


def _is_measurement(facts: KernelFacts, element: ast.Subscript) -> bool:
    """Whether the kernel adds fractions to its array. Other floats may be labels or symbols."""
    if not isinstance(element.value, ast.Name):
        return False
    for mention in facts.flow.mentions.get(element.value.id, ()):
        place = facts.parents[mention]
        update = facts.parents.get(place)
        if isinstance(update, ast.AugAssign) and update.target is place:
            amount = facts.value(update.value)
            if isinstance(amount, Scalar) and amount.dtype.within(dtypes.FLOATS):
                if amount.constant is None or amount.constant.real % 1:
                    return True
    return False


def _number(facts: KernelFacts, node: ast.expr) -> float:
    constant = getattr(facts.value(node), "constant", None)
    return constant if isinstance(constant, (int, float)) else 0
