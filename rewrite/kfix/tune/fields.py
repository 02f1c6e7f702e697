"""What holds of an instance's fields at every call of a method, going by the constructor.

Code outside the package may set a field, so this is no fact: like an observation, it only tells
which preconditions the package keeps to.
"""

from __future__ import annotations

import ast
from dataclasses import replace

from kfix.conditions.at_call import observed_in
from kfix.conditions.observed import NOTHING_OBSERVED, Observed
from kfix.discover.kernels import Kernel
from kfix.discover.mentions import Mention, attribute_stores, mentions_of
from kfix.facts.domain.paths import Path
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.infer.program import Program
from kfix.syntax.tree import bound_names, parameters, substitute, variant, walk


def constructor_of(program: Program, method: Kernel) -> Kernel | None:
    found = program.kernels.classes.get(method.scope.node)
    own = [k for k in found.methods if k.node.name == "__init__"] if found else []
    return own[0] if len(own) == 1 and program.class_of_self(method) else None


def with_fields(program: Program, method: Kernel, seen: Observed, given: Observed) -> Observed:
    """`given` is what the module's kernels pass to the constructor."""
    constructor = constructor_of(program, method)
    if not (constructor and seen.types) or method in program.reached_from(constructor):
        return seen
    if not _is_made_by_own_kernels(program, constructor):
        given = NOTHING_OBSERVED
    fields = _once_made(program, constructor, given, parameters(method.node)[0])
    ours, theirs = ([p for p, t in each.types.items() if t.is_array] for each in (fields, seen))
    mixed = {frozenset((field, argument)) for field in ours for argument in theirs}
    return replace(
        seen,
        types={**seen.types, **fields.types},
        ranges={**seen.ranges, **fields.ranges},
        differences={**seen.differences, **fields.differences},
        overlapping=seen.overlapping | fields.overlapping | mixed,
        identical=seen.identical | fields.identical,
    )


def _once_made(program: Program, constructor: Kernel, given: Observed, owner: str) -> Observed:
    """The constructor is read with a variable in the place of each field that only it sets."""
    node, kind = constructor.node, program.class_of_self(constructor)
    me = next(iter(parameters(node)), "")
    if not kind or me in bound_names(*node.body):
        return NOTHING_OBSERVED
    if program.package.holds(["setattr"]) or any(isinstance(n, ast.Return) for n in walk(node)):
        return NOTHING_OBSERVED
    variables = {
        field: str(Path(owner, (field,)))
        for field, declared in kind.fields.items()
        if (declared.is_array or declared.dtype == "int64")
        and _is_set_only_by(program, constructor, field, declared.is_array)
    }

    def as_variable(part: ast.AST) -> ast.AST | None:
        match part:
            case ast.Attribute(ast.Name(id=name), field) if name == me and field in variables:
                return ast.Name(variables[field], part.ctx)
        return None

    end, copy = ast.Pass(), substitute(program.current(constructor), as_variable)
    function = variant(copy, body=[*copy.body, end])
    facts = KernelFacts(program, constructor, function, supposing=given.assumed)
    if not facts.is_reached(end):
        return NOTHING_OBSERVED
    state = facts.state(end)
    return observed_in(state, {name: state.get(name) for name in variables.values()})


def _is_set_only_by(program: Program, constructor: Kernel, field: str, is_array: bool) -> bool:
    me = parameters(constructor.node)[0]
    for module in program.package.modules_with([field]):
        for store in attribute_stores(field, module):
            mention = Mention(module, store)
            if is_array and isinstance(mention.parent, ast.AugAssign):
                continue  # it puts the same array back
            function = next(
                (n for n in mention.around[::-1] if isinstance(n, ast.FunctionDef)), None
            )
            is_first = function and parameters(function)[:1] == [getattr(store.value, "id", None)]
            is_other_class = is_first and any(
                method.node is function and method.scope is not constructor.scope
                for method in program.kernels.found
                if program.class_of_self(method)
            )
            is_own = function is constructor.node and getattr(store.value, "id", None) == me
            if not (is_own or is_other_class):
                return False
    return True


def _is_made_by_own_kernels(program: Program, constructor: Kernel) -> bool:
    name = getattr(constructor.scope.node, "name", "")
    kernels = {kernel.node for kernel in program.kernels.found}
    return all(
        module is program.module
        and all(not kernels.isdisjoint(use.around) for use in mentions_of(name, module))
        for module in program.package.modules_with([name])
    )
