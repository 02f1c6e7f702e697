"""The calls that a precondition must let through, although the workload did not make them."""

from __future__ import annotations

import ast
from dataclasses import replace

from kfix.conditions.observed import Observed
from kfix.discover.constants import NotConstantError, constant
from kfix.discover.kernels import Kernel
from kfix.facts.domain import dtypes
from kfix.facts.domain.state import NO_TRAITS
from kfix.facts.domain.values import Scalar, literal
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.infer.program import Program
from kfix.facts.infer.signatures import Declared, signatures
from kfix.facts.uses.typed_uses import has_float_index
from kfix.measure.observations import KernelSeen, ParameterSeen
from kfix.syntax.tree import defaults, parameters
from kfix.tune.seen import also_with, unknown_parameter, with_parameter


def with_ordinary_calls(program: Program, kernel: Kernel, seen: KernelSeen) -> KernelSeen:
    """What still holds with its defaults, its signatures, and any real number for another."""
    if not seen.parameters:
        return seen
    for name, default in defaults(kernel.node).items():
        seen = _with_default(seen, name, _number(default, kernel))
    names = parameters(kernel.node)
    declared = [s for s in signatures(kernel.options) or () if len(s.parameters) == len(names)]
    others = (other.options for other in program.contexts(kernel).compilations)
    for signature in (*declared, *(s for options in others for s in signatures(options) or ())):
        for name, kind in zip(names, signature.parameters, strict=False):
            seen = also_with(seen, _as_declared(name, kind))
    for parameter in seen.parameters:
        if parameter.kind == "scalar" and not declared:
            options = _stand_ins(program, kernel, seen, parameter)
            seen = also_with(seen, replace(parameter, dtypes=options))
    return seen


def _number(default: ast.expr, kernel: Kernel) -> Scalar | None:
    try:
        value = constant(default, kernel.scope)
    except NotConstantError:
        return None
    return literal(value) if isinstance(value, (int, float, complex)) else None


def _with_default(seen: KernelSeen, name: str, default: Scalar | None) -> KernelSeen:
    if default is None:
        return also_with(seen, unknown_parameter(name))
    seen = also_with(seen, ParameterSeen(name, "scalar", frozenset({0}), default.dtype.options))
    quantity, value = (name, None), default.constant
    if quantity not in seen.ranges or seen.ranges[quantity] == (value, value):
        return seen
    ranges = dict(seen.ranges)
    low, high = ranges.pop(quantity)
    if isinstance(value, int):
        ranges[quantity] = min(low, value), max(high, value)
    differences = {pair: gap for pair, gap in seen.differences.items() if quantity not in pair}
    return replace(seen, ranges=ranges, differences=differences)


def _as_declared(name: str, declared: Declared | None) -> ParameterSeen:
    if declared is None:
        return unknown_parameter(name)
    ranks, options = frozenset({declared.rank or 0}), frozenset({declared.dtype})
    return ParameterSeen(name, "array" if declared.rank else "scalar", ranks, options)


def _stand_ins(
    program: Program, kernel: Kernel, seen: KernelSeen, scalar: ParameterSeen
) -> frozenset[str]:
    """A float may stand for an integer too, unless the kernel does not compile with one."""
    if not scalar.dtypes <= dtypes.INTEGERS:
        return dtypes.REAL
    as_float = with_parameter(seen, replace(scalar, dtypes=dtypes.FLOATS))
    function = program.current(kernel)
    facts = KernelFacts(program, kernel, function, supposing=Observed(as_float).assumed)
    is_count = facts.parameter_types.get(scalar.name, NO_TRAITS).options <= dtypes.WHOLE
    return dtypes.INTEGERS if is_count or has_float_index(facts) else dtypes.REAL
