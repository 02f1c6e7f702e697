"""Takes up a running workload's offers of a head start."""

from ..recordings import RecordedCall
from ..replay import Job
from ..workspace import Workspace
from .head_start import HeadStart
from .trial_request import TrialRequest
from .worker import Worker

_MOST_KERNELS = 3  # a test suite compiles many, of which few are worth a trial


class EarlyWorker:
    def __init__(self, workspace: Workspace, worker: Worker) -> None:
        self._workspace, self._worker = workspace, worker
        self._files = workspace.read_plan()[0]
        self._head_start = HeadStart(workspace)
        self._head_start.open()
        self._begun: set[str] = set()

    def poll(self) -> None:
        if self._worker.is_busy or not self._head_start.is_offered:
            return
        if len(self._begun) == _MOST_KERNELS:
            self._head_start.close()
        elif (call := self._latest_call()) and call.program_file not in self._begun:
            self._begun.add(call.program_file)
            job = Job("compile the original", [call], self._workspace)
            TrialRequest().write(job.folder)
            self._worker.begin(job)
        else:
            self._head_start.answer()

    def _latest_call(self) -> RecordedCall | None:
        for entry in self._workspace.recording.read("call")[-1:]:
            call = RecordedCall(**entry["call"])
            if self._files[call.kernel[0]].kernels[call.kernel[1]].target == "cpu":
                return call
        return None
