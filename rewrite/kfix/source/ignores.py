"""What a walk leaves out: git's answer in a repository, and else that of `.gitignore` files."""

from __future__ import annotations

import os
import unicodedata
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from kfix.errors import InputError
from kfix.source.git import git, repository_of

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec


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


class Listing:
    """The files under a folder that git tracks or would add."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._names = folder, set[str]()
        listed = git(folder, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
        for name in _composed(os.fsdecode(listed)).split("\0"):
            while name and name not in self._names:
                self._names.add(name)
                name = name.rpartition("/")[0]

    def hides(self, path: Path, is_folder: bool) -> bool:
        if _composed(path.relative_to(self._folder).as_posix()) in self._names:
            return False
        # Git lists nothing of a folder that it cannot read, and the walk must report that.
        return not is_folder or os.access(path, os.R_OK) or _git_ignores(path)

    def within(self, folder: Path) -> Listing:
        return self


@dataclass(frozen=True)
class IgnoreFiles:
    outermost_first: tuple[Patterns, ...] = ()

    def hides(self, path: Path, is_folder: bool) -> bool:
        verdicts = (p.verdict(path, is_folder) for p in reversed(self.outermost_first))
        return next((verdict for verdict in verdicts if verdict is not None), False)

    def within(self, folder: Path) -> IgnoreFiles:
        return IgnoreFiles((*self.outermost_first, _read(folder, folder / ".gitignore")))


Ignores = Listing | IgnoreFiles


def ignores_under(folder: Path) -> Ignores:
    """For an absolute folder that is to be walked: what hides it does not hide its files."""
    real = folder.resolve()
    if repository := repository_of(real):
        with suppress(InputError):  # git is not installed, or does not trust the folder's owner
            return IgnoreFiles() if real != repository and _git_ignores(real) else Listing(folder)
    if not (repository := repository_of(folder)):
        return IgnoreFiles()
    files = IgnoreFiles((_read(repository, repository / ".git" / "info" / "exclude"),))
    for above in reversed(folder.parents):
        files = files.within(above) if above.is_relative_to(repository) else files
    return IgnoreFiles() if files.hides(folder, True) else files


def _git_ignores(folder: Path) -> bool:
    return bool(git(folder.parent, "check-ignore", "--no-index", f"./{folder.name}", may_miss=True))


def _composed(name: str) -> str:
    """On macOS, git and the file system may spell an accent in different ways."""
    return unicodedata.normalize("NFC", name)


def _read(root: Path, file: Path) -> Patterns:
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
