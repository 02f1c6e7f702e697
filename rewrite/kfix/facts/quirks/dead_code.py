"""Unused code that may fail or draw a number, which Numba drops from some kernels only.

It sweeps a whole kernel when it inlines a closure, a comprehension or an overload, and under
`parallel=True`. So `unused = 1 // 0` raises in one kernel and not in another, and a rewrite could
change which.
"""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator
from functools import cached_property
from weakref import WeakKeyDictionary

from kfix.facts.domain.memory import ANYWHERE, ARGUMENTS
from kfix.facts.domain.values import (
    Array,
    Callee,
    Closure,
    Items,
    Library,
    Scalar,
    ShapeOf,
    Unknown,
    list_of,
)
from kfix.facts.functions import placeholders
from kfix.facts.functions.generated import MEMORY_TESTS
from kfix.facts.functions.row import Sweep
from kfix.facts.infer.kernel_facts import KernelFacts
from kfix.facts.loops.hazards import index_margins
from kfix.syntax.tree import (
    SCOPES,
    children,
    names_in,
    own_nodes,
    parameters,
    walk,
    walk_statements,
)

_BUILT_IN = ("numpy", "math", "cmath", "builtins", "numba", "random", "operator", "method")
_GIVE_TUPLES = ("builtins.enumerate", "builtins.zip", "numpy.ndindex", "numpy.ndenumerate")
_OWN = (*placeholders.NAMES, *(function.path for function in MEMORY_TESTS))
_FOLLOWED = ("ravel", "reshape", "transpose")
_NEVER_FAIL = (ast.Name, ast.Constant, ast.Tuple, ast.Slice, ast.keyword)
_LATE_ALIASES: WeakKeyDictionary[KernelFacts, set[str]] = WeakKeyDictionary()
Readers = list[ast.AST]  # what keeps a result alive; the kernel stands for one that is not seen


def causes_of_sweep(facts: KernelFacts) -> frozenset[str]:
    if facts.may_be_parallel:
        return frozenset({"parallel"})
    code = facts.frame.code
    calls = (node for node in code.nodes if type(node) is ast.Call)
    causes = {
        "caller": bool(facts.program.contexts(facts.kernel).inlined_into),
        "closure": code.has_scopes,
        "overload": any(_may_be_inlined_overload(facts, call) for call in calls),
    }
    return frozenset(cause for cause, holds in causes.items() if holds)


def _may_be_inlined_overload(facts: KernelFacts, call: ast.Call) -> bool:
    match facts.value(call.func):
        case Callee(kernel=kernel):
            return kernel.runs_as_python and kernel.options.may_be_on("inline")
        case Library(path=path):
            return not (path.partition(".")[0] in _BUILT_IN or path in _OWN)
        case Unknown():
            return isinstance(call.func, ast.Name)
    return False


def telling_dead_code(facts: KernelFacts, with_loads: bool = False) -> ast.stmt | None:
    """The first statement with a part that a sweep may drop, and whose absence could show.

    An index that may be out of bounds shows if bounds are checked, or if there is a dropped store,
    which any read that a rewrite adds would bring back.
    """
    dropped = dropped_nodes(facts)
    with_loads |= facts.kernel.options.may_be_on("boundscheck") or any(
        isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store) for node in dropped
    )
    telling = {facts.statement_of(node) for node in dropped if _shows(facts, node, with_loads)}
    return next((s for s in walk_statements(facts.function.body) if s in telling), None)


def _shows(facts: KernelFacts, node: ast.AST, with_loads: bool) -> bool:
    if isinstance(getattr(node, "ctx", None), ast.Store):
        if isinstance(node, (ast.Tuple, ast.List)):
            return _may_not_fit(facts, node)
        if isinstance(node, ast.Subscript) and _is_hidden_view(facts, node):
            return True
    if isinstance(node, _NEVER_FAIL) or is_draw(facts, node):
        return isinstance(node, ast.Call)
    if _is_store_to_hidden_view(facts, node):
        return True
    if with_loads and isinstance(node, ast.Subscript) and index_margins(facts, [node]) != []:
        return True
    return facts.effects(node).raises


