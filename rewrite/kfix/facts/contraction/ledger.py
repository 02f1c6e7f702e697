"""Where each product of a CUDA kernel is computed and added, and whether its fusion is settled."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field, replace

from kfix.facts.contraction.flow import Doubt, Flow, Leaf, Loop, Product, may_be_shifted
from kfix.facts.contraction.ranks import keep_their_order


@dataclass(frozen=True)
class Meeting:
    """A product and a sum whose fusion is in doubt. Changes from `start` to `end` may tip it."""

    product: ast.AST
    sum: ast.AST
    doubt: Doubt
    start: int
    end: int
    needs_moved_loads: bool = False


@dataclass
class Ledger:
    """The tracer keeps the first four fields up to date as it goes."""

    time: int = 0
    block: Hashable = None
    branch: Hashable = None
    loops: tuple[Loop, ...] = ()
    _meetings: dict[Meeting, None] = field(default_factory=dict)
    _branches_of: dict[Product, Hashable] = field(default_factory=dict)
    _sums_of: dict[ast.AST, ast.AST] = field(default_factory=dict)
    _in_loops: dict[tuple[Product, frozenset[Leaf]], None] = field(default_factory=dict)

    def blank(self) -> Ledger:
        """One at the same place, with no entries."""
        return Ledger(self.time, self.block, self.branch, self.loops)

    def meetings(self) -> list[Meeting]:
        return [*self._meetings, *self._shared()]

    def _shared(self) -> Iterator[Meeting]:
        """Unrolling makes one product of two, which then has other uses than either had."""
        groups = defaultdict(list)
        for product, leaves in self._in_loops:
            groups[product.loops, frozenset(leaf.kind for leaf in leaves)].append((product, leaves))
        for group in groups.values():
            for product, leaves in group:
                total, time = self._sums_of.get(product.node), product.time
                if total and any(may_be_shifted(leaves, others) for _, others in group):
                    yield Meeting(product.node, total, Doubt.SHARED, time, time)

    def product(self, node: ast.AST, result: Flow) -> Flow:
        if not result.is_open and not result.varies:
            return result  # it is folded
        product = replace(self.new_product(node), doubt=self._doubt_of_hoisting(result))
        if self.loops:
            self._in_loops[product, result.leaves] = None
        return replace(result, products=frozenset({product}))

    def new_product(self, node: ast.AST) -> Product:
        return Product(node, self.time, self.block, self.loops)

    def _doubt_of_hoisting(self, result: Flow) -> Doubt | None:
        """A product of fixed variables always leaves an open loop; one that loads may not."""
        if not self.loops:
            return None
        if self.loops[-1].is_open:
            is_fixed = self.loops[-1] not in result.varies
            return Doubt.HOISTED if is_fixed and result.rank.is_from_this_turn else None
        for loop in reversed(self.loops):  # once unrolled, it is part of the loop around it
            if loop not in result.varies or not result.is_open:
                return Doubt.HOISTED
            if loop.is_open:
                break
        return None

    def add(self, node: ast.AST, *terms: Flow) -> None:
        products = [product for term in terms for product in term.products]
        ranks = [term.rank for term in terms if term.products]
        for product in products:
            self._sums_of[product.node] = node
            if doubt := product.doubt or self._doubt_of_path(product):
                self.note(product, node, doubt)
            elif ranks[1:] and not keep_their_order(ranks[0], ranks[1], may_move_loads=False):
                self.note(product, node, Doubt.RIVAL)
            elif product.is_reloaded:
                self.note(product, node, Doubt.STORED, needs_moved_loads=True)
            elif ranks[1:] and not keep_their_order(ranks[0], ranks[1], may_move_loads=True):
                self.note(product, node, Doubt.RIVAL, needs_moved_loads=True)

    def _doubt_of_path(self, product: Product) -> Doubt | None:
        depth = len(product.loops)
        if self.loops[:depth] != product.loops:
            return Doubt.CARRIED
        if entered := self.loops[depth:]:
            return None if any(loop.is_open for loop in entered) else Doubt.HOISTED
        is_elsewhere = self._branches_of.setdefault(product, self.branch) != self.branch
        return Doubt.BRANCH if is_elsewhere or product.block != self.block else None

    def note(
        self, product: Product, node: ast.AST, doubt: Doubt, needs_moved_loads: bool = False
    ) -> None:
        meeting = Meeting(product.node, node, doubt, product.time, self.time, needs_moved_loads)
        self._meetings[meeting] = None
