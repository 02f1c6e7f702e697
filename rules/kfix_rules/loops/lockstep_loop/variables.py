"""How a lane's variables get from one stretch to the next."""

from __future__ import annotations

import ast
from collections.abc import Sequence

from kfix.conditions import needs
from kfix.context import Context
from kfix.facts.domain import dtypes
from kfix.facts.domain.memory import ARGUMENTS
from kfix.facts.domain.values import Array, Scalar, integer_of
from kfix.facts.loops.hazards import Division, operands_of
from kfix.facts.loops.lockstep import Lockstep, Stretch
from kfix.facts.loops.scalars import exposed_names, type_read
from kfix.facts.loops.strides import jump, stride_cost
from kfix.rule import Refusal
from kfix.syntax import build
from kfix.syntax.exits import exits_in
from kfix.syntax.tree import blocks, bound_names, names_in, substitute, variant, walk
from kfix.transforms.early_failure import ensure_python_still_raises, ensure_table_is_alike
from kfix.transforms.nests import builtin_call, table_names
from kfix_rules.loops.lockstep_loop.lanes import Lanes


class LaneVariables:
    """A cheap one is computed again where it is needed. The others are kept in arrays."""

    def __init__(self, context: Context, order: Lockstep, lanes: Lanes, may_raise: bool) -> None:
        self._context, self._facts, self._order = context, context.facts, order
        self._outer = outer = order.outer
        self._exposed = {s: exposed_names(s.statements, set())[0] for s in order.stretches}
        own = order.varying - {outer.variable} - outer.carried
        handed_on = own & set[str]().union(*self._exposed.values())
        self.repeated: dict[str, ast.Assign] = {}
        for statement in (s for stretch in order.stretches for s in stretch.statements):
            if isinstance(statement, ast.Assign) and (name := self._repeatable(statement)):
                self.repeated[name] = statement
        self._dropped: set[ast.stmt] = {s for n, s in self.repeated.items() if n in handed_on}
        self._homes: dict[str, ast.expr] = {}
        self._bare: set[str] = set()
        in_order = (n.id for n in outer.nodes if isinstance(n, ast.Name))
        for name in dict.fromkeys(n for n in in_order if n in handed_on - self.repeated.keys()):
            dtype = self._dtype(name)
            if may_raise:
                self._see_that_python_raises(name, dtype)
            home = self._destination(name, dtype)
            self._homes[name] = home or lanes.place(dtype, *table_names(name, outer.variable))

    def without_dropped(self, stretch: Stretch) -> list[ast.stmt]:
        return [statement for statement in stretch.statements if statement not in self._dropped]

    def kept_across(self, stretch: Stretch, body: Sequence[ast.stmt]) -> list[ast.stmt]:
        """`body` is the stretch as it is to be written."""
        assigned, sure = bound_names(*body), exposed_names(body, set())[1]
        loads, stores, in_place = list[ast.stmt](), list[ast.stmt](), dict[str, ast.expr]()
        for name, home in self._homes.items():
            is_stored = name in assigned and self._is_handed_on(name, stretch)
            if not (is_stored or name in self._exposed[stretch] & names_in(*body)):
                continue
            if self._can_stay_at_home(name, stretch):
                in_place[name] = home
                continue
            if name in self._exposed[stretch] or name not in sure:
                bare = name in self._bare and builtin_call(self._context, "float", home)
                loads.append(build.assign(name, bare or home))
            if is_stored:
                stores.append(build.assign(variant(home, ctx=ast.Store()), build.name(name)))
        if stores and any(exits_in(body, ast.Continue)):
            raise Refusal("a `continue` would skip the saving of a variable")

        def replacement(node: ast.AST) -> ast.AST | None:
            if isinstance(node, ast.Name) and node.id in in_place:
                return variant(in_place[node.id], ctx=node.ctx)
            return None

        return [*loads, *(substitute(statement, replacement) for statement in body), *stores]

    def with_repeated(self, body: list[ast.stmt]) -> list[ast.stmt]:
        for name, statement in reversed(self.repeated.items()):
            if name in exposed_names(body, set())[0]:
                body = [statement, *body]
        return body

    def _repeatable(self, statement: ast.Assign) -> str | None:
        """A view, an index, or a load along a row, that all its readers follow in its block."""
        facts, outer, (target, *more) = self._facts, self._outer, statement.targets
        if more or not isinstance(target, ast.Name) or outer.stores(target.id) != [target]:
            return None
        value, effects = facts.value(statement.value), facts.effects(statement.value)
        is_load = isinstance(statement.value, ast.Subscript)
        if not (is_load or integer_of(value)) or target.id in outer.carried | outer.read_afterwards:
            return None
        if effects.raises or effects.allocations or effects.array_steps:
            return None
        if stride_cost(effects, outer.counter) or (effects.costly and effects.reads):
            return None
        block = facts.block_of(statement)
        place = block.index(statement)
        later = {node for each in block[place + 1 :] for node in walk(each)}
        if any(exits_in(block[:place], ast.Continue)) or not later >= {
            *facts.flow.reads_of(target)
        }:
            return None
        within = (
            n for n in facts.loops_around(statement) if n in (outer.loop, *self._order.opened)
        )
        counters = (loop.target for loop in within if isinstance(loop, ast.For))
        given = bound_names(*counters) | self.repeated.keys()
        return target.id if outer.is_invariant(statement.value, given) else None

    def _uses(self, name: str, stretch: Stretch) -> list[ast.Name]:
        nodes = (node for statement in stretch.statements for node in walk(statement))
        return [node for node in nodes if isinstance(node, ast.Name) and node.id == name]

    def _read_types(self, name: str, stretch: Stretch) -> list[dtypes.DType]:
        facts = self._facts
        return [
            type_read(facts, use)
            for use in self._uses(name, stretch)
            if isinstance(use.ctx, ast.Load) or isinstance(facts.parents[use], ast.AugAssign)
        ]

    def _dtype(self, name: str) -> str:
        """An element has one type, so the variable must have it wherever it is taken over."""
        takers = [stretch for stretch, exposed in self._exposed.items() if name in exposed]
        types = [dtype for stretch in takers for dtype in self._read_types(name, stretch)]
        if not (only := types[0].only) or any(dtype.only != only for dtype in types):
            need = needs.dtype(self._context, self._outer.state, [each.token for each in types])
            raise Refusal(f"`{name}` is not known to be a number of one type", need)
        if any(isinstance(self._facts.statement_of(n), ast.For) for n in self._outer.stores(name)):
            raise Refusal(f"`{name}` is read outside its loop")
        ensure_table_is_alike(self._context, self._outer.loop, types[0])
        if only in dtypes.SIGNED and self._outer.multiplies(name):
            raise Refusal(f"`{name}` may overflow, which LLVM treats otherwise in a register")
        return only

    def _see_that_python_raises(self, name: str, dtype: str) -> None:
        """An element divides by zero quietly there, unless it is taken back to a bare float."""
        facts, outer = self._facts, self._outer
        uses = {use for stretch in self._exposed for use in self._uses(name, stretch)}
        try:
            ensure_python_still_raises(self._context, outer.loop, uses)
        except Refusal:
            numbers = [
                value for value in map(facts.value, outer.nodes) if isinstance(value, Scalar)
            ]
            is_narrow = any(n.from_numpy and n.dtype.only in ("float32", None) for n in numbers)
            powers = (
                n for n in outer.nodes if isinstance(n, Division) and isinstance(n.op, ast.Pow)
            )
            exponents = (facts.value(operands_of(power)[1]) for power in powers)
            stay_real = all(integer_of(e) or getattr(e, "from_numpy", False) for e in exponents)
            if dtype != "float64" or is_narrow or not stay_real:
                raise
            self._bare.add(name)

    def _is_handed_on(self, name: str, stretch: Stretch) -> bool:
        uses = self._uses(name, stretch)
        reads = {read for use in uses for read in self._facts.flow.reads_of(use)}
        return name in self._exposed[stretch] or not reads <= set(uses)

    def _can_stay_at_home(self, name: str, stretch: Stretch) -> bool:
        """Whether to write the element for the variable, which suits a short formula."""
        uses, read = self._uses(name, stretch), self._read_types(name, stretch)
        if read and (name in self._bare or {each.only for each in read} != {self._dtype(name)}):
            return False
        users = set(map(self._facts.statement_of, uses))
        is_short = len(users) == 1 or (len(uses) <= 2 and not any(map(blocks, stretch.statements)))
        return is_short or any(exits_in(stretch.statements, ast.Continue))

    def _destination(self, name: str, dtype: str) -> ast.expr | None:
        """`out[i]` of the kernel's own, if the variable ends there and nothing else touches it."""
        facts, outer, last = self._facts, self._outer, self._order.steps[-1]
        if not isinstance(last, Stretch) or outer.effects.raises or outer.leaves_by(ast.Continue):
            return None
        match [facts.statement_of(use) for use in self._uses(name, last)]:
            case [ast.Assign(targets=[ast.Subscript() as target], value=ast.Name()) as store]:
                array, selection = facts.value(target.value), facts.selection(target)
            case _:
                return None
        if not (selection and isinstance(array, Array) and store in last.statements):
            return None
        is_alone = not any(
            store in (found.source.statement, found.sink.statement) for found in outer.dependences()
        )
        if (
            is_alone
            and not any(target in vector.elements for vector in self._order.scratch)
            and ARGUMENTS not in array.memory.roots
            and array.dtype.only == dtype
            and not selection.view.shape
            and not selection.view.tail
            and jump(selection.view.memory, outer.counter) == 0
            and outer.is_invariant(target.slice, [outer.variable])
            and isinstance(target.value, ast.Name)
            and outer.is_invariant(target.value)
        ):
            self._dropped.add(store)
            return variant(target, ctx=ast.Load())
        return None
