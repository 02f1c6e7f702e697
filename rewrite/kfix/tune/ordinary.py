"""The calls that a precondition must let through, although the workload did not make them."""

from __future__ import annotations

import ast
from dataclasses import replace

from kfix.conditions.at_call import type_of_value
from kfix.conditions.observed import Observed
from kfix.conditions.sizes import differ_by
from kfix.conditions.types import COUNTS
from kfix.discover.constants import NotConstantError, constant
from kfix.discover.kernels import Kernel
from kfix.discover.options import UNSET, Target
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
    contexts = program.contexts(kernel)  # a signature that gives no facts is still compiled
    written = (contexts.declared, *(other.options for other in contexts.compilations))
    for signature in (each for options in written for each in signatures(options) or ()):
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
    """A float may stand for an integer too. For a size or an index, only a signed one does."""
    if not seen.types[scalar].options <= dtypes.INTEGERS:
        return dtypes.REAL
    on_cuda = kernel.options.target is Target.CUDA
    as_float = with_type(seen, scalar, ArgumentType.of(0, dtypes.FLOATS))
    function = program.current(kernel)
    facts = KernelFacts(program, kernel, function, supposing=as_float.assumed)
    is_whole = facts.parameter_types.get(str(scalar), ANY_TYPE).options <= dtypes.WHOLE
    # Each alone proves little: a seed is whole, and a factor may equal a length by chance.
    signs = is_whole, _is_counted_to(facts, scalar, on_cuda), _equals_a_length(seen, scalar)
    if sum(signs) > 1 or _fails_to_compile(facts):
        is_usual = seen.types[scalar].options <= COUNTS and not on_cuda
        return COUNTS if is_usual else dtypes.INTEGERS
    return dtypes.INTEGERS if is_whole else dtypes.REAL


def _is_counted_to(facts: KernelFacts, scalar: Path, on_cuda: bool) -> bool:
    """As the `n` of `while k < n` or `range(n - 1)`."""
    limits: list[ast.expr] = []
    for node in walk(facts.function):
        match node:
            case ast.While(test=ast.Compare(comparators=[limit, *_])):
                limits.append(limit)
            case ast.For(iter=ast.Call(args=bounds)) if facts.iterations(node) and not on_cuda:
                limits += bounds
    return any(str(scalar) in _terms(limit) for limit in limits)


def _terms(node: ast.expr) -> set[str]:
    match node:
        case ast.BinOp(left=left, op=ast.Add() | ast.Sub() | ast.Mult(), right=right):
            return _terms(left) | _terms(right)
    return {node.id} if isinstance(node, ast.Name) else set()


def _equals_a_length(seen: Observed, scalar: Path) -> bool:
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
