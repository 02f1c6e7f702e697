"""Neighbouring array statements over one shape, as the body of a single parallel loop."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from kfix.conditions import needs
from kfix.context import Context
from kfix.facts.domain.affine import ONE, ZERO, Affine
from kfix.facts.domain.indexing import Run
from kfix.facts.domain.memory import ARGUMENTS, Effects
from kfix.facts.domain.state import State
from kfix.facts.domain.values import Array, Scalar
from kfix.facts.functions.forms import Fill, Generate
from kfix.facts.uses.overlap import are_disjoint, is_lockstep
from kfix.lowering.exactness import ensure_exact, keeps_dtype
from kfix.lowering.maps import Mapped
from kfix.lowering.operands import shown
from kfix.lowering.reader import Reader
from kfix.lowering.space import views_in
from kfix.lowering.store import Store, store_target
from kfix.lowering.terms import OperationTerm, ScalarTerm, Term, ViewTerm
from kfix.rule import Refusal
from kfix.syntax.tree import index_items, names_in, walk


@dataclass(frozen=True)
class Member:
    """A statement that goes into the loop. With no `store`, it makes a new array."""

    statement: ast.Assign | ast.AugAssign | ast.Return
    reader: Reader
    source: Term
    store: Store | None = None

    @property
    def shape(self) -> tuple[Affine, ...]:
        return (self.store.target if self.store else self.source).shape

    @property
    def views(self) -> list[ViewTerm]:
        return views_in(*([self.store.target] if self.store else []), self.source)

    @property
    def defined(self) -> ast.Name | None:
        match self.statement:
            case ast.Assign(targets=[ast.Name() as target]):
                return target
        return None


class ElementRun:
    """As many of `statements` as one loop can do. `obstacle` says why the next is left out.

    Each is a member, or sets a variable and goes ahead of the loop. Nothing in the loop raises,
    and an iteration touches only its own element of whatever is written.
    """

    def __init__(self, context: Context, statements: Sequence[ast.stmt]) -> None:
        self.context, self._facts = context, context.facts
        self.members: list[Member] = []
        self.statements: list[ast.stmt] = []
        self.obstacle: Refusal | None = None
        try:
            for statement in statements:
                if not self._take(statement):
                    break
                self.statements.append(statement)
        except Refusal as refusal:
            self.obstacle = refusal
        while self.statements and self.statements[-1] is not self.members[-1].statement:
            self.statements.pop()

    @property
    def _temporaries(self) -> set[str]:
        return {member.defined.id for member in self.members if member.defined}

    def _take(self, statement: ast.stmt) -> bool:
        facts = self._facts
        if not facts.is_reached(statement) or facts.has_prunable_part(statement):
            return False
        if self._only_prepares(statement):
            assert isinstance(statement, ast.Assign)
            is_free = not names_in(*statement.targets) & names_in(*self.statements)
            is_free &= not names_in(statement) & self._temporaries
            return bool(self.members) and is_free and self._can_go_ahead(facts.effects(statement))
        member = self._read(statement)
        if member is None or not self._fits(member):
            return False
        for other in (*self.members, member):
            self._ensure_apart(member.reader.state, member, other)
            self._ensure_apart(member.reader.state, other, member)
        self.members.append(member)
        return True

    def _only_prepares(self, statement: ast.stmt) -> bool:
        """It names a number, a view or a blank array."""
        facts = self._facts
        match statement:
            case ast.Assign([ast.Name(id=name)], value) if facts.is_plain_local(name):
                if isinstance(value, ast.Call):
                    form = facts.library_function(value.func).form
                    if form is Generate.UNSET or isinstance(form, Fill):
                        return True
                is_view = isinstance(value, ast.Subscript) and bool(facts.selection(value))
                is_number = isinstance(facts.value(value), Scalar)
                return is_view or (is_number and not facts.effects(value).array_steps)
        return False

    def _read(self, statement: ast.stmt) -> Member | None:
        facts, target = self._facts, store_target(statement)
        if not isinstance(statement, (ast.Assign, ast.AugAssign, ast.Return)):
            return None
        if not (value := statement.value) or not isinstance(facts.value(target or value), Array):
            return None
        if target and not isinstance(statement, ast.Return):
            store = Store(self.context, statement)
            _ensure_not_converted(store)
            return Member(statement, store.reader, store.source, store)
        reader = Reader(self.context, statement)
        member = Member(statement, reader, reader.read(value, 1))
        is_local = member.defined and facts.is_plain_local(member.defined.id)
        if member.source.is_view or not (is_local or isinstance(statement, ast.Return)):
            return None
        ensure_exact(reader, member.source)
        return member

    def _fits(self, member: Member) -> bool:
        state, shape = member.reader.state, (self.members or [member])[0].shape
        kinds = (ScalarTerm, ViewTerm, OperationTerm, Mapped)
        if not all(isinstance(term, kinds) for term in member.source.walk()):
            return False
        if ONE in shape or len(shape) != len(member.shape):
            return False
        whole = {view.operand for view in member.views if whole_array(view)}
        for operand in set(member.reader.operands) - whole:
            if names_in(operand.node) & self._temporaries:
                return False
            if not self._can_go_ahead(operand.effects):
                return False
        for own, wanted in zip(member.shape, shape, strict=True):
            if not state.are_equal(own, wanted):
                reason = "neighbouring array statements are not known to have one length"
                raise Refusal(reason, needs.equal_lengths(self.context, state, own, wanted))
        return any(len(view.shape) == len(shape) for view in member.views)

    def _can_go_ahead(self, effects: Effects) -> bool:
        if effects.writes or effects.ordered:
            return False
        return not any(
            effects.is_observable
            or not all(
                are_disjoint(m.reader.state, store.target.array, r, None) for r in effects.reads
            )
            for m in self.members
            if (store := m.store)
        )

    def _ensure_apart(self, state: State, writer: Member, other: Member) -> None:
        """Numba may tell LLVM that the loop's arrays are distinct, so one array needs one name."""
        if writer.store is None:
            return
        target = writer.store.target
        for view in other.views:
            if view is target or are_disjoint(state, target.array, view.array.memory, view.shape):
                continue
            if spelling(view) != spelling(target) or not is_lockstep(
                state, target.array, view.array
            ):
                raise Refusal(
                    f"{shown(view.operand.node)} may overlap {shown(target.operand.node)}",
                    needs.separation(self.context, target.array.memory, view.array.memory),
                )


