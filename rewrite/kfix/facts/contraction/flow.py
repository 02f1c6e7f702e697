"""What the analysis of fused multiply-adds knows about a value, and about the products in it."""

from __future__ import annotations

import ast
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from enum import Enum
from typing import NamedTuple

from kfix.facts.contraction.ranks import FROM_OUTSIDE, Rank


class Doubt(Enum):
    """Why a product may fuse with its sum in one form of the code, and not in another."""

    CARRIED = "is added on another turn, or outside its loop"
    BRANCH = "has a branch or an integer division between it and its sum"
    HOISTED = "may be computed once for several turns"
    SHARED = "may be shared with another turn"
    STORED = "is stored, and added once it is read back"
    RIVAL = "is added to another product, and the order of the loads decides between them"
    UNSEEN = "may meet a product or a sum in code that kfix cannot see"


@dataclass(frozen=True)
class Loop:
    place: Hashable
    is_open: bool  # its count is unknown when compiling, so it is never unrolled away
    stride: frozenset[str] | None = None  # the names in a step that is unknown when compiling


class Leaf(NamedTuple):
    """Something that a value is computed from. Its `version` is None if it is fixed in the loop."""

    kind: Hashable
    version: Hashable = None


CURRENT, PREVIOUS = "this iteration", "an earlier iteration"


@dataclass(frozen=True)
class Product:
    node: ast.AST
    time: int
    block: Hashable  # the stretch of straight code that computes it
    loops: tuple[Loop, ...]
    doubt: Doubt | None = None
    is_reloaded: bool = False


@dataclass(frozen=True)
class Flow:
    products: frozenset[Product] = frozenset()  # those that it may be, but for its sign
    varies: frozenset[Loop] = frozenset()
    is_open: bool = False  # it is unknown when compiling
    sums: frozenset[ast.AST] = frozenset()  # those that are integer sums if it is an integer
    arrays: frozenset[Hashable] = frozenset()  # a name for an argument, or the allocating call
    rank: Rank = FROM_OUTSIDE
    leaves: frozenset[Leaf] = frozenset()
    carriers: frozenset[Hashable] = (
        frozenset()
    )  # variables that it needs from before this iteration

    def entering_loop(self, variable: Hashable) -> Flow:
        fixed = (leaf if leaf.version is None else Leaf(leaf) for leaf in self.leaves)
        return replace(
            self, rank=FROM_OUTSIDE, leaves=frozenset(fixed), carriers=frozenset({variable})
        )

    def doubted(self, doubt: Doubt) -> Flow:
        products = frozenset(replace(p, doubt=p.doubt or doubt) for p in self.products)
        return replace(self, products=products)


def either(flows: Iterable[Flow]) -> Flow:
    found = Flow()
    for flow in flows:
        found = Flow(
            found.products | flow.products,
            found.varies | flow.varies,
            found.is_open or flow.is_open,
            found.sums | flow.sums,
            found.arrays | flow.arrays,
            Rank(*map(max, found.rank, flow.rank)),
            found.leaves | flow.leaves,
            found.carriers | flow.carriers,
        )
    return found


def computed(flows: Iterable[Flow]) -> Flow:
    """The result of an operation that is no product, and that hides those of its operands."""
    given = either(flows)
    rank = given.rank.raised()
    return replace(given, products=frozenset(), sums=frozenset(), arrays=frozenset(), rank=rank)


def may_be_shifted(first: frozenset[Leaf], second: frozenset[Leaf]) -> bool:
    """Whether one may be the other on a later iteration, as `g * x[i + 1]` and `g * x[i]`."""
    kinds = {leaf.kind for leaf in first}
    if first == second or kinds != {leaf.kind for leaf in second}:
        return False
    for kind in kinds:
        one, other = ({v for k, v in leaves if k == kind} for leaves in (first, second))
        if one == other and one - {None, PREVIOUS}:
            return False  # both read the same element of this iteration
    return True