def _may_not_fit(facts: KernelFacts, target: ast.AST) -> bool:
    """Whether unpacking into it may raise. A tuple of the wrong length would not compile."""
    match facts.parents[target]:
        case ast.Assign(value=source):
            whole = facts.value(source)
            return not isinstance(whole, (Items, ShapeOf)) or getattr(whole, "is_list", False)
        case ast.For(iter=ast.Call(func=function)) if facts.library(function) in _GIVE_TUPLES:
            return False
    return True


def _is_store_to_hidden_view(facts: KernelFacts, node: ast.AST) -> bool:
    is_update = isinstance(node, ast.AugAssign) and bool(facts.effects(node).writes)
    return is_update and _is_hidden_view(facts, getattr(node, "target", node))


def _is_hidden_view(facts: KernelFacts, node: ast.AST, seen: Collection[ast.AST] = ()) -> bool:
    """Numba follows a view through subscripts, `.T`, `.flat`, `ravel`, `reshape` and `transpose`.

    It does not see that the row in `for row in x`, `x.real`, an item of a tuple or a list, or the
    result of any other call may be of `x`.
    """
    match node:
        case ast.Subscript(base, _, ast.Load()) | ast.Call(func=ast.Attribute(value=base)) if (
            list_of(facts.value(base))
        ):
            return True
        case ast.Subscript(value=base) | ast.Attribute(value=base, attr="T" | "flat"):
            return _is_hidden_view(facts, base, seen)
        case ast.Attribute(value=base):
            root = next((n for n in walk(base) if isinstance(n, ast.Name)), None)
            is_argument = root and root.id in parameters(facts.function)
            return not is_argument or _is_hidden_view(facts, base, seen)
        case ast.Tuple(elts=items) | ast.List(elts=items):
            return any(_may_be_old_array(facts, item) for item in items)
        case ast.IfExp(body=first, orelse=second):
            return _is_hidden_view(facts, first, seen) or _is_hidden_view(facts, second, seen)
        case ast.Call(func=function) if path := facts.library(function):
            given = list(facts.library_call(node).arguments)
            if path.rpartition(".")[2] in _FOLLOWED:
                return any(_is_hidden_view(facts, source, seen) for source in given[:1])
            return any(_may_share(facts, node, source) for source in given)
        case ast.Call(func=function) if isinstance(facts.value(function), Callee):
            state, result = facts.state(facts.statement_of(node)), facts.value(node)
            passed = (facts.value(a) for a in (*node.args, *(k.value for k in node.keywords)))
            return not isinstance(result, Array) or any(
                state.may_overlap(result.memory, given.memory)
                if isinstance(given, Array)
                else not isinstance(given, Scalar)
                for given in passed
            )
        case ast.Name() if _is_late_alias(facts, node):
            return True
        case ast.Name():
            new = facts.flow.definitions_seen(node).difference(seen)
            made = {d: facts.statement_of(d) for d in new if d in facts.parents}
            sources = (_given(s, d) for d, s in made.items() if not isinstance(s, ast.AugAssign))
            return any(not v or _is_hidden_view(facts, v, {*seen, *new}) for v in sources)
        case ast.BinOp() | ast.UnaryOp() | ast.Compare() | ast.Constant():
            return isinstance(facts.value(node), Items)  # anything else is new
    return not isinstance(facts.value(node), Scalar)


def _is_late_alias(facts: KernelFacts, name: ast.Name) -> bool:
    """Numba finds views of arguments in one pass, so it misses `a` in a loop of `a = b; b = x`."""
    value = facts.value(name)
    array = value.view if isinstance(value, Unknown) else value
    if isinstance(array, Array) and ARGUMENTS not in array.memory.roots:
        return False
    if (late := _LATE_ALIASES.get(facts)) is None:
        late = _LATE_ALIASES[facts] = _late_aliases(facts)
    return name.id in late


def _late_aliases(facts: KernelFacts) -> set[str]:
    copies = [s for s in walk_statements(facts.function.body) if isinstance(s, ast.Assign)]

    def after_pass(known: set[str]) -> set[str]:
        for each in copies:
            for target in (t for t in walk(each) if isinstance(t, ast.Name) and t in facts.parents):
                source = _given(each, target)
                while isinstance(source, (ast.Subscript, ast.Attribute, ast.Call)):
                    source = source.func if isinstance(source, ast.Call) else source.value
                if isinstance(source, ast.IfExp):
                    known = known | {target.id} if names_in(source) & known else known
                elif getattr(source, "id", None) in known:
                    known = known | {target.id}
        return known

    first = last = after_pass(set(parameters(facts.function)))
    while (more := after_pass(last)) != last:
        last = more
    return last - first


