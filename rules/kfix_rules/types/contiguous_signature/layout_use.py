"""Whether a kernel could tell that Numba types an argument as contiguous."""

from __future__ import annotations

import ast
from functools import partial

from kfix.discover.kernels import Kernel
from kfix.facts.domain.memory import ANYWHERE, ARGUMENTS
from kfix.facts.domain.values import Array, Callee, Items, Library, Scalar, Unknown, Value
from kfix.facts.functions.row import Layout
from kfix.facts.functions.table import function_at, method_named
from kfix.facts.infer.calls import local_names
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.syntax.tree import names_in, parameters, walk

_BLIND_ATTRIBUTES = ("shape", "size", "ndim", "dtype", "type", "kind", "real", "imag")
_OWN_KERNEL = "kfix.kernel"  # its body is looked at in turn
Reached = dict[Kernel, ast.FunctionDef]


def use_of_layout(facts: KernelFacts) -> ast.AST | None:
    """`ravel` copies or not, `.T` is summed in another order, BLAS takes another path."""
    reached = _reached(facts)
    if found := _meeting_with_fortran(facts, reached) or _mixed_tuple(facts, reached):
        return found
    for kernel, function in reached.items():
        path_of = partial(_path_of, facts, kernel, local_names(function))
        for node in (node for statement in function.body for node in walk(statement)):
            match node:
                case ast.BinOp(op=ast.MatMult()) | ast.AugAssign(op=ast.MatMult()):
                    return node
                case ast.Attribute(attr=name) if not _is_blind_member(name) and not path_of(node):
                    return node
                case ast.Call(func=called) if path := path_of(called):
                    if path != _OWN_KERNEL and function_at(path).layout is not Layout.BLIND:
                        return called
                case ast.Call(func=called) if not isinstance(called, ast.Attribute):
                    return called
            if container := next((c for c in _containers(node) if _may_hold_array(facts, c)), None):
                return container
    return None


def _is_blind_member(name: str) -> bool:
    return name in _BLIND_ATTRIBUTES or method_named(name).layout is Layout.BLIND


def _meeting_with_fortran(facts: KernelFacts, reached: Reached) -> ast.AST | None:
    """With a Fortran matrix, one of any layout gives a Fortran result, and a C one a C result."""
    entry = [facts.entry.get(name) for name in parameters(facts.function)]
    has_matrix = any(getattr(value, "rank", 0) not in (0, 1) for value in entry)
    if not has_matrix or not any(facts.effects(s).allocations for s in facts.function.body):
        return None
    for kernel, function in reached.items():
        own, scope = local_names(function), kernel.scope.for_functions
        for name in (node for node in walk(function) if isinstance(node, ast.Name)):
            if name.id not in own:
                is_indexed = isinstance(facts.value(facts.parents.get(name, name)), Scalar)
                value = facts.program.global_value(name.id, scope, facts.entry)
                if isinstance(value, Unknown) and not is_indexed:
                    return name
            elif isinstance(array := facts.value(name), Array) and not array.is_row_major:
                return name
    return None


def _mixed_tuple(facts: KernelFacts, reached: Reached) -> ast.AST | None:
    """A call that packs arrays into a tuple, by `*args` or in a result that is not unpacked."""
    for function in reached.values():
        assignments = (n for n in walk(function) if isinstance(n, ast.Assign))
        unpacked = {n.value for n in assignments if isinstance(n.targets[0], ast.Tuple)}
        for call in (node for node in walk(function) if isinstance(node, ast.Call)):
            for callee in (f for f in reached.values() if f.name == getattr(call.func, "id", "")):
                results = (n.value for n in walk(callee) if isinstance(n, ast.Return))
                packs = call not in unpacked and any(isinstance(r, ast.Tuple) for r in results)
                if callee.args.vararg or (packs and not _is_numbers(facts.value(call))):
                    return call
    return None


def _is_numbers(value: Value) -> bool:
    return isinstance(value, Items) and all(isinstance(item, Scalar) for item in value.values)


def _reached(facts: KernelFacts) -> Reached:
    """As the code now stands: not a callee that was inlined, nor a function that `tune` added."""
    program, found, pending = facts.program, {facts.kernel: facts.function}, [facts.kernel]
    for kernel in pending:
        function = found[kernel]
        for name in sorted(names_in(*function.body) - local_names(function)):
            value = program.function_or_module(name, kernel.scope.for_functions)
            if (
                isinstance(value, Callee)
                and program.owns(value.kernel)
                and value.kernel not in found
            ):
                found[value.kernel] = program.current(value.kernel)
                pending.append(value.kernel)
    return found


def returned_array(facts: KernelFacts) -> ast.AST | None:
    """What may hand an argument's layout on to a caller, if the return type is left open."""
    results = [n.value for n in walk(facts.function) if isinstance(n, ast.Return) and n.value]
    return next((r for r in results if _may_be_argument(facts.value(r))), None)


def _may_be_argument(value: Value) -> bool:
    if isinstance(value, Items):
        return any(map(_may_be_argument, value.values))
    if isinstance(value, Array):
        return not value.memory.roots.isdisjoint((ARGUMENTS, ANYWHERE))
    return isinstance(value, Unknown)


def _containers(node: ast.AST) -> list[ast.expr]:
    """Those whose items may need one type, which arrays of two layouts lack."""
    match node:
        case ast.List() | ast.ListComp() | ast.Dict() | ast.DictComp():
            return [node]
        case (
            ast.For(iter=ast.Tuple() as items)
            | ast.Subscript(value=ast.Tuple() as items)
            | ast.Assign(targets=[ast.Name()], value=ast.Tuple() as items)
        ):
            return [items]
        case ast.IfExp():
            return [side for side in (node.body, node.orelse) if isinstance(side, ast.Tuple)]
        case ast.Call(func=ast.Name(), args=arguments):
            return [argument for argument in arguments if isinstance(argument, ast.Tuple)]
    return []


def _may_hold_array(facts: KernelFacts, container: ast.expr) -> bool:
    if not isinstance(container, (ast.List, ast.Tuple)):
        return True
    return not all(
        isinstance(item, (ast.Constant, ast.BinOp, ast.List))
        or isinstance(facts.value(item), Scalar)
        for item in container.elts
    )


def _path_of(facts: KernelFacts, kernel: Kernel, own: frozenset[str], node: ast.expr) -> str | None:
    if isinstance(node, ast.Attribute):
        return (base := _path_of(facts, kernel, own, node.value)) and f"{base}.{node.attr}"
    if not isinstance(node, ast.Name) or node.id in own:
        return None
    value = facts.program.global_value(node.id, kernel.scope.for_functions, facts.entry)
    if isinstance(value, Callee):
        return _OWN_KERNEL if facts.program.owns(value.kernel) else None
    return value.path if isinstance(value, Library) else None
