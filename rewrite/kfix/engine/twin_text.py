"""Giving the twins that a file has come to call their names, and their place in it."""

from __future__ import annotations

import ast
from collections.abc import Iterable
from itertools import chain, count

from kfix.discover.kernels import Kernel
from kfix.facts.infer.program import Program
from kfix.facts.infer.twins import Twin
from kfix.source.text import Splice
from kfix.syntax.tree import names_in, same_code, substitute, variant


class TwinText:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._names: dict[str, str] = {}
        self.added: dict[str, ast.FunctionDef] = {}  # by their names in the file
        self._twins: dict[str, Twin] = {}
        self._name_all(program.rewritten.values())

    def named(self, function: ast.FunctionDef) -> ast.FunctionDef:
        """With each call of a twin by the name that the file will have for it."""
        if self._names.keys().isdisjoint(names_in(function)):
            return function
        return substitute(
            function,
            lambda node: (
                ast.Name(self._names[node.id], ast.Load())
                if isinstance(node, ast.Name) and node.id in self._names
                else None
            ),
        )

    def splices(self, line_length: int | None) -> list[Splice]:
        """Each goes after its original, so whatever could call that can call it."""
        # LibCST takes a quarter of a second to import, so only files that change pay for it.
        from kfix.syntax.printer import print_copy

        source, after = self._program.module.source, dict[int, list[str]]()
        for name, function in self.added.items():
            twin = self._twins[name]
            lines = print_copy(source, function, name, line_length, is_whole=twin.part is None)
            after.setdefault(twin.kernel.node.end_lineno or 0, []).extend(
                ["", "", twin.remark, *lines]
            )
        return [
            Splice(last, last, [source.lines[last - 1], *lines])
            if last == len(source.lines)  # which may have no line end
            else Splice(last + 1, last, lines)
            for last, lines in after.items()
        ]

    def _name_all(self, callers: Iterable[ast.FunctionDef]) -> None:
        called = names_in(*callers)
        for stand_in, twin in self._program.twins.by_name.items():
            if stand_in in called and stand_in not in self._names:
                self._name_all([twin.function])
                self._names[stand_in] = self._name_for(twin)

    def _name_for(self, twin: Twin) -> str:
        program, original, function = self._program, twin.kernel.twin_of, self.named(twin.function)
        assert original
        own, contexts = original.node.name, program.contexts(original)
        takes_any_types = not (contexts.is_first_class or contexts.has_signatures_read)
        if takes_any_types and _is_same(function, self.named(program.current(original))):
            return own
        stem = f"{own}_twin" if own.startswith("_") else f"_{own}"
        stem = f"_{own.removeprefix('_')}_{twin.part}" if twin.part else stem
        nodes = list(ast.walk(program.module.source.tree))
        words = {getattr(node, field, None) for node in nodes for field in ("id", "arg", "name")}
        words.update(*map(names_in, program.rewritten.values()))
        for name in chain([stem], (f"{stem}_{number}" for number in count(2))):
            earlier = self.added.get(name) or self._written(name, original)
            if earlier and _is_same(function, earlier):
                return name
            if not (earlier or name in words or program.module.binds(name, original.scope)):
                self.added[name], self._twins[name] = variant(function, name=name), twin
                return name
        raise AssertionError("the names have no end")

    def _written(self, name: str, original: Kernel) -> ast.FunctionDef | None:
        """A twin that stands in the file already, among those just after its original."""
        program, module = self._program, self._program.module
        body, kernels = module.source.tree.body, {k.node: k for k in program.kernels.found}
        for statement in body[body.index(original.node) + 1 :]:
            if not isinstance(statement, ast.FunctionDef) or statement not in kernels:
                break
            if original.node.name not in statement.name or kernels[statement] in program.rewritten:
                break
            if statement.name == name and module.sole_binding(name, original.scope):
                return statement
        return None


def _is_same(a: ast.FunctionDef, b: ast.FunctionDef) -> bool:
    return same_code([a.decorator_list, a.args, a.body], [b.decorator_list, b.args, b.body])
