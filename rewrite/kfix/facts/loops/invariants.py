"""Expensive expressions that a loop computes again and again."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator, Sequence

from kfix.discover.kernels import Kernel
from kfix.facts.domain.values import Callee, Scalar, integer_of
from kfix.facts.functions.row import Cost
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.loops.loop_body import LoopBody
from kfix.facts.loops.nest import Nest
from kfix.facts.uses.order import certain_expressions
from kfix.syntax.names import describe_result
from kfix.syntax.tree import bound_names, names_in, walk


def highest_cost(facts: KernelFacts, node: ast.AST) -> Cost:
    return max((cost_of(facts, part) for part in _usual_parts(node)), default=Cost.CHEAP)


def slow_calls(facts: KernelFacts, code: ast.AST) -> Iterator[ast.expr]:
    """The calls and powers that keep a loop from vectorising."""
    parts = (part for part in _usual_parts(code) if isinstance(part, ast.expr))
    return (part for part in parts if cost_of(facts, part) > Cost.INSTRUCTION)


def _usual_parts(node: ast.AST) -> list[ast.AST]:
    parts = list(walk(node))
    seldom = {each for part in parts if _is_lookup(part) for each in walk(part)}
    return [part for part in parts if part not in seldom]


def _is_lookup(node: ast.AST) -> bool:
    """As in `table[i, j] if is_tabulated else f(i, j)`."""
    match node:
        case ast.IfExp(test=ast.Name(), body=ast.Subscript(value=ast.Name(), slice=index)):
            return all(isinstance(part, (ast.Name, ast.Tuple)) for part in walk(index))
    return False


def cost_of(facts: KernelFacts, node: ast.AST) -> Cost:
    match node:
        case ast.Call(func=function) if isinstance(facts.value(function), Callee):
            return Cost.CALL
        case ast.Call(func=function) if facts.library(function):
            return facts.library_function(function).cost
        case ast.BinOp(op=ast.Pow(), right=right):
            exponent = facts.value(right)
            constant = getattr(exponent, "constant", None)
            if constant is None or (integer_of(exponent) is None and constant != 2):
                return Cost.INTRINSIC
    return Cost.CHEAP


def calls_out(facts: KernelFacts, code: ast.AST) -> bool:
    """Whether a call keeps the loop from vectorising; `sqrt` is an instruction."""
    return highest_cost(facts, code) > Cost.INSTRUCTION


def is_slow(facts: KernelFacts, node: ast.expr) -> bool:
    """Whether it calls out, other than to a kernel of plain arithmetic."""
    called = [facts.value(getattr(part, "func", part)) for part in slow_calls(facts, node)]
    return any(not isinstance(c, Callee) or _may_be_slow(c.kernel) for c in called)


def _may_be_slow(kernel: Kernel) -> bool:
    """Going by its text: a loop, a power other than a square, or any call."""
    for node in (node for statement in kernel.node.body for node in walk(statement)):
        is_power = isinstance(node, ast.BinOp) and isinstance(node.op, ast.Pow)
        if is_power and getattr(getattr(node, "right", None), "value", None) != 2:
            return True
        if isinstance(node, (ast.Call, ast.While)):
            return True
    return False


def is_moved_by_llvm(body: Nest, node: ast.expr) -> bool:
    """It does not move what it cannot see into, nor a load past a store."""
    effects = body.facts.effects(node)
    is_pinned = effects.raises or (effects.reads and body.effects.writes)
    return not is_pinned and highest_cost(body.facts, node) <= Cost.INTRINSIC


def largest_expensive(body: LoopBody, qualifies: Callable[[ast.expr], bool]) -> Iterator[ast.expr]:
    """Numbers that every iteration computes, if it gets that far."""
    facts = body.facts
    for statement in body.loop.body:
        if not facts.effects(statement).costly:
            continue
        covered: set[ast.AST] = set()
        for node in reversed(list(certain_expressions(statement))):
            if node not in covered and isinstance(facts.value(node), Scalar):
                is_read = isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
                is_target = node is getattr(statement, "target", None)
                if (
                    is_read
                    and not is_target
                    and highest_cost(facts, node) > Cost.CHEAP
                    and qualifies(node)
                ):
                    covered.update(walk(node))
                    yield node


def definitions_behind(body: LoopBody, nodes: Sequence[ast.expr]) -> list[ast.Assign] | None:
    """The loop's own statements that `nodes` are computed from; None if it is not that simple."""
    found: set[ast.Assign] = set()
    pending = names_in(*nodes) & body.reassigned
    while pending:
        statement = body.sole_definition(pending.pop())
        if statement is None or not isinstance(statement.targets[0], ast.Name):
            return None
        found.add(statement)
        pending |= names_in(statement.value) & body.reassigned - bound_names(*found)
    return [s for s in body.loop.body if isinstance(s, ast.Assign) and s in found]


def names_for_fixed(facts: KernelFacts, node: ast.expr) -> list[str]:
    """For a variable that holds the value, best first."""
    match facts.parents[node]:
        case ast.Assign(targets=[ast.Name(id=name)]) if not isinstance(node, ast.Call):
            return [f"fixed_{name}", *describe_result(node)]
    return describe_result(node)
