"""Whether a kernel can have a fast path, and the copy from which its twin is made."""

from __future__ import annotations

import ast
import re
from collections.abc import Mapping
from dataclasses import dataclass

from kfix.conditions.observed import NOTHING_OBSERVED, Observed
from kfix.context import Context
from kfix.discover.kernels import Kernel
from kfix.discover.options import UNSET
from kfix.facts.domain.argument_type import ANY_TYPE
from kfix.facts.domain.values import Scalar
from kfix.facts.infer.calls import default_value
from kfix.facts.infer.contexts import may_be_inlined
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.infer.program import Program
from kfix.facts.quirks.constant_powers import looks_like_power
from kfix.measure.observations import KernelSeen, kernel_in
from kfix.settings import Settings
from kfix.source.suppression import DIRECTIVE
from kfix.source.text import Splice
from kfix.syntax.tree import FUNCTIONS, bound_names, defaults, names_in, parameters
from kfix.transforms.inlining import is_frozen
from kfix.transforms.twinning import obstacle_to_twin
from kfix.tune.held import can_take_isinstance
from kfix.tune.seen import with_type

_BUILTINS = ("isinstance", "tuple", "len")
_INDENTED_COMMENT = re.compile(r"\s+#")


@dataclass(frozen=True)
class Names:
    """Of the functions that a fast path adds."""

    twin: str
    gate: str  # gives the twin's arguments, or None
    typer: str  # its overload

    @staticmethod
    def of(kernel: Kernel) -> Names:
        stem = "_" + kernel.node.name.removeprefix("_")
        return Names(f"{stem}_fast", f"{stem}_fitting", f"{stem}_fitting_types")


def has_fast_path(kernel: Kernel) -> bool:
    names = Names.of(kernel)
    return {names.twin, names.gate} <= names_in(kernel.node)


def context_of(program: Program, kernel: Kernel) -> Context:
    facts = KernelFacts(program, kernel, program.current(kernel))
    return Context(facts, Settings(), lambda _: False)


def can_have_fast_path(program: Program, kernel: Kernel) -> bool:
    context, node, data = context_of(program, kernel), kernel.node, program.module.source.data
    if obstacle_to_twin(context, kernel) or program.contexts(kernel).cuda_caller:
        return False
    # The copy is rewritten before anything calls it, so it must take no flag from a caller.
    is_inherited = kernel.options.flag("fastmath") is UNSET
    if is_inherited and program.inherited(kernel, "fastmath") != {False}:
        return False
    inner = (part for statement in node.body for part in ast.walk(statement))
    return (
        len(node.args.args) == len(parameters(node))
        and node.body[0].lineno > node.lineno
        and not DIRECTIVE.search(_text(program, kernel))
        and not any(isinstance(part, (*FUNCTIONS, ast.Yield, ast.YieldFrom)) for part in inner)
        and not any(name.encode() in data for name in vars(Names.of(kernel)).values())
        and all(map(context.builtin, _BUILTINS))
        and can_take_isinstance(NOTHING_OBSERVED, context.facts)
        and not _may_get_constant(program, kernel)
    )


def _may_get_constant(program: Program, kernel: Kernel) -> bool:
    """The compiler may act on one, as on the 8.0 of `base ** x`, and the twin would not see it."""
    for site in program.contexts(kernel).calls:
        if site.caller and isinstance(call := site.call.node, ast.Call):
            caller = site.caller.node
            handed_on = {*parameters(caller)} - {*defaults(caller)} - bound_names(*caller.body)
            passed = (*call.args, *(keyword.value for keyword in call.keywords))
            if not all(getattr(argument, "id", None) in handed_on for argument in passed):
                return True
    state = context_of(program, kernel).facts.entry
    given = [default_value(program, kernel, d, state) for d in defaults(kernel.node).values()]
    if not all(isinstance(value, Scalar) and value.dtype.only == "float64" for value in given):
        return True  # an integer or a string may be typed as a literal
    nodes = (node for each in program.kernels.found for node in ast.walk(each.node))
    return bool(given) and any(map(looks_like_power, nodes))


def handed_kernels(program: Program, kernel: Kernel, run: KernelSeen) -> dict[str, str]:
    """For each parameter that always was one kernel, a name by which a copy can call that."""
    handed = {p: name for p in parameters(kernel.node) if (name := kernel_in(run.forms.get(p, ())))}
    if not handed:
        return {}
    facts = context_of(program, kernel).facts
    found = {k.name: k for k in program.kernels.found if k.node in program.module.source.tree.body}
    bound = {n for part in ast.walk(kernel.node) if _is_store(part) for n in bound_names(part)}
    return {
        parameter: name
        for parameter, name in handed.items()
        if name in found
        and found[name] is not kernel
        and bound.isdisjoint((parameter, name))
        and name not in parameters(kernel.node)
        and is_frozen(facts, kernel, name)
        and not may_be_inlined(found[name].options)  # which happens only to a call by name
        and _is_defined_in_time(program, kernel, found[name])
    }


def testable(run: KernelSeen) -> Observed:
    """Without what the gate does not test: fields by their names, and arrays with no axes."""
    seen = Observed.of(run)
    for path, known in seen.types.items():
        is_field = any(isinstance(step, str) for step in path.steps)
        if is_field or (known.has_no_axes and not known.is_scalar):
            seen = with_type(seen, path, ANY_TYPE)
    return seen


def with_copy(program: Program, kernel: Kernel, handed: Mapping[str, str]) -> bytes:
    """The module's source. The copy has the kernel's lines, so a place in one is one in both."""
    source, node = program.module.source, kernel.node
    lines = dict(enumerate(_text(program, kernel).split("\n"), kernel.first_line))
    reads = [n for n in ast.walk(node) if isinstance(n, ast.Name) and n.id in handed]
    for read in sorted(reads, key=lambda name: -name.col_offset):
        if read.lineno >= node.body[0].lineno:
            line, number = lines[read.lineno], read.lineno
            start, end = (
                source.column(number, at or 0) for at in (read.col_offset, read.end_col_offset)
            )
            lines[number] = line[:start] + handed[read.id] + line[end:]
    lines[node.lineno] = f"def {Names.of(kernel).twin}({lines[node.lineno].partition('(')[2]}"
    last = node.end_lineno or 0
    while last < len(source.lines) and _INDENTED_COMMENT.match(source.lines[last]):
        last += 1
    return source.spliced([Splice(last, last, [source.lines[last - 1], "", "", *lines.values()])])


def _text(program: Program, kernel: Kernel) -> str:
    return "\n".join(program.module.source.lines[kernel.first_line - 1 : kernel.node.end_lineno])


def _is_store(node: ast.AST) -> bool:
    return isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load)


def _is_defined_in_time(program: Program, kernel: Kernel, handed: Kernel) -> bool:
    """Every compilation of the kernel will name it, so none may come before its definition."""
    body = program.module.source.tree.body
    between = body[body.index(kernel.node) + 1 : body.index(handed.node) + 1]
    lazy = {k.node for k in program.kernels.found if k.options.signatures is UNSET}
    defined = {s.name for s in body if isinstance(s, (ast.FunctionDef, ast.ClassDef))}
    defined |= bound_names(*(s for s in body if names_in(s) & defined))
    return all(
        statement in lazy
        or (isinstance(statement, ast.FunctionDef) and not statement.decorator_list)
        or not (names_in(statement) & defined or _is_decorated(statement))
        for statement in between
    )


def _is_decorated(statement: ast.stmt) -> bool:
    return any(getattr(node, "decorator_list", None) for node in ast.walk(statement))
