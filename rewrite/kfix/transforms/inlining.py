"""When a function's body means the same in its caller as it does on its own."""

from __future__ import annotations

import ast
from collections.abc import Sequence

from kfix.discover.constants import NotConstantError, constant
from kfix.discover.kernels import Kernel
from kfix.discover.modules import dotted_path
from kfix.discover.options import OTHER_PASSES, UNKNOWN, UNSET, Target
from kfix.discover.scopes import Imported, Written
from kfix.facts.domain.values import Array, Scalar, Value
from kfix.facts.functions.row import Layout
from kfix.facts.functions.table import namesakes
from kfix.facts.infer.calls import body_of, default_value, local_names
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.infer.named_tuples import fields_of
from kfix.facts.infer.signatures import signatures
from kfix.facts.quirks.constant_powers import looks_like_power
from kfix.facts.structure.pruning import TypeAnswers, is_precondition
from kfix.syntax import build
from kfix.syntax.tree import (
    LOOPS,
    SCOPES,
    bound_names,
    children,
    parameters,
    walk,
    walk_statements,
)

_MOST_STATEMENTS = 16
_COPYABLE = ("njit", "register_jitable", "jitclass")
_PLAIN = (
    *(ast.Assign, ast.AugAssign, ast.Expr, ast.Return, ast.Raise, ast.Assert, ast.Pass),
    *(ast.If, ast.For, ast.While, ast.Break, ast.Continue),
)


def obstacle_in_size(function: ast.FunctionDef | ast.Lambda, result: Value) -> str | None:
    """For a call that is inlined to save an allocation."""
    statements = list(walk_statements(body_of(function)))
    if len(statements) > _MOST_STATEMENTS:
        return "it is too long to copy"
    loops = [statement for statement in statements if isinstance(statement, LOOPS)]
    is_nested = any(isinstance(s, LOOPS) for loop in loops for s in walk_statements(loop.body))
    if is_nested or (loops and isinstance(result, Array) and result.rank != 1):
        return "its loops outweigh an allocation"
    return None


def obstacle_in_body(function: ast.FunctionDef | ast.Lambda, in_prange: bool) -> str | None:
    body = body_of(function)
    statements = list(walk_statements(body))
    unusual = (*SCOPES, ast.NamedExpr, ast.Yield, ast.YieldFrom, ast.JoinedStr)
    if not all(isinstance(s, _PLAIN) for s in statements) or any(
        isinstance(node, unusual) for statement in body for node in walk(statement)
    ):
        return "it holds code that does not move between functions"
    if in_prange and any(isinstance(s, (ast.Assert, ast.Raise)) for s in statements):
        return "a `raise` inside `prange` would make the loop serial"
    nodes = (node for statement in body for node in walk(statement))
    tests = (n.test for n in nodes if isinstance(n, (ast.If, ast.IfExp, ast.While)))
    checks = {getattr(s, "test", None) for s in statements if is_precondition(s)}
    answers = TypeAnswers(statements, local_names(function))
    if any(answers.may_decide(test) for test in tests if test not in checks):
        return "Numba prunes its branches by the types of its parameters"
    return None


def free_names(function: ast.FunctionDef | ast.Lambda) -> set[str]:
    return set[str]().union(*map(_free_in, body_of(function))) - local_names(function)


def _free_in(node: ast.AST) -> set[str]:
    """A comprehension's variables are its own, except in what its first loop runs over."""
    if isinstance(node, ast.Name):
        return {node.id}
    found = set[str]().union(*map(_free_in, children(node)))
    if isinstance(node, ast.ListComp):
        own = bound_names(*(loop.target for loop in node.generators))
        return found - own | _free_in(node.generators[0].iter)
    return found


def obstacle_in_kernel(
    facts: KernelFacts, callee: Kernel, arguments: dict[str, Value], result: Value
) -> str | None:
    """What the callee's decorator, or its view of the module, does that the caller's would not."""
    options, program = callee.options, facts.program
    if not program.owns(callee):
        return "it is defined in another module"
    if options.target is not Target.CPU or options.decorator not in _COPYABLE:
        return "it is not a plain CPU kernel"
    if options.decorator == "jitclass" and (obstacle := _obstacle_in_method(facts, callee)):
        return obstacle
    if facts.kernel in program.reached_from(callee):
        return "it is recursive"
    for flag in ("parallel", "boundscheck", "locals", *OTHER_PASSES):
        if options.may_be_on(flag):
            return f"it is compiled with `{flag}`"
    if facts.kernel.options.may_be_on("boundscheck"):
        return "only the caller is compiled with `boundscheck`"
    function = program.current(callee)
    for flag, default in (("fastmath", False), ("error_model", "python")):
        values = program.inherited(callee, flag) | program.inherited(facts.kernel, flag)
        if len(values) > 1 or UNKNOWN in values:
            return f"it is not known to be compiled with the caller's `{flag}`"
        # A direct call gets what the first caller left; with that caller gone, it would not.
        if flag == "error_model" and values != {default} and options.flag(flag) is UNSET:
            if any(
                isinstance(n, (ast.BinOp, ast.AugAssign)) and _divides(n.op) for n in walk(function)
            ):
                return "later direct calls would no longer inherit this `error_model`"
    if options.signatures is not UNSET and not _casts_nothing(facts, callee, arguments, result):
        return "its signature may convert or reject what is passed"
    for name in sorted(free_names(function)):
        if not _means_the_same(facts, callee, name):
            return f"`{name}` may not mean the same in the caller"
    return None


