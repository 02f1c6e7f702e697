"""A block's threads, numbered so that a warp walks another axis than x."""

from __future__ import annotations

import ast

from kfix.context import Context
from kfix.facts.device.thread_identity import thread_indices
from kfix.facts.domain import launch
from kfix.facts.loops.counters import ignores_widening
from kfix.facts.structure.pruning import preamble_length
from kfix.rule import Refusal
from kfix.syntax import build
from kfix.syntax.tree import Edits, in_place_of, own_nodes, substitute_own, walk_statements
from kfix.transforms.sites import conversion

_ARRAYS = ("numba.cuda.shared.array", "numba.cuda.local.array")


class Renumbering:
    """The axes from x to `fast` are taken in reverse. Each thread's indices go to one other."""

    def __init__(self, context: Context, fast: str) -> None:
        self._context, self._facts = context, context.facts
        self._axes = launch.AXES[: launch.AXES.index(fast) + 1]
        self._indices = list(thread_indices(self._facts, self._facts.function))
        names = context.names()
        self._flat = names.fresh("thread", "in_block")
        self._new = {axis: names.fresh(f"thread_{axis}") for axis in self._axes}

    def edits(self) -> Edits:
        body, edits = self._facts.function.body, dict[ast.stmt, list[ast.stmt]]()
        for statement in walk_statements(body):
            if any(node in self._indices for node in own_nodes(statement)):
                edits[statement] = self._renumbered(statement)
        # Ahead of all arithmetic, so that no division comes between a product and its sum.
        first = next(s for s in body[preamble_length(body) :] if not self._declares_array(s))
        return edits | {first: [*self._set_up(), *edits.get(first, [first])]}

    def _declares_array(self, statement: ast.stmt) -> bool:
        match statement:
            case ast.Assign(targets=[ast.Name()], value=ast.Call(func=function)):
                return self._facts.library(function) in _ARRAYS
        return False

    def _set_up(self) -> list[ast.stmt]:
        """In 32 bits, where a division is short."""
        flat = self._register("threadIdx", self._axes[-1])
        for axis in self._axes[-2::-1]:
            rows = ast.BinOp(flat, ast.Mult(), self._register("blockDim", axis))
            flat = ast.BinOp(rows, ast.Add(), self._register("threadIdx", axis))
        lines, rest = [build.assign(self._flat, flat)], self._flat
        for axis in self._axes[:0:-1]:
            top = conversion(self._context, "uint32", build.name(rest))
            bottom = conversion(self._context, "uint32", self._register("blockDim", axis))
            for name, op in ((self._new[axis], ast.Mod()), (self._new["x"], ast.FloorDiv())):
                part = conversion(self._context, "int64", ast.BinOp(top, op, bottom))
                lines.append(build.assign(name, part))
            rest = self._new["x"]
        return list(lines)

    def _renumbered(self, statement: ast.stmt) -> list[ast.stmt]:
        match statement:
            case ast.Assign(targets=[ast.Tuple(elts=targets)], value=ast.Call() as call):
                if call in self._indices and all(isinstance(t, ast.Name) for t in targets):
                    parts = zip(targets, self._grid(call), strict=False)
                    first, *others = (build.assign(target, part) for target, part in parts)
                    return [in_place_of(statement, first), *others]
        return [substitute_own(statement, self._index)]

    def _index(self, node: ast.AST) -> ast.expr | None:
        if node not in self._indices:
            return None
        if isinstance(node, ast.Call):
            return build.index(self._grid(node))
        assert isinstance(node, ast.Attribute)
        if node.attr in self._new and not ignores_widening(self._facts, node):
            raise Refusal(f"it may matter that `{ast.unparse(node)}` is an int32")
        return build.name(self._new[node.attr]) if node.attr in self._new else None

    def _grid(self, call: ast.Call) -> list[ast.expr]:
        rank = getattr(self._facts.value(call.args[0]), "constant", None) if call.args else None
        if rank not in (1, 2, 3):
            raise Refusal(f"the rank of `{ast.unparse(call)}` is not known")
        return list(map(self._in_grid, launch.AXES[:rank]))

    def _in_grid(self, axis: str) -> ast.expr:
        block, width = (self._register(name, axis) for name in ("blockIdx", "blockDim"))
        is_new = axis in self._new
        own = build.name(self._new[axis]) if is_new else self._register("threadIdx", axis)
        return ast.BinOp(ast.BinOp(block, ast.Mult(), width), ast.Add(), own)

    def _register(self, name: str, axis: str) -> ast.expr:
        return ast.Attribute(self._context.library(f"numba.cuda.{name}"), axis, ast.Load())
