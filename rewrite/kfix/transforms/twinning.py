"""When a private copy of a kernel means what the kernel does."""

from __future__ import annotations

import ast

from kfix.context import Context
from kfix.discover.kernels import Kernel
from kfix.discover.options import OTHER_PASSES, UNKNOWN, UNSET, Target
from kfix.syntax.tree import defaults
from kfix.transforms.inlining import free_names, is_frozen


def obstacle_to_twin(context: Context, callee: Kernel) -> str | None:
    """Why a copy of the callee, under the same decorator, might not compile as it does."""
    facts, options, node = context.facts, callee.options, callee.node
    program = facts.program
    is_plain = options.decorator == "njit" and options.target is Target.CPU
    if not is_plain or callee.runs_as_python or len(node.decorator_list) != 1:
        return "it is not a plain CPU kernel"
    if node not in program.module.source.tree.body or program.contexts(callee).is_recompiled:
        return "it is not defined once, at the top level of the module"
    if options.signatures is not UNSET:
        return "its signature would reject a tuple"
    for flag in ("parallel", "boundscheck", "locals", "inline", *OTHER_PASSES):
        if options.may_be_on(flag):
            return f"it is compiled with `{flag}`"
    if any(callee in program.reached_from(other) for other in program.callees(callee)):
        return "it is recursive"
    for flag in ("fastmath", "error_model"):
        values = program.inherited(callee, flag)
        is_inherited = flag == "error_model" and options.flag(flag) is UNSET
        if len(values) > 1 or UNKNOWN in values or (is_inherited and values != {"python"}):
            return f"its `{flag}` depends on which call compiles it first"
    given = (*defaults(node).values(), *(p.annotation for p in node.args.args), node.returns)
    if any(isinstance(part, ast.Call) for each in given if each for part in ast.walk(each)):
        return "its defaults or annotations would be computed twice"
    if context.has_suppressions(node):
        return "it holds a `kfix: ignore` comment"
    for name in sorted(free_names(program.current(callee))):
        if not is_frozen(facts, callee, name):
            return f"`{name}` may have changed by the time that a twin is compiled"
    return None
