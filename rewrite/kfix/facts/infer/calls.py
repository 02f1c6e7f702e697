"""Following a call: a closure is interpreted where it is called, and a kernel by its summary."""

from __future__ import annotations

import ast
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import TYPE_CHECKING, TypeVar

from kfix import limits
from kfix.discover.constants import NotConstantError, constant
from kfix.discover.kernels import Kernel
from kfix.discover.options import UNSET
from kfix.facts.domain import dtypes
from kfix.facts.domain.argument_type import ANY_TYPE, ArgumentType
from kfix.facts.domain.lists import kept
from kfix.facts.domain.machine import Machine
from kfix.facts.domain.memory import COSTLY, RAISES, Effects
from kfix.facts.domain.state import State
from kfix.facts.domain.values import Array, Callee, Closure, Items, Scalar, Value
from kfix.facts.functions.casts import cast
from kfix.facts.infer import instances
from kfix.facts.infer.call_values import Invocation
from kfix.facts.infer.contexts import may_be_inlined
from kfix.facts.infer.description import TooLargeError
from kfix.facts.infer.global_values import value_of_constant
from kfix.facts.infer.interpret import RESULT, Interpreter
from kfix.facts.infer.signatures import optional_parameters, signatures
from kfix.facts.infer.summary import Activation, CallSite, Entry, Summary
from kfix.facts.infer.summary_cache import Budget, Request
from kfix.facts.infer.vectorized import ufunc_call
from kfix.facts.structure.frame import Code, Frame
from kfix.facts.structure.run_time import RunTime
from kfix.syntax.tree import bound_names, names_in, parameters, walk

if TYPE_CHECKING:
    from kfix.facts.infer.program import Program

Argument = TypeVar("Argument")
Chain = tuple[ast.AST, ...]  # the calls that lead to a function
_MAX_CLOSURE_CALLS = 400


def frame_of(kernel: Kernel, function: ast.FunctionDef) -> Frame:
    forced = kernel.options.flag("locals")
    volatile = hidden_writes(function) | (forced if isinstance(forced, frozenset) else set())
    volatile |= optional_parameters(kernel)
    run_time = RunTime(function, may_be_inlined(kernel.options))
    scope, names = kernel.scope.for_functions, local_names(function)
    may_be_parallel = kernel.options.may_be_on("parallel")
    return Frame(scope, names, frozenset(volatile), Code(function), run_time, may_be_parallel)


@lru_cache(maxsize=256)  # callees are never edited in place
def _frame_of_callee(kernel: Kernel, function: ast.FunctionDef) -> Frame | None:
    if _is_generator(function) or limits.why_too_large(kernel.node):
        return None
    return replace(frame_of(kernel, function), identity=(function,))


@lru_cache(maxsize=256)
def _is_generator(function: ast.AST) -> bool:
    return any(isinstance(node, (ast.Yield, ast.YieldFrom)) for node in walk(function))


def local_names(function: ast.FunctionDef | ast.Lambda) -> frozenset[str]:
    body = function.body if isinstance(function.body, list) else [function.body]
    return frozenset({*parameters(function), *bound_names(*body)})


def hidden_writes(function: ast.AST) -> set[str]:
    """Names that change in the middle of an expression."""
    found: set[str] = set()
    for node in walk(function):
        if isinstance(node, (ast.Nonlocal, ast.Global)):
            found.update(node.names)
        elif isinstance(node, ast.NamedExpr):
            found.add(node.target.id)
    return found


def body_of(function: ast.FunctionDef | ast.Lambda) -> list[ast.stmt]:
    return function.body if isinstance(function.body, list) else [ast.Return(function.body)]


def match_arguments(
    function: ast.FunctionDef | ast.Lambda,
    positional: Sequence[Argument],
    keywords: Mapping[str, Argument],
) -> tuple[dict[str, Argument], dict[str, ast.expr]] | None:
    """The parameters that are passed, in the order of the call, and the defaults of the others."""
    given = function.args
    names = parameters(function)
    if given.vararg or given.kwarg or given.kwonlyargs or len(positional) > len(names):
        return None
    passed = dict(zip(names, positional, strict=False))
    if not set(keywords) <= set(names) - set(passed):
        return None
    passed |= keywords
    defaults = dict(zip(reversed(names), reversed(given.defaults), strict=False))
    if not set(names) <= {*passed, *defaults}:
        return None
    return passed, {name: defaults[name] for name in names if name not in passed}


