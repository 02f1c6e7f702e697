"""Files as they were at a git revision."""

from __future__ import annotations

import os
import subprocess
from functools import cached_property
from pathlib import Path

from kfix.errors import InputError
from kfix.source.finder import repository_of


class History:
    """`flag` is named in errors. `from_fork` goes back to where HEAD left `revision`."""

    def __init__(self, revision: str, flag: str, *, from_fork: bool = False) -> None:
        self._revision, self._flag, self._from_fork = revision, flag, from_fork
        self._commits: dict[Path, _Commit] = {}

    def contents(self, path: Path) -> bytes | None:
        """None if the file is new. A rename is followed once git knows of it."""
        commit, name = self._locate(path)
        return commit.contents(name)

    def is_unchanged(self, path: Path) -> bool:
        commit, name = self._locate(path)
        return name in commit.blobs and name not in commit.earlier_names

    def _locate(self, path: Path) -> tuple[_Commit, bytes]:
        real = path.resolve()
        root = repository_of(real.parent)
        if root is None:
            raise InputError(f"{self._flag} needs the files to be in a git repository")
        if root not in self._commits:
            self._commits[root] = _Commit(root, self._resolve(root))
        return self._commits[root], os.fsencode(real.relative_to(root).as_posix())

    def _resolve(self, root: Path) -> str:
        wanted = f"{self._revision}^{{commit}}"
        found = _git(
            root, "rev-parse", "--verify", "--quiet", "--end-of-options", wanted, may_miss=True
        )
        if not found:
            advice = "a shallow clone must fetch it first"
            raise InputError(f"{self._flag}: git knows no revision {self._revision!r}; {advice}")
        commit = found.decode().strip()
        fork = self._from_fork and _git(root, "merge-base", commit, "HEAD", may_miss=True)
        return fork.decode().strip() if fork else commit


class _Commit:
    def __init__(self, root: Path, commit: str) -> None:
        self._root, self._commit = root, commit

    def contents(self, name: bytes) -> bytes | None:
        blob = self.blobs.get(self.earlier_names.get(name, name))
        return None if blob is None else _git(self._root, "cat-file", "blob", blob)

    @cached_property
    def blobs(self) -> dict[bytes, str]:
        entries = _git(self._root, "ls-tree", "-r", "-z", self._commit).split(b"\0")[:-1]
        described = (entry.split(b"\t", 1) for entry in entries)
        return {name: details.split()[2].decode() for details, name in described}

    @cached_property
    def earlier_names(self) -> dict[bytes, bytes]:
        """For each file that differs in the working tree, what it was called."""
        listing = _git(self._root, "diff", "--name-status", "-z", "-M", self._commit, "--")
        fields, names = iter(listing.split(b"\0")[:-1]), {}
        for status in fields:
            earlier = next(fields)
            names[next(fields) if status.startswith((b"R", b"C")) else earlier] = earlier
        return names


def _git(root: Path, *words: str, may_miss: bool = False) -> bytes:
    """With `may_miss`, status 1 is an empty answer."""
    try:
        done = subprocess.run(["git", *words], cwd=root, capture_output=True, check=False)
    except OSError as error:
        raise InputError(f"cannot run git: {error.strerror}") from None
    if done.returncode > may_miss or done.returncode < 0:
        reason = done.stderr.decode(errors="replace").strip().partition("\n")[0]
        raise InputError(f"git {words[0]} failed: {reason}")
    return done.stdout