def _given(statement: ast.stmt, target: ast.AST) -> ast.expr | None:
    """None for a part of something. Python builds no tuple for `a, b = b, a`, of up to three."""
    match statement:
        case ast.Assign([ast.Tuple(elts=a)], ast.Tuple(elts=b)) if len(a) == len(b) <= 3:
            return next((v for t, v in zip(a, b, strict=True) if t is target), None)
        case ast.Assign(targets, value) if target in targets:
            return value
        case ast.AnnAssign(value=annotated):
            return annotated
    return None


def _may_be_old_array(facts: KernelFacts, node: ast.expr) -> bool:
    return not (isinstance(facts.value(node), Scalar) or isinstance(node, ast.BinOp))


def _may_share(facts: KernelFacts, call: ast.Call, source: ast.expr) -> bool:
    result, given = facts.value(call), facts.value(source)
    if isinstance(result, Array) and isinstance(given, Array):
        return facts.state(facts.statement_of(call)).may_overlap(result.memory, given.memory)
    is_new = facts.effects(call).allocations > facts.effects(source).allocations
    return not is_new and isinstance(given, (Array, Unknown))


def is_draw(facts: KernelFacts, node: ast.AST) -> bool:
    return (
        isinstance(node, ast.Call) and facts.library_function(node.func).sweep is Sweep.DROPS_DRAW
    )


def dropped_nodes(facts: KernelFacts) -> set[ast.AST]:
    """It starts with every result, and takes back those that are read."""
    readers_of_store = _Stores(facts).readers

    def readers(target: ast.expr) -> Readers:
        match target:
            case ast.Name(id=name) if facts.is_plain_local(name):
                update = facts.parents[target]
                in_place = isinstance(update, ast.AugAssign) and facts.effects(update).writes
                through_views = readers_of_store(target) if in_place else []
                return [*facts.flow.reads_of(target), *through_views]
            case ast.Tuple(elts=parts) | ast.List(elts=parts):
                return [reader for part in parts for reader in readers(part)]
            case ast.Subscript(value=ast.Name() as array):
                return readers_of_store(array)
            case ast.Subscript(value=ast.Attribute() | ast.Call()) if _is_hidden_view(
                facts, target
            ):
                return []
            case ast.Subscript(value=view):
                return readers(view)
        return [facts.function]

    doubtful = [
        ([reader for target in targets for reader in readers(target)], [*_droppable(facts, value)])
        for statement in reversed([*walk_statements(facts.function.body)])
        if facts.is_reached(statement)
        for targets, value in _results(facts, statement)
    ]
    dropped, size = {node for _, nodes in doubtful for node in nodes}, -1
    while size != len(dropped):
        size = len(dropped)
        for keepers, nodes in doubtful:
            if not dropped.issuperset(keepers):
                dropped.difference_update(nodes)
    return dropped


def _results(facts: KernelFacts, statement: ast.stmt) -> Iterator[tuple[list[ast.expr], ast.AST]]:
    """Each value that the statement computes, with the places that take it."""
    match statement:
        case ast.Assign(targets=[ast.Tuple(elts=a)], value=ast.Tuple(elts=b)) if len(a) == len(b):
            yield from (([target], value) for target, value in zip(a, b, strict=True))
            yield from (([target], target) for target in a if not hasattr(target, "elts"))
        case ast.Assign(value=value) | ast.AnnAssign(value=ast.expr() as value):
            targets = getattr(statement, "targets", None) or [getattr(statement, "target", value)]
            is_store = any(isinstance(target, ast.Subscript) for target in targets)
            yield targets, statement if is_store else value
        case ast.AugAssign(target=target):
            yield [target], statement
        case ast.Expr(value=value):
            yield [], value
    if isinstance(statement, (ast.Assign, ast.For)):
        yield from (([part], part) for part in _unpackings(statement))
    for node in own_nodes(statement) if facts.may_call(statement) else ():
        if isinstance(node, ast.Call) and isinstance(called := facts.value(node.func), Closure):
            passed = dict(zip(parameters(called.node), node.args, strict=False))
            passed |= {keyword.arg or "": keyword.value for keyword in node.keywords}
            yield from (([], a) for name, a in passed.items() if name not in names_in(called.node))


