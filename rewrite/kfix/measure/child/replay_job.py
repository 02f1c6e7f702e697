"""Entry point of a replay: `replay_job WORKSPACE JOB_FOLDER`."""

import json
import os
import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ..errors import summary
from ..journal import Journal
from ..recordings import RecordedCall, read_surroundings
from ..workspace import Workspace


@dataclass(frozen=True)
class JobOrder:
    task: str
    calls: list[RecordedCall]
    deadline: float
    journal: Journal


def main(workspace: Workspace, folder: Path) -> None:
    job = read_job(folder)
    adopt_surroundings(job.calls[-1])
    with reporting_the_end(job.journal):
        _perform(job, workspace)
    os._exit(0)  # tearing down LLVM takes a while and serves nothing


def _perform(job: JobOrder, workspace: Workspace) -> None:
    from .replay.session import Session, prepare_sides  # imports Numba, which reads the settings

    sides = prepare_sides(workspace, job.journal, job.calls)
    session = Session(sides, job.journal, job.calls, job.deadline)
    if job.task == "compile":
        session.compile_rewrite()
    else:
        session.compare()


def read_job(folder: Path) -> JobOrder:
    job = json.loads((folder / "job.json").read_text())
    calls = [RecordedCall(**call) for call in job["calls"]]
    deadline = time.monotonic() + job["seconds"]
    return JobOrder(job["task"], calls, deadline, Journal(folder / "journal.jsonl"))


def adopt_surroundings(call: RecordedCall) -> None:
    sys.path[:], settings = read_surroundings(call)
    os.environ.update(settings)
    warnings.simplefilter("ignore")
    _forgo_core_dumps()


@contextmanager
def reporting_the_end(journal: Journal) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # ours, so it must not pass for a crash of the kernel
        journal.write("failure", text=f"the replay failed ({summary(error)})")
        raise
    journal.write("done")


def _forgo_core_dumps() -> None:
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


if __name__ == "__main__":
    main(Workspace(Path(sys.argv[1])), Path(sys.argv[2]))
