"""Following names through aliases, star imports and the other modules of a package."""

from __future__ import annotations

import ast
import builtins
import os
import re
import sys
from collections.abc import Callable
from functools import cached_property, lru_cache
from pathlib import Path

from kfix.discover.scopes import Binding, Imported, Meaning, Opaque, Scope, Written
from kfix.discover.star_names import LOOK_ALIKES, STAR_NAMES
from kfix.errors import InputError
from kfix.source import disk
from kfix.source.text import SourceText
from kfix.syntax.tree import walk

_LIBRARIES = {"numba", "numba_cuda_mlir", "numpy", "math", "builtins", "functools"}
_SAME_AS = {
    "numba_cuda_mlir.cuda": "numba.cuda",
    "numba.core.decorators": "numba",
    "numba.core.extending": "numba.extending",
    "numba.core.types": "numba",
    "numba.cuda.decorators": "numba.cuda",
    "numba.cuda.types": "numba",
    "numba.types": "numba",
}
_NUMBA_REJECTS_REBINDING = {"range", "len"}
_MAX_HOPS = 24
_MOST_SCRIPT_FOLDERS = 4
_PROJECT_MARKS = (".git", "pyproject.toml", "setup.py")
_DECLARATION = re.compile(rb"(?:global|nonlocal)[\s\\]")


