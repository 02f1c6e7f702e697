"""The parts of an array statement that are evaluated once, before its elements."""

from __future__ import annotations

import ast
from collections.abc import Callable
from dataclasses import dataclass

from kfix.facts.domain.memory import Effects
from kfix.syntax import build
from kfix.syntax.names import NamePool, descriptions
from kfix.syntax.tree import walk


def shown(node: ast.expr, otherwise: str = "an operand") -> str:
    text = ast.unparse(node)
    is_made_up = any(getattr(part, "id", "").startswith("<") for part in walk(node))
    return otherwise if is_made_up or len(text) > 48 else f"`{text}`"


@dataclass(eq=False)
class Operand:
    """A scalar, an index or an array. It stays in the element code unless it is given a name."""

    node: ast.expr
    effects: Effects
    preferred: tuple[str, ...]
    must_bind: bool = False
    parts: list[Operand] | None = None  # the indices of an array that is indexed where it lies
    name: str | None = None
    axis: str = ""  # `x`, `y` or `z`, for one of several like items of a vector
    is_held: bool = False  # it may be a 0-d array, and is wanted as a float

    @property
    def value(self) -> ast.expr:
        """`float` takes no array in Numba, and `item` no number in Python."""
        return ast.BinOp(build.number(1.0), ast.Mult(), self.node) if self.is_held else self.node

    @property
    def code(self) -> ast.expr:
        return build.name(self.name) if self.name else self.value

    def copy_first(self) -> None:
        self.node = build.call(ast.Attribute(self.node, "copy", ast.Load()))
        self.must_bind = True

    @property
    def is_trivial(self) -> bool:
        """Cheap and plain enough to repeat."""
        return not (self.effects.reads or self.effects.costly or self.effects.is_observable) and (
            sum(isinstance(node, ast.BinOp) for node in walk(self.node)) <= 2
        )


def bind(
    operands: list[Operand], names: NamePool, should_bind: Callable[[Operand], bool]
) -> list[ast.stmt]:
    """Assignments for the operands that need a name, in the order of their evaluation."""
    setup: list[ast.stmt] = []
    named: dict[str, str] = {}
    evaluated = (
        part
        for whole in operands
        for part in ([whole] if whole.must_bind or whole.parts is None else whole.parts)
    )
    for operand in evaluated:
        if not operand.must_bind and not should_bind(operand):
            continue
        key = ast.dump(operand.node)
        if key in named and not operand.effects.ordered:
            operand.name = named[key]
            continue
        preferred = (*descriptions(operand.node), *operand.preferred)
        if operand.axis and preferred:  # the items of one vector share a stem
            preferred = tuple(f"{name}_{operand.axis}" for name in preferred)
        operand.name = named[key] = names.fresh(*preferred)
        setup.append(build.assign(operand.name, operand.value))
    return setup
