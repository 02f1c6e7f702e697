"""The fixed point for one kernel: apply one change, recompute the facts, and go again."""

from __future__ import annotations

import ast
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from kfix import limits
from kfix.context import Context
from kfix.discover.kernels import Kernel
from kfix.engine.kernel_hazards import KernelHazards, NewHazards
from kfix.facts.domain.state import Traits
from kfix.facts.domain.values import has_axes
from kfix.facts.functions.placeholders import is_placeholder
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.infer.program import Program
from kfix.facts.structure.pruning import preamble_length
from kfix.rule import Advice, Change, IllTyped, Refusal, Rule
from kfix.settings import Settings
from kfix.source.suppression import Suppressions
from kfix.syntax.tree import (
    LOOPS,
    anchor,
    apply_edits,
    blocks,
    clone,
    names_in,
    origin,
    tag,
    tags,
    variant,
    walk,
    walk_statements,
)

_MAX_STEPS = 5000
_WORK_OF_RULES = 8  # for each statement that they are offered
_UNPAID = "no allocation would go, since what uses the array stays"
# The settings for one statement, given the kernel's; None leaves the statement alone.
Focus = Callable[[ast.stmt, Settings], Settings | None]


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
    parameter_types: Mapping[str, Traits] = field(
        default_factory=dict
    )  # saves a later run one pass
    allocations: int = 0  # places in the finished kernel, and in its callees, that allocate


class Engine:
    def __init__(self, program: Program, rules: Sequence[Rule], settings: Settings) -> None:
        self.program, self._settings = program, settings
        self._suppressions = Suppressions(program.module.source, [rule.name for rule in rules])
        self._rules = [rule for rule in rules if settings.enables(rule.name)]

    def rules_for(self, kernel: Kernel) -> list[Rule]:
        usable = (rule for rule in self._rules if rule.target in (None, kernel.options.target))
        return [rule for rule in usable if not self._suppressions.covers(kernel.node, rule.name)]

    def run(
        self,
        kernel: Kernel,
        start: ast.FunctionDef,
        focus: Focus | None = None,
        parameter_types: Mapping[str, Traits] | None = None,
        until: ast.stmt | None = None,
    ) -> Outcome:
        """Try every enabling step; ban those that nothing paid for, and go back to the first.

        With `until`, stop as soon as that statement has been changed for good.
        """
        outcome = Outcome(clone(start))
        before: dict[Hashable, tuple[ast.FunctionDef, int]] = {}
        owed: dict[Hashable, int] = {}
        new_hazards: NewHazards | None = None  # of the step that is yet to be checked
        for _ in range(_MAX_STEPS):
            facts = KernelFacts(self.program, kernel, outcome.function, parameter_types)
            if not outcome.steps:
                parameter_types = outcome.parameter_types = facts.parameter_types
            elif new_hazards and (refusal := new_hazards.against(self._context(facts))):
                outcome.banned[outcome.steps[-1].key] = refusal
                outcome, before, owed = Outcome(clone(start), banned=outcome.banned), {}, {}
                continue
            elif (last := outcome.steps[-1]).change.brought_in:
                owed.setdefault(last.key, _cost_to_beat(facts, last))
            outcome.declined.clear()
            if step := next(self._steps(facts, focus, outcome.banned, outcome.declined), None):
                if _is_enabling(step.change):
                    before.setdefault(step.key, (clone(outcome.function), len(outcome.steps)))
                new_hazards = NewHazards(facts)
                _apply(facts, step)
                outcome.steps.append(step)
                if step.place is until and not before:
                    return outcome
            elif unpaid := _unpaid(facts, owed) or _reviving(outcome, owed):
                outcome.banned |= dict.fromkeys(unpaid, Refusal(_UNPAID))
                new_hazards = None
                outcome.function, count = min((before[key] for key in unpaid), key=lambda b: b[1])
                del outcome.steps[count:]
                kept = {step.key for step in outcome.steps}
                before = {key: earlier for key, earlier in before.items() if key in kept}
                owed = {key: cost for key, cost in owed.items() if key in kept}
            else:
                outcome.allocations = allocations_in(facts)
                return outcome
        raise AssertionError("the rules did not settle")

    def repeat(
        self, kernel: Kernel, start: ast.FunctionDef, model: Outcome, focus: Focus | None
    ) -> Outcome | None:
        """The same steps from another start, far quicker than a search; None if one fails."""
        outcome = Outcome(clone(start))
        facts = KernelFacts(self.program, kernel, outcome.function)
        parameter_types = facts.parameter_types
        for wanted in model.steps:
            offered = self._steps(
                facts, only_at({wanted.place}, focus), model.banned, [], [wanted.rule]
            )
            if (step := next((s for s in offered if s.key[:3] == wanted.key[:3]), None)) is None:
                return None
            new_hazards = NewHazards(facts)
            _apply(facts, step)
            outcome.steps.append(step)
            facts = KernelFacts(self.program, kernel, outcome.function, parameter_types)
            if new_hazards.against(self._context(facts)):
                return None
        outcome.allocations = allocations_in(facts)
        return None if any(map(is_placeholder, walk(outcome.function))) else outcome

    def _steps(
        self,
        facts: KernelFacts,
        focus: Focus | None,
        banned: Mapping[Hashable, Refusal],
        declined: list[Declined],
        rules: Sequence[Rule] = (),
    ) -> Iterator[Step]:
        contexts = list(self._contexts(facts, focus))
        limits.spend(_WORK_OF_RULES * len(contexts))
        hazards = KernelHazards(facts)
        for rule in rules or self.rules_for(facts.kernel):
            for statement, place, context in contexts:
                if rule.name in context.settings.ignore or self._suppressions.covers(
                    place, rule.name
                ):
                    continue
                for proposal in _proposals(rule, statement, context):
                    if isinstance(proposal, Change):
                        key = (rule.name, place, origin(statement), proposal.subject)
                        if self._is_suppressed(proposal, rule):
                            continue
                        if key in banned:
                            proposal = banned[key]
                        elif hazard := hazards.against(proposal, context):
                            proposal = hazard
                        elif rule.may_lose and not (
                            self._settings.is_measured or proposal.surely_pays
                        ):
                            proposal = Advice(f"`kfix tune` could {proposal.message}, if it pays")
                        else:
                            proposal = hazards.with_fusion_weighed(proposal, context)
                        if isinstance(proposal, Change):
                            yield Step(rule, place, proposal, key)
                            continue
                    is_hot = isinstance(statement, LOOPS) or facts.is_hot(statement)
                    declined.append(Declined(rule, place, proposal, is_hot))

    def _context(self, facts: KernelFacts) -> Context:
        return Context(facts, self._settings, self._suppressions.any_within)

    def _contexts(
        self, facts: KernelFacts, focus: Focus | None
    ) -> Iterator[tuple[ast.stmt, ast.stmt, Context]]:
        """Each statement that rules may look at, with its place in the file."""
        usual = self._context(facts)
        for statement in _inner_first(facts.function.body):
            settings = focus(statement, self._settings) if focus else self._settings
            if settings and facts.is_reached(statement) and (place := anchor(statement)):
                is_usual = settings is self._settings
                yield (
                    statement,
                    place,
                    usual if is_usual else Context(facts, settings, usual.has_suppressions),
                )

    def _is_suppressed(self, change: Change, rule: Rule) -> bool:
        places = filter(None, map(anchor, change.edits))
        return any(self._suppressions.covers(place, rule.name) for place in places)