class Module:
    def __init__(self, source: SourceText, path: Path | None) -> None:
        self.source = source
        self.path = Path(os.path.abspath(path)) if path else None
        self.has_walrus = b":=" in source.data
        self.scope = Scope(source.tree, self, None)
        self._resolved: dict[tuple[Scope, str], tuple[Meaning, ...]] = {}
        self._guessed: dict[str, Module | None] = {}

    def meanings(self, node: ast.expr, scope: Scope) -> tuple[Meaning, ...]:
        """Everything that `node` may stand for, with aliases followed to their end."""
        path = dotted_path(node)
        return (Written(node, scope),) if path is None else self.meanings_of(path, scope)

    def meanings_of(self, path: str, scope: Scope) -> tuple[Meaning, ...]:
        if (scope, path) not in self._resolved:
            found = self._follow(path, scope, _MAX_HOPS)
            self._resolved[scope, path] = tuple(dict.fromkeys(found))
        return self._resolved[scope, path]

    def library_name(self, node: ast.expr, scope: Scope) -> str | None:
        """The one full name, such as `numpy.zeros`, that `node` stands for."""
        match self.meanings(node, scope):
            case (Imported(path=path),):
                return path
        return None

    def sole_binding(self, name: str, scope: Scope) -> Binding | None:
        """The binding of a name that is bound once, whatever happens."""
        match self._bindings(name, scope.owner(name)):
            case [only] if not only.conditional:
                return only
        return None

    def binds(self, name: str, scope: Scope) -> bool:
        owner = scope.owner(name)
        return name in owner.bindings or any(
            name in STAR_NAMES.get(_star_module(star), ()) for star in owner.star_imports
        )

    @cached_property
    def rebound_elsewhere(self) -> frozenset[str]:
        """Names that a function declares `global` or `nonlocal`."""
        if not _DECLARATION.search(self.source.data):
            return frozenset()
        declarations = (
            n for n in walk(self.source.tree) if isinstance(n, (ast.Global, ast.Nonlocal))
        )
        return frozenset(name for node in declarations for name in node.names)

    @cached_property
    def may_be_changed(self) -> frozenset[str]:
        """Names that are read in any way but those that only copy from a dict."""
        nodes = list(walk(self.source.tree))
        copied = {source for node in nodes for source in _copied_by(node)}
        reads = (n for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load))
        updated = (n.target for n in nodes if isinstance(n, ast.AugAssign))
        changed = (*(read for read in reads if read not in copied), *updated)
        return frozenset(node.id for node in changed if isinstance(node, ast.Name))

    def _follow(self, path: str, scope: Scope, hops: int) -> list[Meaning]:
        name, dot, rest = path.partition(".")
        bindings = self._bindings(name, scope.owner(name))
        if not bindings:
            return [Imported(f"builtins.{path}") if hasattr(builtins, name) else Opaque()]
        found: list[Meaning] = []
        for binding in bindings:
            match binding.meaning:
                case _ if hops <= 0:
                    found.append(Opaque())
                case Imported(path=target):
                    found += self._imported(target + dot + rest, hops - len(bindings))
                case Written(node=ast.expr() as value, scope=where) if alias := dotted_path(value):
                    found += where.module._follow(alias + dot + rest, where, hops - len(bindings))
                case meaning:
                    found.append(Opaque() if rest else meaning)
        return found

    def _bindings(self, name: str, owner: Scope) -> list[Binding]:
        found = list(owner.bindings.get(name, ()))
        unread = []
        for star in owner.star_imports:
            module = _star_module(star)
            if self._exports(module, name, {self.path}):
                found.append(Binding(Imported(f"{module}.{name}"), star.line, star.conditional))
            else:
                unread.append(star)
        for star in unread:
            if self._may_shadow(star, name, found):
                found.append(Binding(Opaque(), star.line, conditional=True))
        found = sorted([b for b in found if not b.fallback] or found, key=lambda b: b.line)
        if any(b.is_optional_import for b in found):
            # `if not HAVE_NUMBA: def njit(...)` is a fallback too.
            found = [b for b in found if not (b.conditional and _is_function(b.meaning))]
        if owner.star_imports and all(isinstance(b.meaning, Imported) for b in found[:-1]):
            # `from numpy import *` and then `from numba import *`: the later one wins.
            first_definition = min((d.lineno for d in owner.definitions), default=0)
            if found and not found[-1].conditional and found[-1].line <= first_definition:
                found = found[-1:]
        if name in self.rebound_elsewhere:
            found.append(Binding(Opaque(), 0))
        return found

    def _may_shadow(self, star: Binding, name: str, found: list[Binding]) -> bool:
        """Whether a star import that kfix cannot read may rebind a builtin or a constant."""
        if name in _NUMBA_REJECTS_REBINDING or self._is_readable(_star_module(star), {self.path}):
            return False
        return all(b.line < star.line and not isinstance(b.meaning, Imported) for b in found)

    def _is_readable(self, module: str, seen: set[Path | None]) -> bool:
        """Whether all the names that a star import of it binds are known."""
        other = self._find(module)
        if other is None or other.path in seen or other._all_names is not None:
            return other is not None or module in STAR_NAMES
        seen.add(other.path)
        return all(other._is_readable(_star_module(s), seen) for s in other.scope.star_imports)

    def _exports(self, module: str, name: str, seen: set[Path | None]) -> bool:
        if module in STAR_NAMES:
            return name in STAR_NAMES[module]
        if name in LOOK_ALIKES.get(module, ()):
            return True
        other = self._find(module) or self._guess(module)
        if other is None or other.path in seen:
            return False
        seen.add(other.path)
        if other._all_names is not None:
            return name in other._all_names
        return not name.startswith("_") and (
            name in other.scope.bindings
            or name in other.rebound_elsewhere
            or any(other._exports(_star_module(s), name, seen) for s in other.scope.star_imports)
        )

    @cached_property
    def _all_names(self) -> frozenset[object] | None:
        """What `__all__` lists, if that is plain to see."""
        match self.scope.bindings.get("__all__"):
            case [Binding(meaning=Written(node=ast.List(elts=items) | ast.Tuple(elts=items)))]:
                literals = [item.value for item in items if isinstance(item, ast.Constant)]
                if len(literals) == len(items) and b"__all__." not in self.source.data:
                    return frozenset(literals)
        return None

    def _imported(self, path: str, hops: int) -> list[Meaning]:
        if _is_library(Imported(path)):
            return [Imported(usual_name(path))]
        if found := self._followed_into(self._find, path, hops):
            return found
        guesses = self._followed_into(self._guess, path, hops)
        if guesses and all(map(_is_library, guesses)):
            return guesses
        return [Imported(path, tuple(guesses))]

    def _followed_into(
        self, locate: Callable[[str], Module | None], path: str, hops: int
    ) -> list[Meaning]:
        words = path.lstrip(".").split(".")
        dots = path[: len(path) - len(path.lstrip("."))]
        for cut in range(len(words) - 1, -1 if dots else 0, -1):
            if other := locate(dots + ".".join(words[:cut])):
                return other._follow(".".join(words[cut:]), other.scope, hops)
        return []

    def _find(self, module: str) -> Module | None:
        """The source of a module of the same package, or of a script's neighbour."""
        if self.path is None or module.partition(".")[0] in _LIBRARIES:
            return None
        level = len(module) - len(module.lstrip("."))
        if level > len(self.path.parents):
            return None
        root = self.path.parents[level - 1] if level else self._import_root
        words = [word for word in module.lstrip(".").split(".") if word]
        if (
            not level
            and root != self.path.parent
            and words[0] != self.path.relative_to(root).parts[0]
        ):
            return None  # another installed package: what it holds is not a fact about this one
        return self._load(root, words)

    def _guess(self, module: str) -> Module | None:
        """The project's only module of this name in a folder from which a script may import it."""
        first = module.partition(".")[0]
        if self.path is None or not first or first in _LIBRARIES | sys.stdlib_module_names:
            return None
        if module not in self._guessed:
            loaded = (self._load(folder, module.split(".")) for folder in self._script_folders)
            found = [other for other in loaded if other]
            self._guessed[module] = found[0] if len(found) == 1 else None
        return self._guessed[module]

    def _load(self, root: Path, words: list[str]) -> Module | None:
        base = root.joinpath(*words)
        for file in (base / "__init__.py", *([base.with_name(f"{base.name}.py")] if words else [])):
            if file == self.path:
                return self
            try:
                status = file.stat()
            except OSError:
                continue
            return load_module(file, status.st_mtime_ns, status.st_size)
        return None

    @cached_property
    def _script_folders(self) -> list[Path]:
        """Those above this module, up to the top of its project."""
        folders = []
        for folder in [self._import_root, *self._import_root.parents][:_MOST_SCRIPT_FOLDERS]:
            if folder.name in ("site-packages", "dist-packages"):
                break
            folders.append(folder)
            if any(os.path.exists(folder / mark) for mark in _PROJECT_MARKS):
                break
        return folders

    @cached_property
    def _import_root(self) -> Path:
        assert self.path is not None
        outside = (p for p in self.path.parents if not os.path.exists(p / "__init__.py"))
        return next(outside, self.path.parent)


