"""Whether code may end a CUDA thread. Any exception does, in silence."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import dataclass

from kfix.discover.kernels import Kernel
from kfix.facts.domain import dtypes
from kfix.facts.domain.values import Array, Callee, Items, Library, Scalar, Unknown, integer_of
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.syntax.tree import children, walk


@dataclass(frozen=True)
class Ending:
    """Code that may end the thread, in words. If it `needs_dtypes`, knowing them may clear it."""

    words: str
    needs_dtypes: bool = False


def may_end_thread(facts: KernelFacts, code: ast.stmt) -> bool:
    return any(_endings(facts, code))


def why_thread_may_end(facts: KernelFacts, code: ast.stmt) -> Ending:
    """One that no dtype would clear comes first."""
    return min(_endings(facts, code), key=lambda ending: ending.needs_dtypes)


def _endings(facts: KernelFacts, code: ast.stmt) -> Iterator[Ending]:
    """Real arithmetic and the elements of arrays raise only in `debug`."""
    for node in walk(code):
        if isinstance(node, (ast.Return, ast.Raise, ast.Assert)):
            yield Ending(f"it has {_shown(node)}")
    if facts.effects(code).raises:
        yield from _raising(facts, code, set())


def _raising(facts: KernelFacts, code: ast.AST, visited: set[Kernel]) -> Iterator[Ending]:
    program = facts.program
    if facts.kernel.options.may_be_on("debug"):
        yield Ending(f"`{facts.kernel.name}` may be compiled with `debug`, where errors raise")
    for node in walk(code):
        if _raises_itself(facts, node):
            yield _ending_at(facts, node)
        if isinstance(value := facts.value(node), Callee) and value.kernel not in visited:
            visited.add(value.kernel)
            if not program.owns(value.kernel):
                yield Ending(
                    f"{_shown(node)} is in another module, so it is not known not to raise"
                )
                continue
            callee = KernelFacts(program, value.kernel, program.current(value.kernel))
            for ending in (e for s in callee.function.body for e in _raising(callee, s, visited)):
                yield Ending(f"in `{value.kernel.name}`, {ending.words}")


def _ending_at(facts: KernelFacts, node: ast.AST) -> Ending:
    if isinstance(node, (ast.BinOp, ast.AugAssign)):
        words = (
            f"the operands of {_shown(node)} are not known to be real, and a complex zero raises"
        )
        return Ending(words, needs_dtypes=not _has_complex_operand(facts, node))
    if isinstance(node, ast.Call) and not isinstance(facts.value(node.func), Library):
        return Ending(f"kfix cannot follow {_shown(node.func)}, so it is not known not to raise")
    return Ending(f"{_shown(node)} may raise")


def _has_complex_operand(facts: KernelFacts, node: ast.AST) -> bool:
    values = map(facts.value, children(node))
    return any(isinstance(v, Scalar) and v.dtype.within(dtypes.COMPLEX) for v in values)


def _shown(code: ast.AST) -> str:
    return f"`{ast.unparse(code).splitlines()[0][:48]}`"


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
