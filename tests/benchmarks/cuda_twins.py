"""Rewrites each twinned CUDA kernel with the real command, and sets it beside its CUDA C twin."""

import runpy
import shutil
import subprocess
import sys
import tempfile
import warnings
from contextlib import chdir
from functools import partial
from importlib.metadata import version
from pathlib import Path

from cuda_cases import CASES, CORPUS, Case
from cuda_counts import count_numba, count_twin, nvrtc_version
from cuda_page import ARCHS, HEADLINE_ARCH, Row, page
from cuda_timing import median_seconds, twin_launcher
from kfix.measure.child.cuda import gpu, internals

PAGE = CORPUS.parent / "docs" / "cuda-benchmarks.md"


def rewritten(case: Case) -> Path:
    """A tuned copy, in the working folder."""
    copy = Path(shutil.copyfile(case.folder / "kernel.py", f"{case.name}.py"))
    flags = ["--call", "run()", "--write", *["--allow", "rounding"] * case.rounds]
    command = [sys.executable, "-m", "kfix", "tune", copy.name, *flags]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"kfix tune failed on {case.name}:\n{done.stderr}")
    return copy


def measured(case: Case, device: gpu.Gpu | None) -> Row:
    modules = [runpy.run_path(str(path)) for path in (case.folder / "kernel.py", rewritten(case))]
    kernels, args = [module[case.name] for module in modules], modules[0]["make_args"]()
    twin = (case.folder / "twin.cu").read_text()
    codes = {
        arch: [*(count_numba(kernel, args, arch) for kernel in kernels), count_twin(twin, arch)]
        for arch in ARCHS
    }
    seconds = None
    if device is not None:
        launchers = [partial(device.launch, kernel, case.large_launch, 0) for kernel in kernels]
        seconds = median_seconds(device, case.large_arguments(), [*launchers, twin_launcher(case)])
    row = Row(case.name, case.rounds, codes, seconds)
    print(case.name, *(f"{count:.1f}" for count in row.hot_loops(HEADLINE_ARCH)), flush=True)
    return row


def main() -> None:
    warnings.simplefilter("ignore")
    device = gpu.Gpu() if gpu.is_present() else None
    if device is None:
        internals.compile_without_driver(HEADLINE_ARCH)
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        rows = [measured(case, device) for case in CASES]
    tools = (
        f"Python {sys.version_info.major}.{sys.version_info.minor}, Numba {version('numba')}, "
        f"numba-cuda {version('numba-cuda')} and CUDA {nvrtc_version()}"
    )
    PAGE.write_text(page(rows, tools, device.name if device else None))


if __name__ == "__main__":
    main()
