"""The Python files and notebooks under the paths that the user named."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from kfix.errors import InputError

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

SKIPPED_FOLDERS = frozenset(
    {"__pycache__", "__pypackages__", "node_modules", "site-packages", "venv"}
)


@dataclass(frozen=True)
class Patterns:
    """Patterns in .gitignore syntax, relative to the absolute folder `root`."""

    root: Path
    lines: tuple[str, ...] = ()

    def verdict(self, path: Path, is_folder: bool) -> bool | None:
        """True if ignored, False if let back in by a `!` pattern, None if not mentioned."""
        if not self.lines or path == self.root or not path.is_relative_to(self.root):
            return None
        name = path.relative_to(self.root).as_posix() + "/" * is_folder
        return _compiled(self.lines).check_file(name).include


def absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))


def is_excluded(path: Path, exclude: Patterns) -> bool:
    return bool(exclude.verdict(absolute(path), path.is_dir()))


def python_files(
    folder: Path, exclude_for: Callable[[Path], Patterns]
) -> Iterator[Path | InputError]:
    """Walk `folder` in name order, leaving out what git ignores and what is excluded."""
    repository = repository_of(absolute(folder))
    above = [p for p in absolute(folder).parents if repository and p.is_relative_to(repository)]
    ignores = [_ignore_file(p, p / ".gitignore") for p in reversed(above)]
    if repository:
        ignores.insert(0, _ignore_file(repository, repository / ".git" / "info" / "exclude"))
    if _ignored(absolute(folder), True, ignores):
        ignores = []  # the user named it, so what hides it does not hide its files
    return _walk(folder, ignores, exclude_for)


def _walk(
    folder: Path, ignores: Sequence[Patterns], exclude_for: Callable[[Path], Patterns]
) -> Iterator[Path | InputError]:
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        ignores = [*ignores, _ignore_file(absolute(folder), folder / ".gitignore")]
        exclude = exclude_for(folder)
    except OSError as error:
        yield InputError(f"cannot read: {error.strerror}", str(folder))
        return
    except InputError as error:
        yield error
        return
    for entry in entries:
        path, is_folder = folder / entry.name, entry.is_dir(follow_symlinks=False)
        if _is_tool_folder(path) if is_folder else not entry.name.endswith((".py", ".ipynb")):
            continue
        if _ignored(absolute(path), is_folder, ignores) or is_excluded(path, exclude):
            continue
        yield from _walk(path, ignores, exclude_for) if is_folder else [path]


def _is_tool_folder(path: Path) -> bool:
    if path.name.startswith(".") or path.name in SKIPPED_FOLDERS:
        return True
    return os.path.exists(path / "pyvenv.cfg") or os.path.exists(path / "conda-meta")


def _ignored(path: Path, is_folder: bool, ignores: Sequence[Patterns]) -> bool:
    verdicts = (patterns.verdict(path, is_folder) for patterns in reversed(ignores))
    return next((verdict for verdict in verdicts if verdict is not None), False)


def repository_of(folder: Path) -> Path | None:
    return next((p for p in (folder, *folder.parents) if os.path.exists(p / ".git")), None)


def _ignore_file(root: Path, file: Path) -> Patterns:
    try:
        return Patterns(root, tuple(file.read_text("utf-8-sig", errors="replace").splitlines()))
    except OSError:
        return Patterns(root)


@cache
def _compiled(lines: tuple[str, ...]) -> GitIgnoreSpec:
    from pathspec import GitIgnoreSpec  # 30 ms that a run on named files can do without

    def is_valid(line: str) -> bool:
        try:
            GitIgnoreSpec.from_lines([line])
        except ValueError:
            return False  # git skips these too
        return True

    return GitIgnoreSpec.from_lines(filter(is_valid, lines))
