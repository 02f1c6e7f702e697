"""What a rule is."""

from __future__ import annotations

import ast
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from kfix.discover.options import Target
from kfix.syntax.tree import Edits

if TYPE_CHECKING:
    from kfix.conditions.condition import Condition
    from kfix.context import Context


@dataclass(frozen=True)
class Parameter:
    """A number that a change was made with, such as a block size. `tune` tries the `others`."""

    name: str
    value: int
    others: tuple[int, ...]


@dataclass(frozen=True)
class Change:
    """A rewrite. One that only opens the way for others is kept only if they follow.

    That is so for a change that leaves placeholders, which must all be gone in the end, and for
    one with `brought_in` statements, which must come to allocate less. One that `prepares` only
    respells its statements, and another must then change one of them, or a loop around one.
    """

    message: str
    edits: Edits
    preamble: Sequence[ast.stmt] = ()  # goes at the top, after the docstring and preconditions
    brought_in: Sequence[ast.stmt] = ()
    answers_for: Sequence[ast.stmt] = ()  # other statements whose allocations count with those
    must_beat_original: bool = False  # and not just what the change itself leaves
    if_idle: str | None = None  # the refusal, if nothing follows and it saves no allocation
    prepares: bool = False
    decorators: Sequence[ast.expr] | None = None  # in place of the kernel's
    subject: Hashable = None  # tells apart several changes to one statement
    precondition: str | None = None  # what callers must now keep to
    surely_pays: bool = False  # though its rule may lose elsewhere
    moves_loads: bool = False  # the compiler may then take loads out of a loop
    has_other_places: bool = False  # without it, a loop further out may get the like
    adds_threads: bool = False
    parameter: Parameter | None = None
    risk: str | None = None  # set if it is not exact: how the result may move


class Refusal(Exception):
    """Why a statement stays as it is. `needs` is a precondition that would remove the reason.

    If it `needs_more` than can be written, no hint is given, but `tune` still tries that part.
    """

    def __init__(
        self, reason: str, needs: Condition | None = None, needs_more: bool = False
    ) -> None:
        super().__init__(reason)
        self.reason, self.needs, self.needs_more = reason, needs, needs_more


class IllTyped(Refusal):
    """The statement would not compile, so it is there only if Numba drops it."""


class StillAllocates(Refusal):
    """It is shown wherever no other refusal explains an allocation in a hot loop.

    An allocation `on_every_turn` becomes a hint, unless its statement has another.
    """

    def __init__(
        self, what: str, why: str | None, on_every_turn: bool, needs: Condition | None = None
    ) -> None:
        because = why or "what uses it needs an array of its own"
        super().__init__(f"{what} allocates each time: {because}", needs)
        self.what, self.why, self.on_every_turn = what, why, on_every_turn


class Advice(Refusal):
    """A refusal that is shown as a hint, in its own words: the user can act on it.

    Of the advice on one `habit`, which runs through a whole project, a run shows only the first.
    """

    def __init__(self, reason: str, habit: str | None = None) -> None:
        super().__init__(reason)
        self.habit = habit


@dataclass(frozen=True)
class Rule:
    """`propose` yields nothing for a statement that is not its kind, and may raise a Refusal.

    `before` and `after` are a whole module's kernels; a test rewrites one and expects the other.
    A rule with no `after` only gives advice.
    """

    name: str
    target: Target | None  # None for both
    propose: Callable[[ast.stmt, Context], Iterator[Change | Refusal]]
    summary: str
    why: str
    safety: str
    before: str
    after: str
    may_lose: bool = False  # on some inputs, so it is a hint unless it will be measured
    seldom_pays: bool = False  # so that only `--explain` says that `tune` would try it
    sets_options: bool = False  # it edits the decorator, so that no other kind may follow it
    waits_for_threads: bool = False  # it would take away the loop that they could share
    is_habit: bool = False  # its hint would fit most kernels of a project, so a run gives it once
    in_twins: bool = False  # it applies there though it may lose
