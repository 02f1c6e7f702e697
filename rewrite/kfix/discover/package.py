"""The modules that can import a given one: the rest of its package, or a script's neighbours."""

from __future__ import annotations

import ast
import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path

from kfix import limits
from kfix.discover.modules import Module, load_module

_WORD = re.compile(r"\w+")
File = tuple[str, int, int]  # a path, with the time and size that key the caches

_EXTENDING = ("jitclass", "overload", "lower_builtin")
_SPECIAL_METHOD = re.compile(r"def __(?!init__)\w+__")
_OVERLOAD = re.compile(r"\b(overload|lower_builtin)\(\s*(operator\.|len\b|abs\b)")


class Package:
    """Only files that hold a wanted word are parsed."""

    def __init__(self, module: Module) -> None:
        self._module = module

    def holds(self, words: Collection[str]) -> bool:
        every = (self._own_words, *self._others.values())
        return not all(held.isdisjoint(words) for held in every)

    def holds_itself(self, words: Collection[str]) -> bool:
        """Whether the module may. Python reads some other letters in a name as ASCII ones."""
        return not (self._own_words.isdisjoint(words) and all(map(str.isascii, self._own_words)))

    def may_import(self, library: str) -> bool:
        """Itself, or by way of the neighbours that a script names."""
        words, unread = set(self._own_words), dict(self._neighbours)
        while named := [file for file in unread if Path(file[0]).stem in words]:
            words.update(*map(unread.pop, named))
        return library in words or self.holds((library,))

    def modules_with(self, *choices: Collection[str]) -> Iterator[Module]:
        """Those that hold a word from each of `choices`."""
        if not any(map(self._own_words.isdisjoint, choices)):
            yield self._module
        for file, held in self._others.items():
            if not any(map(held.isdisjoint, choices)) and (other := _loaded(file)):
                yield other

    @cached_property
    def defines_operators(self) -> bool:
        """Whether `o[3]` or `o * 2` may run compiled code of its own, as a jitclass method."""
        is_extending = not self._own_words.isdisjoint(_EXTENDING)
        if is_extending and _has_operator("\n".join(self._module.source.lines)):
            return True
        extending = (file for file, held in self._others.items() if not held.isdisjoint(_EXTENDING))
        return any(_file_has_operator(file) and _loaded(file) for file in extending)

    def imports_module(self) -> bool:
        """Whether another of its modules has an import that names this one."""
        path = self._module.path
        if path is None or path.stem == "__init__":
            return path is not None
        others = (other for other in self.modules_with([path.stem]) if other is not self._module)
        imports = (
            ast.unparse(node)
            for other in others
            for node in ast.walk(other.source.tree)
            if isinstance(node, (ast.Import, ast.ImportFrom))
        )
        return any(path.stem in _WORD.findall(text) for text in imports)

    @cached_property
    def _own_words(self) -> frozenset[str]:
        return frozenset(_WORD.findall("\n".join(self._module.source.lines)))

    @cached_property
    def _others(self) -> dict[File, frozenset[str]]:
        path = self._module.path
        if path is None or _is_package(path.parent):
            return self._neighbours
        return _importers(path.stem, self._neighbours)

    @cached_property
    def _neighbours(self) -> dict[File, frozenset[str]]:
        path = self._module.path
        if path is None or path.suffix != ".py":
            return {}
        root = path.parent
        is_package = _is_package(root)
        while is_package and root != root.parent and _is_package(root.parent):
            root = root.parent
        files = sorted(file for file in _files(root, is_package) if file[0] != str(path))
        return {file: _words(file) for file in files}


def _is_package(folder: Path | str) -> bool:
    return os.path.exists(f"{folder}/__init__.py")


def _files(folder: Path | str, with_subpackages: bool) -> Iterator[File]:
    with suppress(OSError):
        for entry in list(os.scandir(folder)):
            with suppress(OSError):
                if entry.name.endswith(".py") and entry.is_file():
                    status = entry.stat()
                    if status.st_size <= limits.CODE_BYTES:
                        yield entry.path, status.st_mtime_ns, status.st_size
                elif with_subpackages and entry.is_dir(follow_symlinks=False):
                    if _is_package(entry.path):
                        yield from _files(entry.path, with_subpackages)


def _importers(stem: str, words: dict[File, frozenset[str]]) -> dict[File, frozenset[str]]:
    """The scripts that name this one, or name one that does."""
    found: set[File] = set()
    stems = {stem}
    while new := {f for f, held in words.items() if not held.isdisjoint(stems)} - found:
        found |= new
        stems = {Path(file[0]).stem for file in new}
    return {file: held for file, held in words.items() if file in found}


def _has_operator(text: str) -> bool:
    if _SPECIAL_METHOD.search(text.partition("jitclass")[2]):
        return True
    return ("overload(" in text or "lower_builtin(" in text) and bool(_OVERLOAD.search(text))


@lru_cache(maxsize=16384)
def _file_has_operator(file: File) -> bool:
    return _has_operator(_text(file))


@lru_cache(maxsize=16384)
def _words(file: File) -> frozenset[str]:
    return frozenset(_WORD.findall(_text(file)))


def _text(file: File) -> str:
    try:
        return Path(file[0]).read_text("utf-8", "replace")
    except OSError:
        return ""


def _loaded(file: File) -> Module | None:
    path, modified, size = file
    return load_module(Path(path), modified, size)
