"""The summaries made so far: when one may be used again, and what it costs.

No answer and no cost depends on what is in the cache. A summary is a function of the callee's code,
its entry, and which of the kernels below it were already running. Its steps are charged once to
each allowance that uses it, whether it is made then or was made before.
"""

from __future__ import annotations

import ast
import inspect
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping
from contextvars import copy_context
from dataclasses import dataclass, field

from kfix import limits
from kfix.discover.kernels import Kernel
from kfix.facts.infer.summary import Entry, Summary
from kfix.syntax.tree import names_in

_WORK_OF_SUMMARY = 50
_MOST_FRAMES = 150  # Python allows 1,000, and the most deeply nested body takes about 600
Costs = dict[Hashable, int]
Summarise = Callable[["Request"], Summary | None]


@dataclass
class Budget:
    """What the calls in one analysis of a kernel have needed so far."""

    costs: Costs = field(default_factory=dict)
    too_costly: set[Kernel] = field(default_factory=set)  # not tried again with other arguments


@dataclass
class Request:
    """The making of one summary, and what it has come to depend on."""

    running: frozenset[Kernel]  # a call of one of these is recursive, and is not followed
    allowance: limits.Allowance
    called: set[Kernel]  # at any depth, followed or not
    costs: Costs = field(default_factory=dict)  # of each summary below, without those below that
    spent_below: int = 0


@dataclass(frozen=True)
class _Answer:
    summary: Summary | None
    called: frozenset[Kernel]
    recursive: frozenset[Kernel]  # those of `called` that were running
    costs: Costs
    is_too_costly: bool = False


@dataclass(eq=False)
class _Question:
    """A callee with an entry. It outlives its answers, since it is what an allowance pays for."""

    answers: list[_Answer] = field(default_factory=list)

    def answer(self, running: frozenset[Kernel]) -> _Answer | None:
        return next((a for a in self.answers if a.called & running == a.recursive), None)


class SummaryCache:
    def __init__(self) -> None:
        self._questions: dict[tuple[Kernel, Entry], _Question] = defaultdict(_Question)
        self._code: dict[Kernel, tuple[ast.FunctionDef, set[str]]] = {}
        self._added_names: Mapping[str, str] = {}

    def drop_outdated(
        self, current: Callable[[Kernel], ast.FunctionDef], added_names: Mapping[str, str]
    ) -> None:
        """`added_names` are the globals that kfix may bring, with their meanings."""
        changed = {name for name, _ in added_names.items() ^ self._added_names.items()}
        self._added_names = added_names
        outdated = {
            kernel
            for kernel, (function, names) in self._code.items()
            if current(kernel) is not function or not names.isdisjoint(changed)
        }
        for kernel in outdated:
            del self._code[kernel]
        for question in self._questions.values() if outdated else ():
            question.answers = [a for a in question.answers if outdated.isdisjoint(a.called)]

    def depend_on(self, kernel: Kernel, function: ast.FunctionDef, within: Request | None) -> None:
        if kernel not in self._code:
            self._code[kernel] = function, names_in(function)
        if within:
            within.called.add(kernel)

    def for_kernel(
        self, callee: Kernel, entry: Entry, summarise: Summarise, budget: Budget
    ) -> Summary | None:
        """For a call in the kernel under analysis. One that is too costly has no summary."""
        if callee in budget.too_costly or sum(budget.costs.values()) >= limits.CALLS_WORK:
            return None
        question = self._questions[callee, entry]
        if (answer := question.answer(frozenset())) is None:
            with limits.work_allowance(limits.CALL_WORK) as allowance:
                request = Request(frozenset({callee}), allowance, {callee})
                try:
                    answer = _made(question, request, frozenset(), summarise)
                except limits.OverworkError:
                    costs: Costs = {question: limits.CALL_WORK}
                    answer = _Answer(None, frozenset(request.called), frozenset(), costs, True)
                    question.answers.append(answer)
        limits.spend_once(answer.costs)
        budget.costs |= answer.costs
        if answer.is_too_costly:
            budget.too_costly.add(callee)
        return answer.summary

    def for_callee(
        self, callee: Kernel, entry: Entry, summarise: Summarise, outer: Request
    ) -> Summary | None:
        """For a call in a body that is being summarised. One that is too costly ends that too."""
        question, left = self._questions[callee, entry], outer.allowance.left
        if (answer := question.answer(outer.running)) is None:
            request = Request(outer.running | {callee}, outer.allowance, {callee})
            try:
                answer = _made(question, request, outer.running, summarise)
            finally:
                outer.called |= request.called
        outer.called |= answer.called
        if answer.is_too_costly:
            raise limits.OverworkError
        limits.spend_once(answer.costs)
        outer.costs |= answer.costs
        outer.spent_below += left - outer.allowance.left
        return answer.summary


def _made(
    question: _Question, request: Request, running: frozenset[Kernel], summarise: Summarise
) -> _Answer:
    allowance, left = request.allowance, request.allowance.left
    limits.spend(_WORK_OF_SUMMARY)
    if _is_stack_deep():  # a new thread has an empty one, so a chain of calls may be of any length
        from concurrent.futures import ThreadPoolExecutor  # seldom needed, and slow to import

        with ThreadPoolExecutor(1) as thread:
            summary = thread.submit(copy_context().run, summarise, request).result()
    else:
        summary = summarise(request)
    recursive = running & request.called
    own = {(question, recursive): left - allowance.left - request.spent_below}
    allowance.paid.update(own)
    answer = _Answer(summary, frozenset(request.called), recursive, request.costs | own)
    question.answers.append(answer)
    return answer


def _is_stack_deep() -> bool:
    frame = inspect.currentframe()
    for _ in range(_MOST_FRAMES):
        frame = frame and frame.f_back
    return frame is not None
