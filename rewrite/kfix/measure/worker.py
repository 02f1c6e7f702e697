"""Keeps one replaying child alive between trials, so that the original compiles once."""

import os
from collections.abc import Callable

from .process import Child, Exit
from .recordings import RecordedCall, read_surroundings
from .replay import Job, Mishap
from .workspace import CHILD_PACKAGE, Workspace


class Worker:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._child: Child | None = None
        self._surroundings: object = None
        self.suspect = False  # it has run a wrong rewrite, which may have damaged its heap

    def run(self, job: Job, timeout: float) -> Mishap | None:
        child = self._child_for(job.calls[-1])

        def hand_over(keep_going: Callable[[], bool]) -> Exit:
            child.send(os.fsencode(job.folder))
            code = child.wait(timeout, lambda: keep_going() and not job.done)
            return Exit(code, child.last_line())

        try:
            return job.watch(hand_over, timeout)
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
