from __future__ import annotations

import ast
from collections.abc import Iterator

from kfix.context import Context
from kfix.discover.options import Target
from kfix.facts.domain.memory import Point
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.rule import Change, Rule
from kfix.syntax import build
from kfix.syntax.tree import index_items, own_nodes, substitute, substitute_own, variant


def propose(statement: ast.stmt, context: Context) -> Iterator[Change]:
    facts = context.facts
    if not (context.settings.is_measured and facts.is_hot(statement)):
        return
    bases = (_chain(facts, node)[0] for node in own_nodes(statement))
    for name in dict.fromkeys(base.id for base in bases if base):
        mentions = facts.flow.mentions[name]
        wholes = (whole for mention in mentions for whole in facts.ancestors(mention))
        chains = {whole for whole in wholes if _chain(facts, whole)[0] in mentions}
        if facts.may_be_parallel and any(_is_store(whole) for whole in chains):
            continue  # Numba's parallel passes treat a store through a view otherwise
        statements = dict.fromkeys(facts.statement_of(m) for m in mentions)
        holders = [each for each in statements if not chains.isdisjoint(own_nodes(each))]
        edits: dict[ast.stmt, list[ast.stmt]] = {s: [_joined(facts, s, chains)] for s in holders}
        if all(map(facts.is_reached, holders)):
            yield Change(f"index `{name}` in one step", edits, subject=name, prepares=True)


def _chain(facts: KernelFacts, node: ast.AST) -> tuple[ast.Name | None, list[ast.expr]]:
    """For an element that is reached by several subscripts, its array and all its indices."""
    if not (isinstance(getattr(node, "value", None), ast.Subscript) and facts.is_element(node)):
        return None, []
    indices: list[ast.expr] = []
    while isinstance(node, ast.Subscript):
        selection, written = facts.selection(node), index_items(node)
        picks = selection.picks[: len(written)] if selection else ()
        if len(picks) < len(written) or not all(isinstance(pick, Point) for pick in picks):
            return None, []
        if not written or facts.effects(node.slice).is_observable:
            return None, []
        indices, node = [*written, *indices], node.value
    return (node, indices) if isinstance(node, ast.Name) else (None, [])


def _is_store(node: ast.AST) -> bool:
    return isinstance(getattr(node, "ctx", None), ast.Store)


def _joined(facts: KernelFacts, statement: ast.stmt, chains: set[ast.AST]) -> ast.stmt:
    def replacement(node: ast.AST) -> ast.AST | None:
        if node not in chains:
            return None
        base, indices = _chain(facts, node)
        index = build.index([substitute(each, replacement) for each in indices])
        return variant(node, value=base, slice=index)

    return substitute_own(statement, replacement)


RULE = Rule(
    name="joined-index",
    target=Target.CPU,
    propose=propose,
    may_lose=True,
    seldom_pays=True,
    in_twins=True,
    summary="Write `x[i][j]` as `x[i, j]`, if another rule can then change the code.",
    why="An array that is only ever indexed down to its elements can shrink, or become scalars.",
    safety="""
        Each subscript is of an array, with integers only, and the last gives an element. Under
        `parallel=True` only loads change.
    """,
    before="""
        @njit("float64(float64[::1])")
        def area(angles):
            total = 0.0
            for t in angles:
                J = np.array([[t, 1.0], [2.0, t]])
                total += J[0][0] * J[1][1] - J[0][1] * J[1][0]
            return total
    """,
    after="""
        @njit("float64(float64[::1])")
        def area(angles):
            total = 0.0
            for t in angles:
                J01 = 1.0
                J10 = 2.0
                total += t * t - J01 * J10
            return total
    """,
)