class CallRunner:
    """Runs the calls of one pass over a kernel, or over a callee that is being summarised."""

    def __init__(self, within: Budget | Request) -> None:
        self._within = within
        self._request = within if isinstance(within, Request) else None
        self._closure_calls = 0

    def __call__(
        self, caller: Interpreter, node: ast.Call, function: Callee | Closure, call: Invocation
    ) -> Value:
        machine, chain = caller.machine, (*caller.frame.identity, node)
        if isinstance(function, Closure):
            return self._closure(caller, chain, function, call) or machine.anything()
        return self._kernel(caller, chain, function.kernel, call) or machine.anything()

    def _closure(
        self, caller: Interpreter, chain: Chain, closure: Closure, call: Invocation
    ) -> Value | None:
        """Its free variables are read at the call, so they are the caller's as they are now."""
        outer, own = caller.frame, local_names(closure.node)
        self._closure_calls += 1
        if closure.frame != outer.identity or self._closure_calls > _MAX_CLOSURE_CALLS:
            return None
        if (names_in(closure.node) - own) & outer.local_names or hidden_writes(closure.node):
            caller.machine.note(
                Effects(ordered=True)
            )  # it sees, or sets, variables as they are now
        names, run_time = outer.local_names | own, RunTime(closure.node, is_inlined=True)
        frame = replace(outer, local_names=names, run_time=run_time, identity=chain)
        seen = {n: v for n, v in caller.machine.state.variables.items() if n not in own}
        arguments = _arguments(caller, closure.node, call, None)
        return (
            None if arguments is None else self._run(caller, frame, closure.node, seen | arguments)
        )

    def _kernel(
        self, caller: Interpreter, chain: Chain, kernel: Kernel, call: Invocation
    ) -> Value | None:
        machine, options = caller.machine, kernel.options
        function = caller.program.current(kernel)
        caller.program.summaries.depend_on(kernel, function, self._request)
        if self._request and kernel in self._request.running:
            return None
        arguments = _arguments(caller, function, call, kernel)
        declared = signatures(options)
        if (
            arguments is None
            or options.decorator.endswith(("guvectorize", "mixed"))
            or options.has_unknown_flags
        ):
            return None
        if options.flag("locals") is not UNSET and not isinstance(
            options.flag("locals"), frozenset
        ):
            return None
        if options.decorator.endswith("vectorize"):
            is_plain = options.decorator == "vectorize" and len(call.arguments) == len(arguments)
            return self._ufunc(caller, chain, kernel, arguments) if is_plain else None
        if options.flag("inline") == "always":
            declared = None  # Numba copies the body, and casts nothing
        elif options.signatures is not UNSET:
            if not declared or may_be_inlined(options):
                return None
            if any(len(s.parameters) != len(arguments) for s in declared):
                return None
            for position, name in enumerate(parameters(function)):
                types = {signature.parameters[position] for signature in declared}
                arguments[name] = _converted(machine, arguments[name], types)
        result = self._applied(caller, chain, kernel, arguments)
        if result and kernel.twin_of:
            return _as_python_sees(result)
        if result and declared and any(signature.casts_result for signature in declared):
            return _converted(machine, result, {signature.result for signature in declared})
        return result

    def _ufunc(
        self, caller: Interpreter, chain: Chain, kernel: Kernel, arguments: dict[str, Value]
    ) -> Value | None:
        def run(numbers: list[Scalar]) -> Value | None:
            return self._applied(caller, chain, kernel, dict(zip(arguments, numbers, strict=True)))

        given = list(arguments.values())
        return ufunc_call(caller.machine, kernel, given, run)

    def _applied(
        self, caller: Interpreter, chain: Chain, kernel: Kernel, arguments: dict[str, Value]
    ) -> Value | None:
        machine = caller.machine
        if kernel.options.may_be_on("boundscheck"):
            machine.note(RAISES)
        arguments = {n: instances.handed_over(machine, v) for n, v in arguments.items()}
        try:
            site = CallSite(
                machine, {n: machine.lists.handed_over(v) for n, v in arguments.items()}
            )
        except TooLargeError:
            return None
        summary = self._summary(caller.program, kernel, site.entry)
        return site.apply(summary, chain) if summary else None

    def _summary(self, program: Program, kernel: Kernel, entry: Entry) -> Summary | None:
        summarise = partial(_summarise, program, kernel, entry)
        if isinstance(self._within, Request):
            return program.summaries.for_callee(kernel, entry, summarise, self._within)
        return program.summaries.for_kernel(kernel, entry, summarise, self._within)

    def _run(
        self,
        caller: Interpreter,
        frame: Frame,
        function: ast.FunctionDef | ast.Lambda,
        variables: dict[str, Value],
    ) -> Value | None:
        if _is_generator(function):
            return None
        machine = caller.machine
        before, typed = machine.state, machine.always_typed
        outer, machine.effects = machine.effects, COSTLY
        machine.state = replace(before, variables=variables)
        end = Interpreter(machine, caller.program, frame, self).run(body_of(function))
        machine.effects = outer | _seen_by_caller(machine.effects, frame)
        machine.state, machine.always_typed = (
            replace(end or before, variables=before.variables),
            typed,
        )
        return end.get(RESULT) if end else None


