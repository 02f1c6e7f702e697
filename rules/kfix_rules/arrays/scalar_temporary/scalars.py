"""Replacing a short array variable by one scalar variable for each element."""

from __future__ import annotations

import ast
from collections.abc import Collection, Sequence

from kfix.context import Context
from kfix.facts.domain import dtypes
from kfix.facts.domain.values import Scalar, integer_of
from kfix.facts.functions import placeholders
from kfix.facts.functions.arithmetic import OPERATORS
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.structure.defuse import Web
from kfix.facts.uses.escape import is_only_borrowed, is_read_as_value
from kfix.facts.uses.plain_python import bare_numbers_differ
from kfix.lowering.exactness import keeps_dtype
from kfix.lowering.operands import Operand, bind
from kfix.lowering.space import every_position, is_short, is_uniform, listed_operands
from kfix.lowering.store import Store, draws_in_order
from kfix.lowering.temporaries import Definition
from kfix.lowering.terms import ListedTerm, Position, needs_numpy_type, pinned
from kfix.lowering.tuples import TupleTerm
from kfix.rule import Refusal
from kfix.syntax import build
from kfix.syntax.tree import (
    Edits,
    Node,
    blocks,
    clone,
    index_items,
    names_in,
    origin,
    same_code,
    substitute,
    variant,
    walk,
)
from kfix_rules.arrays.scalar_temporary.unpacking import final_unpacking


