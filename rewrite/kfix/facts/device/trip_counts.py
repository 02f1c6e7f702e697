"""Whether a device function's count of iterations may be passed to it as an int64."""

from __future__ import annotations

import ast

from kfix.discover.kernels import Kernel
from kfix.facts.domain import dtypes
from kfix.facts.domain.values import Array, Scalar
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.loops.counters import ignores_widening
from kfix.facts.uses.float_flow import targets_of
from kfix.syntax.tree import bound_names, parameters, walk


def widenable_arguments(facts: KernelFacts, call: ast.Call, callee: Kernel) -> dict[str, ast.expr]:
    """By parameter. Its type becomes that of a counter which is returned, as in an escape time."""
    is_positional = not (call.keywords or any(isinstance(a, ast.Starred) for a in call.args))
    if not is_positional or not _is_only_stored(facts, call):
        return {}
    inner = KernelFacts(facts.program, callee, facts.program.current(callee))
    return {
        name: argument
        for name, argument in zip(parameters(callee.node), call.args, strict=False)
        if isinstance(value := facts.value(argument), Scalar)
        and value.dtype.within(dtypes.REAL)
        and value.dtype.only != "int64"
        and _only_counts(inner, name, value.dtype.within(dtypes.INTEGERS))
    }


def _is_only_stored(facts: KernelFacts, call: ast.Call) -> bool:
    """An element gets the same from equal integers of any type."""
    match targets_of(facts, call):
        case [ast.Subscript() as element] if not isinstance(facts.parents[call], ast.Tuple):
            return isinstance(facts.value(element.value), Array) and facts.is_element(element)
    return False


def _only_counts(facts: KernelFacts, parameter: str, is_integer: bool) -> bool:
    """Whether it returns only counters, small literals, and the count if no cast would cut that."""
    nodes = [node for statement in facts.function.body for node in walk(statement)]
    loops = [
        node
        for node in nodes
        if isinstance(node, ast.For)
        and isinstance(node.iter, ast.Call)
        and facts.library(node.iter.func) == "builtins.range"
        and [getattr(bound, "id", None) for bound in node.iter.args] == [parameter]
    ]
    counters = [read for loop in loops for read in facts.flow.reads_of(loop.target)]
    if parameter in bound_names(*facts.function.body) or not loops:
        return False
    if any(len(facts.flow.definitions_seen(read)) != 1 for read in counters):
        return False
    headers = [loop.iter for loop in loops]
    uses = [n for n in nodes if isinstance(n, ast.Name) and n.id == parameter]
    counts = [use for use in uses if facts.parents[use] not in headers]
    results = [node.value for node in nodes if isinstance(node, ast.Return)]
    return (
        any(result in counters for result in results)
        and all(use in results or ignores_widening(facts, use) for use in counters)
        and all(is_integer and use in results for use in counts)
        and all(r in (*counters, *counts) or _is_small_literal(facts, r) for r in results)
    )


def _is_small_literal(facts: KernelFacts, node: ast.expr | None) -> bool:
    constant = getattr(facts.value(node), "constant", None) if node else None
    is_written = isinstance(getattr(node, "operand", node), ast.Constant)
    return is_written and type(constant) is int and abs(constant) < 2**31
