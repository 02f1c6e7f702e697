"""The failures that end a measurement."""

import re
import sys


class BenchError(Exception):
    """Nothing could be measured. The message is one line for the user."""


def missing_numba(python: str) -> str:
    return (
        f"Numba is not installed for {python}: run `{python} -m pip install numba`, "
        'or `pip install ".[bench]"` in a clone of kfix'
    )


def missing_cuda_tools(python: str, what: str, major: int) -> str:
    """CUDA 12's `ptxas` comes with numba-cuda, and CUDA 13's `nvdisasm` reads its output."""
    if sys.platform == "darwin":
        return "measuring CUDA kernels needs numba-cuda, which has no macOS build"
    assembler, extra = ("", "cuda12") if major == 12 else (" nvidia-cuda-nvcc", "cuda")
    return (
        f"measuring CUDA kernels needs {what}: run `{python} -m pip install "
        f'"numpy<2.5" "numba-cuda[cu{major}]"{assembler} nvidia-cuda-nvdisasm`, '
        f'or `pip install ".[{extra}]"` in a clone of kfix'
    )


def version_misfit(failure: str) -> str | None:
    """For an error of numba-cuda's that only another version cures."""
    if "module 'numpy' has no attribute 'row_stack'" in failure:
        return (
            'this numba-cuda does not work with NumPy 2.5 or later: run `pip install "numpy<2.5"`'
        )
    if found := re.search(r"compute capability (\d+\.\d+) is not supported", failure):
        return (
            f"this CUDA toolkit does not compile for compute capability {found[1]}: "
            'CUDA 12 has older cards, with `pip install ".[cuda12]"` in a clone of kfix'
        )
    return None


def integer_misfit(default_bytes: int) -> str | None:
    if default_bytes == 8:
        return None
    return (
        f"NumPy's default integer has {8 * default_bytes} bits here, and kfix assumes 64: "
        "use NumPy 2 on a 64-bit Python"
    )


def summary(error: BaseException) -> str:
    """An exception in one line. Numba's open with a line that names only the compiler pass."""
    if misfit := version_misfit(str(error)):
        return misfit
    lines = [line.strip() for line in str(error).splitlines()]
    telling = [line for line in lines if line and not line.startswith("Failed in ")]
    return f"{type(error).__name__}: {telling[0][:200]}" if telling else type(error).__name__
