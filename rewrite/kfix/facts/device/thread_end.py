"""Whether code may end a CUDA thread. Any exception does, in silence."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import dataclass

from kfix.discover.kernels import Kernel
from kfix.facts.domain import dtypes
from kfix.facts.domain.affine import ONE
from kfix.facts.domain.values import (
    Array,
    Callee,
    Items,
    Library,
    Scalar,
    Unknown,
    integer_of,
    items_of,
)
from kfix.facts.functions.forms import Cast, Ufunc
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.syntax.tree import children, walk

_QUIET = ("numba.", "math.", "kfix.", "builtins.round", "builtins.print", "builtins.divmod")
_DIVIDING = ("divide", "true_divide", "power")  # which raise for a complex zero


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
    if facts.effects(code).raises or any(_is_range(facts, node) for node in walk(code)):
        yield from _raising(facts, code, set())


def _raising(facts: KernelFacts, code: ast.AST, visited: set[Kernel]) -> Iterator[Ending]:
    program = facts.program
    if facts.kernel.options.may_be_on("debug") and facts.effects(code).raises:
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
        case ast.Tuple(ctx=ast.Store()) | ast.List(ctx=ast.Store()):
            return _may_unpack_array(facts, node)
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
        case ast.Call() if facts.effects(node).raises or _is_range(facts, node):
            return not _is_quiet(facts, node)
    return False


def _may_unpack_array(facts: KernelFacts, target: ast.AST) -> bool:
    """It raises if the length is wrong."""
    match facts.parents[target]:
        case ast.Assign(value=source):
            value = facts.value(source)
            return isinstance(value, Array) or not (items_of(value) or isinstance(source, ast.Call))
        case ast.For(iter=source):
            return isinstance(facts.value(source), (Array, Unknown))
    return True


def _is_range(facts: KernelFacts, node: ast.AST) -> bool:
    """With a step. Its effects tell of a zero only if it heads a loop."""
    is_stepped = isinstance(node, ast.Call) and len(node.args) == 3
    return is_stepped and facts.library(getattr(node, "func", node)) == "builtins.range"


def _is_quiet(facts: KernelFacts, call: ast.Call) -> bool:
    """Whether the function is known to raise nothing itself. A kernel is followed apart."""
    path, row = facts.library(call.func) or "", facts.library_function(call.func)
    if path == "builtins.range":
        step = integer_of(facts.value(call.args[2])) if call.args[2:] else ONE
        return bool(
            step and (step.constant or facts.state(facts.statement_of(call)).is_positive(step))
        )
    if isinstance(row.form, Ufunc):
        return row.form.name not in _DIVIDING
    is_known = row.is_arithmetic or isinstance(row.form, Cast) or path.startswith(_QUIET)
    return isinstance(facts.value(call.func), Callee) or (
        is_known and not _is_extreme_of_array(facts, call)
    )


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
    """It raises if the array is empty."""
    name = facts.library(call.func) or getattr(call.func, "attr", "")
    operands = map(facts.value, call.args)
    is_plain = bool(call.args) and all(isinstance(v, (Scalar, Items)) for v in operands)
    return name.endswith(("min", "max")) and len(call.args) <= 1 and not is_plain
