"""The private folder through which kfix and its children talk."""

import json
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from .errors import BenchError
from .janitor import OWNER_VARIABLE, watching
from .journal import Journal
from .plan import BenchOptions, FileUnderTest, KernelUnderTest

# The name of this package in a child. `child/startup.py` spells it and the variable too.
CHILD_PACKAGE = "_kfix_measure"
RECORDING_VARIABLE = "KFIX_RECORD_INTO"


@dataclass(frozen=True)
class PlannedFile:
    path: str  # where the workload finds it, with links resolved
    original: str  # copies inside the workspace
    rewritten: str
    kernels: tuple[KernelUnderTest, ...]


class Workspace:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.site = root / "site"
        self.calls = root / "calls"
        self.tallies = root / "tallies"
        self.recording = Journal(root / "recording.jsonl")

    @property
    def tuning(self) -> bool:
        """Whether the rewrite is yet to be chosen, from what the workload shows."""
        return self.tallies.exists()

    def write_plan(self, files: Sequence[FileUnderTest], options: BenchOptions) -> None:
        planned = [self._copy_sources(file, number) for number, file in enumerate(files)]
        plan = {"files": [asdict(file) for file in planned], "options": asdict(options)}
        (self.root / "plan.json").write_text(json.dumps(plan))

    def read_plan(self) -> tuple[list[PlannedFile], BenchOptions]:
        plan = json.loads((self.root / "plan.json").read_text())
        for file in plan["files"]:
            file["kernels"] = tuple(KernelUnderTest(**kernel) for kernel in file["kernels"])
        return [PlannedFile(**file) for file in plan["files"]], BenchOptions(**plan["options"])

    def environment(self, *, record: bool) -> dict[str, str]:
        """The user's environment, plus our code on the path and minus any way to leave traces."""
        environment = dict(os.environ)
        inherited = environment.get("PYTHONPATH")
        environment.update(
            PYTHONPATH=os.pathsep.join(filter(None, [str(self.site), inherited])),
            PYTHONDONTWRITEBYTECODE="1",
            NUMBA_CACHE_DIR=tempfile.mkdtemp(prefix="cache-", dir=self.root),
            NUMBA_DISABLE_JIT="0",
            NUMBA_ENABLE_CUDASIM="0",
            NUMBA_COLOR_SCHEME="no_color",
        )
        environment[OWNER_VARIABLE] = str(self.root)
        if record:
            environment[RECORDING_VARIABLE] = str(self.root)
        else:
            environment.pop(RECORDING_VARIABLE, None)
            environment["OMP_WAIT_POLICY"] = "passive"  # spinning threads upset timings
        return environment

    def _copy_sources(self, file: FileUnderTest, number: int) -> PlannedFile:
        try:
            original = file.path.read_bytes()
        except OSError as error:
            raise BenchError(f"{file.path}: {error.strerror}") from error
        if self.tuning:
            kernels = tuple(replace(k, changed=True) for k in file.kernels)
            file = replace(file, rewritten=original, kernels=kernels)
        copies = []
        for side, source in (("original", original), ("rewritten", file.rewritten)):
            copy = self.root / side / str(number) / file.path.name
            copy.parent.mkdir(parents=True)
            copy.write_bytes(source)
            copies.append(str(copy))
        return PlannedFile(os.path.realpath(file.path), copies[0], copies[1], file.kernels)


@contextmanager
def open_workspace(
    files: Sequence[FileUnderTest], options: BenchOptions, *, tuning: bool = False
) -> Iterator[Workspace]:
    # Windows cannot remove a file that a surviving process of the workload has open.
    scratch = tempfile.TemporaryDirectory(prefix="kfix-", ignore_cleanup_errors=True)
    with scratch as folder, watching(os.path.realpath(folder)):
        workspace = Workspace(Path(folder).resolve())
        workspace.calls.mkdir()
        if tuning:
            workspace.tallies.mkdir()
        # A copy, because putting the real package on the path would bring its neighbours too.
        package = Path(__file__).parent
        for module in package.rglob("*.py"):
            copy = workspace.site / CHILD_PACKAGE / module.relative_to(package)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(module, copy)
        shutil.copyfile(package / "child" / "startup.py", workspace.site / "sitecustomize.py")
        workspace.write_plan(files, options)
        yield workspace
