"""Two nested loops the other way round, with what stood between them in loops of its own."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from functools import reduce

from kfix.context import Context
from kfix.facts.domain import dtypes
from kfix.facts.domain.values import Array
from kfix.facts.loops.hazards import bare_divisions
from kfix.facts.loops.loop_body import LoopBody
from kfix.facts.loops.reorderings import Parallel
from kfix.facts.loops.scalars import exposed_names, type_stored
from kfix.rule import Refusal
from kfix.syntax import build
from kfix.syntax.tree import bound_names, names_in, substitute, variant
from kfix.transforms.early_failure import (
    ensure_not_empty,
    ensure_python_still_raises,
    ensure_table_is_alike,
)
from kfix.transforms.nests import table_for


class Distribution:
    def __init__(self, context: Context, outer: LoopBody, inner: LoopBody) -> None:
        self._context, self._facts, self._outer, self._inner = context, context.facts, outer, inner
        block = outer.loop.body
        split = block.index(inner.loop)
        self._repeated = [s for s in block[:split] if self._is_cheap_to_repeat(s)]
        self._before = [s for s in block[:split] if s not in self._repeated]
        self._after = block[split + 1 :]
        self._homes: dict[str, ast.expr] = {}

    def interchanged(self) -> list[ast.stmt]:
        outer, inner, pool = self._outer, self._inner, self._context.names()
        if outer.variable in bound_names(*outer.loop.body):
            raise Refusal(f"`{outer.variable}` is changed inside its loop")
        handed_on = exposed_names([inner.loop], set())[0] | exposed_names(self._after, set())[0]
        shared = sorted(handed_on & bound_names(*self._before, inner.loop) - outer.carried)
        tables: list[ast.stmt] = []
        for name in shared:
            dtype = self._dtype(name)
            self._ensure_python_still_raises(name)
            ensure_table_is_alike(self._context, outer.loop, dtypes.exactly(dtype))
            if dtype in dtypes.SIGNED and inner.multiplies(name):
                raise Refusal(f"`{name}` may overflow, which LLVM treats otherwise in a register")
            if home := self._destination(name, dtype):
                self._homes[name], self._after = home, []
            else:
                table = pool.fresh(
                    f"{name}s" if name[1:] and name[-1] != "s" else f"{name}_by_{outer.variable}"
                )
                tables.append(
                    build.assign(table, table_for(self._context, outer, outer.state, dtype))
                )
                self._homes[name] = build.subscript(build.name(table), [build.name(outer.variable)])
        swapped = variant(inner.loop, body=self._over_outer(inner.loop.body))
        return [*tables, *self._over_outer(self._before), swapped, *self._over_outer(self._after)]

    def _over_outer(self, block: Sequence[ast.stmt]) -> list[ast.stmt]:
        def replacement(node: ast.AST) -> ast.AST | None:
            if isinstance(node, ast.Name) and node.id in self._homes:
                return variant(self._homes[node.id], ctx=node.ctx)
            return None

        body = [substitute(statement, replacement) for statement in block]
        body = [s for s in self._repeated if bound_names(s) & names_in(*body)] + body
        return [variant(self._outer.loop, body=body)] if body else []

    def _is_cheap_to_repeat(self, statement: ast.stmt) -> bool:
        """Such as `weight = weights[j]`."""
        match statement:
            case ast.Assign(targets=[ast.Name(id=name)], value=value):
                effects, outer = self._facts.effects(value), self._outer
                return (
                    outer.sole_definition(name) is statement
                    and name not in outer.read_afterwards
                    and not (effects.costly or effects.raises)
                    and outer.is_invariant(value, besides=[outer.variable])
                )
        return False

    def _dtype(self, name: str) -> str:
        """An element has one type, so every use of the variable must have had that type."""
        facts, inner = self._facts, self._inner
        found = {facts.statement_of(n): type_stored(facts, n) for n in self._outer.stores(name)}
        types = {s: kind.only if kind else None for s, kind in found.items()}
        if not all(types.values()) or any(isinstance(s, ast.For) for s in types):
            raise Refusal(f"the type of `{name}` is not known")
        dtype = reduce(dtypes.unified, filter(None, types.values()))
        # A first value such as 0 is widened where the inner loop starts, if not read before.
        first = [s for s in types if types[s] != dtype]
        read = (s.value if s in first and isinstance(s, ast.Assign) else s for s in self._before)
        is_widened = (
            all(s in self._before and isinstance(s, ast.Assign) for s in first)
            and name in inner.reassigned
            and name not in names_in(*read)
        )
        if first and not is_widened:
            raise Refusal(f"`{name}` changes its type")
        return dtype

    def _ensure_python_still_raises(self, name: str) -> None:
        """`total = 0.0` is a bare number until an element is added to it."""
        facts, outer, inner = self._facts, self._outer, self._inner
        mentions = {n for n in outer.nodes if isinstance(n, ast.Name) and n.id == name}
        try:
            ensure_python_still_raises(self._context, outer.loop, mentions)
        except Refusal:
            updates = map(facts.statement_of, inner.stores(name))
            values = [getattr(s, "value", s) if s in inner.loop.body else s for s in updates]
            is_fed = values and all(getattr(facts.value(v), "from_numpy", False) for v in values)
            divisions = bare_divisions(facts, outer.loop, mentions)
            is_late = all(facts.statement_of(d) in self._after for d in divisions)
            if not (is_fed and is_late) or inner.leaves_by(ast.Continue):
                raise
            ensure_not_empty(self._context, inner.loop, outer.state)

    def _destination(self, name: str, dtype: str) -> ast.expr | None:
        """`out[j]`, if all that follows the inner loop is `out[j] = name`."""
        match self._after:
            case [ast.Assign(targets=[ast.Subscript() as target], value=ast.Name(id=stored))]:
                selection, outer = self._facts.selection(target), self._outer
                array = self._facts.value(target.value)
                if stored != name or not (selection and isinstance(array, Array)):
                    return None
                store = [a for a in outer.accesses if a.statement in self._after]
                others = [a.memory for a in outer.accesses if a not in store]
                is_own = not any(outer.state.may_overlap(array.memory, m) for m in others)
                is_own &= not any(outer.dependences(Parallel(), among=store))
                is_fixed = outer.is_invariant(target, besides=[outer.variable])
                if (
                    array.dtype.only == dtype
                    and is_own
                    and is_fixed
                    and not self._facts.effects(target).raises
                ):
                    return target
        return None
