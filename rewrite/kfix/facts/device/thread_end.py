"""Whether code may end a CUDA thread. Any exception does, in silence."""

from __future__ import annotations

import ast

from kfix.discover.kernels import Kernel
from kfix.facts.domain.values import Array, Callee, Items, Scalar, Unknown, integer_of
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.syntax.tree import walk


def may_end_thread(facts: KernelFacts, code: ast.stmt) -> bool:
    """Arithmetic and the subscripts of arrays raise only in `debug`."""
    if any(isinstance(node, (ast.Return, ast.Raise, ast.Assert)) for node in walk(code)):
        return True
    if not facts.effects(code).raises:
        return False
    return facts.kernel.options.may_be_on("debug") or _may_raise(facts, code, set())


def _may_raise(facts: KernelFacts, code: ast.AST, visited: set[Kernel]) -> bool:
    program = facts.program
    for node in walk(code):
        if _raises_itself(facts, node):
            return True
        if isinstance(value := facts.value(node), Callee) and value.kernel not in visited:
            visited.add(value.kernel)
            if not program.owns(value.kernel):
                return True
            callee = KernelFacts(program, value.kernel, program.current(value.kernel))
            if any(_may_raise(callee, statement, visited) for statement in callee.function.body):
                return True
    return False


def _raises_itself(facts: KernelFacts, node: ast.AST) -> bool:
    match node:
        case ast.Raise() | ast.Assert():
            return True
        case ast.For(iter=ast.Call(args=[_, _, _])) if facts.is_reached(node):
            step = getattr(facts.iterations(node), "step", None)
            return not (step and (step.constant or facts.state(node).is_positive(step)))
        case ast.Assign(targets=[ast.Tuple(), *_], value=source):
            return isinstance(facts.value(source), Array) or isinstance(source, ast.Subscript)
        case ast.For(iter=source, target=ast.Tuple()):
            return isinstance(facts.value(source), (Array, Unknown))
        case ast.Subscript(value=whole, slice=index) if isinstance(facts.value(whole), Items):
            number = integer_of(facts.value(index))
            return facts.effects(node).raises and not (number and number.constant is not None)
        case ast.Call() if facts.effects(node).raises:
            return _is_extreme_of_array(facts, node)
    return False


def _is_extreme_of_array(facts: KernelFacts, call: ast.Call) -> bool:
    """Of the functions that CUDA has, only these raise, for an array that is empty."""
    name = facts.library(call.func) or getattr(call.func, "attr", "")
    operands = map(facts.value, call.args)
    is_plain = bool(call.args) and all(isinstance(v, (Scalar, Items)) for v in operands)
    return name.endswith(("min", "max")) and len(call.args) <= 1 and not is_plain
