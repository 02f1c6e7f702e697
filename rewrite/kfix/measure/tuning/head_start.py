"""Lets the trial worker compile a kernel while the workload compiles it too.

The workload then waits for the worker, so that nothing runs beside the calls that it times.
"""

import shutil
import time
from contextlib import suppress

from ..workspace import Workspace

_PAUSE = 0.01


class HeadStart:
    """A folder while kfix takes offers, and in it a file from an offer until its answer."""

    def __init__(self, workspace: Workspace) -> None:
        self._folder = workspace.root / "head-start"
        self._offer = self._folder / "offer"

    def open(self) -> None:
        self._folder.mkdir()

    def close(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    @property
    def is_offered(self) -> bool:
        return self._offer.exists()

    def answer(self) -> None:
        with suppress(OSError):
            self._offer.unlink()

    def offer(self) -> bool:
        """Of the call that was recorded last. False if none is taken now."""
        try:
            self._offer.touch(exist_ok=False)
        except OSError:
            return False
        return True

    def await_answer(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while self.is_offered and time.monotonic() < deadline:
            time.sleep(_PAUSE)
