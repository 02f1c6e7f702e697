"""Times the CUDA samples and rules on a GPU, beside their counts. `gpu_times.py NAME...` prints
a few, and leaves the page alone.
"""

import multiprocessing
import os
import runpy
import sys
import tempfile
import traceback
import warnings
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import sweep
from cuda_cases import CASES, CORPUS, Arguments, Case, Shape, line_of
from cuda_counts import count_numba, tool_versions
from cuda_timing import median_seconds, twin_launcher
from cuda_twins import rewritten
from gpu_page import Timed, page
from kfix.measure.child.cuda import internals
from kfix.measure.child.cuda.gpu import Gpu
from kfix.measure.child.cuda.stopwatch import Launch

PAGE = CORPUS.parent / "docs" / "gpu-timings.md"
ROWS, WIDTH = 2**18, 64  # of the arrays for a rule's kernel
SPARE_ROWS = 256  # no thread starts there, so that a window may reach into them
_turn: Any = None  # a lock: processes compile side by side, and use the GPU one at a time


def _start(turn: Any) -> None:
    global _turn
    _turn = turn
    warnings.simplefilter("ignore")


def timed_sample(name: str, copy: Path) -> list[Timed]:
    case = next(case for case in CASES if case.name == name)
    paths = case.folder / "kernel.py", copy, case.folder / "expert.py"
    kernels = [runpy.run_path(str(path))[name] for path in paths]
    twins = [twin_launcher(case)] if case.extents else []
    label = f"`{name}`" + " (rounding)" * case.rounds
    return [_timed(label, kernels, twins, case.large_launch, case.large_arguments())]


def timed_rule(rule: str) -> list[Timed]:
    kernel = sweep.KERNELS[rule]
    dtype = kernel.get("dtypes", ["float32"])[-1]
    kernels = sweep.versions(rule, dtype)
    values = np.random.default_rng(0).uniform(1, 100, (2, ROWS, WIDTH)).astype(dtype)
    shape = line_of(ROWS * WIDTH if kernel.get("is_flat") else ROWS - SPARE_ROWS)
    return [
        _timed(f"`{rule}`, {dtype}, {layout}", kernels, [], shape, (*map(arrange, values), 1))
        for layout, arrange in sweep.LAYOUTS.items()
        if layout != "strided"
    ]


def _timed(
    label: str, kernels: list[Any], others: list[Launch], shape: Shape, args: Arguments
) -> Timed:
    gpu = Gpu()
    codes = [count_numba(kernel, args, gpu.arch) for kernel in kernels[:2]]
    for kernel in kernels:
        if not internals.declared_signatures(kernel):
            kernel.compile(internals.argument_types(kernel, args))
    launches = [partial(gpu.launch, kernel, shape, 0) for kernel in kernels]
    with _turn:
        return Timed(label, codes, median_seconds(gpu, args, [*launches, *others]))


def _rows(jobs: dict[str, Any], failed: list[str]) -> list[Timed]:
    rows = []
    for name, job in jobs.items():
        try:
            rows += job.result()
        except Exception:  # the others' figures are still worth having
            traceback.print_exc()
            failed.append(name)
    return rows


def _tuned(name: str) -> Path:
    case: Case = next(case for case in CASES if case.name == name)
    return rewritten(case, "--min-gain", "0").resolve()


def main(chosen: list[str]) -> int:
    names = [case.name for case in CASES if case.name in chosen or not chosen]
    rules = [
        rule for rule in sweep.KERNELS if sweep.is_cuda(rule) and (rule in chosen or not chosen)
    ]
    context, failed = multiprocessing.get_context("spawn"), list[str]()
    with (
        tempfile.TemporaryDirectory() as folder,
        chdir(folder),
        ProcessPoolExecutor(
            min(os.cpu_count() or 1, 12), context, _start, (context.Lock(),)
        ) as pool,
    ):
        copies = list(pool.map(_tuned, names))  # all before any timing, since they launch kernels
        of_samples = {
            n: pool.submit(timed_sample, n, c) for n, c in zip(names, copies, strict=True)
        }
        of_rules = {rule: pool.submit(timed_rule, rule) for rule in rules}
        rows = _rows(of_samples, failed), _rows(of_rules, failed)
    text = page(*rows, failed, Gpu().name, Gpu().arch, tool_versions())
    print(text)
    if not chosen:
        PAGE.write_text(text)
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
