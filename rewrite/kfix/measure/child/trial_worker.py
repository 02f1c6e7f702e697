"""Entry point of tune's replays: `trial_worker WORKSPACE`, with a job folder on each input line."""

import gc
import os
import sys
from pathlib import Path

from ..trial_request import TrialRequest
from ..workspace import Workspace
from .replay_job import adopt_surroundings, read_job, reporting_the_end


def main(workspace: Workspace) -> None:
    originals = None
    for line in sys.stdin.buffer:
        folder = Path(os.fsdecode(line.rstrip(b"\n")))
        job = read_job(folder)
        with reporting_the_end(job.journal):
            if originals is None:
                adopt_surroundings(job.calls[-1])
            from .replay.trial_session import TrialSession, prepare_originals  # imports Numba

            originals = originals or prepare_originals(workspace, job.journal)
            request = TrialRequest.read(folder)
            session = TrialSession(originals, request, job.journal, job.calls, job.deadline)
            if job.task == "prepare":
                session.prepare()
            else:
                session.run()
        gc.collect()
    os._exit(0)


if __name__ == "__main__":
    main(Workspace(Path(sys.argv[1])))
