"""A local table, and the few rows of it that are live while a loop moves along it."""

from __future__ import annotations

import ast
from dataclasses import dataclass

from kfix.conditions import needs
from kfix.context import Context
from kfix.facts.domain.affine import Affine
from kfix.facts.domain.values import Array, integer_of
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.loops.counters import is_confined
from kfix.facts.loops.loop_body import LoopBody, counting_loop
from kfix.facts.uses.order import combined_effects
from kfix.rule import Refusal
from kfix.syntax.tree import bound_names, index_items, names_in, same_code, walk

_MOST_ROWS = 3


@dataclass(frozen=True)
class Edge:
    """A loop ahead of the main one that sets an element of each row, as `table[i, 0] = i` does."""

    body: LoopBody
    store: ast.Assign
    column: ast.expr


class Window:
    """Iteration `i` writes row `i + newest`, and reads only the `size` rows written last."""

    def __init__(self, context: Context, body: LoopBody, made: ast.Assign, array: Array) -> None:
        self._facts, self._body = body.facts, body
        facts, name = body.facts, names_in(made.targets[0]).pop()
        iterations = facts.iterations(body.loop)
        is_wide = iterations and iterations.dtype.only == "int64"
        if not (iterations and iterations.start and iterations.stop and is_wide):
            raise Refusal("the loop is not known to count in int64")
        mentions = [m for m in facts.flow.mentions[name] if m is not made.targets[0]]
        self.rows = dict(_row_of(facts, mention, array) for mention in mentions)
        inside = {node: row for node, row in self.rows.items() if node in body.nodes}
        gaps = {node: (row - body.counter.value).constant for node, row in inside.items()}
        self.offsets = {node: gap for node, gap in gaps.items() if gap is not None}
        written = {gap for node, gap in gaps.items() if isinstance(node.ctx, ast.Store)}
        low, high = min(self.offsets.values()), max(self.offsets.values())
        self.is_rising = bool(counting_loop(facts, body.loop))
        self.newest, self.size = high if self.is_rising else low, high - low + 1
        if len(self.offsets) < len(gaps) or written != {self.newest} or self.size > _MOST_ROWS:
            raise Refusal(f"the loop uses more of `{name}` than its last few rows")
        state, self.first_new = body.state, iterations.start + self.newest
        self._end = iterations.stop + self.newest
        if self.is_rising:
            margins = [iterations.start + low, iterations.stop - iterations.start]
        else:
            margins = [iterations.stop + 1 + low, iterations.start - iterations.stop]
        if unknown := [gap for gap in margins if not state.is_nonnegative(gap)]:
            reason = "the loop is not known to move on from a row that exists"
            raise needs.not_negative(context, state, unknown, reason)
        self.edges: list[Edge] = []
        block = facts.block_of(body.loop)
        ahead = block[block.index(made) + 1 : block.index(body.loop)]
        behind = {node for each in block[block.index(body.loop) + 1 :] for node in walk(each)}
        if any(node not in behind and _may_stay_in_view(facts, node) for node in self.rows):
            raise Refusal(f"a view of a row of `{name}` may be kept")
        for node in (node for node in self.rows if node not in inside):
            holder = next((each for each in ahead if node in walk(each)), None)
            if holder and not self._is_before(node, self.first_new):
                self.edges.append(self._edge(holder, node, ahead))
            elif not holder and not (node in behind and self._is_before(node, self._end)):
                raise Refusal(f"other rows of `{name}` than the last few may be read afterwards")

    def _is_before(self, node: ast.Subscript, end: Affine) -> bool:
        """Whether its row is one of those that are live when `end` is the next to be written."""
        state, row = self._facts.state(self._facts.statement_of(node)), self.rows[node]
        live = self.size - 1 if end is self.first_new else self.size
        first, last = (end - live, end - 1) if self.is_rising else (end + 1, end + live)
        return state.is_nonnegative(row) and state.at_most(first, row) and state.at_most(row, last)

    def _edge(self, holder: ast.stmt, node: ast.Subscript, ahead: list[ast.stmt]) -> Edge:
        facts, main = self._facts, self._body
        edge, iterations = counting_loop(facts, holder), facts.iterations(holder)
        match edge.loop.body if edge else []:
            case [ast.Assign(targets=[target]) as store] if edge and target is node and iterations:
                given = [store.value, *index_items(node)[1:]]
            case _:
                raise Refusal("other rows than the first few are set beforehand")
        later = ahead[ahead.index(holder) + 1 :]
        changing = (bound_names(*later) | main.assigned) - {edge.variable}
        effects = combined_effects(facts, given)
        is_formula = not (effects.reads or effects.is_observable or names_in(*given) & changing)
        start, stop = iterations.start, iterations.stop
        if self.is_rising:
            lead = self.first_new - start if start and stop == self._end else None
        else:
            lead = stop - 1 - self.first_new if stop and start == self._end + 1 else None
        # How many rows it sets ahead of the first new one.
        covers = lead and all(map(edge.state.is_nonnegative, (lead, lead * -1 + (self.size - 1))))
        is_alike = iterations.dtype.only == "int64" and is_confined(facts, edge.loop)
        is_formula &= facts.is_element(node)
        if not (is_formula and covers and is_alike and self.rows[node] == edge.counter.value):
            raise Refusal("other rows than the first few are set beforehand")
        return Edge(edge, store, given[1])


def _row_of(facts: KernelFacts, mention: ast.Name, array: Array) -> tuple[ast.Subscript, Affine]:
    node = facts.parents[mention]
    if isinstance(node, ast.Subscript) and node.value is mention and facts.selection(node):
        items = index_items(node)
        numbers = [integer_of(facts.value(item)) for item in items]
        is_plain = not (facts.effects(items[0]).is_observable or facts.effects(items[0]).reads)
        is_basic = all(numbers[1:]) or isinstance(items[1], ast.Slice)
        if len(items) <= len(array.shape) and is_basic and numbers[0] and is_plain:
            is_from_end = (numbers[0].constant or 0) < 0
            return node, array.shape[0] + numbers[0] if is_from_end else numbers[0]
    raise Refusal(f"`{mention.id}` is used otherwise than by the row or element")


def _may_stay_in_view(facts: KernelFacts, node: ast.Subscript) -> bool:
    """Whether it takes a row, and not just to store in it, copy it or compute with it."""
    if facts.is_element(node) or isinstance(node.ctx, ast.Store):
        return False
    match facts.parents[node]:
        case ast.Assign([ast.Subscript(table)]) | ast.AugAssign(ast.Subscript(table)):
            return not same_code(table, node.value)
    return not isinstance(facts.parents[node], ast.BinOp)
