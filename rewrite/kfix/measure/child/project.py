"""The plan as a child sees it: the files under test, and which other code is the user's own."""

import os
import sys
import sysconfig
from collections.abc import Mapping
from pathlib import Path
from types import CodeType, ModuleType

from ..plan import KernelUnderTest
from ..workspace import Workspace
from .sources import SourcePair

KernelKey = tuple[int, int]
TOOLCHAIN = {"numba", "numba_cuda", "numpy", "llvmlite", __name__.partition(".")[0]}


class Project:
    def __init__(self, workspace: Workspace, rewritten: Mapping[int, str] | None = None) -> None:
        """`rewritten` has the paths of rewrites that take the place of the plan's."""
        self._rewritten = rewritten or {}
        self.tuning = workspace.tuning
        self.files, self.options = workspace.read_plan()
        self._numbers = {file.path: number for number, file in enumerate(self.files)}
        self._packages = [_outermost_package(Path(file.path)) for file in self.files]
        self._pairs: dict[int, SourcePair] = {}
        self._real_paths: dict[str, str] = {}

    def sources(self, file: int) -> SourcePair:
        if file not in self._pairs:
            rewritten = self._rewritten.get(file, self.files[file].rewritten)
            self._pairs[file] = SourcePair(self.files[file].original, rewritten)
        return self._pairs[file]

    def file_of(self, code: CodeType) -> int | None:
        return self._numbers.get(self._real(code.co_filename))

    def key_of(self, code: CodeType) -> KernelKey | None:
        file = self.file_of(code)
        if file is not None:
            for number, kernel in enumerate(self.files[file].kernels):
                name = kernel.name.rpartition(".")[2]
                if (kernel.first_line, name) == (code.co_firstlineno, code.co_name):
                    return file, number
        return None

    def stray_copy(self, code: CodeType) -> str | None:
        """A warning, if this is a kernel under test, but from another copy of its module."""
        found = Path(self._real(code.co_filename))
        if self.file_of(code) is not None:
            return None
        for file, package in zip(self.files, self._packages, strict=True):
            inside = Path(file.path).relative_to(package.parent).parts
            names = (kernel.name.rpartition(".")[2] for kernel in file.kernels)
            if found.parts[-len(inside) :] == inside and code.co_name in names:
                copy = found.parents[len(inside) - 1] / package.name
                return (
                    f"the workload imports {copy} in place of {package}; install the project in"
                    f" editable mode (`pip install -e .`), or put {package.parent} first on"
                    " PYTHONPATH"
                )
        return None

    def kernel(self, key: KernelKey) -> KernelUnderTest:
        return self.files[key[0]].kernels[key[1]]

    def owns_file(self, filename: str) -> bool:
        """Whether this is the user's code, which a replay must copy: an import could run it."""
        path = Path(self._real(filename))
        if any(path.is_relative_to(package) for package in self._packages):
            return True
        installed = {"site-packages", "dist-packages"} & set(path.parts)
        return not installed and not path.is_relative_to(self._real(sysconfig.get_path("stdlib")))

    def owns_module(self, module: ModuleType | None) -> bool:
        if module is None or module.__name__.partition(".")[0] in TOOLCHAIN:
            return False
        known = vars(module)
        location = known.get("__file__") or next(iter(known.get("__path__", ())), None)
        if location is None:
            return module.__name__ == "__main__"
        compiled = location.endswith((".so", ".pyd"))
        return not compiled and self.owns_file(location)

    def owns(self, definition: object) -> bool:
        """Whether a function or class is the user's."""
        code = getattr(definition, "__code__", None)
        if isinstance(code, CodeType) and self.file_of(code) is not None:
            return True
        return self.owns_module(sys.modules.get(getattr(definition, "__module__", None) or ""))

    def _real(self, filename: str) -> str:
        if filename not in self._real_paths:
            self._real_paths[filename] = os.path.realpath(filename)
        return self._real_paths[filename]


def _outermost_package(path: Path) -> Path:
    while (path.parent / "__init__.py").is_file() and path.parent != path:
        path = path.parent
    return path
