from __future__ import annotations

import ast
from collections.abc import Collection, Iterator
from dataclasses import replace

from kfix.conditions.at_call import passed_by
from kfix.conditions.observed import NOTHING_OBSERVED, Observed
from kfix.context import Context, Specialised
from kfix.discover.kernels import Kernel
from kfix.discover.options import Target
from kfix.facts.device.launch_inputs import given_no_product
from kfix.facts.device.trip_counts import widenable_arguments
from kfix.facts.domain.argument_type import ArgumentType
from kfix.facts.domain.paths import Path
from kfix.facts.domain.values import Callee
from kfix.facts.infer.twins import Results, Twin, is_twin
from kfix.facts.uses.single_precision import narrowing
from kfix.rule import Advice, Change, Refusal, Rule
from kfix.syntax import build
from kfix.syntax.tree import clone, origin, own_nodes, same_code, variant, with_part
from kfix.transforms.device_twins import obstacle_to_twin
from kfix.transforms.sites import cast


def propose(statement: ast.stmt, context: Context) -> Iterator[Change | Refusal]:
    facts, program = context.facts, context.facts.program
    for call in own_nodes(statement):
        if not (isinstance(call, ast.Call) and isinstance(call.func, ast.Name)):
            continue
        value = facts.value(call.func)
        if not isinstance(value, Callee) or is_twin(value.kernel) or not program.owns(value.kernel):
            continue
        widened = widenable_arguments(facts, call, value.kernel)
        known, name = _known(context, call, value.kernel, widened), call.func.id
        if not any(kind.dtype for kind in known.types.values()):
            continue
        if reason := obstacle_to_twin(context, value.kernel):
            yield Refusal(f"`{name}` gets no twin: {reason}")
        elif stand_in := _twin_for(context, value.kernel, known, call):
            message = f"call a private twin of `{name}`, rewritten for these types"
            if not context.settings.is_measured:
                raise Advice(f"`kfix tune` could {message}, if it pays", "cuda-twin-call")
            wide = widened.values()
            arguments = [cast(context, "int64", a) if a in wide else a for a in call.args]
            new_call = variant(call, func=build.name(stand_in), args=arguments)
            new = with_part(statement, call, new_call)
            risk = program.twins.by_name[stand_in].risk
            yield Change(message, {statement: [new]}, subject=origin(call), risk=risk)


def _known(context: Context, call: ast.Call, callee: Kernel, widened: Collection[str]) -> Observed:
    """Of values only their sign, so that calls which differ in no more share a twin."""
    seen = passed_by(context.facts, call, callee)
    signs = {quantity: (0, 2**63) for quantity, (low, _) in seen.ranges.items() if low >= 0}
    wide = {Path.named(name): ArgumentType.of(0, frozenset({"int64"})) for name in widened}
    return replace(seen, types={**seen.types, **wide}, ranges=signs, differences={})


def _single_results(context: Context, call: ast.Call) -> Results:
    """Those that reach nothing but float32, and so may be float32 themselves."""
    may_round = "rounding" in context.settings.allow
    analysis = narrowing(context.facts, context.settings.is_measured, False)
    return analysis.single_results(call) if analysis and may_round else frozenset()


def _twin_for(context: Context, callee: Kernel, known: Observed, call: ast.Call) -> str | None:
    """None if the facts unlock nothing. The engine asks after every step, so answers are kept."""
    program, settings = context.facts.program, context.settings
    function, twins = program.current(callee), program.twins
    single, plain = _single_results(context, call), given_no_product(context.facts, call, callee)
    key = function, known.key, single, plain, settings.allow, settings.ignore, settings.index_bits

    def rewritten(supposed: Observed, results: Results) -> Specialised:
        kernel = program.twin_kernel(callee, is_hot=True)
        twins.single_results[kernel], twins.given_no_product[kernel] = results, plain
        return context.specialise(kernel, clone(function), supposed.assumed, settings)

    if key not in twins.attempts:
        done, twins.attempts[key] = rewritten(known, single), Refusal("it would be the same")
        facts, general = done.context.facts, rewritten(NOTHING_OBSERVED, frozenset()).context.facts
        if not same_code(facts.function.body, general.function.body):
            twin = Twin(facts.kernel, facts.function, frozenset(), (), 0, done.risk)
            twins.attempts[key] = program.add_twin(twin)
    return answer if isinstance(answer := twins.attempts[key], str) else None


_HELPER = """
        @cuda.jit(device=True)
        def find(x, n, wanted):
            for k in range(n):
                if x[k] == wanted:
                    return k
            return -1
"""
RULE = Rule(
    name="cuda-twin-call",
    target=Target.CUDA,
    propose=propose,
    may_lose=True,
    in_twins=True,
    summary="On CUDA, call a private twin of a device function, rewritten for what it is passed.",
    why="""
        A device function takes any types and can have no precondition, so the rules that need types
        leave it alone: its constants turn float32 into float64, and its divisions stay in 64 bits.
        A twin is a copy that takes its facts from the calls of it, to any depth.
    """,
    safety="""
        The function stays as it is, for its other callers. It must be defined at the top level of
        the same file, with no signature or shared array. Under `--allow rounding` a twin may return
        float32 in place of float64, if that result reaches nothing but float32 arrays, casts to
        float32 and ordering comparisons. A count of iterations is passed as an int64 if the
        function returns its counter, and the caller only stores that.
    """,
    before=f"""{_HELPER}

        @cuda.jit
        def places(x, out):
            out[cuda.grid(1)] = find(x, x.shape[0], cuda.grid(1))
    """,
    after=f"""{_HELPER}

        # A faster copy of `find`, for this file. Keep the two in step.
        @cuda.jit(device=True)
        def _find(x, n, wanted):
            # On a GPU, `while` takes fewer instructions than `range`.
            k = 0
            while k < n:
                if x[k] == wanted:
                    return k
                k += 1
            return -1


        @cuda.jit
        def places(x, out):
            out[cuda.grid(1)] = _find(x, x.shape[0], cuda.grid(1))
    """,
)
