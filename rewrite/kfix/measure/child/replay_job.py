"""Entry point of a replay: `replay_job WORKSPACE JOB_FOLDER`."""

import json
import os
import pickle
import sys
import time
import warnings
from pathlib import Path

from ..errors import summary
from ..journal import Journal
from ..recordings import RecordedCall
from ..workspace import Workspace


def main(workspace: Workspace, folder: Path) -> None:
    job = json.loads((folder / "job.json").read_text())
    deadline = time.monotonic() + job["seconds"]
    calls = [RecordedCall(**call) for call in job["calls"]]
    journal = Journal(folder / "journal.jsonl")
    with Path(calls[-1].program_file).open("rb") as file:
        path, settings = pickle.load(file)
    sys.path[:] = path
    os.environ.update(settings)
    warnings.simplefilter("ignore")
    _forgo_core_dumps()
    try:
        from .session import Session  # imports Numba, which reads the settings

        session = Session(workspace, journal, calls, deadline)
        if job["task"] == "compile":
            session.compile_rewrite()
        else:
            session.compare()
    except Exception as error:  # ours, so it must not pass for a crash of the kernel
        journal.write("failure", text=f"the replay failed ({summary(error)})")
        raise
    journal.write("done")
    os._exit(0)  # tearing down LLVM takes a while and serves nothing


def _forgo_core_dumps() -> None:
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


if __name__ == "__main__":
    main(Workspace(Path(sys.argv[1])), Path(sys.argv[2]))
