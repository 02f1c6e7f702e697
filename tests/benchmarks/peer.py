"""Compiling a sample's unmodified kernels with Pythran, as a peer."""

import ast
import subprocess
import sys
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from typing import Any

_HARNESS = {"make_args", "make_other_args", "run", "ENTRY"}


def compiled_by_pythran(case: Path, cache: Path) -> Path | None:
    """None if Pythran cannot compile it. Either outcome is kept, since C++ compiles slowly."""
    kernel = case / "kernel.py"
    folder = cache / sha256(kernel.read_bytes() + version("pythran").encode()).hexdigest()[:16]
    finished, library = folder / "finished", folder / "peer.so"
    if not finished.exists():
        folder.mkdir(parents=True, exist_ok=True)
        _compile(kernel, library)
        finished.touch()
    return library if library.exists() else None


def _compile(kernel: Path, library: Path) -> None:
    """Only Numba's imports and decorators are taken out."""
    tree = ast.parse(kernel.read_text())
    tree.body = [statement for statement in tree.body if not _is_import_of_numba(statement)]
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef):
            node.decorator_list = []
        elif isinstance(node, ast.Name) and node.id == "prange":
            node.id = "range"
    sample: dict[str, Any] = {}
    exec(ast.unparse(tree), sample)
    tree.body = [statement for statement in tree.body if not _is_harness(statement)]
    types = ", ".join(map(_type_of, sample["make_args"]()))
    source = library.with_suffix(".py")
    source.write_text(f"# pythran export {sample['ENTRY']}({types})\n{ast.unparse(tree)}\n")
    command = [sys.executable, "-m", "pythran.run", "-O3", "-march=native", "-DUSE_XSIMD"]
    subprocess.run([*command, source, "-o", library], capture_output=True, check=False)


def _is_import_of_numba(statement: ast.stmt) -> bool:
    return isinstance(statement, (ast.Import, ast.ImportFrom)) and "numba" in ast.unparse(statement)


def _is_harness(statement: ast.stmt) -> bool:
    match statement:
        case ast.FunctionDef(name=name) | ast.Assign(targets=[ast.Name(id=name)]):
            return name in _HARNESS
    return False


def _type_of(value: object) -> str:
    if rank := getattr(value, "ndim", 0):
        return f"{getattr(value, 'dtype', '')}[{','.join(':' * rank)}]"
    return type(value).__name__
