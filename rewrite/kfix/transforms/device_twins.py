"""Whether a copy of a CUDA device function does what the function does."""

from __future__ import annotations

import ast

from kfix.context import Context
from kfix.discover.kernels import Kernel
from kfix.discover.options import UNSET, Target
from kfix.facts.domain.values import Library
from kfix.syntax.tree import defaults, walk
from kfix.transforms.inlining import free_names, is_frozen


def obstacle_to_twin(context: Context, callee: Kernel) -> str | None:
    facts, options, node = context.facts, callee.options, callee.node
    program = facts.program
    is_plain = options.decorator == "cuda.jit" and options.target is Target.CUDA
    if not is_plain or callee.runs_as_python or len(node.decorator_list) != 1:
        return "it is not a plain device function"
    if node not in program.module.source.tree.body or program.contexts(callee).is_recompiled:
        return "it is not defined once, at the top level of the module"
    if options.signatures is not UNSET:
        return "its signature converts what it is passed"
    if options.may_be_on("inline") and options.flag("inline") != "never":
        return "Numba inlines it, and may then prune it by its arguments"
    if any(callee in program.reached_from(other) for other in program.callees(callee)):
        return "it is recursive"
    given = (*defaults(node).values(), *(p.annotation for p in node.args.args), node.returns)
    if any(isinstance(part, ast.Call) for each in given if each for part in ast.walk(each)):
        return "its defaults or annotations would be computed twice"
    if context.has_suppressions(node):
        return "it holds a `kfix: ignore` comment"
    names = sorted(free_names(program.current(callee)))
    if changing := next((name for name in names if not is_frozen(facts, callee, name)), None):
        return f"`{changing}` may have changed by the time that a twin is compiled"
    for kernel in program.reached_from(callee):
        if any(_may_name_shared(context, kernel, part) for part in walk(kernel.node)):
            return "a copy could get a shared array of its own"
    return None


def _may_name_shared(context: Context, kernel: Kernel, node: ast.AST) -> bool:
    if not isinstance(node, ast.Name):
        return getattr(node, "attr", None) == "shared"
    meaning = context.facts.program.function_or_module(node.id, kernel.scope.for_functions)
    return isinstance(meaning, Library) and meaning.path.startswith("numba.cuda.shared")
