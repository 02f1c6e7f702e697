"""Files as they were at a git revision."""

from __future__ import annotations

import os
from functools import cached_property
from pathlib import Path

from kfix.errors import InputError
from kfix.source import disk
from kfix.source.git import git, repository_of


class History:
    """`flag` is named in errors. `from_fork` goes back to where HEAD left `revision`."""

    def __init__(self, revision: str, flag: str, *, from_fork: bool = False) -> None:
        self._revision, self._flag, self._from_fork = revision, flag, from_fork
        self._commits: dict[Path, _Commit | None] = {}

    def contents(self, path: Path) -> bytes | None:
        """None if the file is new. A rename is followed once git knows of it."""
        commit, name = self._locate(path)
        return commit.contents(name) if commit else disk.read(path)

    def is_unchanged(self, path: Path) -> bool:
        commit, name = self._locate(path)
        return not commit or (name in commit.blobs and name not in commit.earlier_names)

    def _locate(self, path: Path) -> tuple[_Commit | None, bytes]:
        """A submodule has no commit, if the revision is one of the repository around it."""
        real = path.resolve()
        root = repository_of(real.parent)
        if root is None:
            raise InputError(f"{self._flag} needs the files to be in a git repository")
        return self._commit_in(root), os.fsencode(real.relative_to(root).as_posix())

    def _commit_in(self, root: Path) -> _Commit | None:
        if root not in self._commits:
            commit = self._resolve(root)
            around = (folder for folder in root.parents if os.path.exists(folder / ".git"))
            if not commit and not any(map(self._resolve, around)):
                problem = f"git knows no revision {self._revision!r}"
                raise InputError(f"{self._flag}: {problem}; a shallow clone must fetch it first")
            self._commits[root] = _Commit(root, commit) if commit else None
        return self._commits[root]

    def _resolve(self, root: Path) -> str | None:
        wanted = f"{self._revision}^{{commit}}"
        found = git(
            root, "rev-parse", "--verify", "--quiet", "--end-of-options", wanted, may_miss=True
        )
        if not found:
            return None
        commit = found.decode().strip()
        fork = self._from_fork and git(root, "merge-base", commit, "HEAD", may_miss=True)
        return fork.decode().strip() if fork else commit


class _Commit:
    def __init__(self, root: Path, commit: str) -> None:
        self._root, self._commit = root, commit

    def contents(self, name: bytes) -> bytes | None:
        blob = self.blobs.get(self.earlier_names.get(name, name))
        return None if blob is None else git(self._root, "cat-file", "blob", blob)

    @cached_property
    def blobs(self) -> dict[bytes, str]:
        entries = git(self._root, "ls-tree", "-r", "-z", self._commit).split(b"\0")[:-1]
        described = (entry.split(b"\t", 1) for entry in entries)
        return {name: details.split()[2].decode() for details, name in described}

    @cached_property
    def earlier_names(self) -> dict[bytes, bytes]:
        """For each file that differs in the working tree, what it was called."""
        listing = git(self._root, "diff", "--name-status", "-z", "-M", self._commit, "--")
        fields, names = iter(listing.split(b"\0")[:-1]), {}
        for status in fields:
            earlier = next(fields)
            names[next(fields) if status.startswith((b"R", b"C")) else earlier] = earlier
        return names
