"""The workload when no command is given: `run_file FILE [EXPRESSION...]`."""

import ast
import importlib
import importlib.util
import runpy
import sys
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType


def main(path: Path, expressions: list[str]) -> None:
    root, parts = _import_root(path)
    in_package = root != path.parent
    sys.argv = [str(path)]
    if expressions:
        module = import_path(path)
        for expression in expressions:
            eval(expression.strip(), vars(module))
    elif in_package and _imports_relatively(path):
        sys.path.insert(0, str(root))
        runpy.run_module(".".join(parts), run_name="__main__", alter_sys=True)
    else:
        sys.path.insert(0, str(path.parent))
        runpy.run_path(str(path), run_name="__main__")


def import_path(path: Path) -> ModuleType:
    root, parts = _import_root(path)
    sys.path.insert(0, str(root))
    if root == path.parent:
        return _import_file(path)
    sys.path.append(str(path.parent))  # for a script that imports its neighbours
    return importlib.import_module(".".join(parts))


def _import_root(path: Path) -> tuple[Path, list[str]]:
    """The folder above its outermost package, and its dotted name from there."""
    root, parts = path.parent, [] if path.stem == "__init__" else [path.stem]
    while (root / "__init__.py").is_file() and root.name.isidentifier():
        root, parts = root.parent, [root.name, *parts]
    return root, parts


def _import_file(path: Path) -> ModuleType:
    name = path.stem
    while name in sys.modules:
        name += "_"
    loader = SourceFileLoader(name, str(path))  # whatever its suffix
    spec = importlib.util.spec_from_file_location(name, path, loader=loader)
    if spec is None or spec.loader is None:
        raise SystemExit(f"{path.name} cannot be imported as a module")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _imports_relatively(path: Path) -> bool:
    nodes = ast.walk(ast.parse(path.read_bytes()))
    return any(isinstance(node, ast.ImportFrom) and node.level for node in nodes)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