def _unpackings(statement: ast.Assign | ast.For) -> Iterator[ast.expr]:
    """Each is dropped by itself: `(a, b)` in `for i, (a, b) in ...` goes though `i` is read."""
    match statement:
        case ast.Assign([ast.Tuple(elts=a)], ast.Tuple(elts=b)) if len(a) == len(b):
            pending = list(a)
        case _:
            pending = [statement.target] if isinstance(statement, ast.For) else [*statement.targets]
    while pending:
        if isinstance(target := pending.pop(), (ast.Tuple, ast.List)):
            yield target
            pending += target.elts


def _droppable(facts: KernelFacts, node: ast.AST) -> Iterator[ast.AST]:
    if isinstance(node, ast.Call) and facts.library_function(node.func).sweep is Sweep.KEEPS:
        if not _may_be_opened(facts, node):
            return  # and with the call, its arguments stay
    if not isinstance(node, SCOPES):
        yield node
        for child in children(node):
            if not (hasattr(child, "elts") and isinstance(getattr(child, "ctx", 0), ast.Store)):
                yield from _droppable(facts, child)  # an inner unpacking has readers of its own


def _may_be_opened(facts: KernelFacts, call: ast.Call) -> bool:
    """Whether a body or a parallel loop may stand in its place by the time of the sweep."""
    if isinstance(facts.parents[call], ast.Expr):
        return False  # it is there for its effects
    is_callee = isinstance(facts.value(call.func), Callee)
    return (facts.may_be_parallel and not is_callee) or may_be_inlined(facts, call)


def may_be_inlined(facts: KernelFacts, call: ast.Call) -> bool:
    """By Numba itself."""
    called = facts.value(call.func)
    if isinstance(called, Callee):
        return called.kernel.options.may_be_on("inline")
    return isinstance(called, Closure) or _may_be_inlined_overload(facts, call)


class _Stores:
    """Numba drops a store to an array of the kernel's own, unless it or a view is used later."""

    def __init__(self, facts: KernelFacts) -> None:
        self._facts = facts

    def readers(self, array: ast.Name) -> Readers:
        facts, roots = self._facts, self._roots(array)
        if array.id in parameters(facts.function) or not facts.is_plain_local(array.id):
            return [facts.function]
        if _is_hidden_view(facts, array):
            roots = frozenset()
        elif ARGUMENTS in roots or not (roots or self._is_new(array)):
            return [facts.function]
        store = facts.statement_of(array)
        made_in = {a for seen in facts.flow.definitions_seen(array) for a in facts.ancestors(seen)}
        start = [store, *(loop for loop in facts.loops_around(store) if loop not in made_in)][-1]
        aliases = {array.id}.union(*(self._names_by_root.get(root, ()) for root in roots))
        return [
            mention
            for name in aliases
            for mention in facts.flow.mentions[name]
            if isinstance(mention.ctx, ast.Load)
            and self._order.get(facts.statement_of(mention), -1) > self._order[start]
            and (name != array.id or self._may_be_same(array, mention))
        ]

    def _is_new(self, array: ast.Name) -> bool:
        """For a value of unknown type: whether it may be computed, and not only picked out."""
        made = (self._facts.parents.get(seen) for seen in self._facts.flow.definitions_seen(array))
        return any(isinstance(getattr(s, "value", None), (ast.Call, ast.BinOp)) for s in made)

    def _may_be_same(self, array: ast.Name, mention: ast.Name) -> bool:
        seen = self._facts.flow.definitions_seen
        return not seen(mention).isdisjoint(seen(array) | {array})

    def _roots(self, name: ast.Name) -> frozenset[Hashable]:
        value = self._facts.value(name)
        array = value.view if isinstance(value, Unknown) else value
        return array.memory.roots - {ANYWHERE} if isinstance(array, Array) else frozenset()

    @cached_property
    def _names_by_root(self) -> dict[Hashable, set[str]]:
        found = defaultdict(set)
        for name, mentions in self._facts.flow.mentions.items():
            for root in {root for mention in mentions for root in self._roots(mention)}:
                found[root].add(name)
        return found

    @cached_property
    def _order(self) -> dict[ast.stmt, int]:
        return {s: n for n, s in enumerate(walk_statements(self._facts.function.body))}