def with_preamble(function: ast.FunctionDef, preamble: Sequence[ast.stmt]) -> ast.FunctionDef:
    body, start = function.body, preamble_length(function.body)
    return variant(function, body=[*body[:start], *preamble, *body[start:]])


def only_at(places: Collection[ast.stmt | None], focus: Focus | None = None) -> Focus:
    def narrowed(statement: ast.stmt, settings: Settings) -> Settings | None:
        if anchor(statement) not in places:
            return None
        return focus(statement, settings) if focus else settings

    return narrowed


def _is_enabling(change: Change) -> bool:
    nodes = (node for new in change.edits.values() for statement in new for node in walk(statement))
    return bool(change.brought_in) or any(is_placeholder(n) and not tags(n) for n in nodes)


def allocations_in(facts: KernelFacts) -> int:
    return sum(facts.effects(statement).allocations for statement in facts.function.body)


def _inner_first(block: Sequence[ast.stmt]) -> Iterator[ast.stmt]:
    """Inner loops come before outer ones, whose `range` tells them what a `while` would not."""
    for statement in block:
        for inner in blocks(statement):
            yield from _inner_first(inner)
        yield statement


def _proposals(rule: Rule, statement: ast.stmt, context: Context) -> Iterator[Change | Refusal]:
    try:
        yield from rule.propose(statement, context)
    except Refusal as refusal:
        yield refusal


def _apply(facts: KernelFacts, step: Step) -> None:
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


def _brought_in_cost(facts: KernelFacts, key: Hashable) -> int:
    """Allocations; under `parallel=True`, any array code, since it means something else there."""
    statements = (s for s in walk_statements(facts.function.body) if key in tags(s))
    nodes = (
        s if not blocks(s) else getattr(s, "test", None) or getattr(s, "iter", s)
        for s in statements
    )
    effects = [facts.effects(node) for node in nodes]
    return sum(e.array_steps if facts.may_be_parallel else e.allocations for e in effects)


def _cost_to_beat(facts: KernelFacts, step: Step) -> int:
    """Copying a loop is worth it only if all of its allocations go."""
    has_loop = any(isinstance(s, LOOPS) for s in walk_statements(step.change.brought_in))
    return 1 if has_loop or facts.may_be_parallel else _brought_in_cost(facts, step.key)


def _unpaid(facts: KernelFacts, owed: Mapping[Hashable, int]) -> set[Hashable]:
    """Left-over placeholders come first: what they stand for has not really gone."""
    unpaid = {key for node in walk(facts.function) if is_placeholder(node) for key in tags(node)}
    return unpaid or {key for key, before in owed.items() if _brought_in_cost(facts, key) >= before}


def _reviving(outcome: Outcome, owed: Mapping[Hashable, int]) -> set[Hashable]:
    """Numba drops unused code while it inlines a closure; with the closure gone, it would not."""
    has_fault = any(isinstance(declined.refusal, IllTyped) for declined in outcome.declined)
    return set(owed) if has_fault else set()
