"""The weakest preconditions that unlock all that a kernel's observations can."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from kfix.conditions import needs
from kfix.conditions.abbreviations import with_whole_shapes
from kfix.conditions.condition import AllOf, Condition
from kfix.conditions.guards import guard, in_test_order, spelling_in
from kfix.conditions.memory import MemoryCondition
from kfix.conditions.observed import Observed
from kfix.conditions.sizes import Bound, Pin, exactly
from kfix.conditions.types import IsInstance, IsInteger, IsSignedInteger, IsTuple, WholeCondition
from kfix.context import Context
from kfix.discover.kernels import Kernel
from kfix.discover.options import Target
from kfix.engine.rewriter import why_unsupported
from kfix.engine.search import Engine, Focus, allocations_in, with_preamble
from kfix.engine.steps import Declined, Outcome
from kfix.facts.domain.affine import fixed
from kfix.facts.domain.paths import Quantity
from kfix.facts.domain.values import Library
from kfix.facts.functions.generated import MEMORY_TESTS, Generated
from kfix.facts.infer.entry import entry_state
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.infer.program import Program
from kfix.rule import Advice
from kfix.settings import Settings
from kfix.tune.additions import decorator_for
from kfix.tune.held import can_take_isinstance, conditions_held, with_parts_in_use
from kfix.tune.shrinking import shrunk_towards

_MOST_ROUNDS = 5


@dataclass(frozen=True)
class _Cut:
    """What some changes to a kernel need, of all that held."""

    kernel: str
    held: list[Condition]
    changes: Counter[Hashable]
    needed: list[Condition]


Needed = dict[tuple[str, str], _Cut]  # by the kernel as rewritten with all that was seen


def can_take_preconditions(program: Program, kernel: Kernel) -> bool:
    """On CUDA only a kernel that is launched can end the work by returning."""
    options = kernel.options
    if why_unsupported(kernel):
        return False
    if program.class_of_self(kernel):  # only a plain method has calls that name it
        return not (kernel.node.decorator_list or kernel.node.name.startswith("__"))
    if options.target is not Target.CUDA:
        return options.decorator == "njit" and not kernel.runs_as_python
    is_launched = options.decorator == "cuda.jit" and not options.may_be_on("device")
    return is_launched and not program.callers(kernel)


class Chooser:
    def __init__(self, engine: Engine, kernel: Kernel, seen: Observed, focus: Focus | None) -> None:
        self._engine, self._kernel, self._focus = engine, kernel, focus
        self._program = engine.program
        self._context = Context(self._facts([]), Settings(), lambda _: False)
        self._seen = with_parts_in_use(seen, self._context.facts)
        self._entry = entry_state(kernel, {})
        self._held: list[Condition] = []
        self.unanswered: list[Declined] = []  # even with all that was seen

    def choose(
        self, pins: Mapping[Quantity, int], needed: Needed, is_rough: bool
    ) -> list[Condition]:
        """Start from all that was seen, and drop what changes nothing.

        The dropping is most of all analysis, so a candidate that will only be timed `is_rough`.
        """
        context = self._context
        if not all(map(context.builtin, ("ValueError", "print", "isinstance", "float", "tuple"))):
            return []
        conditions = conditions_held(self._seen, self._kernel.options.target is Target.CUDA)
        if not all(map(self._can_call, MEMORY_TESTS)):
            conditions = [c for c in conditions if not isinstance(c, MemoryCondition)]
        if not context.builtin("int"):
            conditions = [c for c in conditions if not isinstance(c, IsSignedInteger)]
        if not can_take_isinstance(self._seen, context.facts):
            conditions = [
                IsTuple(c.path, avoids_isinstance=True) if isinstance(c, IsTuple) else c
                for c in conditions
                if not isinstance(c, (IsInteger, IsInstance))
            ]
        conditions = self._with_lengths(conditions)
        pinned = [exactly(q, length) for q, length in pins.items() if q in self._seen.ranges]
        conditions += [Pin(b.left, b.right, is_exact=True) for b in pinned if b not in conditions]
        for _ in range(_MOST_ROUNDS):
            best = self._engine.run(self._kernel, self._start(conditions), self._focus)
            asked = filter(None, (declined.refusal.needs for declined in self._declined(best)))
            if not (granted := self._granted((b for c in asked for b in c.bounds()), conditions)):
                break
            conditions += granted
        self._held = conditions
        changed = {step.place for step in best.steps}
        shown = best.to_show(changed)
        self.unanswered = [
            d for d in shown if d.place not in changed or not isinstance(d.refusal, Advice)
        ]

        def suffices(fewer: list[Condition]) -> bool:
            start = self._start(
                [c for c in conditions if c in fewer]
            )  # only the first is surely typed
            outcome = self._engine.repeat(self._kernel, start, best, self._focus)
            if outcome and outcome.allocations != best.allocations:
                # With fewer facts, allocations that no change touched go unseen; so count with all.
                informed = with_preamble(outcome.function, self.preamble(conditions))
                outcome.allocations = allocations_in(
                    KernelFacts(self._program, self._kernel, informed)
                )
            return outcome is not None and self._quality(outcome) == self._quality(best)

        question = ast.dump(best.function), str(self._quality(best))
        if is_rough:
            cheap = [c for c in conditions if not isinstance(c, MemoryCondition)]
            fewer = (some for some in ([], cheap) if some != conditions)
            kept = next(filter(suffices, fewer), conditions).copy()
        else:
            if question not in needed:
                needed[question] = self._cut(best, suffices, needed.values())
            kept = needed[question].needed.copy()
        ranks = {path: known.rank for path, known in self._seen.types.items() if known.rank}
        wholes = {s.whole for c in kept for s in c.subjects}  # a test of a part rests on theirs
        kept += [
            c
            for c in conditions
            if isinstance(c, WholeCondition)
            and any(w == c.path or (w and w.is_part_of(c.path)) for w in wholes)
        ]
        return with_whole_shapes([c for c in conditions if c in kept], ranks)

    def _declined(self, outcome: Outcome) -> list[Declined]:
        """After a new decorator the other rules are not asked, so their needs would go unheard."""
        if any(step.rule.sets_options for step in outcome.steps):
            outcome = self._engine.run(self._kernel, outcome.function, self._focus)
        return outcome.declined

    def _cut(
        self, best: Outcome, suffices: Callable[[list[Condition]], bool], earlier: Iterable[_Cut]
    ) -> _Cut:
        name, top = self._kernel.name, self._kernel.node.lineno
        changes = Counter[Hashable](self._program.twins.code_behind(best.function))
        changes.update((s.rule.name, s.place.lineno - top, s.change.risk) for s in best.steps)
        changes.update(_quality(best)[2])
        # The narrowest go first, so that a weaker one is still there to stand in.
        held = in_test_order(self._held)[::-1]
        parts = (c for c in earlier if (c.kernel, c.held) == (name, held) and c.changes < changes)
        part = max(parts, key=lambda cut: len(cut.needed), default=None)
        needed = shrunk_towards(part.needed if part else [], held, suffices)
        return _Cut(name, held, changes, needed)

    def leaves_free(self, lengths: Mapping[Quantity, int]) -> bool:
        """Whether `choose` had fewer facts than it would with these lengths pinned."""
        if not (known := [(q, n) for q, n in lengths.items() if q in self._seen.ranges]):
            return False
        state = AllOf(tuple(in_test_order(self._held))).assumed(self._entry)
        gaps = (state.quantity(quantity) - fixed(length) for quantity, length in known)
        return not all(state.is_nonnegative(gap) and state.is_nonnegative(gap * -1) for gap in gaps)

    def _quality(self, outcome: Outcome) -> tuple[object, ...]:
        """With fewer facts a twin may come out longer, or two may be needed for one."""
        twins = self._program.twins
        return *_quality(outcome), twins.code_behind(outcome.function)

    def preamble(self, conditions: Sequence[Condition]) -> list[ast.stmt]:
        return [guard(self._kernel, conditions, spelling_in(self._context))] if conditions else []

    def _can_call(self, function: Generated) -> bool:
        frame, name = self._context.facts.frame, function.name
        if name in frame.local_names:
            return False
        if not self._program.module.binds(name, frame.scope):
            if decorator_for(self._program, function) is None:
                return False
            self._program.supposed[name] = function.path
        return self._program.global_value(name, frame.scope, self._entry) == Library(function.path)

    def _with_lengths(self, conditions: list[Condition]) -> list[Condition]:
        """Only lengths that the code relates: two that were equal by chance are left free."""
        for _ in range(_MOST_ROUNDS):
            expected = self._facts(conditions).expectations
            bounds = filter(None, (needs.bound(e.state, e.gap, e.exact) for e in expected))
            if not (new := self._granted(bounds, conditions)):
                break
            conditions = [*conditions, *new]
        return conditions

    def _granted(self, bounds: Iterable[Bound], known: Sequence[Condition]) -> list[Bound]:
        new = (bound for bound in dict.fromkeys(bounds) if bound not in known)
        return [bound for bound in new if bound.holds(self._seen) and not _is_chance(bound)]

    def _start(self, conditions: Sequence[Condition]) -> ast.FunctionDef:
        return with_preamble(self._program.current(self._kernel), self.preamble(conditions))

    def _facts(self, conditions: Sequence[Condition]) -> KernelFacts:
        return KernelFacts(self._program, self._kernel, self._start(conditions))


def _is_chance(bound: Bound) -> bool:
    """A length of one may be an axis that was broadcast."""
    return bound.is_exact and len(bound.quantities) == 1 and abs(bound.right.offset) == 1


def _quality(outcome: Outcome) -> tuple[int, int, list[str]]:
    """What the same steps may differ in: allocations, loops of unknown length, and their form."""
    ranges = (node.iter for node in ast.walk(outcome.function) if isinstance(node, ast.For))
    bounds = (getattr(iterations, "args", [iterations]) for iterations in ranges)
    open_ended = sum(not all(isinstance(b, ast.Constant) for b in each) for each in bounds)
    in_degrees = (s for s in outcome.steps if s.rule.may_lose or s.rule.target is not Target.CPU)
    forms = [step.change.message for step in in_degrees]
    return outcome.allocations, open_ended, forms
