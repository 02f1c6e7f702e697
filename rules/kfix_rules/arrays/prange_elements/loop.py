"""The loop for a run of array statements. An array that only the run reads becomes a scalar."""

from __future__ import annotations

import ast

from kfix.facts.domain.values import Array
from kfix.lowering.element_run import ElementRun, Member, index_directly, spelling, whole_array
from kfix.lowering.operands import bind
from kfix.lowering.terms import Position, ScalarTerm, pinned
from kfix.rule import Refusal
from kfix.syntax import build
from kfix.syntax.names import descriptions
from kfix.syntax.tree import names_in, parameters, substitute, variant


class RunWriter:
    def __init__(self, run: ElementRun) -> None:
        self._run, self._context, self._facts = run, run.context, run.context.facts
        self._names = run.context.names()
        self._rank = len(run.members[0].shape)
        self._counters = [self._names.counter(lambda _: False, "ijkm") for _ in range(self._rank)]
        self._ahead: list[ast.stmt] = []
        self._buffers: list[ast.stmt] = []
        self._after: list[ast.stmt] = []
        self._arrays: dict[str, str] = {}  # the variable that the loop has for a view or a result
        self._scalars: set[str] = set()
        self._leader = ""  # an array that has the shape of the loop

    def statements(self, is_threaded: bool) -> list[ast.stmt]:
        members = {member.statement: member for member in self._run.members}
        body: list[ast.stmt] = []
        for statement in self._run.statements:
            if statement in members:
                body.append(substitute(self._element(members[statement]), self._as_scalar))
            else:
                self._ahead.append(statement)
        for axis in reversed(range(self._rank)):
            function = self._context.builtin("range")
            if is_threaded and not axis:
                function = self._context.library("numba.prange")
            if function is None:
                raise Refusal("`range` does not mean the builtin here")
            steps = build.call(function, build.extent(build.name(self._leader), axis))
            body = [build.for_loop(self._counters[axis], steps, body)]
        return [*self._ahead, *self._buffers, *body, *self._after]

    def _element(self, member: Member) -> ast.stmt:
        self._name_operands(member)
        at, source = [Position(counter) for counter in self._counters], member.source
        if member.store:
            return member.store.one_element(at)
        value = pinned(member.reader.writer, source, at, source.is_python_number)
        name = self._buffer(member) if self._outlives_run(member) else self._scalar(member)
        if member.defined:
            self._arrays[member.defined.id] = name
        element = build.subscript(build.name(name), list(map(build.name, self._counters)))
        place = variant(element, ctx=ast.Store())
        if isinstance(member.statement, ast.Return):
            return build.assign(place, value)
        return variant(member.statement, targets=[place], value=value)

    def _name_operands(self, member: Member) -> None:
        """In the order of evaluation. Slices become views, since the counter is unsigned."""
        views = {view.operand: view for view in member.views}
        scalars = {term.operand for term in member.source.walk() if isinstance(term, ScalarTerm)}
        for operand in member.reader.operands:
            if operand in scalars:
                self._ahead += bind([operand], self._names, lambda each: not each.is_trivial)
                continue
            view = views[operand]
            key = spelling(view)
            is_new = key not in self._arrays or operand.effects.allocations
            if is_new and not whole_array(view):
                name = self._names.fresh(*descriptions(operand.node), *operand.preferred)
                self._ahead.append(build.assign(name, variant(operand.node, ctx=ast.Load())))
                self._arrays[key] = name
            index_directly(view, name := self._arrays.get(key, key))
            if not self._leader and len(view.shape) == self._rank:
                self._leader = name

    def _outlives_run(self, member: Member) -> bool:
        if member.defined is None:
            return True
        statements = self._run.statements
        later = statements[statements.index(member.statement) + 1 :]
        web = self._facts.flow.web(member.defined)
        uses = {*web.reads, *web.definitions} - {member.defined}
        return web.includes_parameter or any(
            self._facts.statement_of(use) not in later for use in uses
        )

    def _scalar(self, member: Member) -> str:
        assert member.defined
        facts, name = self._facts, member.defined.id
        users = map(facts.statement_of, facts.flow.mentions[name])
        is_private = name not in parameters(facts.function) and set(users) <= set(
            self._run.statements
        )
        if not (is_private and self._is_first_meaning(member)):
            name = self._names.fresh(f"{name}_item")
        self._scalars.add(name)
        return name

    def _buffer(self, member: Member) -> str:
        statement, library = member.statement, self._context.library
        array = self._facts.value(statement.value) if statement.value else None
        if not (isinstance(array, Array) and array.is_row_major and (dtype := array.dtype.only)):
            raise Refusal("the dtype or memory order of the result is not known")
        if member.defined and self._is_first_meaning(member):
            name = member.defined.id
        else:
            name = self._names.fresh(f"new_{member.defined.id}" if member.defined else "out")
            self._after.append(variant(statement, value=build.name(name), origin=None))
        leader = build.name(self._leader)
        shape = (
            build.extent(leader, 0)
            if self._rank == 1
            else ast.Attribute(leader, "shape", ast.Load())
        )
        arguments = [shape]
        if dtype != "float64":
            arguments.append(library("numpy.bool_" if dtype == "bool" else f"numpy.{dtype}"))
        self._buffers.append(build.assign(name, build.call(library("numpy.empty"), *arguments)))
        return name

    def _is_first_meaning(self, member: Member) -> bool:
        """Whether the run has had no other use for the name that it assigns."""
        statements, value = self._run.statements, member.statement.value
        assert member.defined and value
        earlier = statements[: statements.index(member.statement)]
        return member.defined.id not in names_in(value, *earlier)

    def _as_scalar(self, node: ast.AST) -> ast.AST | None:
        match node:
            case ast.Subscript(value=ast.Name(id=name), ctx=ctx) if name in self._scalars:
                return ast.Name(name, ctx)
        return None
