"""A transposed copy of each array that a loop would walk down a column, time and again."""

from __future__ import annotations

import ast
from collections.abc import Mapping, Sequence

from kfix.context import Context
from kfix.facts.domain.memory import Memory
from kfix.facts.domain.values import Array, Scalar, integer_of, may_be_record
from kfix.facts.loops.accesses import Loop, expressions_behind
from kfix.facts.loops.chains import innermost_long_loops
from kfix.facts.loops.dependence import counter_of
from kfix.facts.loops.hazards import writes_own_arrays_only
from kfix.facts.loops.loop_body import LoopBody
from kfix.facts.loops.nest import Nest
from kfix.facts.loops.python_failures import may_be_unbound
from kfix.facts.loops.strides import jump
from kfix.facts.uses.order import combined_effects
from kfix.syntax import build
from kfix.syntax.names import NamePool
from kfix.syntax.tree import Edits, index_items, variant, walk


class Transposes:
    """One that is only read is copied as early as can be. One that is written is copied back."""

    def __init__(
        self,
        context: Context,
        outer: LoopBody,
        code: Sequence[ast.stmt],
        views: Mapping[str, ast.Assign],
        pool: NamePool,
    ) -> None:
        """`code` is to run with `outer` as its innermost loop; `views` are defined within it."""
        self._context, self._facts, self._outer = context, context.facts, outer
        self._views, self._pool = views, pool
        self._copies: dict[tuple[str, ast.stmt], str] = {}
        self._written: list[str] = []
        self.loads: dict[ast.AST, ast.expr] = {}
        calls = (n for statement in code for n in walk(statement) if isinstance(n, ast.Call))
        self.leaves_strides = any(self._walks_columns(call) for call in calls)
        self._elements = {
            node: selection.view.memory
            for statement in code
            for node in walk(statement)
            if isinstance(node, ast.Subscript) and (selection := self._facts.selection(node))
            if not (selection.view.shape or selection.view.tail)
        }
        is_flat = innermost_long_loops(self._facts, [outer.loop]) == [outer.loop]
        for node, memory in self._elements.items():
            is_hot = is_flat or self._loops_around(node)[0] is not outer.loop
            if is_hot and node not in self.loads and jump(memory, self._outer.counter):
                self.leaves_strides |= not self._transpose(node, memory)

    @property
    def listed(self) -> str:
        return ", ".join(dict.fromkeys(f"`{array}`" for array, _ in self._copies))

    def around(self, new: list[ast.stmt]) -> Edits:
        """The copies, with `new` in the place of the loop."""
        loop = self._outer.loop
        edits: dict[ast.stmt, list[ast.stmt]] = {loop: list(new)}
        for array in self._written:
            whole = ast.Subscript(build.name(array), ast.Slice(), ast.Store())
            edits[loop].append(build.assign(whole, _flipped(self._copies[array, loop])))
        for (array, place), name in reversed(self._copies.items()):
            copy = build.call(self._context.library("numpy.ascontiguousarray"), _flipped(array))
            edits[place] = [build.assign(name, copy), *edits.get(place, [place])]
        return edits

    def _walks_columns(self, call: ast.Call) -> bool:
        """Itself, and not only in the elements that it is passed."""
        passed = combined_effects(self._facts, call.args)
        effects = self._facts.effects(call)
        own = (*(effects.reads - passed.reads), *effects.writes)
        return any(jump(memory, self._outer.counter) for memory in own)

    def _transpose(self, node: ast.Subscript, memory: Memory) -> bool:
        facts, outer = self._facts, self._outer
        if not (array := self._array_of(node)):
            return False
        first, *others = (integer_of(facts.value(item)) for item in self._spelled_out(node)[1])
        is_by_rows = first and abs(first.coefficient(outer.counter)) == 1
        if not is_by_rows or any(n is None or n.mentions(outer.counter) for n in others):
            return False
        is_written = any(outer.state.may_overlap(memory, m) for m in outer.effects.writes)
        nodes = self._all_uses(array, memory) if is_written else [node]
        loop = self._where(array, node, memory)
        if not (nodes and loop):
            return False
        if (array, loop) not in self._copies:
            self._copies[array, loop] = self._pool.fresh(f"{array}_t", f"{array}_columns")
            self._written += [array] * is_written
        for each in nodes:
            index = build.index(self._spelled_out(each)[1][::-1])
            self.loads[each] = variant(
                each, value=build.name(self._copies[array, loop]), slice=index
            )
        return True

    def _all_uses(self, array: str, memory: Memory) -> list[ast.Subscript]:
        """None, unless the nest reaches that memory only by whole subscripts of this name."""
        facts, outer = self._facts, self._outer
        if facts.may_be_parallel:
            return []
        if outer.effects.raises and not writes_own_arrays_only(facts, outer.effects):
            return []
        nodes = [node for node in self._elements if self._array_of(node) == array]
        touching = (a for a in outer.accesses if outer.state.may_overlap(a.memory, memory))
        behind = [list(expressions_behind(facts, access)) for access in touching]
        is_nested = any(part in nodes for node in self._elements for part in walk(node.slice))
        if not all(facts.is_always_typed(facts.statement_of(node)) for node in nodes):
            return []  # the array may then be read-only
        is_plain = all(found and set(found) <= set(nodes) for found in behind) and not is_nested
        return nodes if is_plain and not outer.effects.array_steps else []

    def _array_of(self, node: ast.Subscript) -> str | None:
        base, items = self._spelled_out(node)
        array = self._outer.state.get(base.id) if isinstance(base, ast.Name) else None
        if not (isinstance(array, Array) and isinstance(base, ast.Name)):
            return None
        is_whole = all(integer_of(self._facts.value(item)) for item in items)
        is_number = not may_be_record(Scalar(array.dtype))
        return base.id if is_whole and is_number and array.rank == len(items) > 1 else None

    def _spelled_out(self, node: ast.expr) -> tuple[ast.expr, list[ast.expr]]:
        """`x` and `[i, k]` for `x[i, k]`, `x[i][k]`, or `row[k]` after `row = x[i]`."""
        if isinstance(node, ast.Name) and node.id in self._views:
            return self._spelled_out(self._views[node.id].value)
        if not isinstance(node, ast.Subscript):
            return node, []
        base, items = self._spelled_out(node.value)
        return base, items + index_items(node)

    def _where(self, array: str, node: ast.expr, memory: Memory) -> Loop | None:
        """The loop that the copy goes ahead of, if that uses each element often."""
        facts, name, is_reused = self._facts, build.name(array), False
        found: Loop | None = None
        for loop in self._loops_around(node):
            nest = Nest(facts, loop)
            held, inside = nest.state.get(array), self._outer.state.get(array)
            if array in nest.assigned or may_be_unbound(facts, [name], loop):
                break
            if not (isinstance(held, Array) and isinstance(inside, Array)):
                break
            if (held.rank, held.dtype.options) != (inside.rank, inside.dtype.options):
                break
            if found and any(nest.state.may_overlap(memory, m) for m in nest.effects.writes):
                break
            counter = counter_of(facts, loop)
            is_long = not (isinstance(loop, ast.For) and LoopBody(facts, loop).is_short)
            is_reused |= is_long and not (counter and jump(memory, counter) is not None)
            found = loop if found or loop is self._outer.loop else None
        return found if is_reused else None

    def _loops_around(self, node: ast.expr) -> list[Loop]:
        return self._facts.loops_around(self._facts.statement_of(node))


def _flipped(array: str) -> ast.expr:
    return ast.Attribute(build.name(array), "T", ast.Load())
