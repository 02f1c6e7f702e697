"""Temporaries that Numba's own fusion can take over, where no loop can be written."""

from __future__ import annotations

import ast

from kfix.context import Context
from kfix.facts.domain.values import Array
from kfix.facts.functions import placeholders
from kfix.facts.quirks.expression_fusion import fused_operands
from kfix.lowering.exactness import ensure_exact
from kfix.lowering.reader import Reader
from kfix.lowering.terms import OperationTerm
from kfix.rule import Refusal
from kfix.syntax.tree import substitute, walk


def folded(context: Context, statement: ast.stmt, value: ast.expr) -> ast.expr | None:
    """`value` with each temporary's expression in its place, if that gives the same bits."""
    marks = [n for n in walk(value) if isinstance(n, ast.Call) and placeholders.is_placeholder(n)]
    is_repeated = len({ast.dump(mark) for mark in marks}) < len(marks)
    if not marks or is_repeated or not all(_fuses(context, statement, m, value) for m in marks):
        return None

    def unmarked(node: ast.AST) -> ast.AST | None:
        inner = placeholders.argument_of(placeholders.STORED, node)
        return inner and substitute(inner, unmarked)

    return substitute(value, unmarked)


def _fuses(context: Context, statement: ast.stmt, mark: ast.Call, whole: ast.expr) -> bool:
    """Once for each element, and with nothing lost by not rounding it, whatever the dtypes are."""
    facts, inner = context.facts, placeholders.argument_of(placeholders.STORED, mark)
    own, result = facts.value(mark), facts.value(whole)
    if not (inner and isinstance(own, Array) and isinstance(result, Array)):
        return False
    if mark not in fused_operands(facts, facts.parents[mark]) or own.rank != result.rank:
        return False
    if not all(map(facts.state(statement).are_equal, own.shape, result.shape)):
        return False
    try:
        reader = Reader(context, statement)
        term = reader.read(inner, 1)
        ensure_exact(reader, term)
    except Refusal:
        return False
    return isinstance(term, OperationTerm) and not term.rounded_to
