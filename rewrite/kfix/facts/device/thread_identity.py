"""Where a kernel asks which thread it is, and whether anything else could tell."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence

from kfix.discover.kernels import Kernel
from kfix.facts.device.global_memory import blind_atomic
from kfix.facts.domain import dtypes, launch
from kfix.facts.domain.values import Array, Callee, Library, Unknown
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.structure.pruning import preamble_length
from kfix.syntax.tree import SCOPES, walk

_CUDA = "numba.cuda."
THREAD_INDEX, GRID = f"{_CUDA}threadIdx", f"{_CUDA}grid"
_PLAIN_LIBRARIES = ("math", "cmath", "numpy", "builtins", "numba", "kfix")
# The members of `cuda` that do the same whichever lane of whichever warp uses them.
_LANE_BLIND = frozenset(
    {"blockIdx", "blockDim", "gridDim", "gridsize", "warpsize", "local", "shared", "const"}
    | {"syncthreads", "syncthreads_count", "syncthreads_and", "syncthreads_or"}
    | {"libdevice", "random", "fma", "selp", "popc", "brev", "clz", "ffs", "cbrt"}
)


def is_launched_only(facts: KernelFacts) -> bool:
    """Whether every thread of a block starts and ends in this very function."""
    options, contexts = facts.kernel.options, facts.program.contexts(facts.kernel)
    is_kernel = options.decorator == "cuda.jit" and not options.may_be_on("device")
    return is_kernel and not (contexts.callers or contexts.opaque_calls)


def thread_indices(facts: KernelFacts, root: ast.AST) -> Iterator[ast.Attribute | ast.Call]:
    """Each `threadIdx.x` and its like, and each call of `grid`."""
    for node in walk(root):
        match node:
            case ast.Attribute(value=register) if facts.library(register) == THREAD_INDEX:
                yield node
            case ast.Call(func=function) if facts.library(function) == GRID:
                yield node


def telling_lanes(facts: KernelFacts) -> ast.AST | None:
    """Code, apart from its own thread indices, that may show how a block's threads are numbered."""
    body = facts.function.body
    start = preamble_length(body)
    if early := uneven_precondition(facts):
        return early
    indices = thread_indices(facts, facts.function)
    own = {node.func if isinstance(node, ast.Call) else node.value for node in indices}
    return _telling(facts, body[start:], own, set()) or _second_kind_of_atomic(facts)


def _second_kind_of_atomic(facts: KernelFacts) -> ast.AST | None:
    """A sum and an extreme of one element show their order."""
    nodes = (n for k in facts.program.reached_from(facts.kernel) for n in walk(k.node))
    kinds = {
        node.attr: node
        for node in nodes
        if isinstance(node, ast.Attribute) and getattr(node.value, "attr", None) == "atomic"
    }
    return kinds[max(kinds)] if len(kinds) > 1 else None


def uneven_precondition(facts: KernelFacts) -> ast.AST | None:
    """The test of one that may pass for some threads of a block, and not for others."""
    body = facts.function.body
    checks = (s for s in body[: preamble_length(body)] if isinstance(s, (ast.If, ast.Assert)))
    return next((s.test for s in checks if _telling(facts, [s.test], set(), set())), None)


def _telling(
    facts: KernelFacts, code: Sequence[ast.AST], own: set[ast.expr], visited: set[Kernel]
) -> ast.AST | None:
    program = facts.program
    for node in (node for part in code for node in walk(part)):
        value = facts.value(node)
        if isinstance(node, ast.stmt) and not facts.is_reached(node):
            return node
        if isinstance(node, SCOPES) or (isinstance(node, ast.BinOp) and program.defines_operators):
            return node
        if isinstance(value, Library) and node not in own and not _is_blind(facts, node, value):
            return node
        if isinstance(node, ast.Attribute) and node.attr in (*launch.AXES, "laneid"):
            if isinstance(facts.value(node.value), Unknown):
                return node
        if isinstance(node, ast.Call) and not isinstance(facts.value(node.func), (Library, Callee)):
            return node
        if isinstance(value, Callee) and value.kernel not in visited:
            visited.add(value.kernel)
            if not program.owns(value.kernel):
                return node
            callee = KernelFacts(program, value.kernel, program.current(value.kernel))
            if _telling(callee, callee.function.body, set(), visited):
                return node
    return None


def _is_blind(facts: KernelFacts, node: ast.AST, value: Library) -> bool:
    parent, path = facts.parents[node], value.path
    if path in ("numba.cuda", f"{_CUDA}atomic"):
        return isinstance(parent, ast.Attribute)
    if path.startswith(f"{_CUDA}atomic."):  # only these give the same in any order
        call = blind_atomic(facts, facts.statement_of(node))
        target = facts.value(call.args[0]) if call and call is parent else None
        return isinstance(target, Array) and target.dtype.within(dtypes.INTEGERS)
    if path.startswith(_CUDA):
        return path.removeprefix(_CUDA).partition(".")[0] in _LANE_BLIND
    return path.partition(".")[0] in _PLAIN_LIBRARIES and path != "builtins.print"
