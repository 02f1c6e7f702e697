"""The arguments of a call that are a launch's inputs, and so neither products nor constants."""

from __future__ import annotations

import ast

from kfix.discover.kernels import Kernel
from kfix.facts.device.thread_identity import is_launched_only
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.structure.pruning import preamble_length
from kfix.facts.uses.float_flow import assigned
from kfix.syntax.tree import bound_names, parameters, walk


def given_no_product(facts: KernelFacts, call: ast.Call, callee: Kernel) -> frozenset[str]:
    """By parameter."""
    if not is_launched_only(facts) or any(isinstance(a, ast.Starred) for a in call.args):
        return frozenset()
    pairs = zip(parameters(callee.node), call.args, strict=False)
    return frozenset(name for name, argument in pairs if _is_plain(facts, argument))


def _is_plain(facts: KernelFacts, node: ast.expr) -> bool:
    if not isinstance(node, ast.Name):
        return _is_input(facts, node)
    values = [assigned(facts, definition) for definition in facts.flow.definitions_seen(node)]
    is_followed = facts.is_plain_local(node.id) and bool(values)
    return _is_parameter(facts, node) or (is_followed and all(_is_input(facts, v) for v in values))


def _is_input(facts: KernelFacts, node: ast.AST | None) -> bool:
    """An element of an argument that the kernel only reads; a stored product can be read back."""
    if not (isinstance(node, ast.Subscript) and isinstance(array := node.value, ast.Name)):
        return False
    body = facts.function.body[preamble_length(facts.function.body) :]
    uses = (n for s in body for n in walk(s) if isinstance(n, ast.Name) and n.id == array.id)
    return _is_parameter(facts, array) and all(_only_reads(facts, use) for use in uses)


def _only_reads(facts: KernelFacts, use: ast.Name) -> bool:
    match parent := facts.parents[use]:
        case ast.Subscript(ctx=ast.Load()):
            return facts.is_element(parent)
    return getattr(parent, "attr", None) in ("shape", "size", "ndim", "dtype")


def _is_parameter(facts: KernelFacts, name: ast.Name) -> bool:
    function = facts.function
    return name.id in parameters(function) and name.id not in bound_names(*function.body)
