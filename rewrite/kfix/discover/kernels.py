"""Finding the kernels of a module."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from kfix.discover.decorators import Decorators, configured
from kfix.discover.modules import Module, dotted_path
from kfix.discover.options import Options, Target
from kfix.discover.scopes import Scope, Written
from kfix.discover.wrappers.hints import UnreadWrapper
from kfix.discover.wrappers.reader import Wrappers, wrapper_in
from kfix.discover.wrappers.values import NotUnderstoodError
from kfix.syntax.tree import SCOPES, walk


@dataclass(eq=False)
class Kernel:
    node: ast.FunctionDef
    scope: Scope  # where it is defined
    options: Options
    runs_as_python: bool = False  # the uncompiled function stays within callers' reach
    handles: list[ast.AST] = field(default_factory=list)  # what evaluates to the compiled function
    twin_of: Kernel | None = None  # set for a private copy, which has its original's contexts

    @property
    def name(self) -> str:
        return self.scope.prefix + self.node.name

    @property
    def first_line(self) -> int:
        return min([self.node.lineno, *(node.lineno for node in self.node.decorator_list)])


@dataclass(eq=False)
class JitClass:
    """A class whose one decorator compiles it, so that it has one spec and no subclass."""

    node: ast.ClassDef
    scope: Scope
    methods: list[Kernel]


@dataclass(frozen=True)
class BorrowedKernel:
    """`njit(f)` on a function of another module, which is not this file's to rewrite."""

    name: str
    call: ast.Call
    options: Options


