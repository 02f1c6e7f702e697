from __future__ import annotations

import ast
from collections.abc import Iterator

from kfix.context import Context
from kfix.discover.options import Target
from kfix.facts.domain.values import Items, Scalar
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.lowering.operands import shown
from kfix.rule import Change, Refusal, Rule
from kfix.syntax import build
from kfix.syntax.names import describe
from kfix.syntax.tree import own_nodes
from kfix.transforms.sites import replaced

_MOST_ITEMS = 8


def propose(statement: ast.stmt, context: Context) -> Iterator[Change]:
    facts = context.facts
    for node in own_nodes(statement):
        if not isinstance(node, ast.Compare) or not isinstance(node.ops[0], (ast.In, ast.NotIn)):
            continue
        if len(node.ops) > 1 or not (items := _items(facts, node.comparators[0])):
            continue
        subject, before = node.left, []
        if not isinstance(subject, ast.Name) and len(items) > 1:
            effects = facts.effects(subject)
            if _comes_first(facts, statement, node):
                name = context.names().fresh(*filter(None, (describe(subject), "candidate")))
                before, subject = [build.assign(name, subject)], build.name(name)
            elif effects.writes or effects.ordered or effects.costly:
                raise Refusal(f"{shown(subject)} would be evaluated more than once")
        new = replaced(statement, {node: _comparisons(context, node, subject, items)})
        yield Change(f"test {shown(node)} by comparisons", {statement: [*before, new]})


def _items(facts: KernelFacts, container: ast.expr) -> list[ast.expr]:
    """Numbers that may be left unevaluated. A list would convert them if their types differed."""
    value = facts.value(container)
    if not isinstance(value, Items) or len(value.values) > _MOST_ITEMS:
        return []
    if facts.effects(container).is_observable:
        return []
    types = [item.dtype for item in value.values if isinstance(item, Scalar)]
    if len(types) < len(value.values):
        return []
    if value.is_list and not all(dtype.is_same(types[0]) for dtype in types):
        return []
    if isinstance(container, ast.Name):
        return [build.subscript(container, [ast.Constant(n)]) for n in range(len(types))]
    return container.elts if isinstance(container, (ast.Tuple, ast.List)) else []


def _comes_first(facts: KernelFacts, statement: ast.stmt, test: ast.Compare) -> bool:
    """Whether its left side is the first thing evaluated, and a line can go above."""
    if isinstance(statement, ast.If):
        is_elif = getattr(facts.parents[statement], "orelse", None) == [statement]
        node = None if is_elif else statement.test
    else:
        node = statement.value if isinstance(statement, (ast.Assign, ast.Return)) else None
    while isinstance(node, (ast.BoolOp, ast.UnaryOp, ast.IfExp)):
        if isinstance(node, ast.BoolOp):
            node = node.values[0]
        else:
            node = node.operand if isinstance(node, ast.UnaryOp) else node.test
    return node is test


def _comparisons(
    context: Context, test: ast.Compare, subject: ast.expr, items: list[ast.expr]
) -> ast.expr:
    is_negated = isinstance(test.ops[0], ast.NotIn)
    # `!=` is the opposite of `==` for numbers, but not for an array.
    is_flipped = is_negated and isinstance(context.facts.value(test.left), Scalar)
    sign, joint = (ast.NotEq(), ast.And()) if is_flipped else (ast.Eq(), ast.Or())
    parts: list[ast.expr] = [ast.Compare(subject, [sign], [item]) for item in items]
    result = ast.BoolOp(joint, parts) if parts[1:] else parts[0]
    if is_negated and not is_flipped:
        return ast.UnaryOp(ast.Not(), result)
    if _is_condition(context.facts, test):
        return result
    if (truth := context.builtin("bool")) is None:
        raise Refusal("`bool` is not the builtin here")
    return build.call(truth, result)  # uncompiled, NumPy's booleans add as a logical `or`


def _is_condition(facts: KernelFacts, node: ast.AST) -> bool:
    parent = facts.parents[node]
    if isinstance(parent, ast.BoolOp):
        return _is_condition(facts, parent)
    return getattr(parent, "test", None) is node or isinstance(getattr(parent, "op", 0), ast.Not)


RULE = Rule(
    name="cuda-membership",
    target=Target.CUDA,
    propose=propose,
    summary="On CUDA, test `v in (a, b, c)` by comparisons.",
    why="""
        Numba searches a tuple with a loop that picks each item by a run-time index. A CPU's
        compiler unrolls that loop, and gains nothing from the rewrite; a GPU's keeps it.
    """,
    safety="""
        The container must be a tuple or a list of at most 8 numbers, whose evaluation has no
        effect. The left side is still evaluated once, or else has no effect either.
    """,
    before="""
        @cuda.jit
        def mark_blanks(text, blank):
            i = cuda.grid(1)
            if text[i] in (9, 10, 32):
                blank[i] = 1
    """,
    after="""
        @cuda.jit
        def mark_blanks(text, blank):
            i = cuda.grid(1)
            text_i = text[i]
            if text_i == 9 or text_i == 10 or text_i == 32:
                blank[i] = 1
    """,
)