def usual_name(path: str) -> str:
    """One spelling for what Numba offers in several places."""
    for spelled, usual in _SAME_AS.items():
        if f"{path}.".startswith(f"{spelled}."):
            return usual_name(usual + path.removeprefix(spelled))
    return path


def dotted_path(node: ast.expr) -> str | None:
    match node:
        case ast.Name(id=name):
            return name
        case ast.Attribute(value=base, attr=attribute) if path := dotted_path(base):
            return f"{path}.{attribute}"
    return None


def _copied_by(node: ast.AST) -> list[ast.expr]:
    match node:
        case ast.keyword(arg=None, value=source):
            return [source]
        case ast.Dict(keys=keys, values=values):
            return [value for key, value in zip(keys, values, strict=True) if key is None]
        case ast.BinOp(left=left, op=ast.BitOr(), right=right):
            return [left, right]
        case ast.Call(func=ast.Name(id="dict") | ast.Attribute(attr="update"), args=sources):
            return sources
        case ast.Attribute(value=source, attr="copy" | "items"):
            return [source]
    return []


def _is_library(meaning: Meaning) -> bool:
    return isinstance(meaning, Imported) and meaning.path.partition(".")[0] in _LIBRARIES


def _is_function(meaning: Meaning) -> bool:
    return isinstance(meaning, Written) and isinstance(meaning.node, (ast.FunctionDef, ast.Lambda))


def _star_module(star: Binding) -> str:
    assert isinstance(star.meaning, Imported)
    path = star.meaning.path.removesuffix("*")
    return path if not path.strip(".") else path.removesuffix(".")


@lru_cache(maxsize=256)
def load_module(file: Path, modified: int, size: int) -> Module | None:
    """`modified` and `size` are here to key the cache."""
    try:
        return Module(SourceText(disk.read(file), str(file)), file)
    except (InputError, RecursionError):
        return None
