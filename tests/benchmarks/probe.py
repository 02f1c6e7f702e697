"""Time some versions of one sample in a fresh process, and print the figures as JSON.

probe.py run FILE...      median seconds of each file's ENTRY, interleaved
probe.py compile FILE     seconds that the import and the first call spend compiling
"""

import importlib.util
import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from types import ModuleType

ROUNDS = 15


def load(path: Path, name: str) -> ModuleType:
    is_compiled = path.suffix != ".py"  # an extension's name is built into it
    spec = importlib.util.spec_from_file_location(
        path.name.split(".")[0] if is_compiled else name, path
    )
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def timed_call(sample: ModuleType, version: ModuleType) -> float:
    kernel, arguments = getattr(version, sample.ENTRY), sample.make_args()
    start = time.perf_counter()
    kernel(*arguments)
    return time.perf_counter() - start


def run_times(paths: list[Path]) -> list[float]:
    versions = [load(path, f"version{n}") for n, path in enumerate(paths)]
    rounds = [[timed_call(versions[0], version) for version in versions] for _ in range(ROUNDS + 1)]
    return [median(times) for times in zip(*rounds[1:], strict=True)]  # the first round compiles


def compile_times(paths: list[Path]) -> list[float]:
    import numba

    numba.njit(lambda: 0)()  # Numba's own start-up is the same for every version
    start = time.perf_counter()
    sample = load(paths[0], "version")  # a kernel with a signature compiles here
    loading = time.perf_counter() - start
    return [loading + timed_call(sample, sample) - timed_call(sample, sample)]


JOBS: dict[str, Callable[[list[Path]], list[float]]] = {
    "run": run_times,
    "compile": compile_times,
}

if __name__ == "__main__":
    print(json.dumps(JOBS[sys.argv[1]]([Path(word) for word in sys.argv[2:]])))
