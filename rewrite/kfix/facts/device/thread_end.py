"""Whether code may end a CUDA thread. Any exception does, in silence."""

from __future__ import annotations

import ast

from kfix.discover.kernels import Kernel
from kfix.facts.domain import dtypes
from kfix.facts.domain.values import Array, Callee, Items, Library, Scalar, Unknown, integer_of
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.syntax.tree import walk


def may_end_thread(facts: KernelFacts, code: ast.stmt) -> bool:
    """Real arithmetic and the elements of arrays raise only in `debug`."""
    if any(isinstance(node, (ast.Return, ast.Raise, ast.Assert)) for node in walk(code)):
        return True
    return facts.effects(code).raises and _may_raise(facts, code, set())


def _may_raise(facts: KernelFacts, code: ast.AST, visited: set[Kernel]) -> bool:
    program = facts.program
    if facts.kernel.options.may_be_on("debug"):
        return True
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
        case ast.Assign(targets=targets, value=source) if not isinstance(
            facts.value(source), Scalar
        ):
            return any(_may_not_fit(facts, target, source) for target in targets)
        case ast.Slice(step=ast.expr() as step):
            return not getattr(facts.value(step), "constant", None)
        case ast.BinOp(op=ast.Div() | ast.Pow()) | ast.AugAssign(op=ast.Div() | ast.Pow()):
            return facts.effects(node).raises and _may_divide_complex(facts, node)
        case ast.Call(func=function) if facts.effects(node).raises:
            is_followed = isinstance(facts.value(function), (Callee, Library))
            is_method = isinstance(function, ast.Attribute)
            return not (is_followed or is_method) or _is_extreme_of_array(facts, node)
    return False


def _may_not_fit(facts: KernelFacts, target: ast.expr, source: ast.expr) -> bool:
    """A store to a slice or a row raises if the lengths differ."""
    if not isinstance(target, ast.Subscript) or facts.is_element(target):
        return False
    is_sliced = any(isinstance(part, ast.Slice) for part in walk(target.slice))
    return is_sliced or isinstance(facts.value(source), (Array, Items))


def _may_divide_complex(facts: KernelFacts, node: ast.BinOp | ast.AugAssign) -> bool:
    left, right = (
        (node.left, node.right) if isinstance(node, ast.BinOp) else (node.target, node.value)
    )
    values = (facts.value(left), facts.value(right))
    constant = getattr(values[1], "constant", None)
    is_safe = constant and (isinstance(node.op, ast.Div) or constant > 0)
    return not is_safe and not all(
        isinstance(v, Scalar) and v.dtype.within(dtypes.REAL) for v in values
    )


def _is_extreme_of_array(facts: KernelFacts, call: ast.Call) -> bool:
    """Of the functions that CUDA has, only these raise, for an array that is empty."""
    name = facts.library(call.func) or getattr(call.func, "attr", "")
    operands = map(facts.value, call.args)
    is_plain = bool(call.args) and all(isinstance(v, (Scalar, Items)) for v in operands)
    return name.endswith(("min", "max")) and len(call.args) <= 1 and not is_plain