class Kernels:
    def __init__(self, module: Module, wrappers: Mapping[str, str]) -> None:
        self._module, self.decorators = module, Decorators(wrappers)
        self._wrappers, self._neighbours = wrappers, dict[Module, Kernels]()
        self._by_node: dict[ast.FunctionDef, Kernel] = {}
        self.borrowed: list[BorrowedKernel] = []
        self.classes: dict[ast.AST, JitClass] = {}
        self._own_wrappers, self.unread = Wrappers(self.decorators), list[UnreadWrapper]()
        self._search(module.scope)
        self.found = sorted(self._by_node.values(), key=lambda kernel: kernel.node.lineno)
        self._by_handle = {handle: kernel for kernel in self.found for handle in kernel.handles}

    def behind(self, written: Written) -> Kernel | None:
        """The kernel that a call of this function, or of this `njit(f)`, runs."""
        return self._by_handle.get(written.node)

    def elsewhere(self, written: Written) -> Kernel | None:
        """The same, for a definition in any module of the package."""
        return self.of(written.scope.module).behind(written)

    def of(self, module: Module) -> Kernels:
        if module is not self._module and module not in self._neighbours:
            self._neighbours[module] = Kernels(module, self._wrappers)
        return self._neighbours.get(module, self)

    def compiling(self, call: ast.Call, scope: Scope) -> Options | None:
        """The options with which the call compiles its first argument."""
        if base := self.decorators.read(call.func, scope):
            return configured(base, call.args[1:], call.keywords, scope)
        with suppress(NotUnderstoodError):
            return self._own_wrappers.read(call.func, scope, call)
        return None

    def _search(self, scope: Scope) -> None:
        for node in scope.definitions:
            options = self._decorated(node, scope)
            if options and isinstance(node, ast.ClassDef):
                self._add_methods(node, scope)
                if len(node.decorator_list) == 1 and not options.may_be_skipped:
                    methods = [k for n, k in self._by_node.items() if n in node.body]
                    self.classes[node] = JitClass(node, scope, methods)
            elif options and isinstance(node, ast.FunctionDef):
                jitable = options.decorator == "register_jitable"
                kernel = self._add(
                    node, scope, options, runs_as_python=jitable or options.may_be_skipped
                )
                kernel.handles += [node] * (len(node.decorator_list) == 1)
            elif self._may_hold_kernels(node):
                self._search(scope.inner[node])
        for call in self._compiling_calls(scope):
            self._add_call(call, scope)

    def _may_hold_kernels(self, node: ast.stmt) -> bool:
        """A look at the text spares most ordinary functions a closer one."""
        lines = self._module.source.lines[node.lineno : node.end_lineno]
        return any("def " in line or "jit" in line or "vectorize" in line for line in lines)

    def _decorated(
        self, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef, scope: Scope
    ) -> Options | None:
        """Only the innermost decorator sees the function as it is written."""
        if not node.decorator_list:
            return None
        decorator = node.decorator_list[-1]
        options = self.decorators.read(decorator, scope)
        if not options and isinstance(node, ast.FunctionDef):
            lines = range(decorator.lineno, max(node.lineno + 1, node.body[0].lineno))
            use = UnreadWrapper(wrapper_in(decorator, scope), scope.prefix + node.name, lines)
            options = self._wrapped(decorator, scope, None, use)
        is_class = isinstance(node, ast.ClassDef)
        return options if options and is_class == (options.decorator == "jitclass") else None

    def _wrapped(
        self, decorator: ast.expr, scope: Scope, call: ast.Call | None, use: UnreadWrapper | None
    ) -> Options | None:
        """`use` is noted if the wrapper, or which options it passes, cannot be read."""
        try:
            options = self._own_wrappers.read(decorator, scope, call)
            is_read = not (options and options.has_unknown_flags)
        except NotUnderstoodError:
            options, is_read = None, False
        self.unread += [use] if use and not is_read else []
        return options

    def _wrapped_by_call(self, call: ast.Call, name: str, scope: Scope) -> Options | None:
        """Many a helper takes a function, so only one whose result gets a name is hinted at."""
        bindings = (binding for found in scope.bindings.values() for binding in found)
        is_named = not scope.parent and Written(call, scope) in (b.meaning for b in bindings)
        lines = range(call.lineno, (call.end_lineno or call.lineno) + 1)
        use = UnreadWrapper(wrapper_in(call.func, scope), name, lines) if is_named else None
        return self._wrapped(call.func, scope, call, use)

    def _add(
        self, node: ast.FunctionDef, scope: Scope, options: Options, runs_as_python: bool
    ) -> Kernel:
        if kernel := self._by_node.get(node):
            kernel.options = kernel.options.merged(options)
            return kernel
        if runs_as_python:  # only then has its body been searched
            lines = range(node.lineno + 1, (node.end_lineno or 0) + 1)
            self._by_node = {n: k for n, k in self._by_node.items() if n.lineno not in lines}
        return self._by_node.setdefault(node, Kernel(node, scope, options, runs_as_python))

    def _add_methods(self, node: ast.ClassDef, scope: Scope, runs_as_python: bool = False) -> None:
        for method in node.body:
            if isinstance(method, ast.FunctionDef):
                names = [dotted_path(decorator) or "" for decorator in method.decorator_list]
                if all(n in ("property", "staticmethod") or n.endswith(".setter") for n in names):
                    options = Options("jitclass", Target.CPU)
                    self._add(method, scope.inner[node], options, runs_as_python)

    def _compiling_calls(self, scope: Scope) -> Iterator[ast.Call]:
        """The calls in the scope's own code whose first argument is a name."""
        for statement in scope.node.body:
            for node in () if isinstance(statement, SCOPES) else walk(statement, into_scopes=False):
                if isinstance(node, ast.Call) and node.args and isinstance(node.args[0], ast.Name):
                    yield node

    def _add_call(self, call: ast.Call, scope: Scope) -> None:
        subject = call.args[0]
        assert isinstance(subject, ast.Name)
        bindings = scope.owner(subject.id).bindings.get(subject.id, ())
        sources = [b.meaning for b in bindings if getattr(b.meaning, "node", None) is not call]
        if not sources or not all(map(_may_be_function, sources)):
            return
        base = self.decorators.read(call.func, scope)
        rest = call.args[1:] if base and base.decorator != "jitclass" else ()
        options = base and configured(base, rest, call.keywords, scope)
        if not base and all(map(_is_plain_function, sources)):
            options = self._wrapped_by_call(call, subject.id, scope)
        if not options:
            return
        for source in sources:
            match source:
                case Written(node=ast.FunctionDef(decorator_list=[]) as node, scope=where):
                    kernel = self._add(node, where, options, runs_as_python=True)
                    kernel.handles += [call] * (len(sources) == 1)
                    if options.decorator == "register_jitable":
                        kernel.handles.append(node)
                case Written(node=ast.ClassDef(decorator_list=[]) as node, scope=where):
                    self._add_methods(node, where, runs_as_python=True)
                case Written():
                    pass
                case _ if self._is_function_elsewhere(subject.id, scope):
                    self.borrowed.append(BorrowedKernel(subject.id, call, options))

    def _is_function_elsewhere(self, name: str, scope: Scope) -> bool:
        return any(
            isinstance(m, Written) and isinstance(m.node, ast.FunctionDef)
            for m in self._module.meanings_of(name, scope)
        )


def _is_plain_function(meaning: object) -> bool:
    node = getattr(meaning, "node", None)
    return isinstance(node, ast.FunctionDef) and not node.decorator_list


def _may_be_function(meaning: object) -> bool:
    node = getattr(meaning, "node", None)
    return hasattr(meaning, "path") or isinstance(node, (ast.FunctionDef, ast.ClassDef, ast.Call))
