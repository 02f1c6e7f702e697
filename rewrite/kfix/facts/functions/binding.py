"""Matching a call's arguments to a library function's parameters, for inference and lowering."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Generic, TypeVar

if TYPE_CHECKING:
    from kfix.facts.functions.row import Function

Argument = TypeVar("Argument")  # a value, or the expression that gives it


@dataclass(frozen=True)
class Parameters:
    """Written as in `a, axis=`, where `=` marks an optional one. An optional output is left out.

    `/` forbids keywords, `*` allows more positional arguments, and `**` any keyword but `out`.
    """

    names: tuple[str, ...]
    required: int
    takes_keywords: bool
    takes_more: bool
    takes_any_keyword: bool

    @staticmethod
    def parse(signature: str) -> Parameters:
        words = signature.split(", ")
        listed = [word for word in words if word not in ("/", "*", "**")]
        names = tuple(word.removesuffix("=") for word in listed)
        required = sum(not word.endswith("=") for word in listed)
        return Parameters(names, required, "/" not in words, "*" in words, "**" in words)

    def accept(self, count: int, keywords: Collection[str]) -> bool:
        if count > len(self.names) and not self.takes_more:
            return False
        if not keywords:
            return count >= self.required
        if self.takes_any_keyword:
            return "out" not in keywords
        left, missing = self.names[count:], self.names[count : self.required]
        return self.takes_keywords and set(missing) <= set(keywords) <= set(left)


@dataclass(slots=True)
class Call(Generic[Argument]):
    function: Function
    arguments: Sequence[Argument]  # the positional ones; a method's array is the first
    keywords: Mapping[str, Argument]
    is_method: bool = False

    @property
    def fits(self) -> bool:
        return self.function.parameters.accept(len(self.arguments), self.keywords)

    def get(self, name: str) -> Argument | None:
        position = self.function.parameters.names.index(name)
        is_positional = position < len(self.arguments)
        return self.arguments[position] if is_positional else self.keywords.get(name)

    def __getitem__(self, name: str) -> Argument:
        """An argument that the call is known to pass."""
        argument = self.get(name)
        assert argument is not None
        return argument

    @property
    def sole_argument(self) -> Argument | None:
        """The first, if no other is passed."""
        is_alone = len(self.arguments) + len(self.keywords) == 1
        return self.get(self.function.parameters.names[0]) if is_alone else None
