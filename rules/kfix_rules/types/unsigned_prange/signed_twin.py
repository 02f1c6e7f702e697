"""A twin that counts in int64, and hands over to its original where a float would round."""

from __future__ import annotations

import ast

from kfix.conditions.at_call import passed_by, without_values
from kfix.context import Context
from kfix.discover.kernels import Kernel
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.infer.twins import Twin
from kfix.rule import Refusal
from kfix.syntax import build
from kfix.syntax.tree import apply_edits, bound_names, clone, is_docstring, parameters, variant
from kfix.transforms.nests import builtin_call
from kfix.transforms.twinning import obstacle_to_twin
from kfix_rules.types.unsigned_prange.whole_numbers import WholeNumbers


def signed_twin(context: Context, call: ast.Call, callee: Kernel, position: int) -> str:
    """The name that it goes by, for a call that passes the index at `position`."""
    facts, program = context.facts, context.facts.program
    function, effects = clone(program.current(callee)), facts.effects(call)
    names = parameters(function)
    if not program.owns(callee) or call.keywords or len(call.args) != len(names):
        raise Refusal("it is not a kernel of this file that is given each argument by position")
    if reason := obstacle_to_twin(context, callee):
        raise Refusal(reason)
    if effects.writes or effects.ordered or program.inherited(callee, "error_model") != {"python"}:
        raise Refusal("it could not start again, or may not raise for a zero divisor")
    if program.inherited(callee, "fastmath") != {False}:
        raise Refusal("under `fastmath` its floats may not be exact")
    kernel = program.twin_kernel(callee, is_hot=True)
    known = without_values(passed_by(facts, call, callee))
    inner = KernelFacts(program, kernel, function, supposing=known.assumed)
    own = Context(inner, context.settings, context.has_suppressions)
    numbers, pool = WholeNumbers(inner, names[position]), own.names()
    if callee.node.name in inner.frame.local_names:
        raise Refusal("it has a variable of its own name")
    changed = {
        name: pool.fresh(f"first_{name}") for name in names if name in bound_names(*function.body)
    }
    changed[names[position]] = changed.get(names[position]) or pool.fresh(
        f"first_{names[position]}"
    )
    given = [changed.get(name, name) for name in names]

    def handing_over(name: str) -> ast.stmt:
        size = (
            builtin_call(own, "abs", build.name(name))
            if numbers.may_be_negative
            else build.name(name)
        )
        is_large = ast.Compare(size, [ast.Gt()], [build.expression(f"2**{numbers.bits}")])
        again = build.call(build.name(callee.node.name), *map(build.name, given))
        return ast.If(is_large, [ast.Return(again)], [])

    edits: dict[ast.stmt, list[ast.stmt]] = {}
    for statement, name in numbers.growing():
        edits.setdefault(statement, [statement]).append(handing_over(name))
    apply_edits(function.body, edits)
    starts = {name: build.name(first) for name, first in changed.items()}
    signed = build.call(own.library("numpy.int64"), starts[names[position]])
    ahead: list[ast.stmt] = [
        build.assign(name, signed if name == names[position] else first)
        for name, first in starts.items()
    ]
    ahead += map(handing_over, (names[position], *numbers.others))
    start = int(is_docstring(function.body[0]))
    function.body[start:start] = ahead
    function.args = ast.arguments([], list(map(ast.arg, given)), None, [], [], None, [])
    kernel.node = variant(kernel.node, args=function.args)
    return program.add_twin(Twin(kernel, function, frozenset(), (), 0, None))
