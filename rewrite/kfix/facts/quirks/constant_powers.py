"""Powers that LLVM computes another way once it sees a constant: `8.0 ** x` as `exp2(3 * x)`."""

from __future__ import annotations

import ast
import math
from collections.abc import Hashable

from kfix.facts.domain.values import integer_of
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.syntax.tree import origin, same_code, walk

_SPECIAL_EXPONENTS = (2.0, -1.0, 0.5)


def revealed_constants(facts: KernelFacts) -> set[Hashable]:
    """The operands that are such constants, other than those that the author wrote in place."""
    found: set[Hashable] = set()
    for node in facts.parents:
        if not (operands := _operands(node)) or not _is_power(facts, node):
            continue
        written = _operands(origin(node)) or (None, None)
        base, exponent = (getattr(facts.value(operand), "constant", None) for operand in operands)
        is_special = (
            _is_special_base(base) and not _is_integer(facts, operands[1]),
            isinstance(exponent, float) and exponent in _SPECIAL_EXPONENTS,
        )
        for position, (operand, old) in enumerate(zip(operands, written, strict=True)):
            is_variable = getattr(operand, "id", None) in facts.frame.local_names
            if is_special[position] and old:
                if is_variable or not any(same_code(part, old) for part in walk(operand)):
                    found.add((origin(node), position))
    return found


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
