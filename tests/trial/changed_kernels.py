"""Which kernels differ between two copies of a package, read from the files themselves."""

import ast
from collections.abc import Iterator
from pathlib import Path


def changed_kernels(original: Path, rewritten: Path, folder: str) -> list[str]:
    """As `module:qualified name`. A factory whose kernel changed does not count itself."""
    changed = []
    for path in sorted((original / folder).rglob("*.py")):
        relative = path.relative_to(original)
        old, new = path.read_bytes(), (rewritten / relative).read_bytes()
        module = ".".join(relative.with_suffix("").parts).removesuffix(".__init__")
        changed += (
            [f"{module}:{name}" for name in changed_functions(old, new)] if old != new else []
        )
    return changed


def changed_functions(old: bytes, new: bytes) -> list[str]:
    """Of those in `old`: a comment is no change, and nor is a helper that kfix adds."""
    kept = set(_functions(ast.parse(new), ""))
    names = [name for name, code in _functions(ast.parse(old), "") if (name, code) not in kept]
    return [name for name in names if not any(other.startswith(f"{name}.") for other in names)]


def _functions(node: ast.AST, prefix: str) -> Iterator[tuple[str, str]]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.FunctionDef):
            yield prefix + child.name, ast.dump(child)
            yield from _functions(child, f"{prefix}{child.name}.<locals>.")
        elif isinstance(child, ast.ClassDef):
            yield from _functions(child, f"{prefix}{child.name}.")
        else:
            yield from _functions(child, prefix)
