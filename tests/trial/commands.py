"""Running kfix and pytest in a copy of a package. Their output stays there, to be read."""

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from packages import Package
from scratch import PLUGIN, PYTHON
from suites import SuiteRun

_WORKLOAD_SECONDS = 1800


def kfix(tree: Path, log: str, *words: str) -> dict[str, Any]:
    """Its JSON report, whatever the exit code: the report tells of any fault."""
    done = _run(tree, log, [sys.executable, "-m", "kfix", *words], os.environ.copy())
    if not done.stdout:
        raise SystemExit(f"kfix gave no report; see {tree / log}.log")
    (tree / f"{log}.json").write_text(done.stdout)
    report: dict[str, Any] = json.loads(done.stdout)
    diffs = (file["diff"] for file in report["files"] if file["diff"])
    (tree / f"{log}.diff").write_text("".join(diffs))
    return report


def plain(package: Package, tree: Path, log: str, mode: str) -> dict[str, Any]:
    return kfix(tree, log, package.folder, mode, "--output-format", "json")


def tune(package: Package, tree: Path, failing: list[str]) -> dict[str, Any]:
    """A workload must succeed, so it goes without the tests that fail on the original."""
    (tree / "failing.json").write_text(json.dumps(failing))
    flags = f"--min-gain 0 --write --timeout {_WORKLOAD_SECONDS} --output-format json".split()
    workload = [*_pytest(package.pytest_arguments), "--trial-without=failing.json"]
    return kfix(tree, "tune", "tune", package.folder, *flags, "--", *workload)


def run_tests(package: Package, tree: Path) -> SuiteRun:
    """With the JIT on and a cache of its own, so that this copy's source is what runs."""
    environment = {k: v for k, v in os.environ.items() if not k.startswith("NUMBA_")}
    environment |= {"NUMBA_DISABLE_JIT": "0", "NUMBA_CACHE_DIR": str(tree / "numba-cache")}
    run = _suite(tree, "tests", package.pytest_arguments, environment)
    if package.simulated:
        environment["NUMBA_ENABLE_CUDASIM"] = "1"
        run |= _suite(tree, "simulated", package.simulated, environment)
    return run


def _suite(tree: Path, name: str, tests: Sequence[str], environment: dict[str, str]) -> SuiteRun:
    report = tree / f"{name}.json"
    done = _run(tree, name, [*_pytest(tests), f"--trial-report={report}"], environment)
    with (tree / f"{name}.log").open("a") as log:
        log.write(done.stdout)
    if done.returncode not in (0, 1) or not report.exists():
        raise SystemExit(f"pytest did not finish; see {tree / name}.log")
    written = json.loads(report.read_text())
    return SuiteRun(written["outcomes"], frozenset(written["reached"]))


def _pytest(tests: Sequence[str]) -> list[str]:
    options = f"-m pytest -q --durations=20 -p no:cacheprovider -p {PLUGIN}"
    return [str(PYTHON), *options.split(), *tests]


def _run(
    tree: Path, log: str, command: list[str], environment: dict[str, str]
) -> subprocess.CompletedProcess[str]:
    environment = {
        **environment,
        "NUMBA_NUM_THREADS": "2",  # so that `prange` is shared out, and alike on every machine
        "OMP_WAIT_POLICY": "passive",
        "OPENBLAS_NUM_THREADS": "1",
        "PYTHONHASHSEED": "0",
    }
    with (tree / f"{log}.log").open("w") as progress:
        return subprocess.run(
            command, cwd=tree, env=environment, stdout=subprocess.PIPE, stderr=progress, text=True
        )