def can_copy_default(facts: KernelFacts, callee: Kernel | None, default: ast.expr) -> bool:
    """A number, or the name of one. Numba might compute a formula otherwise than Python did."""
    digits = default.operand if isinstance(default, ast.UnaryOp) else default
    if isinstance(digits, ast.Constant):
        return isinstance(digits.value, (int, float))
    if callee is None or not (path := dotted_path(default)):
        return False
    name, scope = path.partition(".")[0], callee.scope
    return (
        isinstance(default_value(facts.program, callee, default, facts.entry), Scalar)
        and scope.owner(name) is scope.for_functions.owner(name)  # it may be its class's
        and _means_the_same(facts, callee, name)
        and not any(map(looks_like_power, walk(facts.program.current(callee))))
    )


def _obstacle_in_method(facts: KernelFacts, method: Kernel) -> str | None:
    program = facts.program
    words = (getattr(n, "attr", None) or getattr(n, "id", "") for n in walk(method.node))
    if method.scope is not facts.kernel.scope and any(word.startswith("__") for word in words):
        return "its private names mean something else outside its class"
    # No call names a constructor, an operator or a property, so what they inherit is not known.
    callers = (k for k in program.contexts(method).dependents if k.options.decorator == "jitclass")
    if any(k.node.name.startswith("__") or k.node.decorator_list for k in callers):
        for flag in ("fastmath", "error_model"):
            if any(kernel.options.flag(flag) is not UNSET for kernel in program.kernels.found):
                return f"it is not known to be compiled with the caller's `{flag}`"
    return None


def _divides(op: ast.operator) -> bool:
    return isinstance(op, (ast.Div, ast.FloorDiv, ast.Mod, ast.Pow))


def _casts_nothing(
    facts: KernelFacts, callee: Kernel, arguments: dict[str, Value], result: Value
) -> bool:
    """Scalars must have the declared type already. An array's type is enforced, not converted."""
    declared = signatures(callee.options)
    if not declared or len(declared) > 1 or not isinstance(result, Array):
        return False
    values = [arguments.get(name) for name in parameters(callee.node)]
    arrays = [kind for kind in (*declared[0].parameters, declared[0].result) if kind.is_array]
    strided = [kind.rank for kind in arrays if not kind.is_contiguous]
    if strided and (
        set(strided) != {1} or any(map(_may_show_layout, (callee.node, facts.function)))
    ):
        return False  # the signature hides the layout, which decides the order of a sum
    return len(values) == len(declared[0].parameters) and all(
        wanted.dtype is not None
        and isinstance(value, Array if wanted.rank else Scalar)
        and value.dtype.only == wanted.dtype
        for value, wanted in zip(values, declared[0].parameters, strict=True)
    )


def _may_show_layout(function: ast.FunctionDef) -> bool:
    """By copying or not, or by a container whose arrays must all have one type."""
    for node in walk(function):
        match node:
            case ast.Attribute(attr=word) | ast.Name(id=word):
                asks = any(row.layout is Layout.ASKS for row in namesakes(word))
                if asks or word in ("flags", "append"):
                    return True
                continue
            case ast.Assign(targets=[ast.Tuple()]) | ast.Call(func=ast.Attribute()):
                continue
            case ast.Subscript(value=items):
                held: Sequence[ast.AST] = [items]
            case ast.For() | ast.Assign() | ast.IfExp() | ast.Call() | ast.comprehension():
                held = children(node)
            case _:
                continue
        containers = (part for part in held if isinstance(part, (ast.Tuple, ast.List)))
        if any(isinstance(container.ctx, ast.Load) for container in containers):
            return True
    return False


def _means_the_same(facts: KernelFacts, callee: Kernel, name: str) -> bool:
    program = facts.program
    theirs, ours = callee.scope.for_functions, facts.frame.scope
    if name in facts.frame.local_names or theirs.owner(name) is not ours.owner(name):
        return False
    if name in program.imports:
        return True
    meanings = program.module.meanings_of(name, theirs)
    if Imported("numba.prange") in meanings or _mentions_prange(program.current(callee)):
        return False
    return is_frozen(facts, callee, name)


def is_frozen(facts: KernelFacts, callee: Kernel, name: str) -> bool:
    """A kernel takes its globals as they are when it is compiled, and a copy is compiled later."""
    program = facts.program
    module, theirs = program.module, callee.scope.for_functions
    if name in program.imports or name in program.twins.by_name:
        return True
    meanings = module.meanings_of(name, theirs)
    if len(meanings) == 1 and isinstance(meanings[0], Imported):
        return True
    binding = module.sole_binding(name, theirs)
    if binding is None or program.changes.is_set_from_outside(name):
        return False
    if all(isinstance(m, Written) and program.kernels.behind(m) for m in meanings):
        return True
    if not program.is_settled(name, theirs):
        return False
    if fields_of(build.name(name), theirs):
        return True
    try:
        constant(build.name(name), theirs)
    except NotConstantError:
        value = program.global_value(name, theirs, facts.entry)
        # Kernels cannot write to a global array.
        is_left_alone = not any(program.changes.uses_in_python(name))
        return isinstance(value, Scalar) or (isinstance(value, Array) and is_left_alone)
    return True


def _mentions_prange(function: ast.FunctionDef) -> bool:
    return any(isinstance(node, ast.Attribute) and node.attr == "prange" for node in walk(function))
