"""Which doubtful fusions a change of some statements may tip."""

from __future__ import annotations

import ast
from collections.abc import Collection
from functools import cached_property

from kfix.discover.kernels import Kernel
from kfix.facts.contraction.ledger import Meeting
from kfix.facts.contraction.statements import ProductTracer
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.infer.twins import is_twin


class Contraction:
    def __init__(self, facts: KernelFacts) -> None:
        self._facts = facts
        self._known = {facts.kernel: facts}

    def at_stake(self, statements: Collection[ast.stmt], moves_loads: bool) -> Meeting | None:
        """The first that a change of these statements may tip."""
        found = []
        for tracer, meetings in self._traces:
            times = {time for s in statements for time in tracer.times.get(s, ())}
            found += [
                meeting
                for meeting in meetings
                if (moves_loads or not meeting.needs_moved_loads)
                and any(meeting.start <= time <= meeting.end for time in times)
            ]
        return min(found, key=_source_order, default=None)

    @cached_property
    def _traces(self) -> list[tuple[ProductTracer, list[Meeting]]]:
        """A device function is inlined, so it is traced from each kernel that reaches it."""
        program, traces = self._facts.program, []
        reached = [self._facts.kernel]
        for kernel in reached:
            contexts = program.contexts(kernel)
            callers = [site.caller for site in contexts.calls if site.caller]
            reached += dict.fromkeys(caller for caller in callers if caller not in reached)
            is_device = kernel.options.may_be_on("device")
            has_unseen = (is_device or bool(callers)) and (contexts.is_first_class or not callers)
            if has_unseen or not is_device:
                traces.append(self._trace(kernel, has_unseen))
        statement = self._facts.function.body[0]
        # A twin was rewritten before anything called it, and a second run must judge it alike.
        if is_twin(self._facts.kernel) or not any(statement in t.times for t, _ in traces):
            traces.append(self._trace(self._facts.kernel, has_unseen_callers=True))
        return traces

    def _trace(
        self, kernel: Kernel, has_unseen_callers: bool
    ) -> tuple[ProductTracer, list[Meeting]]:
        tracer = ProductTracer(self._facts_of(kernel), self._facts_of)
        return tracer, tracer.run(has_unseen_callers)

    def _facts_of(self, kernel: Kernel) -> KernelFacts:
        if kernel not in self._known:
            program = self._facts.program
            self._known[kernel] = KernelFacts(program, kernel, program.current(kernel))
        return self._known[kernel]


def _source_order(meeting: Meeting) -> tuple[int, int, str]:
    """Sets of products have no order of their own, and the same source must give the same hint."""
    node = meeting.product
    return getattr(node, "lineno", 0), getattr(node, "col_offset", 0), meeting.doubt.name
