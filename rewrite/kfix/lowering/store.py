"""An assignment to, or an update of, a row, a slice or a whole array, element by element."""

from __future__ import annotations

import ast
from collections.abc import Callable, Collection, Sequence

from kfix.conditions import needs
from kfix.context import Context
from kfix.facts.domain import dtypes
from kfix.facts.domain.affine import ONE, fixed
from kfix.facts.domain.values import has_axes
from kfix.facts.functions.arithmetic import OPERATORS
from kfix.facts.functions.draws import one_draw
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.uses.order import combined_effects
from kfix.facts.uses.overlap import are_disjoint, is_lockstep, lead
from kfix.lowering.exactness import IN_PLACE, ensure_exact
from kfix.lowering.loops import Loops
from kfix.lowering.operands import Operand, bind, shown
from kfix.lowering.reader import Reader
from kfix.lowering.space import (
    MOST_UNROLLED,
    every_position,
    is_short,
    is_uniform,
    is_worth_hoisting,
    listed_operands,
    views_in,
)
from kfix.lowering.terms import (
    ListedTerm,
    Position,
    Term,
    ViewTerm,
    Writer,
    needs_numpy_type,
    pinned,
)
from kfix.rule import Refusal
from kfix.syntax import build
from kfix.syntax.names import NamePool, describe_role, descriptions
from kfix.syntax.tree import in_place_of, index_items, variant


def store_target(statement: ast.stmt) -> ast.expr | None:
    match statement:
        case ast.Assign(targets=[ast.Subscript() as target]):
            return target
        case ast.AugAssign(target=ast.Subscript() | ast.Name() | ast.Attribute() as updated):
            return updated
    return None


def runs_unchecked(facts: KernelFacts) -> bool:
    """Whether updates always run as Numba's serial ufuncs, which check no shape or overlap."""
    return not facts.may_be_parallel and not facts.kernel.runs_as_python


