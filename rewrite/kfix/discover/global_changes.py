"""What the package may do to a module's global without an assignment to its name.

Numba freezes a global when it compiles, which is after `lib.N = 5` or `TAPS.resize(5)` has run.
"""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterator
from functools import cached_property

from kfix.discover.kernels import Kernels
from kfix.discover.mentions import Mention, attribute_stores, calls_in, import_aliases, mentions_of
from kfix.discover.modules import Module, dotted_path
from kfix.discover.package import Package
from kfix.discover.scopes import Imported, Written

_NAMESPACE_READERS = ("get", "items", "keys", "values", "copy")
_SETTING_BY_NAME = ("globals", "vars", "locals", "exec", "setattr", "__dict__")
_RESHAPING = ("resize", "setattr", "__setattr__", "__setstate__", "__class__", "base")
_RETURNS_ITS_ARGUMENT = ("as", "atleast_", "require", "array", "squeeze")
_COPY_A_LIST = ("numpy.array", "numpy.asarray", "builtins.len")
_READERS = (ast.Subscript, ast.BinOp, ast.UnaryOp, ast.Compare, ast.For, ast.comprehension)


class GlobalChanges:
    def __init__(self, module: Module, package: Package, kernels: Kernels) -> None:
        self._module, self._package, self._kernels = module, package, kernels
        self._reshaped: dict[str, bool] = {}

    def is_set_from_outside(self, name: str) -> bool:
        return any(
            self._is_this_module(Mention(module, store.value))
            for module in self._users_with([name])
            for store in attribute_stores(name, module)
        )

    @cached_property
    def may_set_any(self) -> bool:
        """By `globals()`, `exec` or `setattr`, where the name is only known at run time."""
        users = self._users_with(_SETTING_BY_NAME)
        calls = (Mention(module, call) for module in users for call in calls_in(module))
        return any(map(self._sets_by_name, calls))

    def may_reshape(self, name: str) -> bool:
        """Whether the array's shape or dtype may change. A new element changes neither."""
        if name not in self._reshaped:
            uses = self.uses_in_python(name)
            self._reshaped[name] = self._is_alias(name) or not all(map(self._keeps_shape, uses))
        return self._reshaped[name]

    def is_only_copied(self, name: str) -> bool:
        """Whether a list stays as it was written, and so do the lists in it."""
        callees = (_library_called(use) for use in self.uses_in_python(name))
        return not self._is_alias(name) and all(path in _COPY_A_LIST for path in callees)

    def _is_alias(self, name: str) -> bool:
        binding = self._module.sole_binding(name, self._module.scope)
        value = getattr(binding.meaning, "node", None) if binding else None
        return isinstance(value, ast.expr) and dotted_path(value) is not None

    def uses_in_python(self, name: str) -> Iterator[Mention]:
        for module in self._users_with([name]):
            compiled = {kernel.node for kernel in self._kernels.of(module).found}
            for word in (name, *import_aliases(name, module)):
                mentions = mentions_of(word, module)
                yield from (m for m in mentions if compiled.isdisjoint(m.around))

    def _users_with(self, words: Collection[str]) -> list[Module]:
        """Of this module and those that name it, the ones that hold one of `words`."""
        own = [self._module] if self._package.holds_itself(words) else []
        others = self._package.modules_with([self._own_name], words) if self._own_name else ()
        return list(dict.fromkeys([*own, *others]))

    @cached_property
    def _own_name(self) -> str | None:
        if (path := self._module.path) is None:
            return None
        return path.parent.name if path.stem == "__init__" else path.stem

    def _is_this_module(self, mention: Mention) -> bool:
        """Or a module that kfix cannot name, such as `sys.modules[__name__]`."""
        for meaning in mention.module.meanings(mention.node, mention.scope):
            match meaning:
                case Imported(path=path) if path.rpartition(".")[2] == self._own_name:
                    return True
                case Written(node=ast.expr() as node) if "module" in ast.unparse(node):
                    return True
        word = (dotted_path(mention.node) or "").rpartition(".")[2]
        names = [self._own_name, *import_aliases(self._own_name or "", mention.module)]
        return mention.module is not self._module and word in names

    def _sets_by_name(self, call: Mention) -> bool:
        module, is_own = call.module, call.module is self._module
        match call.node:
            case ast.Call(func=ast.Name(id="globals" | "vars" | "locals" as name), args=[]):
                is_global = name == "globals" or call.scope.parent is None
                return is_own and is_global and not _only_reads_namespace(call.parent)
            case ast.Call(func=ast.Name(id="exec"), args=[_], keywords=[]):
                return is_own
            case (
                ast.Call(
                    func=ast.Name(id="setattr" | "vars") | ast.Attribute(attr="setattr"),
                    args=[owner, *_],
                )
                | ast.Call(func=ast.Attribute(value=ast.Attribute(value=owner, attr="__dict__")))
            ):
                return self._is_this_module(Mention(module, owner))
        return False

    def _keeps_shape(self, use: Mention) -> bool:
        match parent := use.parent:
            case ast.Attribute(attr=attribute, ctx=context):
                return isinstance(context, ast.Load) and attribute not in _RESHAPING
            case ast.Call(keywords=[] | [ast.keyword(arg="dtype")]) if (
                _library_called(use) == "numpy.array"
            ):
                return True  # it copies
            case ast.Call(func=function):
                return self._only_reads_argument(Mention(use.module, function))
        return isinstance(parent, (*_READERS, ast.FormattedValue))

    def _only_reads_argument(self, function: Mention) -> bool:
        for meaning in function.module.meanings(function.node, function.scope):
            if isinstance(meaning, Imported):
                name = meaning.path.rpartition(".")[2]
                if name in _RESHAPING or name.startswith(_RETURNS_ITS_ARGUMENT):
                    return False
            elif not (isinstance(meaning, Written) and self._kernels.elsewhere(meaning)):
                return False
        return True


def _library_called(argument: Mention) -> str | None:
    if not isinstance(call := argument.parent, ast.Call):
        return None
    return argument.module.library_name(call.func, argument.scope)


def _only_reads_namespace(user: ast.AST) -> bool:
    match user:
        case ast.Subscript(ctx=ast.Load()) | ast.Compare() | ast.keyword(arg="globals" | None):
            return True
        case ast.Call(func=ast.Name(id="eval" | "list" | "sorted" | "dict")):
            return True
    return getattr(user, "attr", None) in _NAMESPACE_READERS
