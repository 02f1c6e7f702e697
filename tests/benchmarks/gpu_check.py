"""All that needs a GPU, in this Python: it installs nothing. `make gpu-check` runs it."""

import os
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path

from kfix.measure.child.cuda import driver

ROOT = Path(__file__).parents[2]
NEEDED = ("libcst", "pathspec", "typer", "numba_cuda", "cupy", "pytest", "xdist")
JOBS = str(min(os.cpu_count() or 1, 12))
PYTEST = ("-m", "pytest", "-q", "-p", "no:cacheprovider")
CUDA_TESTS = ("tests/test_corpus.py", "tests/rules", "-k", "cuda")
STEPS = {
    "timings": ("tests/benchmarks/gpu_times.py",),
    "bench and tune": (*PYTEST, "tests/measure/on_gpu.py"),
    "the rules' tests": (*PYTEST, "-n", JOBS, *CUDA_TESTS),
    "generated kernels": (
        *("tests/fuzz/run.py", "--cuda", "--kernels", "400", "--seed", "1"),
        *("--jobs", JOBS, "--shrink", "0"),
    ),
}


def main() -> int:
    if not driver.is_present():
        print("There is no GPU, so nothing was run.")
        return 0
    if missing := [name for name in NEEDED if find_spec(name) is None]:
        print(f"{sys.executable} lacks {', '.join(missing)}; see docs/gpu.md", file=sys.stderr)
        return 2
    environment = os.environ | {"KFIX_TEST_ON_GPU": "1"}
    outcomes = {}
    for name, arguments in STEPS.items():  # one at a time, since some are timed
        began = time.monotonic()
        status = subprocess.run([sys.executable, *arguments], cwd=ROOT, env=environment).returncode
        outcomes[name] = status, time.monotonic() - began
    for name, (status, seconds) in outcomes.items():
        print(f"{name}: {'FAILED' if status else 'passed'} in {seconds:.0f} s")
    return any(status for status, _ in outcomes.values())


if __name__ == "__main__":
    sys.exit(main())