class Store:
    def __init__(
        self, context: Context, statement: ast.Assign | ast.AugAssign, names: NamePool | None = None
    ) -> None:
        node = store_target(statement)
        reader = Reader(context, statement, names, fills=node)
        self._statement, self._reader, self.writer = statement, reader, reader.writer
        assert node is not None
        self.operator = (
            OPERATORS.get(type(statement.op), "@") if isinstance(statement, ast.AugAssign) else None
        )
        if self.operator and self.operator not in IN_PLACE:
            if self.operator != "%" or context.facts.may_be_parallel:
                raise Refusal(
                    f"`{self.operator}=` on arrays does not compute what it does on scalars"
                )
        slices = (
            sum(isinstance(i, ast.Slice) for i in index_items(node))
            if isinstance(node, ast.Subscript)
            else 0
        )
        source = reader.value(statement.value)
        guess = max(1, slices, len(getattr(source, "shape", ())) * has_axes(source))
        self.target = reader.view(node, guess)
        if isinstance(node, ast.Subscript) and not context.facts.selection(node):
            raise Refusal(f"{shown(node)} is a copy, not a view")
        self.source = reader.read(statement.value, len(self.target.shape))
        if not self.operator:  # an assignment evaluates its target last
            reader.operands.append(reader.operands.pop(0))
        if not self._ignores_length():
            reader.fit(self.source, self.target.shape, statement.value)
        if context.facts.may_be_parallel and 0 < len(self.source.shape) < len(self.target.shape):
            raise Refusal("`parallel=True` does not broadcast a store across rows")
        ensure_exact(reader, self.source, self.target, self.operator)

    @property
    def reader(self) -> Reader:
        return self._reader

    def one_element(self, at: Sequence[Position]) -> ast.stmt:
        """For a caller that has named the operands, and ruled out overlap."""
        return self._element(at, self._value(at))

    def _ignores_length(self) -> bool:
        """A serial update never checks lengths: it goes over the target, whatever the source has.

        A source that is too short is read out of bounds, so only broadcasting has to be ruled out.
        """
        if not self.operator or not runs_unchecked(self._reader.facts) or self.source.must_unroll:
            return False
        shape = self.source.shape
        is_long = len(shape) == 1 and self._reader.state.at_most(fixed(2), shape[0])
        return is_long and len(self.target.shape) == 1 and not is_short(self.target.shape)

    def as_elements(self, unroll: bool = False) -> list[ast.stmt]:
        shape, reader, writer = self.target.shape, self._reader, self.writer
        clashes = list(filter(self._may_be_disturbed, views_in(self.source)))
        if self._reads_before_writing() and all(map(self._is_cheap_to_copy, clashes)):
            for view in clashes:
                view.operand.copy_first()
            clashes = []
        clash = next(iter(clashes), None)
        is_numeric = self.target.dtype.options != dtypes.ALL  # a record is read by reference
        if clash and is_short(shape) and is_numeric and self._reads_before_writing():
            return self._staged()
        direction = self._safe_direction(clashes)
        if clash and (direction is None or unroll or self.source.must_unroll or is_short(shape, 1)):
            need = needs.separation(reader.context, self.target.array.memory, clash.array.memory)
            raise Refusal(f"{shown(clash.operand.node)} may overlap the destination", need)
        if unroll or self.source.must_unroll or is_short(shape, 1):
            if not is_short(shape, MOST_UNROLLED):
                raise Refusal("it has too many elements to write out")
            is_broadcast = self.source.shape != self.target.shape
            draws = [] if is_broadcast else draws_in_order(self._reader, self.source)
            setup = self._setup(self._is_repeated, draws)
            return setup + [self._element(at, self._value(at)) for at in every_position(shape)]
        loops = Loops(writer, shape, views_in(self.source), self.target)
        setup = self._setup(lambda operand: is_worth_hoisting(operand, shape))
        if is_uniform(self.source) and not _is_atom(
            value := self._value([Position(None)] * len(shape))
        ):
            name = writer.names.fresh(
                *descriptions(value), *describe_role(value, self._statement, self._statement)
            )
            setup.append(build.assign(name, value))
            return setup + loops.around(lambda at: [self._element(at, build.name(name))])
        return setup + loops.around(
            lambda at: [self._element(at, self._value(at))], direction == -1
        )

    def _setup(
        self, is_worth_a_name: Callable[[Operand], bool], in_place: Collection[Operand] = ()
    ) -> list[ast.stmt]:
        state, written = self._reader.state, self.target.array

        def should_bind(operand: Operand) -> bool:
            if operand in in_place:
                return False
            disturbed = not all(
                are_disjoint(state, written, m, None) for m in operand.effects.reads
            )
            return operand.effects.is_observable or disturbed or is_worth_a_name(operand)

        return bind(self._reader.operands, self.writer.names, should_bind)

    def _is_repeated(self, operand: Operand) -> bool:
        return not operand.is_trivial and operand not in listed_operands(self.source)

    def _may_be_disturbed(self, view: ViewTerm) -> bool:
        state, target, facts = self._reader.state, self.target, self._reader.facts
        if are_disjoint(state, target.array, view.array.memory, view.shape):
            return False
        if (
            view.is_in_step
            and is_lockstep(state, target.array, view.array)
            and all(map(state.are_equal, target.shape, view.shape))
        ):
            return False
        # Compiled, `a += b` on two rows runs forwards with no copy, just as the loop will.
        is_plain_update = self.operator and view is self.source and len(target.shape) == 1
        return not (is_plain_update and runs_unchecked(facts))

    def _safe_direction(self, clashes: list[ViewTerm]) -> int | None:
        """In a shift such as `a[1:] = a[:-1]`, the way to go that reads each element in time."""
        state, target, leads = self._reader.state, self.target, []
        for view in clashes:
            ahead = lead(state, target.array, view.array)
            if ahead is None or not (view.is_in_step and self._reads_before_writing()):
                return None
            if not state.are_equal(target.shape[0], view.shape[0]):
                return None
            leads.append(ahead)
        safe = (way for way in (1, -1) if all(state.is_nonnegative(n * way) for n in leads))
        return next(safe, None)

    def _is_cheap_to_copy(self, view: ViewTerm) -> bool:
        """A row or a column that is broadcast over a block."""
        axes = sum(length != ONE for length in view.shape)
        return 0 < axes < sum(length != ONE for length in self.target.shape) and not is_short(
            self.target.shape
        )

    def _reads_before_writing(self) -> bool:
        """Whether the original is safe from overlap, by way of a temporary."""
        if self._reader.facts.may_be_parallel:
            return False
        return not (self.operator and self.source.is_view)

    def _staged(self) -> list[ast.stmt]:
        """Read every element, then write them."""
        setup = self._setup(self._is_repeated)
        positions = every_position(self.target.shape)
        if not self.operator:
            places = [
                variant(self.target.element(self._reader.writer, at), ctx=ast.Store())
                for at in positions
            ]
            values = build.index([self._value(at) for at in positions])
            return [*setup, variant(self._statement, targets=[build.index(places)], value=values)]
        held = self.writer.names.components("change", map(str, range(len(positions))))
        pairs = list(zip(held, positions, strict=True))
        reads = [build.assign(name, self._value(at)) for name, at in pairs]
        return [*setup, *reads, *(self._element(at, build.name(name)) for name, at in pairs)]

    def _value(self, at: Sequence[Position]) -> ast.expr:
        pin = bool(self.operator) and needs_numpy_type(self.source, [self.target.dtype])
        code = pinned(self.writer, self.source, at, pin)
        if self.operator and not self._may_overflow_in_python():
            return code
        return as_stored(self.writer, code, self.source, self.target)

    def _may_overflow_in_python(self) -> bool:
        """NumPy lets an update narrow integers of the same sign, and the cast wraps alike."""
        kinds = (dtypes.SIGNED, dtypes.UNSIGNED)
        is_alike = any(self.source.dtype.within(k) and self.target.dtype.within(k) for k in kinds)
        return is_alike and self.operator in ("+", "-", "*") and not self.source.is_python_number

    def _element(self, at: Sequence[Position], value: ast.expr) -> ast.stmt:
        reader, statement = self._reader, self._statement
        read = self.target.element(reader.writer, at)
        place = variant(read, ctx=ast.Store())
        if isinstance(statement, ast.Assign):
            return variant(statement, targets=[place], value=value)
        divides = self.operator == "/" and reader.division_may_raise(self.target, self.source)
        if divides or self.operator == "%":
            ufunc = reader.context.library("numpy.divide" if divides else "numpy.mod")
            return in_place_of(statement, build.assign(place, build.call(ufunc, read, value)))
        return variant(statement, target=place, value=value)


