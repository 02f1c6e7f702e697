"""Names for an argument, for a part of one, and for the integers that these have."""

from __future__ import annotations

import ast
from dataclasses import dataclass


@dataclass(frozen=True)
class Path:
    """A parameter, and then items or fields: `p`, `p[0]`, `p.pos`."""

    parameter: str
    steps: tuple[int | str, ...] = ()

    @staticmethod
    def parse(node: ast.expr) -> Path | None:
        """By its form alone: the caller knows which names are parameters, and what has fields."""
        step: int | str
        match node:
            case ast.Name(id=name):
                return Path(name)
            case ast.Attribute(value=base, attr=step):
                pass
            case ast.Subscript(value=base, slice=ast.Constant(value=int(step))) if (
                type(step) is int
            ):
                pass
            case _:
                return None
        whole = Path.parse(base)
        return whole and Path(whole.parameter, (*whole.steps, step))

    @staticmethod
    def named(text: str) -> Path:
        """From what `str` gives."""
        return Path.parse(ast.parse(text, mode="eval").body) or Path(text)

    @property
    def whole(self) -> Path | None:
        """What it is a part of."""
        return Path(self.parameter, self.steps[:-1]) if self.steps else None

    def is_part_of(self, other: Path) -> bool:
        return self.whole is not None and (self.whole == other or self.whole.is_part_of(other))

    def __str__(self) -> str:
        steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in self.steps)
        return self.parameter + "".join(steps)


@dataclass(frozen=True)
class Quantity:
    """The value of an integer, or with an `axis` the length of an array."""

    path: Path
    axis: int | None = None

    @property
    def is_length(self) -> bool:
        return self.axis is not None

    def __str__(self) -> str:
        return f"{self.path}.shape[{self.axis}]" if self.is_length else str(self.path)
