"""Finding an operation however it is spelled, and putting other code in its place."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from kfix.context import Context
from kfix.facts.domain.values import Scalar
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.syntax import build
from kfix.syntax.tree import in_place_of, own_nodes, substitute_own, variant


@dataclass(frozen=True)
class Operation:
    """`left op right`, `left op= right` or `function(left, right)`."""

    node: ast.BinOp | ast.AugAssign | ast.Call
    left: ast.expr
    right: ast.expr
    function: str | None = None

    def with_operands(self, left: ast.expr, right: ast.expr) -> ast.expr:
        if isinstance(self.node, ast.Call):
            return variant(self.node, args=[left, right])
        return ast.BinOp(left, self.node.op, right)

    @property
    def shown(self) -> str:
        text = ast.unparse(self.with_operands(self.left, self.right))
        return f"`{text}`" if len(text) <= 48 else f"`{text[:20]}...{text[-20:]}`"


def operations(
    facts: KernelFacts,
    statement: ast.stmt,
    operators: tuple[type[ast.operator], ...],
    functions: Collection[str],
) -> Iterator[Operation]:
    """Outermost first."""
    for node in own_nodes(statement):
        if isinstance(node, ast.BinOp):
            if isinstance(node.op, operators):
                yield Operation(node, node.left, node.right)
        elif isinstance(node, ast.Call):
            if len(node.args) == 2 and not node.keywords:
                if (path := facts.library(node.func)) in functions:
                    yield Operation(node, node.args[0], node.args[1], path)
        elif isinstance(node, ast.AugAssign) and isinstance(node.op, operators):
            if not facts.effects(node.target).is_observable:  # it will be written out twice
                yield Operation(node, node.target, node.value)


def replaced(statement: ast.stmt, new: Mapping[ast.AST, ast.expr]) -> ast.stmt:
    """An update that is itself replaced becomes an assignment of the new value."""
    if isinstance(statement, ast.AugAssign) and statement in new:
        return in_place_of(statement, build.assign(statement.target, new[statement]))
    return substitute_own(statement, new.get)


def loaded(node: ast.expr) -> ast.expr:
    """The target of an update, as an operand."""
    is_stored = isinstance(getattr(node, "ctx", None), ast.Store)
    return variant(node, ctx=ast.Load()) if is_stored else node


def cast(context: Context, dtype: str, code: ast.expr) -> ast.expr:
    """`code` as a `dtype`, with no call if it is one already."""
    value = context.facts.value(code)
    if isinstance(value, Scalar) and value.dtype.only == dtype:
        return loaded(code)
    return conversion(context, dtype, code)


def conversion(context: Context, dtype: str, code: ast.expr) -> ast.expr:
    return build.call(context.library(f"numba.{dtype}", f"numpy.{dtype}"), loaded(code))