def as_stored(writer: Writer, code: ast.expr, source: Term, target: Term) -> ast.expr:
    """In plain Python an element raises on a value out of its range; a row converts it."""
    if (place := target.dtype.only) and place in dtypes.INTEGERS:
        if any(dtypes.unified(place, dtype) != place for dtype in source.dtype.options):
            return writer.cast(place, code)
    return code


def draws_in_order(reader: Reader, source: Term) -> list[Operand]:
    """The draws of one list, if each element makes its own, and nothing else has effects."""
    terms = list(source.walk())
    lists = [term for term in terms if isinstance(term, ListedTerm) and term.must_unroll]
    if len(lists) != 1:
        return []
    if any(getattr(term, "name", None) == "%" for term in terms):
        return []  # its code repeats one operand, and may skip the other
    parts = (part for whole in reader.operands for part in (whole, *(whole.parts or ())))
    draws = [part for part in parts if part.effects.is_observable]
    once = listed_operands(source)
    is_plain = all(o in once and _is_plain_draw(reader.facts, o.node) for o in draws)
    return draws if is_plain and not reader.facts.may_be_parallel else []


def _is_plain_draw(facts: KernelFacts, node: ast.expr) -> bool:
    """Compiled, such a draw cannot fail, and no store changes it."""
    if not isinstance(node, ast.Call) or node.keywords:
        return False
    effects, given = combined_effects(facts, node.args), list(map(facts.value, node.args))
    is_draw = one_draw(facts.library_function(node.func), given)
    return is_draw and not (effects.is_observable or effects.reads)


def _is_atom(code: ast.expr) -> bool:
    return isinstance(code, (ast.Name, ast.Constant, ast.Subscript))
