"""The calls that a precondition must let through, although the workload did not make them."""

from __future__ import annotations

import ast
from dataclasses import replace

from kfix.conditions.at_call import type_of_value
from kfix.conditions.observed import Observed
from kfix.conditions.sizes import differ_by
from kfix.discover.constants import NotConstantError, constant
from kfix.discover.kernels import Kernel
from kfix.discover.options import UNSET
from kfix.facts.domain import dtypes
from kfix.facts.domain.argument_type import ANY_TYPE, ArgumentType
from kfix.facts.domain.paths import Path, Quantity
from kfix.facts.domain.values import Scalar, literal
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.infer.program import Program
from kfix.facts.infer.signatures import signatures
from kfix.facts.uses.typed_uses import has_float_index, is_surely_typed
from kfix.syntax.tree import defaults, parameters, walk
from kfix.tune.seen import also_with, in_any_order, seen_at_call, with_type


def with_ordinary_calls(program: Program, kernel: Kernel, seen: Observed) -> Observed:
    """What still holds with its defaults, its signatures, and any real number for another."""
    if not seen.types:
        return seen
    for name, default in defaults(kernel.node).items():
        seen = _with_default(seen, Path(name), _number(default, kernel))
    names = parameters(kernel.node)
    declared = [s for s in signatures(kernel.options) or () if len(s.parameters) == len(names)]
    others = (other.options for other in program.contexts(kernel).compilations)
    for signature in (*declared, *(s for options in others for s in signatures(options) or ())):
        for name, kind in zip(names, signature.parameters, strict=False):
            seen = also_with(seen, Path(name), kind)
            if kind.is_array and not kind.is_row_major:
                seen = in_any_order(seen, Path(name))
    for path, known in seen.types.items():
        if known.is_scalar and not declared:
            seen = also_with(
                seen, path, ArgumentType.of(0, _stand_ins(program, kernel, seen, path))
            )
    return seen


def _number(default: ast.expr, kernel: Kernel) -> Scalar | None:
    try:
        value = constant(default, kernel.scope)
    except NotConstantError:
        return None
    return literal(value) if isinstance(value, (int, float, complex)) else None


def _with_default(seen: Observed, path: Path, default: Scalar | None) -> Observed:
    seen = also_with(seen, path, type_of_value(default))
    if default is None:
        return seen
    quantity, value = Quantity(path), default.constant
    if quantity not in seen.ranges or seen.ranges[quantity] == (value, value):
        return seen
    ranges = dict(seen.ranges)
    low, high = ranges.pop(quantity)
    if isinstance(value, int):
        ranges[quantity] = min(low, value), max(high, value)
    differences = {pair: gap for pair, gap in seen.differences.items() if quantity not in pair}
    return replace(seen, ranges=ranges, differences=differences)


def _stand_ins(program: Program, kernel: Kernel, seen: Observed, scalar: Path) -> frozenset[str]:
    """A float may stand for an integer too, unless the kernel does not compile with one."""
    if not seen.types[scalar].options <= dtypes.INTEGERS:
        return dtypes.REAL
    if _is_length_to_count_to(kernel, seen, scalar):
        return dtypes.INTEGERS
    as_float = with_type(seen, scalar, ArgumentType.of(0, dtypes.FLOATS))
    function = program.current(kernel)
    facts = KernelFacts(program, kernel, function, supposing=as_float.assumed)
    is_count = facts.parameter_types.get(str(scalar), ANY_TYPE).options <= dtypes.WHOLE
    return dtypes.INTEGERS if is_count or _fails_to_compile(facts) else dtypes.REAL


def _is_length_to_count_to(kernel: Kernel, seen: Observed, scalar: Path) -> bool:
    """As the `n` of `while k < n`, if every call passed the length of an array for it."""
    tests = (node.test for node in walk(kernel.node) if isinstance(node, ast.While))
    limits = (test.comparators[0] for test in tests if isinstance(test, ast.Compare))
    if str(scalar) not in (getattr(limit, "id", None) for limit in limits):
        return False
    own, lengths = Quantity(scalar), (each for each in seen.ranges if each.is_length)
    return any(differ_by(own, length, 0).holds(seen) for length in lengths)


def _fails_to_compile(facts: KernelFacts, depth: int = 2) -> bool:
    """For a float in an integer's place, there or in a kernel that it is handed to."""
    if has_float_index(facts):
        return True
    program = facts.program
    for callee in program.callees(facts.kernel) if depth else ():
        calls = facts.calls_of(callee) or () if callee.options.signatures is UNSET else ()
        for call in (call for call in calls if is_surely_typed(facts, call)):
            passed = seen_at_call(facts, call, callee).assumed
            inner = KernelFacts(program, callee, program.current(callee), supposing=passed)
            if _fails_to_compile(inner, depth - 1):
                return True
    return False
