"""Keeps one replaying child alive between trials, so that the original compiles once."""

import os

from .process import Child
from .recordings import RecordedCall, read_surroundings
from .replay import Job, Mishap
from .workspace import CHILD_PACKAGE, Workspace


class Worker:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._child: Child | None = None
        self._surroundings: object = None
        self._pending: Job | None = None
        self.suspect = False  # it has run a wrong rewrite, which may have damaged its heap

    def begin(self, job: Job, timeout: float) -> None:
        """It returns at once. Nobody asks how the job ends: the next one will meet the same."""
        self._finish(timeout)
        job.order(timeout)
        self._child_for(job.calls[-1]).send(os.fsencode(job.folder))
        self._pending = job

    def run(self, job: Job, timeout: float) -> Mishap | None:
        self.begin(job, timeout)
        return self._finish(timeout)

    def _finish(self, timeout: float) -> Mishap | None:
        job, self._pending = self._pending, None
        if job is None or self._child is None:
            return None
        try:
            return job.await_end(self._child, timeout)
        finally:
            if not job.done:
                self.stop()

    def stop(self) -> None:
        if self._child is not None:
            self._child.stop()
        self._child, self.suspect = None, False

    def _child_for(self, call: RecordedCall) -> Child:
        surroundings = call.python, read_surroundings(call)
        if self._child is None or not self._child.alive or surroundings != self._surroundings:
            self.stop()
            root = self._workspace.root
            command = [call.python, "-m", f"{CHILD_PACKAGE}.child.trial_worker", str(root)]
            environment = self._workspace.environment(record=False)
            self._child = Child(command, environment, root / "worker.log", root, listens=True)
            self._surroundings = surroundings
        return self._child
