"""A loop with all that is inside it, and the question whether its iterations may be reordered."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import product

from kfix.facts.domain import dtypes
from kfix.facts.domain.memory import Memory
from kfix.facts.domain.values import Scalar
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.infer.ranges import Iterations
from kfix.facts.loops.accesses import Access, Loop, Part, accesses_of, parts_of
from kfix.facts.loops.dependence import Dependence, DependenceTest, Direction, Directions
from kfix.facts.loops.obstacles import Obstacle, failure_obstacle
from kfix.facts.loops.reorderings import Reordering
from kfix.facts.loops.scalars import Role, exposed_names, summands
from kfix.facts.uses.order import keeps_value
from kfix.syntax.exits import exits_in
from kfix.syntax.tree import LOOPS, bound_names, names_in, walk, walk_statements


class Nest:
    """The loops around it stand still, so a question about an inner level is one for its nest."""

    def __init__(self, facts: KernelFacts, loop: Loop) -> None:
        self.facts, self.loop = facts, loop
        self.state, self.effects = facts.state(loop), facts.effects(loop)
        self.text = facts.frame.code.loop(loop)

    @cached_property
    def loops(self) -> dict[Loop, Iterations | None]:
        """Its own and those in it, as they are written, with the bounds of those over a range."""
        loops = (s for s in walk_statements([self.loop]) if isinstance(s, LOOPS))
        return {loop: self.facts.iterations(loop) for loop in loops}

    @property
    def nodes(self) -> Sequence[ast.AST]:
        return self.text.nodes

    @cached_property
    def parts(self) -> list[Part]:
        """Each simple statement and each header, its own first."""
        return list(parts_of(self.facts, self.loop))

    @property
    def is_transparent(self) -> bool:
        """Whether the analyses see all that the body does to variables."""
        return (
            all(map(self.facts.is_reached, self.text.statements))
            and not self.text.hides_code
            and all(map(self.facts.is_plain_local, self.assigned))
        )

    # The one question

    def obstacles(self, order: Reordering) -> Iterator[Obstacle]:
        """Why the iterations may not run in `order`. With none, the results stay the same.

        A transformation must itself run the same iterations, and give each its private scalars.
        """
        facts, moved = self.facts, (self.loop, *order.inner_loops)
        if not (self.is_transparent and all(self.loops[loop] for loop in moved)):
            yield Obstacle("it is not known to be a plain loop over a range")
            return
        ordered = [part.statement for part in self.parts if part.effects.ordered]
        if ordered and (self.effects.raises or not order.keeps_order_of(ordered)):
            yield Obstacle("it draws random numbers, prints, or calls what kfix cannot follow")
        ends_early = any(any(exits_in(loop.body, ast.Break)) for loop in moved)
        if ends_early or self.leaves_by(ast.Return, *[ast.Continue] * order.splits_body):
            yield Obstacle("it may leave an iteration early")
        for dependence in self.dependences(order):
            yield Obstacle("a turn may depend on what an earlier one wrote", dependence)
        for name in sorted(self.assigned):
            if obstacle := self._scalar_obstacle(name):
                uses = (node for node in self.nodes if getattr(node, "id", None) == name)
                is_counter = name in bound_names(*self.text.targets)
                if is_counter or not order.keeps_order_of(set(map(facts.statement_of, uses))):
                    yield obstacle
        if facts.kernel.options.may_be_on("boundscheck"):
            yield Obstacle("with `boundscheck`, IndexError could be raised at another time")
        if order.may_lose_exceptions and self.effects.raises:
            yield Obstacle("it may raise, and the exception could be lost")
        elif not order.checks_failures and (obstacle := failure_obstacle(facts, self.loop)):
            yield obstacle

    def _scalar_obstacle(self, name: str) -> Obstacle | None:
        if (role := self.role(name)) is Role.PRIVATE:
            return None
        if role is Role.CARRIED:
            return Obstacle(f"`{name}` carries a value from turn to turn")
        values = [self.facts.value(part) for part in self.summands(name)]
        types = [value.dtype for value in values if isinstance(value, Scalar)]
        reason = f"`{name}` would be summed in another order; `--allow rounding` admits that"
        if len(types) < len(values):
            return Obstacle(reason)
        if all(dtype.within(dtypes.SIGNED | {"bool"}) for dtype in types):
            return None
        return Obstacle(reason, rounding=f"`{name}` is summed in another order")

    # Memory

    @cached_property
    def accesses(self) -> list[Access]:
        """As they are written, with those of its header and its `else`."""
        return list(accesses_of(self.facts, self.loop))

    def dependences(
        self,
        order: Reordering | None = None,
        among: Sequence[Access] | None = None,
        only: Callable[[Access, Access], bool] | None = None,
    ) -> Iterator[Dependence]:
        """Those that `order` would reverse; without one, all, by the loop that carries each.

        `only` picks the pairs of a source and a sink that are worth the test.
        """
        inside = [a for a in (self.accesses if among is None else among) if a.footprint.loops]
        for source, sink in product(inside, repeat=2):
            if (source.is_write or sink.is_write) and (only is None or only(source, sink)):
                if self.state.may_overlap(source.memory, sink.memory):
                    for directions in (order.swaps if order else _as_written)(source, sink):
                        if self._test.may_meet(source, sink, directions):
                            yield Dependence(source, sink, directions)

    def touching(self, invariant: Memory) -> list[Access]:
        """The accesses that may reach a part of an array which is the same on every iteration."""
        return [access for access in self.accesses if self._test.may_touch(access, invariant)]

    @cached_property
    def _test(self) -> DependenceTest:
        return DependenceTest(self.facts, self.loop)

    # Variables

    @property
    def assigned(self) -> frozenset[str]:
        return self.text.assigned

    @property
    def reassigned(self) -> frozenset[str]:
        """Those that the body assigns."""
        return self.text.reassigned

    def stores(self, name: str) -> list[ast.Name]:
        return [node for node in self.text.stores if node.id == name]

    def is_invariant(self, node: ast.expr, besides: Iterable[str] = ()) -> bool:
        """Whether `node` has one value all through the loop, given the names in `besides`."""
        effects, changing = self.facts.effects(node), self.assigned | self.facts.frame.volatile
        return not (effects.writes or effects.ordered) and keeps_value(
            self.facts, node, self.state, changing - set(besides), self.effects.writes
        )

    @cached_property
    def carried(self) -> set[str]:
        """Variables that an iteration may read before it has assigned them."""
        exposed, _ = exposed_names(self.loop.body, bound_names(*self.text.targets))
        tested = names_in(self.loop.test) if isinstance(self.loop, ast.While) else set()
        return (exposed | tested) & self.assigned

    @cached_property
    def read_afterwards(self) -> set[str]:
        """Variables whose value from the loop may be read outside it."""
        inside, flow = set(self.nodes), self.facts.flow
        return {node.id for node in self.text.stores if not inside.issuperset(flow.reads_of(node))}

    def may_read_earlier(self, name: str) -> bool:
        """Whether what the variable held before the loop may be read in it, or later."""
        facts, inside = self.facts, set(walk(self.loop))
        order = facts.frame.code.order
        looped = {node for around in facts.loops_around(self.loop)[-1:] for node in walk(around)}
        return any(
            seen not in inside and (order[seen] < order[self.loop] or seen in looped)
            for node in facts.flow.mentions.get(name, ())
            if order[node] > order[self.loop] or node in looped
            for seen in facts.flow.definitions_seen(node)
        )

    def multiplies(self, name: str) -> bool:
        return any(
            isinstance(getattr(node, "op", None), (ast.Mult, ast.LShift))
            and name in names_in(node)
            and not getattr(self.facts.value(node), "dtype", dtypes.ANY).within(dtypes.INEXACT)
            for node in self.nodes
        )

    def role(self, name: str) -> Role:
        """Of a variable that the nest assigns."""
        if name not in self.carried | self.read_afterwards:
            return Role.PRIVATE
        return Role.REDUCTION if self.summands(name) else Role.CARRIED

    def summands(self, name: str) -> list[ast.expr]:
        repeated = [
            *self.nodes,
            *(walk(self.loop.test) if isinstance(self.loop, ast.While) else ()),
        ]
        mentions = [node for node in repeated if isinstance(node, ast.Name) and node.id == name]
        return summands(self.facts, self.stores(name), mentions)

    # Exits

    def leaves_by(self, *kinds: type[ast.stmt]) -> bool:
        return any(any(exits_in(self.loop.body, kind)) for kind in kinds)


def _as_written(source: Access, sink: Access) -> Iterator[Directions]:
    """The directions in which `sink` comes after `source`."""
    depth = len(source.loops_shared_with(sink))
    for level in range(depth):
        yield (*[Direction.SAME] * level, Direction.LATER)
    if source is not sink and source.position <= sink.position:
        yield (Direction.SAME,) * depth