class Scalars:
    """All `definitions` must have one constant shape and one dtype."""

    def __init__(self, context: Context, web: Web, definitions: Sequence[Definition]) -> None:
        self._context, self._facts, self._web = context, context.facts, web
        self._definitions = {definition.statement: definition for definition in definitions}
        self._array, self._name = definitions[0].array, web.definitions[0].id
        self._writer = definitions[0].reader.writer
        self._pool = context.names()
        self.risk = next(filter(None, (d.reader.writer.risk for d in definitions)), None)
        self._is_changed = any(self._changes_array(read) for read in web.reads)
        self._is_one_value = not self._is_changed and all(
            d.term and is_uniform(d.term) for d in definitions
        )
        self._unpacking: ast.stmt | None = None
        if self._is_one_value:
            self.names = [self._name]
        elif is_short(self._array.shape) and (found := final_unpacking(self._facts, web)):
            self._unpacking, self.names = found
        elif is_short(self._array.shape):
            positions = every_position(self._array.shape)
            suffixes = ("".join(str(p.offset.offset) for p in at) for at in positions)
            self.names = self._pool.components(self._name, suffixes)
        else:
            raise Refusal(f"`{self._name}` has too many elements to keep in scalars")
        self._needs_numpy_type = bare_numbers_differ(self._facts, self._array.dtype)

    def edits(self) -> Edits:
        nodes = (*self._web.definitions, *self._web.reads)
        statements = dict.fromkeys(self._facts.statement_of(node) for node in nodes)
        return {statement: self._rewritten(statement) for statement in statements}

    def _rewritten(self, statement: ast.stmt) -> list[ast.stmt]:
        if not self._facts.is_reached(statement):
            raise Refusal(f"`{self._name}` is used in code that never runs")
        match statement:
            case self._unpacking:
                return []
            case ast.Assign() if statement in self._definitions:
                return self._defined(self._definitions[statement])
            case ast.AugAssign(target=ast.Name(id=self._name)):
                store = Store(self._context, statement, self._pool)
                assert store.operator
                if not keeps_dtype(store.operator, self._array.dtype, store.source.dtype):
                    raise Refusal(f"a scalar `{self._name}` would change its type in an update")
                elements = store.as_elements(unroll=True)
                self.risk = self.risk or store.writer.risk
                return [self._swapped(new) for new in elements]
            case ast.Assign(targets=[target]) | ast.AugAssign(target=target) if self._is_element(
                target
            ):
                return [self._element_stored(statement, target)]
            case ast.If(test=test) | ast.While(test=test):
                return [variant(statement, test=self._swapped(test))]
            case ast.For(target=target, iter=source):
                if self._name in names_in(target):
                    raise Refusal(f"`{self._name}` is used in the target of a loop")
                return [variant(statement, iter=self._swapped(source))]
        assert not blocks(statement)
        return [self._swapped(statement, stores=False)]

    def _defined(self, definition: Definition) -> list[ast.stmt]:
        statement, term, reader = definition.statement, definition.term, definition.reader
        if term is None:
            return self._first_values(statement)
        # In `v = v * 2.0` the right side may read an earlier `v`, which stays an array.
        reads_own = any(node in self._web.reads for node in walk(statement.value))
        swapped = self._swapped if reads_own else clone
        once = listed_operands(term)
        in_order = self._is_one_value or isinstance(term, ListedTerm)
        in_order |= bool(draws_in_order(reader, term))

        def should_bind(operand: Operand) -> bool:
            if self._is_one_value or operand in once:
                return operand.effects.is_observable and not in_order
            is_plain = operand.is_trivial or isinstance(operand.node, ast.Subscript)
            return operand.effects.is_observable or not is_plain

        if isinstance(term, TupleTerm) and not (self._needs_numpy_type and term.is_bare):
            targets = ast.Tuple(list(map(build.stored, self.names)), ast.Store())
            return [variant(statement, targets=[targets], value=swapped(term.operand.node))]
        setup = bind(reader.operands, self._pool, should_bind)
        rank = len(self._array.shape)
        positions = (
            [[Position(None)] * rank] if self._is_one_value else every_position(self._array.shape)
        )
        pin = self._needs_numpy_type and needs_numpy_type(term, None)
        values = [swapped(pinned(reader.writer, term, at, pin)) for at in positions]
        setup = [swapped(new) for new in setup]
        if any(names_in(value) & set(self.names[:n]) for n, value in enumerate(values)):
            targets = ast.Tuple(list(map(build.stored, self.names)), ast.Store())
            return [
                *setup,
                variant(statement, targets=[targets], value=ast.Tuple(values, ast.Load())),
            ]
        is_constant = is_uniform(term) and not any(o.effects.is_observable for o in reader.operands)
        dead = self._overwritten_after(statement) if is_constant else set()
        pairs = ((n, v) for n, v in zip(self.names, values, strict=True) if n not in dead)
        return setup + _assignments(statement, list(pairs))

    def _first_values(self, statement: ast.Assign) -> list[ast.stmt]:
        """For `np.empty`: a variable, unlike an element, must be set before any read compiles."""
        unset = [name for name in self.names if name not in self._overwritten_after(statement)]
        if unset and not self._array.dtype.only:
            raise Refusal(f"the dtype of `{self._name}` is not known")
        zero = Scalar(dtypes.INT64, constant=0)
        value = self._writer.converted(ast.Constant(0), zero, self._array.dtype) if unset else None
        return _assignments(statement, [(name, value) for name in unset if value])

    def _overwritten_after(self, definition: ast.stmt) -> set[str]:
        """The elements that the next statements set before anything can read them."""
        block, dead = self._facts.block_of(definition), set[str]()
        for statement in block[block.index(definition) + 1 :]:
            match statement:
                case ast.Assign(targets=[target], value=value) if self._name not in names_in(value):
                    if isinstance(target, ast.Subscript) and self._is_element(target):
                        dead.add(self._component(target))
                    elif self._name in names_in(target):
                        break
                case _:
                    break
        return dead

    def _element_stored(self, statement: ast.Assign | ast.AugAssign, target: ast.expr) -> ast.stmt:
        value, dtype = self._facts.value(statement.value), self._array.dtype
        if not isinstance(value, Scalar) or not (dtype.only or value.dtype.is_same(dtype)):
            raise Refusal(f"the type of what is stored in `{self._name}` is not known")
        assert isinstance(target, ast.Subscript)
        name, code = self._component(target), self._swapped(statement.value)
        if isinstance(statement, ast.Assign):
            code = self._writer.converted(code, value, dtype)
            is_bare = not value.from_numpy and (
                value.dtype.is_same(dtype) or not isinstance(code, ast.Call)
            )
            if dtype.only and is_bare and self._needs_numpy_type:
                code = self._writer.cast(dtype.only, code)
            return variant(statement, targets=[build.stored(name)], value=code)
        if not keeps_dtype(OPERATORS.get(type(statement.op), "+"), dtype, value.dtype):
            raise Refusal(f"a scalar `{self._name}` would change its type in an update")
        return variant(statement, target=build.stored(name), value=code)

    def _swapped(self, node: Node, stores: bool = True) -> Node:
        """`node` with the array's elements, and the array itself, replaced."""

        def replacement(part: ast.AST) -> ast.AST | None:
            if isinstance(part, ast.Subscript) and self._is_element(part):
                if isinstance(part.slice, ast.Slice) and self._is_read_as_value(part):
                    whole = placeholders.elements([build.number(len(self.names))], self.names)
                    return variant(part, value=whole)
                if not stores and not isinstance(part.ctx, ast.Load):
                    raise Refusal(f"`{self._name}` is written as one of several targets")
                return ast.Name(self._component(part), part.ctx)
            if (
                isinstance(part, ast.Name)
                and part.id == self._name
                and isinstance(part.ctx, ast.Load)
            ):
                return self._whole(part)
            return None

        return substitute(node, replacement)

    def _is_read_as_value(self, part: ast.Subscript) -> bool:
        is_vector = len(self._array.shape) == 1 and not self._is_one_value
        is_read = isinstance(part.ctx, ast.Load) and part in self._facts.parents
        return is_vector and is_read and is_read_as_value(self._facts, part)

    def _is_element(self, node: ast.expr) -> bool:
        return isinstance(node, ast.Subscript) and getattr(node.value, "id", None) == self._name

    def _component(self, node: ast.Subscript) -> str:
        items, shape = index_items(node), self._array.shape
        numbers = [self._constant_index(item) for item in items]
        if (
            len(items) == len(shape)
            and self._is_one_value
            and isinstance(self._facts.value(node), Scalar)
        ):
            if not self._facts.effects(node).is_observable:
                return self._name
        flat = 0
        for number, length in zip(numbers, shape, strict=False):
            if (
                len(items) != len(shape)
                or number is None
                or not -length.offset <= number < length.offset
            ):
                raise Refusal(f"`{self._name}` is indexed by something other than constants")
            flat = flat * length.offset + number % length.offset
        return self.names[flat % len(self.names)]

    def _constant_index(self, node: ast.expr) -> int | None:
        if isinstance(node, ast.Constant):
            return node.value if type(node.value) is int else None
        number = integer_of(self._facts.value(node))
        return number.constant if number and not self._facts.effects(node).is_observable else None

    def _whole(self, read: ast.Name) -> ast.expr:
        facts, shape = self._facts, self._array.shape
        scalars: list[ast.expr] = [build.name(name) for name in self.names]
        match facts.parents.get(read):
            case ast.Assign(targets=[ast.Tuple(elts=targets)]) if (
                len(shape) == 1 and len(targets) == shape[0].offset
            ):
                return ast.Tuple(scalars * (len(targets) // len(scalars)), ast.Load())
            case ast.Assign(targets=[ast.Name(id=copy)]) if (
                not self._is_changed and not self._is_ever_changed(copy)
            ):
                pass
            case ast.Return() if (
                len(shape) == 1 and self._is_made_in_loop() and not self._is_one_value
            ):
                return build.call(
                    self._context.library("numpy.array"), ast.List(scalars, ast.Load())
                )
            case _ if read not in facts.parents or not is_read_as_value(facts, read):
                raise Refusal(f"`{self._name}` is needed as an array")
        return placeholders.elements([build.number(length.offset) for length in shape], self.names)

    def _changes_array(self, name: ast.Name) -> bool:
        parent = self._facts.parents[name]
        if isinstance(parent, ast.Subscript) and parent.value is name:
            return not isinstance(parent.ctx, ast.Load)
        return isinstance(parent, ast.AugAssign) and parent.target is name

    def _is_ever_changed(self, name: str, through: Collection[str] = ()) -> bool:
        """Or may be, by way of a view, a callee or a further copy."""
        return not all(
            self._only_reads(use, {*through, name})
            for use in self._facts.flow.mentions[name]
            if isinstance(use.ctx, ast.Load) or self._changes_array(use)
        )

    def _only_reads(self, use: ast.expr, through: Collection[str]) -> bool:
        facts = self._facts
        match parent := facts.parents[use]:
            case ast.Subscript(value=base, ctx=ast.Load()) if base is use:
                is_element = isinstance(facts.value(parent), Scalar)
                return is_element or self._only_reads(parent, through)
            case ast.Assign(targets=[ast.Name(id=copy)]):
                return copy in through or not self._is_ever_changed(copy, through)
            case ast.Assign(targets=[ast.Tuple()]) | ast.Return():
                return True
        return is_read_as_value(facts, use) or (
            is_only_borrowed(facts, use) and not _may_write(facts, parent)
        )

    def _is_made_in_loop(self) -> bool:
        return any(map(self._facts.loops_around, self._definitions))


def _may_write(facts: KernelFacts, user: ast.AST) -> bool:
    if isinstance(user, ast.Call):
        return bool(facts.effects(user).writes)
    return getattr(user, "attr", None) not in ("shape", "size", "ndim", "dtype")


def _without_cast(code: ast.expr) -> ast.expr:
    match code:
        case ast.Call(func=ast.Attribute(attr=name) | ast.Name(id=name), args=[inner]):
            return inner if name in dtypes.ALL and origin(code) is None else code
    return code


def _assignments(statement: ast.Assign, pairs: list[tuple[str, ast.expr]]) -> list[ast.stmt]:
    """One for each, or `x0 = x1 = x2 = 0.0`."""
    values = [value for _, value in pairs]
    if (
        values
        and isinstance(_without_cast(values[0]), ast.Constant)
        and all(same_code(v, values[0]) for v in values)
    ):
        return [
            variant(statement, targets=[build.stored(name) for name, _ in pairs], value=values[0])
        ]
    return [variant(statement, targets=[build.stored(name)], value=value) for name, value in pairs]
