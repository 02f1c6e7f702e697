"""The statements that call a twin in place of its original."""

from __future__ import annotations

import ast

from kfix.context import Context
from kfix.facts.domain.values import Scalar
from kfix.facts.functions import placeholders
from kfix.rule import Refusal
from kfix.syntax import build
from kfix.syntax.names import descriptions
from kfix.syntax.tree import (
    bound_names,
    in_place_of,
    names_in,
    parameters,
    variant,
    with_part,
)
from kfix_rules.arrays.twin_call.buffers import allocation_of
from kfix_rules.arrays.twin_call.site import Site


class Calling:
    def __init__(self, context: Context, site: Site, stand_in: str) -> None:
        self._facts, self._site, self._pool = context.facts, site, context.names()
        self._twin, self._statement = context.facts.program.twins.by_name[stand_in], site.statement
        self._stem = site.callee.node.name.lstrip("_")
        self._filled: dict[int, str] = {}  # the buffer for each result that has one
        self._ahead: list[ast.stmt] = []
        values = {name: context.facts.value(node) for name, node in site.passed.items()}
        lent: dict[str, ast.expr] = {}
        codes = [allocation_of(context, site.statement, b, values) for b in self._twin.buffers]
        for number, (buffer, code) in enumerate(zip(self._twin.buffers, codes, strict=True)):
            if buffer.result is None:
                name = self._pool.fresh(buffer.name, f"{self._stem}_{buffer.name}")
            else:
                in_use = names_in(site.call, *codes[number + 1 :])
                name = self._filled[buffer.result] = self._name_for_result(buffer.result, in_use)
            lent[buffer.name] = build.name(name)
            self._ahead.append(build.assign(name, code))
        self._call = self._with_buffers(site.call_of(stand_in), lent)

    def statements(self) -> list[ast.stmt]:
        site, statement, call = self._site, self._statement, self._call
        if site.is_unpacked and (site.vector_items or self._filled):
            return [*self._ahead, *self._unpacked()]
        if not self._filled:
            new = placeholders.as_vector(call) if site.returns_vector else call
            return [*self._ahead, with_part(statement, site.call, new)]
        if (target := next(iter(site.targets), None)) is None:
            rest = with_part(statement, site.call, build.name(self._filled[0]))
            return [*self._ahead, ast.Expr(call), rest]
        return [*self._ahead, in_place_of(statement, ast.Expr(call)), *self._handed(0, target)]

    def _name_for_result(self, position: int, in_use: set[str]) -> str:
        site = self._site
        name = getattr(site.targets[position], "id", None) if site.targets else None
        if name and self._facts.is_plain_local(name):
            return self._pool.fresh(f"{name}_next") if name in in_use else name
        return self._pool.fresh(*descriptions(site.call), f"{self._stem}_result")

    def _handed(self, position: int, target: ast.expr) -> list[ast.stmt]:
        """A copy, so that the buffer need not outlive the statement."""
        held = build.name(self._filled[position])
        if not isinstance(target, ast.Name):
            return [build.assign(target, held)]
        copy = build.call(ast.Attribute(held, "copy", ast.Load()))
        return [build.assign(target, copy)] * (target.id != held.id)

    def _with_buffers(self, call: ast.Call, lent: dict[str, ast.expr]) -> ast.Call:
        if not lent:
            return call
        position = parameters(self._twin.function).index(next(iter(lent)))
        if len(call.args) < position:
            return variant(call, keywords=[*call.keywords, *map(ast.keyword, lent, lent.values())])
        return variant(call, args=[*call.args[:position], *lent.values(), *call.args[position:]])

    def _unpacked(self) -> list[ast.stmt]:
        """`a[i], s = f(x)`: what is not a plain name is stored afterwards, in its order."""
        site, targets = self._site, self._site.targets
        names = [target.id for target in targets if isinstance(target, ast.Name)]
        places = [target for target in targets if not isinstance(target, ast.Name)]
        if len(set(names)) < len(names) or bound_names(*places) or set(names) & names_in(*places):
            raise Refusal("its results are stored in an order that matters")
        held, later = list[ast.expr](), list[ast.stmt]()
        for position, target in enumerate(targets):
            if position in self._filled:
                later += self._handed(position, target)
                continue
            is_scalar = isinstance(site.results[position], Scalar)
            name = getattr(target, "id", None) or self._pool.fresh(
                *descriptions(target), f"{self._stem}_{'result' if is_scalar else 'items'}"
            )
            held.append(build.stored(name))
            if position in site.vector_items:
                later.append(build.assign(target, placeholders.as_vector(build.name(name))))
            elif target in places:
                later.append(build.assign(target, build.name(name)))
        if not held:
            return [in_place_of(self._statement, ast.Expr(self._call)), *later]
        stored = ast.Tuple(held, ast.Store()) if held[1:] else held[0]
        return [variant(self._statement, targets=[stored], value=self._call), *later]
