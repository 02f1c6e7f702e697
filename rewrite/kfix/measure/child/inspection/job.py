"""Entry point of an inspection: `job WORKSPACE JOB_FOLDER LANGUAGE SIDE...`."""

import os
import sys
import time
from functools import partial
from pathlib import Path
from typing import cast

from ...inspection_results import Language
from ...workspace import Workspace
from ..forked import CAN_FORK, answer_from_fork
from ..project import Project
from ..replay_job import adopt_surroundings, read_job, reporting_the_end
from ..sources import Side
from ..stages import Stages


def main(workspace: Workspace, folder: Path, language: Language | None, sides: list[Side]) -> None:
    job = read_job(folder)
    adopt_surroundings(job.calls[-1])
    with reporting_the_end(job.journal):
        from .side import inspect_side, warm_up  # imports Numba, which reads the settings

        project = Project(workspace)
        warm_up(project, job.calls[0])
        for side in sides:
            Stages(job.journal).enter(f"compiling the {side}", None, 0)
            work = partial(inspect_side, side, project, job, language, folder / side)
            # Each has a process of its own, so that neither finds work done by the other.
            if not CAN_FORK:
                work()  # this job has only one side
            elif answer_from_fork(work, max(job.deadline - time.monotonic(), 1)) is None:
                job.journal.write("problem", text=f"compiling the {side} crashed or took too long")
    os._exit(0)  # tearing down LLVM takes a while and serves nothing


if __name__ == "__main__":
    _language = cast("Language | None", sys.argv[3] or None)
    main(Workspace(Path(sys.argv[1])), Path(sys.argv[2]), _language, cast(list[Side], sys.argv[4:]))
