"""A `range` loop as a `while` loop, in the shortest form that is right."""

from __future__ import annotations

import ast

from kfix.context import Context
from kfix.facts.domain.affine import Affine
from kfix.facts.domain.type_names import TYPE_PATHS
from kfix.facts.domain.values import Scalar, integer_of
from kfix.facts.infer.ranges import Iterations
from kfix.facts.loops.counters import change_of_type, is_confined
from kfix.syntax import build
from kfix.syntax.exits import ExitFolder, NotFoldableError, always_leaves
from kfix.syntax.tree import (
    bound_names,
    in_place_of,
    names_in,
    origin,
    substitute,
    walk,
    with_remark,
)
from kfix.transforms.sites import cast

# Without it, the next reader would turn the loop back.
_WHY = "# On a GPU, `while` takes fewer instructions than `range`."


class WhileLoop:
    def __init__(
        self,
        context: Context,
        loop: ast.For,
        iterations: Iterations,
        narrow: bool,
        keeps_continue: bool,
    ) -> None:
        assert (
            isinstance(loop.target, ast.Name)
            and isinstance(loop.iter, ast.Call)
            and iterations.step
        )
        self._context, self._facts, self._loop = context, context.facts, loop
        self._iterations, self._narrow, self._variable = iterations, narrow, loop.target.id
        self._written, self._keeps_continue = loop.iter.args, keeps_continue
        self._names = context.names()
        self._rising = self._facts.state(loop).is_positive(iterations.step)
        self._changing = bound_names(*loop.body) | {self._variable} | self._facts.frame.volatile

    def statements(self) -> list[ast.stmt]:
        facts, loop, variable = self._facts, self._loop, self._variable
        written = self._written if self._written[1:] else [ast.Constant(0), *self._written]
        body = None if self._keeps_continue else self._without_continue()
        # The variable itself can count, unless its type, or its value at the end, would show.
        is_counter = (
            body is not None and is_confined(facts, loop) and variable not in names_in(*written[1:])
        )
        is_counter = is_counter and not (self._narrow and self._needs_int64())
        is_read = bool(facts.flow.reads_of(loop.target))
        preferred = (f"{variable}_next", f"next_{variable}") if is_read else ("turn", "count")
        is_named = is_counter and (is_read or variable.strip("_"))  # `_` says that none reads it
        counter = variable if is_named else self._names.fresh(*preferred)
        setup: list[ast.stmt] = [with_remark(build.assign(counter, self._first(written[0])), _WHY)]
        stop = self._bound(written[1], "stop", setup)
        step = self._bound(written[2], "step", setup) if written[2:] else ast.Constant(1)
        advance = self._advance(counter, step)
        body = loop.body if body is None else body
        if is_counter:
            body = [substitute(s, self._without_cast) for s in body] if self._narrow else body
            body = body if always_leaves(body) else [*body, advance]
        else:
            value = (
                self._cast("int64", build.name(counter)) if self._narrow else build.name(counter)
            )
            body = [*[build.assign(variable, value)] * is_read, advance, *body]
        if self._narrow and not isinstance(stop, ast.Constant):
            stop = self._cast("uint32", stop)  # without it the loop is not unrolled
        test = ast.Compare(build.name(counter), [ast.Lt() if self._rising else ast.Gt()], [stop])
        return [*setup, in_place_of(loop, ast.While(test, body, loop.orelse))]

    def _needs_int64(self) -> bool:
        """numba-cuda-mlir 0.6.1 sign-extends a uint32 subscript, which goes wrong from 2**31."""
        facts, loop = self._facts, self._loop
        if facts.program.contexts(facts.kernel).may_use_mlir and facts.flow.reads_of(loop.target):
            return True
        return change_of_type(facts, loop, "uint32") is not None

    def _without_cast(self, node: ast.AST) -> ast.AST | None:
        """`uint32(i)`, from a division that was narrowed before the counter was."""
        match node:
            case ast.Call(func=function, args=[ast.Name(id=self._variable) as counter]):
                is_cast = TYPE_PATHS.get(self._facts.library(function) or "") == "uint32"
                return counter if is_cast and origin(node) is None else None
        return None

    def _first(self, start: ast.expr) -> ast.expr:
        if self._narrow:
            return self._cast("uint32", start)
        return self._known_nonnegative(self._widened(start), self._iterations.start)

    def _bound(self, node: ast.expr, role: str, setup: list[ast.stmt]) -> ast.expr:
        """`range` reads its bounds once; one that could change, or costs time, gets a name."""
        effects, value = self._facts.effects(node), self._facts.value(node)
        is_signed = isinstance(value, Scalar) and value.dtype.within(("int32", "int64"))
        code = node if is_signed or self._narrow else self._widened(node)
        divides = any(
            isinstance(getattr(part, "op", None), (ast.FloorDiv, ast.Mod)) for part in walk(node)
        )
        if not (
            effects.reads
            or effects.is_observable
            or effects.costly
            or divides
            or names_in(node) & self._changing
        ):
            return code
        name = self._names.fresh(f"{self._variable}_{role}".lstrip("_"))
        setup.append(build.assign(name, code))
        return build.name(name)

    def _advance(self, counter: str, step: ast.expr) -> ast.stmt:
        if self._narrow:
            return build.assign(
                counter, self._cast("uint32", ast.BinOp(build.name(counter), ast.Add(), step))
            )
        if isinstance(step, ast.UnaryOp) and isinstance(step.op, ast.USub):
            return ast.AugAssign(build.stored(counter), ast.Sub(), step.operand)
        return ast.AugAssign(
            build.stored(counter), ast.Add(), self._known_nonnegative(step, self._iterations.step)
        )

    def _widened(self, node: ast.expr) -> ast.expr:
        value = self._facts.value(node)
        is_wide = isinstance(node, ast.Constant) and type(node.value) is int
        return (
            node
            if is_wide or (isinstance(value, Scalar) and value.dtype.only == "int64")
            else self._cast("int64", node)
        )

    def _known_nonnegative(self, code: ast.expr, value: Affine | None) -> ast.expr:
        """`max(..., 0)` changes no launch index, but tells the compiler that it is not negative."""
        maximum = self._context.builtin("max")
        if not (
            maximum
            and value
            and self._rising
            and self._facts.state(self._loop).is_nonnegative(value)
        ):
            return code
        from_launch = any(
            symbol.kind in ("grid", "gridsize", "block-start") for symbol, _ in value.terms
        )
        return build.call(maximum, code, ast.Constant(0)) if from_launch else code

    def _cast(self, dtype: str, code: ast.expr) -> ast.expr:
        return cast(self._context, dtype, code)

    def _without_continue(self) -> list[ast.stmt] | None:
        """None if it has to stay; the counter then advances first."""
        folder = ExitFolder(
            ast.Continue,
            self._in_place_of_continue,
            self._negated,
            lambda: self._names.fresh("skip", "skipped"),
        )
        try:
            return folder.fold(self._loop.body)
        except NotFoldableError:
            return None

    def _in_place_of_continue(self, statement: ast.stmt) -> list[ast.stmt]:
        """A comment on why an iteration is skipped must not end up on the negated test."""
        branch = self._facts.parents[statement]
        if isinstance(branch, ast.If) and branch.body == [statement] and origin(branch):
            lines = self._facts.program.module.source.lines
            if any(
                "#" in line for line in lines[origin(branch).lineno - 1 : origin(statement).lineno]
            ):
                return [in_place_of(statement, ast.Pass())]
        return []

    def _negated(self, test: ast.expr) -> ast.expr:
        match test:
            case ast.UnaryOp(op=ast.Not(), operand=inner):
                return inner
            case ast.Compare(left=left, ops=[op], comparators=[right]):
                # With a NaN, `a >= b` is not the opposite of `a < b`.
                whole = all(integer_of(self._facts.value(side)) for side in (left, right))
                if whole or not isinstance(op, build.ORDERINGS):
                    return ast.Compare(left, [build.opposite(op)], [right])
        return ast.UnaryOp(ast.Not(), test)