def runs_in(context: Context, block: Sequence[ast.stmt]) -> Iterator[tuple[ast.stmt, ElementRun]]:
    """Each with its first statement. They share none, so no run is the tail of another."""
    start = 0
    while start < len(block):
        run = ElementRun(context, block[start:])
        yield block[start], run
        start += len(run.statements) or 1


def whole_array(view: ViewTerm) -> str | None:
    """The `x` of `x` or `x[:]`."""
    match view.operand.node:
        case ast.Name(id=name):
            return name
        case ast.Subscript(value=ast.Name(id=name)) as node:
            items = index_items(node)
            if all(isinstance(item, ast.Slice) and len(list(walk(item))) == 1 for item in items):
                return name
    return None


def spelling(view: ViewTerm) -> str:
    return whole_array(view) or ast.unparse(view.operand.node)


def index_directly(view: ViewTerm, name: str) -> None:
    """Make its element `name[i, j]`, with no arithmetic on the counters."""
    view.operand.node, view.operand.must_bind = ast.Name(name, ast.Load()), False
    view.base, view.picks = None, [Run(ZERO, 1, length) for length in view.shape]


def _ensure_not_converted(store: Store) -> None:
    """Numba may give a later read of a local array the value as it was before the store."""
    target, source = store.target, store.source
    if ARGUMENTS in target.array.memory.roots and whole_array(target):
        return
    ensure_exact(store.reader, source)
    if store.operator:
        is_kept = keeps_dtype(store.operator, target.dtype, source.dtype)
    else:
        is_kept = source.dtype.is_same(target.dtype)
    if not is_kept:
        raise Refusal(f"`parallel=True` may skip the conversion to {shown(target.operand.node)}")
