"""Rewrites each twinned CUDA kernel with the real command, and counts it beside its CUDA C twin."""

import os
import runpy
import shutil
import subprocess
import sys
import tempfile
import warnings
from contextlib import chdir
from pathlib import Path

from cuda_cases import CORPUS, TWINNED, Case
from cuda_counts import count_numba, count_twin, tool_versions
from cuda_page import ARCHS, HEADLINE_ARCH, Row, page
from kfix.measure.child.cuda import internals

PAGE = CORPUS.parent / "docs" / "cuda-benchmarks.md"


def rewritten(case: Case, *options: str) -> Path:
    """A tuned copy, in the working folder."""
    copy = Path(shutil.copyfile(case.folder / "kernel.py", f"{case.name}.py"))
    flags = ["--call", "run()", "--write", *options, *["--allow", "rounding"] * case.rounds]
    flags += ["--ignore", "cuda-fast-divide"]  # the CUDA C twins divide exactly
    command = [sys.executable, "-m", "kfix", "tune", copy.name, *flags]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"kfix tune failed on {case.name}:\n{done.stdout}{done.stderr}")
    return copy


def counted(case: Case) -> Row:
    modules = [runpy.run_path(str(path)) for path in (case.folder / "kernel.py", rewritten(case))]
    kernels, args = [module[case.name] for module in modules], modules[0]["make_args"]()
    twin = (case.folder / "twin.cu").read_text()
    codes = {
        arch: [*(count_numba(kernel, args, arch) for kernel in kernels), count_twin(twin, arch)]
        for arch in ARCHS
    }
    row = Row(case.name, case.rounds, codes)
    print(case.name, *(f"{count:.1f}" for count in row.hot_loops(HEADLINE_ARCH)), flush=True)
    return row


def main() -> None:
    warnings.simplefilter("ignore")
    # So that `tune` goes by counts: these launches are too small to time.
    os.environ["NUMBA_DISABLE_CUDA"] = "1"
    internals.compile_without_driver(HEADLINE_ARCH)
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        rows = [counted(case) for case in TWINNED]
    PAGE.write_text(page(rows, tool_versions()))


if __name__ == "__main__":
    main()
