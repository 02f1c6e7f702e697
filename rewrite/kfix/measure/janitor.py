"""A process that clears up a workspace once kfix lets go of it, even by being killed."""

import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

# In the environment of every child, so that those that leave their process group can be found.
OWNER_VARIABLE = "KFIX_WORKSPACE"
_MOST_SWEEPS = 100


@contextmanager
def watching(folder: str) -> Iterator[None]:
    """Leaving closes the janitor's standard input, as kfix's death would, and waits for it."""
    command = [sys.executable, "-I", "-S", __file__, folder]
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True):
        yield


def _started_for(folder: str) -> list[int]:
    mark, found = os.fsencode(f"{OWNER_VARIABLE}={folder}"), []
    for name in filter(str.isdigit, os.listdir("/proc") if os.path.isdir("/proc") else ()):
        with suppress(OSError), open(f"/proc/{name}/environ", "rb") as environment:
            if mark in environment.read().split(b"\0"):
                found.append(int(name))
    return found


def _clear_up(folder: str) -> None:
    if sys.platform == "linux":
        for _ in range(_MOST_SWEEPS):  # one may fork while the others are killed
            if not (left := _started_for(folder)):
                break
            for process in left:
                with suppress(OSError):
                    os.kill(process, signal.SIGKILL)
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # on Windows, Ctrl-C reaches this process too
    sys.stdin.buffer.read()
    _clear_up(sys.argv[1])
