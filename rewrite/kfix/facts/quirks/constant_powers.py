"""Powers that LLVM computes another way once it sees a constant: `8.0 ** x` as `exp2(3 * x)`."""

from __future__ import annotations

import ast
import math
from collections import defaultdict
from collections.abc import Hashable

from kfix.discover.scopes import Imported
from kfix.facts.domain.values import Callee, integer_of
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.uses.float_flow import assigned, constant_value
from kfix.syntax.tree import origin, walk

_SPECIAL_EXPONENTS = (2.0, -1.0, 0.5)
_DEEPEST = 8


def special_operands(facts: KernelFacts) -> dict[Hashable, bool]:
    """For each operand of a power, as it was written: whether it may be such a constant."""
    found: dict[Hashable, bool] = defaultdict(bool)
    for node in facts.parents:
        if (operands := _operands(node)) and origin(node) and _is_power(facts, node):
            if not _is_integer(facts, operands[1]):
                base, exponent = (_constant(facts, operand) for operand in operands)
                found[origin(node), "base"] |= base is ... or _is_special_base(base)
                found[origin(node), "exponent"] |= exponent in (..., *_SPECIAL_EXPONENTS)
    return found


def stored_base(facts: KernelFacts) -> ast.AST | None:
    """A power of `t[0]` after `t = np.array([8.0, ...])`. Any edit may show LLVM the constant."""
    for node in facts.parents:
        if not (operands := _operands(node)) or not _is_power(facts, node):
            continue
        array = getattr(operands[0], "value", None)
        if isinstance(operands[0], ast.Subscript) and isinstance(array, ast.Name):
            made = filter(None, (assigned(facts, d) for d in facts.flow.definitions_seen(array)))
            lists = (part for value in made for part in walk(value) if isinstance(part, ast.List))
            bases = (constant_value(facts, item) for items in lists for item in items.elts)
            if any(map(_is_special_base, bases)) and not _is_integer(facts, operands[1]):
                return node
    return None


def passes_constant(facts: KernelFacts, call: ast.Call) -> bool:
    return any(_constant(facts, argument) is not None for argument in call.args)


def may_take_power(facts: KernelFacts, call: ast.Call) -> bool:
    """Whether the kernel that it calls may have a power that Numba does not multiply out."""
    called = facts.value(call.func)
    if not isinstance(called, Callee):
        return True
    for node in (node for statement in called.kernel.node.body for node in walk(statement)):
        match node:
            case ast.BinOp(op=ast.Pow(), right=ast.Constant(value=int())):
                pass
            case ast.BinOp(op=ast.Pow()) | ast.AugAssign(op=ast.Pow()):
                return True
            case ast.Call(func=function):
                meanings = facts.program.module.meanings(function, called.kernel.scope)
                if not (meanings and all(map(_is_no_power, meanings))):
                    return True
    return False


def looks_like_power(node: ast.AST) -> bool:
    """By the text alone. A square is none, since Numba multiplies it out."""
    match node:
        case ast.BinOp(op=ast.Pow(), right=exponent) | ast.AugAssign(op=ast.Pow(), value=exponent):
            return getattr(exponent, "value", None) != 2
    return "pow" in (getattr(node, "attr", None) or getattr(node, "id", ""))


def _is_no_power(meaning: object) -> bool:
    libraries = ("builtins.", "math.", "cmath.", "numpy.")
    is_library = isinstance(meaning, Imported) and meaning.path.startswith(libraries)
    return is_library and "pow" not in getattr(meaning, "path", "")


def _constant(facts: KernelFacts, node: ast.AST | None, depth: int = 0) -> object:
    """None if it depends on data, and `...` for a constant of unknown value."""
    if node is None or depth > _DEEPEST:
        return None
    if (value := constant_value(facts, node)) is not None:
        return value
    match node:
        case ast.Name() if len(seen := facts.flow.definitions_seen(node)) == 1:
            return _constant(facts, assigned(facts, next(iter(seen))), depth + 1)
        case ast.BinOp(left=left, right=right):
            parts = (_constant(facts, side, depth + 1) for side in (left, right))
            return None if None in parts else ...
    return None


def _operands(node: ast.AST | None) -> tuple[ast.expr, ast.expr] | None:
    match node:
        case (
            ast.BinOp(left=base, op=ast.Pow(), right=exponent)
            | ast.AugAssign(target=base, op=ast.Pow(), value=exponent)
            | ast.Call(args=[base, exponent])
        ):
            return base, exponent
    return None


def _is_power(facts: KernelFacts, node: ast.AST) -> bool:
    return not isinstance(node, ast.Call) or facts.library_function(node.func).is_power


def _is_integer(facts: KernelFacts, node: ast.expr) -> bool:
    """Numba multiplies such a power out itself."""
    return integer_of(facts.value(node)) is not None


def _is_special_base(base: object) -> bool:
    if not isinstance(base, (int, float)) or base <= 0 or base == 1:
        return False
    return base == 10 or math.frexp(base)[0] == 0.5
