"""The fixed point for one kernel: apply one change, recompute the facts, and go again."""

from __future__ import annotations

import ast
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace

from kfix import limits
from kfix.context import Context, Specialised
from kfix.discover.kernels import Kernel
from kfix.discover.options import Target
from kfix.engine.copies import drop_relays, relays
from kfix.engine.costs import Costs
from kfix.engine.kernel_hazards import KernelHazards, NewHazards
from kfix.engine.merging import merge_loops, neighbours
from kfix.engine.payoff import Payoff
from kfix.engine.rollback import History
from kfix.engine.steps import Declined, Outcome, Step, apply_step
from kfix.engine.work import Work
from kfix.facts.domain.argument_type import ArgumentType
from kfix.facts.domain.state import State
from kfix.facts.functions.device_helpers import DEVICE_HELPERS
from kfix.facts.functions.placeholders import is_placeholder
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.infer.program import Program
from kfix.facts.loops.frequency import is_for_odd_shapes, runs_often
from kfix.facts.structure.pruning import preamble_length
from kfix.rule import Advice, Change, Refusal, Rule
from kfix.settings import Settings
from kfix.source.suppression import Suppressions
from kfix.syntax.tree import (
    LOOPS,
    anchor,
    blocks,
    clone,
    origin,
    variant,
    walk,
)

_MAX_STEPS = 5000
_WORK_OF_RULES = 8  # for each statement that they are offered
# The settings for one statement, given the kernel's; None leaves the statement alone.
Focus = Callable[[ast.stmt, Settings], Settings | None]


