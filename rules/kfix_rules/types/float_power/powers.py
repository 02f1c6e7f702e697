"""The exponents and the types of powers, in each of their spellings."""

from __future__ import annotations

import ast

from kfix.facts.domain import dtypes
from kfix.facts.domain.values import Scalar, Value, integer_of
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.uses.float_flow import constant_value
from kfix.syntax.tree import walk
from kfix.transforms.sites import Operation

POWERS = ("builtins.pow", "math.pow", "numpy.power")


def exponent_of(facts: KernelFacts, node: ast.expr, function: str | None) -> float | None:
    """A literal exponent that goes to the library's `pow`. A named one may be edited later."""
    if function in (None, "builtins.pow") and integer_of(facts.value(node)):
        return None  # Numba multiplies
    for part in walk(node):
        if isinstance(part, ast.Name) and facts.library(part) is None:
            return None
    value = constant_value(facts, node)
    if function == "math.pow" and integer_of(facts.value(node)) and (value or 0) < 0:
        return None  # it raises at zero
    return None if value is None else float(value)


def named_exponent(facts: KernelFacts, power: Operation) -> ast.Name | None:
    """A float constant of the module that is a count, such as `ORDER = 4.0`."""
    name, value = power.right, facts.value(power.right)
    if not isinstance(name, ast.Name) or name.id in facts.frame.local_names:
        return None
    if not isinstance(value, Scalar) or type(value.constant) is not float:
        return None
    return name if value.constant > 0 and value.constant.is_integer() else None


def result_dtype(base: Value, exponent: Value, function: str | None) -> str | None:
    """None unless the base is real, and the result has one dtype whatever the base's."""
    if not isinstance(exponent, Scalar):
        return None
    if function == "math.pow" and exponent.dtype.within(("int64", "float64")):
        return "float64"  # it takes nothing but real numbers
    if not isinstance(base, Scalar):
        return None
    if function == "math.pow":
        return base.dtype.only if base.dtype.is_same(exponent.dtype) else None
    if not base.dtype.within(dtypes.REAL - {"bool"}):
        return None
    rule = dtypes.ufunc_result if function == "numpy.power" else dtypes.scalar_result
    return dtypes.lifted(rule, "**", base.dtype, exponent.dtype).only
