"""Rewriting all the kernels of one file."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from kfix import limits
from kfix.discover.kernels import Kernel
from kfix.discover.options import OTHER_PASSES, UNKNOWN, Target
from kfix.engine.hint_text import about_allocations, about_preconditions
from kfix.engine.hints import Hint, hints
from kfix.engine.search import Engine, Focus, with_preamble
from kfix.engine.steps import Outcome, Step
from kfix.engine.twin_text import TwinText
from kfix.facts.infer.calls import local_names
from kfix.facts.infer.program import Program
from kfix.results import KERNEL, FileResult, Finding, KernelSummary, Kind
from kfix.rule import Advice, Change, Rule
from kfix.settings import Settings
from kfix.source.text import Splice
from kfix.syntax.imports import import_splices
from kfix.syntax.tree import names_in

_MAX_ROUNDS = 8
TOO_DEEP = "its expressions are nested too deeply"


@dataclass(frozen=True)
class Directions:
    """For `tune`: what to put at the top of a kernel, and which statements to rewrite."""

    preamble: Sequence[ast.stmt] = ()
    focus: Focus | None = None


class Rewriter:
    def __init__(
        self,
        program: Program,
        rules: Sequence[Rule],
        settings: Settings,
        only: Mapping[Kernel, Directions] | None = None,
    ) -> None:
        self._program, self._source, self._kernels = program, program.module.source, program.kernels
        self._settings, self._only = settings, only
        self._allowance = limits.TUNED_WORK if settings.is_measured else limits.WORK
        self._engine = Engine(program, rules, settings)
        self._steps: dict[Kernel, list[Step]] = defaultdict(list)
        self._outcomes: dict[Kernel, Outcome] = {}
        self._left_alone: dict[Kernel, tuple[Kind, str]] = {}
        self.habits: set[str] = set()  # that the findings give advice on
        self.changes: list[tuple[Finding, Change]] = []  # behind the result's fixes

    def result(self) -> FileResult:
        for kernel in self._kernels.found:
            if self._settings.covers(kernel.name) and (reason := why_unsupported(kernel)):
                self._left_alone[kernel] = ("refusal", reason)
            elif self._program.is_superseded(kernel) and not self._settings.is_measured:
                self._left_alone[kernel] = ("refusal", "loops call its twin in its place")
        while (splices := self._rewrite()) is None:
            pass  # a kernel dropped out, and others may have counted on its rewrite
        source = self._source
        findings = sorted({f for kernel in self._kernels.found for f in self._findings(kernel)})
        findings += [
            self._finding(b.call, "refusal", KERNEL, "it is defined in another module", b.name)
            for b in self._kernels.borrowed
            if self._settings.covers(b.name)
        ]
        rewritten = source.spliced(splices) if splices else source.data
        return FileResult(
            source.path, source.data, rewritten, source.encoding, tuple(findings), self._summaries()
        )

    def _rewrite(self) -> list[Splice] | None:
        program = self._program
        for found in (program.rewritten, self._steps, self._outcomes):
            found.clear()
        pending = program.callees_first()
        for _ in range(_MAX_ROUNDS):
            changed = {kernel for kernel in pending if self._improve(kernel)}
            if not changed:
                break
            # What one round leaves is what a second run would read, so go on until that is final.
            pending = [k for k in program.callees_first() if changed & program.reached_from(k)]
        twins = TwinText(program)
        splices = [s for kernel in list(program.rewritten) if (s := self._print(kernel, twins))]
        if any(steps and kernel in self._left_alone for kernel, steps in self._steps.items()):
            return None
        used = {
            name
            for function in (*program.rewritten.values(), *twins.added.values())
            for name in names_in(function) - local_names(function)
        }
        wanted = [addition for name, addition in program.imports.items() if name in used]
        splices += twins.splices(self._settings.line_length) if twins.added else []
        return splices + (import_splices(self._source, wanted) if wanted else [])

    def _improve(self, kernel: Kernel) -> bool:
        if kernel in self._left_alone or not self._engine.rules_for(kernel):
            return False
        if self._only is not None and kernel not in self._only:
            return False
        if not self._settings.covers(kernel.name):
            return False
        directions = (self._only or {}).get(kernel, Directions())
        try:
            start = self._program.rewritten.get(kernel) or with_preamble(
                self._program.current(kernel), directions.preamble
            )
            earlier = self._outcomes.get(kernel)
            with limits.work_allowance(self._allowance):
                outcome = self._engine.run(
                    kernel, start, directions.focus, earlier.parameter_types if earlier else None
                )
                self._engine.tidy(kernel, outcome)
            self._outcomes[kernel] = outcome
        except Exception as error:
            self._give_up(kernel, error)
            return False
        if outcome.steps:
            self._program.rewritten[kernel] = outcome.function
            self._steps[kernel] += outcome.steps
        return bool(outcome.steps)

    def _print(self, kernel: Kernel, twins: TwinText) -> Splice | None:
        # LibCST takes a quarter of a second to import, so only files that change pay for it.
        from kfix.syntax.layout import UnprintableError
        from kfix.syntax.printer import print_kernel

        try:
            function, room = self._program.rewritten[kernel], self._settings.line_length
            splice = print_kernel(self._source, twins.named(function), room)
            for each in (splice, *twins.splices(room)):
                self._source.require_saveable(each)
        except (UnprintableError, UnicodeError) as error:
            self._left_alone[kernel] = ("refusal", str(error))
        except Exception as error:
            self._give_up(kernel, error)
        else:
            return splice
        return None

    def _give_up(self, kernel: Kernel, error: Exception) -> None:
        self._program.rewritten.pop(kernel, None)
        if isinstance(error, RecursionError):
            self._left_alone[kernel] = ("refusal", TOO_DEEP)
        elif isinstance(error, limits.OverworkError):
            reason = (
                f"it takes more than the limit of {self._allowance:,} steps of analysis; split it"
            )
            self._left_alone[kernel] = ("refusal", reason)
        else:
            fault = f"kfix failed on it ({type(error).__name__}: {error}); please report this"
            self._left_alone[kernel] = ("error", fault)

    def _findings(self, kernel: Kernel) -> list[Finding]:
        name, found = kernel.name, []
        if outcome := kernel not in self._left_alone and self._outcomes.get(kernel):
            try:
                offered = hints(self._engine, kernel, outcome) if self._only is None else []
            except RecursionError:
                offered = []
            for step in self._steps[kernel]:
                change = step.change
                found.append(
                    self._finding(
                        step.place,
                        "fix",
                        step.rule.name,
                        change.message + (f" (rounding: {change.risk})" if change.risk else ""),
                        name,
                        change.precondition,
                    )
                )
                self.changes.append((found[-1], change))
            found += self._declined(kernel, outcome, offered)
        if kernel in self._left_alone:
            kind, reason = self._left_alone[kernel]
            found.append(
                self._finding(kernel.node, kind, KERNEL, f"`{name}` is left alone: {reason}", name)
            )
        return found

    def _declined(self, kernel: Kernel, outcome: Outcome, offered: list[Hint]) -> Iterator[Finding]:
        """The hints and refusals."""
        changed, hinted = {s.place for s in self._steps[kernel]}, {h.place for h in offered}
        told = list(about_preconditions(offered, outcome))
        if self._only is None:
            advised = {d.place for d in outcome.declined if isinstance(d.refusal, Advice)} | hinted
            told += about_allocations(
                [d for d in outcome.declined if d.place not in advised], outcome
            )
        for hint in told:
            yield self._finding(
                hint.places[0], "hint", hint.rule.name, hint.message, kernel.name, hint.precondition
            )
        answered = {place for hint in told if hint.precondition for place in hint.places}
        for each in outcome.to_show(changed, answered):
            refusal = each.refusal
            habit = refusal.habit if isinstance(refusal, Advice) else None
            if habit not in self.habits:
                self.habits.update(filter(None, [habit]))
                kind: Kind = "hint" if isinstance(refusal, Advice) else "refusal"
                found = self._finding(each.place, kind, each.rule.name, refusal.reason, kernel.name)
                yield replace(found, habit=habit or "")

    def _finding(
        self,
        node: ast.stmt | ast.expr,
        kind: Kind,
        rule: str,
        message: str,
        kernel: str,
        precondition: str | None = None,
    ) -> Finding:
        column = self._source.column(node.lineno, node.col_offset) + 1
        return Finding(node.lineno, column, kind, rule, message, kernel, precondition or "")

    def _may_round(self, kernel: Kernel) -> bool:
        is_inexact = any(step.change.risk for step in self._steps.get(kernel, ()))
        return is_inexact or kernel.options.may_be_on("fastmath")

    def _summaries(self) -> tuple[KernelSummary, ...]:
        program, summaries = self._program, []
        for kernel in self._kernels.found:
            reached = program.reached_from(kernel)
            summaries.append(
                KernelSummary(
                    kernel.name,
                    kernel.first_line,
                    kernel.options.target.value,
                    changed=kernel in program.rewritten,
                    calls_changed=any(k in program.rewritten for k in reached - {kernel}),
                    may_round=any(map(self._may_round, reached)),
                    reaches=frozenset(k.name for k in reached - {kernel}),
                    selected=self._settings.covers(kernel.name),
                )
            )
        summaries += [
            KernelSummary(
                b.name,
                b.call.lineno,
                b.options.target.value,
                selected=self._settings.covers(b.name),
            )
            for b in self._kernels.borrowed
        ]
        return tuple(summaries)


def why_unsupported(kernel: Kernel) -> str | None:
    options = kernel.options
    if options.target is Target.UNKNOWN:
        return "it is not known whether it runs on the CPU or on CUDA"
    if options.target is Target.CPU:
        for flag in ("forceobj", "nopython", "locals"):
            if options.flag(flag) is UNKNOWN:
                return f"its `{flag}` option is not known"
    for flag in OTHER_PASSES:
        if flag in options.flags and options.may_be_on(flag):
            return f"with `{flag}`, Numba may compile it by other passes than kfix knows"
    return limits.why_too_large(kernel.node)
