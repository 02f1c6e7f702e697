"""Following names through aliases, star imports and the other modules of a package."""

from __future__ import annotations

import ast
import builtins
import os
import re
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
_DECLARATION = re.compile(rb"(?:global|nonlocal)[\s\\]")


class Module:
    def __init__(self, source: SourceText, path: Path | None) -> None:
        self.source = source
        self.path = Path(os.path.abspath(path)) if path else None
        self.has_walrus = b":=" in source.data
        self.scope = Scope(source.tree, self, None)
        self._resolved: dict[tuple[Scope, str], tuple[Meaning, ...]] = {}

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
        match self._bindings(name, scope.owner(name), _MAX_HOPS):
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
    def read_other_than_unpacked(self) -> frozenset[str]:
        """Names that are read anywhere but after `**` in a call."""
        nodes = list(walk(self.source.tree))
        unpacked = {n.value for n in nodes if isinstance(n, ast.keyword) and n.arg is None}
        reads = (n for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load))
        return frozenset(read.id for read in reads if read not in unpacked)

    def _follow(self, path: str, scope: Scope, hops: int) -> list[Meaning]:
        name, dot, rest = path.partition(".")
        bindings = self._bindings(name, scope.owner(name), hops)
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

    def _bindings(self, name: str, owner: Scope, hops: int) -> list[Binding]:
        found = list(owner.bindings.get(name, ()))
        for star in owner.star_imports:
            module = _star_module(star)
            if self._exports(module, name, hops):
                found.append(Binding(Imported(f"{module}.{name}"), star.line, star.conditional))
            elif self._may_shadow(star, name, found):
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
        module = _star_module(star)
        if module in STAR_NAMES or self._find(module) or name in _NUMBA_REJECTS_REBINDING:
            return False
        return all(b.line < star.line and not isinstance(b.meaning, Imported) for b in found)

    def _exports(self, module: str, name: str, hops: int) -> bool:
        if module in STAR_NAMES:
            return name in STAR_NAMES[module]
        if name in LOOK_ALIKES.get(module, ()):
            return True
        other = self._find(module)
        if other is None or hops <= 0 or name.startswith("_"):
            return False
        match other.scope.bindings.get("__all__"):
            case [Binding(meaning=Written(node=ast.List(elts=items) | ast.Tuple(elts=items)))]:
                return any(getattr(item, "value", None) == name for item in items)
        return bool(other._bindings(name, other.scope, hops // 2))

    def _imported(self, path: str, hops: int) -> list[Meaning]:
        if path.partition(".")[0] in _LIBRARIES:
            return [Imported(usual_name(path))]
        words = path.lstrip(".").split(".")
        dots = path[: len(path) - len(path.lstrip("."))]
        for cut in range(len(words) - 1, -1 if dots else 0, -1):
            if other := self._find(dots + ".".join(words[:cut])):
                return other._follow(".".join(words[cut:]), other.scope, hops)
        return [Imported(path)]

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