class Engine:
    def __init__(self, program: Program, rules: Sequence[Rule], settings: Settings) -> None:
        self.program, self._settings = program, settings
        self._suppressions = Suppressions(program.module.source, [rule.name for rule in rules])
        self._rules = [rule for rule in rules if settings.enables(rule.name)]

    def rules_for(self, kernel: Kernel) -> list[Rule]:
        if any(helper.matches(kernel.node) for helper in DEVICE_HELPERS):
            return []  # it is known by its code
        usable = (rule for rule in self._rules if rule.target in (None, kernel.options.target))
        return [rule for rule in usable if not self._suppressions.covers(kernel.node, rule.name)]

    def run(
        self,
        kernel: Kernel,
        start: ast.FunctionDef,
        focus: Focus | None = None,
        parameter_types: Mapping[str, ArgumentType] | None = None,
        until: ast.stmt | None = None,
        supposing: Callable[[State], State] | None = None,
    ) -> Outcome:
        """With `until`, stop as soon as that statement has been changed for good."""
        history = History(start)
        is_timed = self._settings.is_measured or kernel.options.target is Target.CUDA
        payoff = None if is_timed else Payoff()
        new_hazards: NewHazards | None = None  # of the step that is yet to be checked
        for _ in range(_MAX_STEPS):
            outcome = history.outcome
            facts = KernelFacts(self.program, kernel, outcome.function, parameter_types, supposing)
            if not outcome.steps:
                parameter_types = outcome.parameter_types = facts.parameter_types
            elif new_hazards and (refusal := new_hazards.against(self._context(facts))):
                history.ban_last_step(refusal)
                continue
            else:
                history.note_cost(facts)
            outcome.declined.clear()
            is_closed = any(step.rule.sets_options for step in outcome.steps)
            rules = [rule for rule in self.rules_for(kernel) if rule.sets_options and is_closed]
            offered = self._steps(facts, focus, outcome.banned, outcome.declined, rules, payoff)
            if step := next(offered, None):
                new_hazards = NewHazards(facts)
                history.take(facts, step)
                if step.place is until and history.is_final and not (payoff and payoff.waits):
                    return outcome
            elif history.take_back_unprofitable(facts):
                new_hazards = None
            elif payoff and payoff.declines_more(facts, outcome.steps, until is None):
                history.start_again()
                new_hazards = None
            else:
                outcome.allocations = allocations_in(facts)
                if payoff and not until and any(each.is_hot for each in outcome.declined):
                    outcome.waste = Work(facts).waste_shares()
                return outcome
        raise AssertionError("the rules did not settle")

    def tidy(
        self, kernel: Kernel, outcome: Outcome, supposing: Callable[[State], State] | None = None
    ) -> None:
        """It is no part of `run`, whose outcomes `tune` repeats and compares."""
        if not outcome.steps or any(step.rule.sets_options for step in outcome.steps):
            return

        def current() -> KernelFacts:
            types = outcome.parameter_types
            return KernelFacts(self.program, kernel, outcome.function, types, supposing)

        while any(relays(outcome.function, kernel.node)) and drop_relays(current()):
            pass
        while any(neighbours(outcome.function)) and merge_loops(self._context(current())):
            pass

    def specialise(
        self,
        kernel: Kernel,
        start: ast.FunctionDef,
        supposing: Callable[[State], State],
        settings: Settings,
    ) -> Specialised:
        """A twin is timed only as a whole, so it gets no other change that may lose."""
        doubtful = {rule.name for rule in self._rules if rule.may_lose and not rule.in_twins}
        if kernel.options.target is Target.CUDA:  # where the rules for both targets always pay
            doubtful = {rule.name for rule in self._rules if rule.target} & doubtful
        settings = replace(settings, ignore=settings.ignore | doubtful)
        outcome = self.run(kernel, start, lambda *_: settings, supposing=supposing)
        self.tidy(kernel, outcome, supposing)
        facts = KernelFacts(self.program, kernel, outcome.function, supposing=supposing)
        risk = next(filter(None, (step.change.risk for step in outcome.steps)), None)
        return Specialised(self._context(facts), outcome.allocations, risk)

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
            apply_step(facts, step)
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
        payoff: Payoff | None = None,
    ) -> Iterator[Step]:
        contexts = list(self._contexts(facts, focus))
        limits.spend(_WORK_OF_RULES * len(contexts))
        hazards, costs = KernelHazards(facts), Costs(facts)
        refused: list[tuple[Rule, ast.stmt, ast.stmt, Refusal]] = []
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
                        if payoff and (unpaid := payoff.against(costs, statement, proposal)):
                            proposal = unpaid
                        elif key in banned:
                            proposal = banned[key]
                        elif hazard := hazards.against(proposal, context):
                            proposal = hazard
                        elif rule.may_lose and not (
                            self._settings.is_measured or proposal.surely_pays
                        ):
                            proposal = _untimed(rule, proposal, costs, statement)
                        else:
                            proposal = hazards.with_fusion_weighed(proposal, context)
                        if isinstance(proposal, Change):
                            if payoff:
                                payoff.note(costs, statement, proposal)
                            yield Step(rule, place, proposal, key)
                            continue
                    refused.append((rule, statement, place, proposal))
        for rule, statement, place, refusal in refused:  # they matter only if no step is taken
            is_hot = isinstance(statement, LOOPS) or (
                runs_often(facts, statement) if payoff else facts.is_hot(statement)
            )
            is_hot = is_hot and not (payoff and costs.is_dwarfed(statement))
            declined.append(Declined(rule, place, refusal, is_hot))

    def _context(self, facts: KernelFacts, settings: Settings | None = None) -> Context:
        settings = settings or self._settings
        return Context(facts, settings, self._suppressions.any_within, self.specialise)

    def _contexts(
        self, facts: KernelFacts, focus: Focus | None
    ) -> Iterator[tuple[ast.stmt, ast.stmt, Context]]:
        """Each statement that rules may look at, with its place in the file."""
        usual = self._context(facts)
        for statement in _inner_first(facts.function.body):
            settings = focus(statement, self._settings) if focus else self._settings
            if is_for_odd_shapes(facts, statement):
                continue  # shape-branch keeps it for calls that need not be fast
            if settings and facts.is_reached(statement) and (place := anchor(statement)):
                is_usual = settings is self._settings
                yield statement, place, usual if is_usual else self._context(facts, settings)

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


def allocations_in(facts: KernelFacts) -> int:
    return sum(facts.effects(statement).allocations for statement in facts.function.body)


def _inner_first(block: Sequence[ast.stmt]) -> Iterator[ast.stmt]:
    """Inner loops come before outer ones, whose `range` tells them what a `while` would not."""
    for statement in block:
        for inner in blocks(statement):
            yield from _inner_first(inner)
        yield statement


def _untimed(rule: Rule, change: Change, costs: Costs, statement: ast.stmt) -> Refusal:
    """A hint, unless it is likely to send its reader to `tune` for nothing."""
    reason = f"`kfix tune` could {change.message}, if it pays"
    is_local = isinstance(statement, LOOPS) or costs.is_optional(statement, change)
    is_minor = is_local and (costs.is_dwarfed(statement) or costs.is_minor(change))
    if rule.seldom_pays or (is_minor and not rule.is_habit):
        return Refusal(reason)
    return Advice(reason, rule.name if rule.is_habit else None)


def _proposals(rule: Rule, statement: ast.stmt, context: Context) -> Iterator[Change | Refusal]:
    try:
        yield from rule.propose(statement, context)
    except Refusal as refusal:
        yield refusal
