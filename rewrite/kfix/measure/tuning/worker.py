"""Keeps one replaying child alive between trials, so that the original compiles once.

Most of a first compilation goes into Numba's library, which all later builds there then share.
"""

import os

from ..process import Child
from ..recordings import RecordedCall, read_surroundings
from ..replay import Job, Mishap
from ..workspace import CHILD_PACKAGE, Workspace


class Worker:
    def __init__(self, workspace: Workspace, timeout: float) -> None:
        self._workspace, self._timeout = workspace, timeout
        self._child: Child | None = None
        self._surroundings: object = None
        self._pending: list[Job] = []
        self.suspect = False  # it has run a wrong rewrite, which may have damaged its heap
        self.latest_call: RecordedCall | None = None  # None if there is no child

    @property
    def is_busy(self) -> bool:
        return bool(self._pending and self._child and self._child.alive) and not (
            self._pending[-1].done
        )

    def begin(self, job: Job) -> None:
        """Queue it and return. Nobody asks how it ends: the next job will meet the same."""
        job.order(self._timeout)
        self._child_for(job.calls[-1]).send(os.fsencode(job.folder))
        self._pending.append(job)

    def run(self, job: Job) -> Mishap | None:
        self.finish()
        self.begin(job)
        return self.finish()

    def finish(self, last: Job | None = None) -> Mishap | None:
        """Wait for all the jobs, or for those up to `last`."""
        mishap = None
        while self._child and self._pending and (last is None or last in self._pending):
            job = self._pending.pop(0)
            try:
                mishap = job.await_end(self._child, self._timeout)
            finally:
                if not job.done:
                    self.close()
        return mishap

    def close(self) -> None:
        if self._child is not None:
            self._child.stop()
        self._child, self._pending, self.suspect, self.latest_call = None, [], False, None

    def _child_for(self, call: RecordedCall) -> Child:
        surroundings = call.python, read_surroundings(call)
        if surroundings != self._surroundings:
            self.finish()
        if self._child is None or not self._child.alive or surroundings != self._surroundings:
            self.close()
            root = self._workspace.root
            command = [call.python, "-m", f"{CHILD_PACKAGE}.child.trial_worker", str(root)]
            environment = self._workspace.environment(record=False)
            self._child = Child(command, environment, root / "worker.log", root, listens=True)
            self._surroundings = surroundings
        self.latest_call = call
        return self._child
