"""The weakest preconditions that unlock all that a kernel's observations can."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence

from kfix.context import Context
from kfix.discover.kernels import Kernel
from kfix.discover.options import Target
from kfix.engine.rewriter import why_unsupported
from kfix.engine.search import Engine, Focus, allocations_in, with_preamble
from kfix.engine.steps import Declined, Outcome
from kfix.facts.domain.affine import Affine
from kfix.facts.domain.machine import Wish
from kfix.facts.domain.values import Library
from kfix.facts.functions.generated import MEMORY_TESTS, Generated
from kfix.facts.infer.entry import entry_state
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.infer.program import Program
from kfix.facts.infer.ranges import at_worst_iteration
from kfix.measure.observations import KernelSeen, Quantity
from kfix.settings import Settings
from kfix.tune.additions import decorator_for
from kfix.tune.clauses import Clause, cpu_clauses, length_clause, pin_clauses, precondition
from kfix.tune.compact import compacted
from kfix.tune.cuda_clauses import cuda_clauses, cuda_precondition
from kfix.tune.pins import pinned_lengths
from kfix.tune.seen import quantity_in, supposing

_MOST_ROUNDS = 5


def can_take_preconditions(program: Program, kernel: Kernel) -> bool:
    """On CUDA only a kernel that is launched can end the work by returning."""
    options = kernel.options
    if why_unsupported(kernel):
        return False
    if options.target is not Target.CUDA:
        return options.decorator == "njit" and not kernel.runs_as_python
    is_launched = options.decorator == "cuda.jit" and not options.may_be_on("device")
    return is_launched and not program.callers(kernel)


def preamble_for(kernel: Kernel, clauses: Sequence[Clause]) -> list[ast.stmt]:
    write = cuda_precondition if kernel.options.target is Target.CUDA else precondition
    return [write(kernel.node.name, clauses)] if clauses else []


class Chooser:
    def __init__(
        self, engine: Engine, kernel: Kernel, seen: KernelSeen, focus: Focus | None
    ) -> None:
        self._engine, self._kernel, self._seen, self._focus = engine, kernel, seen, focus
        self._program = engine.program
        self._context = Context(self._facts([]), Settings(), lambda _: False)
        self._entry = entry_state(kernel, {})
        self._observed = supposing(seen, self._entry)
        self.unanswered: list[Declined] = []  # even with all that was seen

    def choose(self, pin: bool) -> list[Clause]:
        """Start from all that was seen, and drop what changes nothing."""
        context = self._context
        if not all(map(context.builtin, ("ValueError", "print", "isinstance", "float"))):
            return []
        held = cuda_clauses if self._kernel.options.target is Target.CUDA else cpu_clauses
        clauses = list(held(self._seen, lambda name: ast.unparse(context.library(f"numpy.{name}"))))
        if not all(map(self._can_call, MEMORY_TESTS)):
            clauses = [clause for clause in clauses if not clause.is_about_memory]
        clauses = self._with_lengths(clauses)
        if pin:
            implied = {clause.rejects for clause in clauses}
            pins = pin_clauses(pinned_lengths(self._kernel.node, self._seen))
            clauses += [clause for clause in pins if clause.rejects not in implied]
        for _ in range(_MOST_ROUNDS):
            best = self._engine.run(self._kernel, self._start(clauses), self._focus)
            wishes = [wish for declined in best.declined for wish in declined.refusal.wishes]
            if not (granted := self._new_clauses(wishes, clauses)):
                break
            clauses += granted
        changed = {step.place for step in best.steps}
        self.unanswered = [d for d in best.declined if d.place not in changed]

        def suffices(fewer: list[Clause]) -> bool:
            start = self._start(
                [c for c in clauses if c in fewer]
            )  # only the first is surely typed
            outcome = self._engine.repeat(self._kernel, start, best, self._focus)
            if outcome and outcome.allocations != best.allocations:
                # With fewer facts, allocations that no change touched go unseen; so count with all.
                informed = with_preamble(outcome.function, preamble_for(self._kernel, clauses))
                outcome.allocations = allocations_in(
                    KernelFacts(self._program, self._kernel, informed)
                )
            return outcome is not None and _quality(outcome) == _quality(best)

        # The narrowest go first, so that a weaker one is still there to stand in.
        kept = _shrunk(sorted(clauses, key=lambda clause: clause.kind)[::-1], [], suffices)
        return compacted([clause for clause in clauses if clause in kept], self._seen)

    def _can_call(self, function: Generated) -> bool:
        frame, name = self._context.facts.frame, function.name
        if name in frame.local_names:
            return False
        if not self._program.module.binds(name, frame.scope):
            if decorator_for(self._program, function) is None:
                return False
            self._program.supposed[name] = function.path
        return self._program.global_value(name, frame.scope, self._entry) == Library(function.path)

    def _with_lengths(self, clauses: list[Clause]) -> list[Clause]:
        """Only lengths that the code relates: two that were equal by chance are left free."""
        for _ in range(_MOST_ROUNDS):
            if not (new := self._new_clauses(self._facts(clauses).wishes, clauses)):
                break
            clauses = [*clauses, *new]
        return clauses

    def _new_clauses(self, wishes: Sequence[Wish], known: Sequence[Clause]) -> list[Clause]:
        found = filter(None, map(self._clause_for, wishes))
        return [clause for clause in dict.fromkeys(found) if clause not in known]

    def _clause_for(self, wish: Wish) -> Clause | None:
        gap = wish.state.simplified(wish.gap if wish.exact else at_worst_iteration(wish.gap))
        factors: dict[Quantity, int] = {}
        for symbol, factor in gap.terms:
            owner, axis = symbol.parts if symbol.kind == "extent" else (symbol, None)
            name = getattr(owner, "parameter", None)
            quantity = (name or "", axis if isinstance(axis, int) else None)
            if quantity not in self._seen.ranges:
                return None
            factors[quantity] = factor
        observed = sum(
            (quantity_in(self._entry, q) * f for q, f in factors.items()), Affine((), gap.offset)
        )
        holds = self._observed.is_nonnegative(observed) and (
            not wish.exact or self._observed.is_nonnegative(observed * -1)
        )
        is_chance = wish.exact and len(factors) == 1 and abs(gap.offset) == 1  # a broadcast axis
        return (
            length_clause(factors, gap.offset, wish.exact)
            if factors and holds and not is_chance
            else None
        )

    def _start(self, clauses: Sequence[Clause]) -> ast.FunctionDef:
        return with_preamble(
            self._program.current(self._kernel), preamble_for(self._kernel, clauses)
        )

    def _facts(self, clauses: Sequence[Clause]) -> KernelFacts:
        return KernelFacts(self._program, self._kernel, self._start(clauses))


def _quality(outcome: Outcome) -> tuple[int, int, list[str]]:
    """What the same steps may differ in: allocations, loops of unknown length, and their form."""
    ranges = (node.iter for node in ast.walk(outcome.function) if isinstance(node, ast.For))
    bounds = (getattr(iterations, "args", [iterations]) for iterations in ranges)
    open_ended = sum(not all(isinstance(b, ast.Constant) for b in each) for each in bounds)
    in_degrees = (s for s in outcome.steps if s.rule.may_lose or s.rule.target is not Target.CPU)
    forms = [step.change.message for step in in_degrees]
    return outcome.allocations, open_ended, forms


def _shrunk(
    doubtful: list[Clause], others: list[Clause], suffices: Callable[[list[Clause]], bool]
) -> list[Clause]:
    """Those of `doubtful` that are needed beside `others`; halving saves most of the runs."""
    if not doubtful or suffices(others):
        return []
    if len(doubtful) == 1:
        return doubtful
    first, second = doubtful[: len(doubtful) // 2], doubtful[len(doubtful) // 2 :]
    first = _shrunk(first, others + second, suffices)
    return first + _shrunk(second, others + first, suffices)
