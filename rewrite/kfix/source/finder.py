"""The Python files and notebooks under the paths that the user named."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from kfix.errors import InputError
from kfix.source.git import repository_of
from kfix.source.ignores import Ignores, Patterns, ignores_under

SKIPPED_FOLDERS = frozenset(
    {"__pycache__", "__pypackages__", "node_modules", "site-packages", "venv"}
)


def absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))


def is_notebook(name: str) -> bool:
    return name.lower().endswith(".ipynb")


def is_source(name: str) -> bool:
    return name.lower().endswith(".py") or is_notebook(name)


def is_excluded(path: Path, exclude: Patterns) -> bool:
    return bool(exclude.verdict(absolute(path), path.is_dir()))


def python_files(
    named: Path, exclude_for: Callable[[Path], Patterns], *, submodules: bool = True
) -> Iterator[Path | InputError]:
    """Walk a folder in name order, leaving out what git ignores and what is excluded.

    Without `submodules`, a repository inside another is left out too.
    """

    def walk(folder: Path, ignores: Ignores) -> Iterator[Path | InputError]:
        try:
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
            exclude = exclude_for(folder)
        except OSError as error:
            yield InputError(f"cannot read: {error.strerror}", str(folder))
            return
        except InputError as error:
            yield error
            return
        ignores = ignores.within(absolute(folder))
        for entry in entries:
            path, is_folder = folder / entry.name, entry.is_dir(follow_symlinks=False)
            if _is_tool_folder(path) if is_folder else not is_source(entry.name):
                continue
            if is_excluded(path, exclude) or ignores.hides(absolute(path), is_folder):
                continue
            if not is_folder:
                yield path
            elif not os.path.exists(path / ".git"):
                yield from walk(path, ignores)
            elif submodules or not repository_of(folder.resolve()):
                yield from walk(path, ignores_under(absolute(path)))

    return walk(named, ignores_under(absolute(named)))


def _is_tool_folder(path: Path) -> bool:
    if path.name.startswith(".") or path.name in SKIPPED_FOLDERS:
        return True
    return os.path.exists(path / "pyvenv.cfg") or os.path.exists(path / "conda-meta")
