"""Notes when a workload process starts and ends, and the time that it spends importing."""

import atexit
import builtins
import time
from typing import Any

from ...journal import Journal

_SHORTEST_IMPORT = 0.002


class StartUp:
    def __init__(self, journal: Journal) -> None:
        self.latest_call = -1.0  # a module that runs kernels as it is imported is the workload
        self._journal, self._import = journal, builtins.__import__
        journal.write("process began", time=time.monotonic())
        atexit.register(self._note_end)
        builtins.__import__ = self._timed_import

    def _timed_import(self, *args: Any, **kwargs: Any) -> Any:
        start = time.monotonic()
        try:
            return self._import(*args, **kwargs)
        finally:
            end = time.monotonic()
            if end - start > _SHORTEST_IMPORT and self.latest_call < start:
                self._journal.write("import", start=start, end=end)

    def _note_end(self) -> None:
        self._journal.write("process ended", time=time.monotonic())
