"""A helper as it is cut into parts, each of which becomes a twin."""

from __future__ import annotations

import ast
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

from kfix.conditions.at_call import observed_in, without_values
from kfix.conditions.observed import Observed
from kfix.context import Context
from kfix.discover.kernels import Kernel
from kfix.facts.domain.state import State
from kfix.facts.domain.values import Callee
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.infer.twins import Twin
from kfix.syntax import build
from kfix.syntax.tree import clone, names_in, parameters, variant

_FLAGS = ("fastmath", "error_model")


@dataclass(frozen=True)
class Helper:
    context: Context  # of the kernel that calls it
    original: Kernel
    function: ast.FunctionDef
    known: Observed

    @cached_property
    def kernel(self) -> Kernel:
        kernel = self.context.facts.program.twin_kernel(self.original, is_hot=True)
        kernel.node = variant(kernel.node, args=self.function.args)
        return kernel

    @cached_property
    def facts(self) -> KernelFacts:
        program = self.context.facts.program
        return KernelFacts(program, self.kernel, self.function, supposing=self.known.assumed)

    @cached_property
    def own_context(self) -> Context:
        outer = self.context
        return Context(self.facts, outer.settings, outer.has_suppressions, outer.specialise)

    def with_body(self, body: Sequence[ast.stmt]) -> Helper:
        function = clone(variant(self.function, body=list(body)))
        return Helper(self.context, self.original, function, self.known)

    def part(
        self,
        body: Sequence[ast.stmt],
        given: Sequence[str],
        state: State,
        kept: Collection[str] = (),
    ) -> Helper:
        """Those of `given` that are used or `kept` become parameters, with values from `state`."""
        names = [name for name in given if name in names_in(*body).union(kept)]
        values = {name: state.get(name) for name in names}
        arguments = ast.arguments([], list(map(ast.arg, names)), None, [], [], None, [])
        function = clone(variant(self.function, args=arguments, body=list(body), returns=None))
        known = without_values(observed_in(state, values))
        return Helper(self.context, self.original, function, known)

    def as_twin(self, part: str) -> tuple[ast.expr, str | None]:
        """The name to call it by once the rules have rewritten it, and their risk."""
        context, program = self.context, self.context.facts.program
        if not context.settings.is_measured:  # it is only for a hint
            twin = Twin(self.kernel, self.function, frozenset(), (), 0, None, part)
            return build.name(program.add_twin(twin)), None
        done = context.specialise(self.kernel, self.function, self.known.assumed, context.settings)
        function = done.context.facts.function
        twin = Twin(self.kernel, function, frozenset(), (), done.allocations, done.risk, part)
        return build.name(program.add_twin(twin)), done.risk


def setup_call(
    helper: Helper, body: Sequence[ast.stmt], results: Sequence[str]
) -> tuple[ast.Call, str | None]:
    """If it only calls another kernel, the caller can do that itself."""
    facts = helper.facts
    match body:
        case [ast.Assign(targets=[target], value=ast.Call() as call)] if _is_mere_call(
            helper, call
        ):
            stored = target.elts if isinstance(target, ast.Tuple) and results[1:] else [target]
            if [getattr(name, "id", None) for name in stored] == results:
                return call, None
    end = ast.Return(build.index([build.name(name) for name in results]))
    first = helper.part([*body, end], parameters(facts.function), facts.entry)
    return twin_call(first, "setup")


def _is_mere_call(helper: Helper, call: ast.Call) -> bool:
    """Of a kernel, with parameters and literals, so that it means the same in the caller."""
    facts, caller = helper.facts, helper.context.facts
    own = parameters(facts.function)
    are_plain = (isinstance(a, ast.Constant) or getattr(a, "id", None) in own for a in call.args)
    return (
        isinstance(facts.value(call.func), Callee)
        and all(are_plain)
        and not call.keywords
        and names_in(call.func).isdisjoint(caller.frame.local_names | facts.frame.local_names)
        and caller.kernel.scope is helper.original.scope
        and shares_flags(caller, helper.original)
    )


def twin_call(helper: Helper, part: str) -> tuple[ast.Call, str | None]:
    twin, risk = helper.as_twin(part)
    return build.call(twin, *map(build.name, parameters(helper.function))), risk


def shares_flags(caller: KernelFacts, callee: Kernel) -> bool:
    inherited = caller.program.inherited
    return all(inherited(caller.kernel, flag) == inherited(callee, flag) for flag in _FLAGS)
