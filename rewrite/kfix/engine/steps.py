"""One change to a kernel, and the record of all that were made or declined."""

from __future__ import annotations

import ast
from collections.abc import Hashable, Mapping, Set
from dataclasses import dataclass, field

from kfix.facts.domain.argument_type import ArgumentType
from kfix.facts.domain.values import has_axes
from kfix.facts.functions.placeholders import is_placeholder
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.structure.pruning import preamble_length
from kfix.rule import Advice, Change, Refusal, Rule, StillAllocates
from kfix.syntax.tree import (
    apply_edits,
    clone,
    names_in,
    tag,
    tags,
    walk,
    walk_statements,
)


@dataclass(frozen=True)
class Step:
    """A change that was made. `place` is a statement of the file as it was read."""

    rule: Rule
    place: ast.stmt
    change: Change
    key: tuple[Hashable, ...]


@dataclass(frozen=True)
class Declined:
    rule: Rule
    place: ast.stmt
    refusal: Refusal
    is_hot: bool


@dataclass
class Outcome:
    function: ast.FunctionDef
    steps: list[Step] = field(default_factory=list)
    declined: list[Declined] = field(default_factory=list)
    banned: dict[Hashable, Refusal] = field(default_factory=dict)  # steps, and why
    parameter_types: Mapping[str, ArgumentType] = field(
        default_factory=dict
    )  # saves a later run a pass
    allocations: int = 0  # places in the finished kernel, and in its callees, that allocate
    waste: Mapping[Hashable, float] = field(default_factory=dict)  # see `Work.waste_shares`

    def wasted_at(self, *places: ast.stmt) -> float:
        """As a share of the kernel's work; all of it where there is no estimate."""
        return sum(self.waste.get(place, 0) for place in places) if self.waste else 1

    def to_show(
        self, changed: Set[ast.stmt], hinted: Set[ast.stmt] = frozenset()
    ) -> list[Declined]:
        """A refusal is of no interest at a place that was changed, or has a hint."""
        answered = changed | hinted
        others = [each for each in self.declined if not isinstance(each.refusal, StillAllocates)]
        shown = [d for d in others if d.place not in answered or isinstance(d.refusal, Advice)]
        explained = hinted | {each.place for each in shown}
        return shown + [d for d in self.declined if d not in others and d.place not in explained]


def apply_step(facts: KernelFacts, step: Step) -> None:
    function, change = facts.function, step.change
    views = _views_in_use(facts, change)
    for statement in walk_statements([*change.brought_in, *change.answers_for]):
        tag(statement, step.key)
    for node in (n for new in change.edits.values() for statement in new for n in walk(statement)):
        if is_placeholder(node) and not tags(node):
            tag(node, step.key)
    start = preamble_length(function.body)
    apply_edits(function.body, change.edits)
    function.body[start:start] = map(clone, change.preamble)
    if change.decorators is not None:
        function.decorator_list = list(change.decorators)
    if views:
        read = {
            n.id
            for n in walk(function)
            if isinstance(n, ast.Name) and not isinstance(n.ctx, ast.Store)
        }
        updated = names_in(
            *(s.target for s in walk_statements(function.body) if isinstance(s, ast.AugAssign))
        )
        apply_edits(
            function.body, {s: [] for s, name in views.items() if name not in read | updated}
        )


def _views_in_use(facts: KernelFacts, change: Change) -> dict[ast.stmt, str]:
    """`name = x[...]` for the names that the change reads; it may take their last use away."""
    names, found = names_in(*change.edits), dict[ast.stmt, str]()
    for statement in walk_statements(facts.function.body):
        match statement:
            case ast.Assign(targets=[ast.Name(id=name)], value=ast.Subscript() as view) if (
                name in names
            ):
                if (
                    has_axes(facts.value(view))
                    and not facts.effects(view).is_observable
                    and facts.flow.reads_of(statement.targets[0])
                ):
                    found[statement] = name
    return found