def _as_python_sees(result: Value, is_item: bool = False) -> Value:
    """Compiled code gives plain Python bare numbers in a tuple, where an array had NumPy's."""
    if isinstance(result, Items):
        items = tuple(_as_python_sees(item, True) for item in result.values)
        return Items(items, fields=result.fields)
    return replace(result, from_numpy=False) if is_item and isinstance(result, Scalar) else result


def _summarise(program: Program, kernel: Kernel, entry: Entry, request: Request) -> Summary | None:
    function = program.current(kernel)
    if (frame := _frame_of_callee(kernel, function)) is None:
        return None
    activation = Activation(entry)
    machine = activation.machine
    while True:
        activation.start()
        end = Interpreter(machine, program, frame, CallRunner(request)).run(function.body)
        if not (machine.lists.need_another_run() | instances.need_another_run(machine)):
            break
    try:
        return activation.summary(end, _seen_by_caller(machine.effects, frame))
    except TooLargeError:
        return None


def _seen_by_caller(effects: Effects, frame: Frame) -> Effects:
    """What a call does to the arrays that it allocates itself is its own business."""
    reads, writes = (
        frozenset(memory for memory in touched if not all(map(frame.has_made, memory.roots)))
        for touched in (effects.reads, effects.writes)
    )
    return replace(effects, reads=reads, writes=writes)


def _arguments(
    caller: Interpreter,
    function: ast.FunctionDef | ast.Lambda,
    call: Invocation,
    kernel: Kernel | None,
) -> dict[str, Value] | None:
    if (matched := match_arguments(function, call.arguments, call.keywords)) is None:
        return None
    passed, defaults = matched
    passed |= {name: _default(caller, default, kernel) for name, default in defaults.items()}
    return {name: kept(caller.machine.state, value) for name, value in passed.items()}


def _default(caller: Interpreter, default: ast.expr, kernel: Kernel | None) -> Value:
    state = caller.machine.state
    if all(isinstance(node, (ast.Constant, ast.UnaryOp)) for node in walk(default)):
        return caller.evaluator.value(default)
    return default_value(caller.program, kernel, default, state) if kernel else state.unknown()


def default_value(program: Program, kernel: Kernel, default: ast.expr, state: State) -> Value:
    """Python has computed it, where the kernel is defined."""
    scope = kernel.scope
    is_settled = program.owns(kernel) and all(
        program.is_settled(n, scope) for n in names_in(default)
    )
    try:
        return value_of_constant(constant(default, scope if is_settled else None), state)
    except NotConstantError:
        return state.unknown()


def _converted(machine: Machine, value: Value, types: set[ArgumentType]) -> Value:
    """`value` after a signature's cast. An array is never converted: it fits or is rejected."""
    only = next(iter(types)) if len(types) == 1 else ANY_TYPE
    if only.dtype and only.is_scalar:
        if isinstance(value, Scalar):
            return replace(cast(machine, value, only.dtype), from_numpy=False)
        return machine.state.scalar(dtypes.exactly(only.dtype))
    if only.dtype and only.rank and (array := machine.must_be_array(value, only.rank, exact=True)):
        return replace(array, dtype=dtypes.exactly(only.dtype))
    if isinstance(value, Array) and all(declared.is_array for declared in types):
        return value
    return machine.state.unknown()
