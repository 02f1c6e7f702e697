"""Asking git."""

from __future__ import annotations

import os
from pathlib import Path

from kfix.errors import InputError

# A hook's git sets these for its own repository and folder, and kfix asks in others.
_LOCATING = {"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX"}


def repository_of(folder: Path) -> Path | None:
    return next((p for p in (folder, *folder.parents) if os.path.exists(p / ".git")), None)


def git(folder: Path, *words: str, may_miss: bool = False) -> bytes:
    """The output of a command run in `folder`. With `may_miss`, status 1 is an empty answer."""
    import subprocess  # a run on named files can do without

    command = ["git", "-c", "core.fsmonitor=", *words]  # that setting names a program to run
    environment = {name: value for name, value in os.environ.items() if name not in _LOCATING}
    try:
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True)
    except OSError as error:
        raise InputError(f"cannot run git: {error.strerror}") from None
    if done.returncode > may_miss or done.returncode < 0:
        reason = done.stderr.decode(errors="replace").strip().partition("\n")[0]
        raise InputError(f"git {words[0]} failed: {reason}")
    return done.stdout
