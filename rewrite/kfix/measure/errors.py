"""The failures that end a measurement."""


class BenchError(Exception):
    """Nothing could be measured. The message is one line for the user."""


def missing_numba(python: str) -> str:
    return (
        f"Numba is not installed for {python}: run `{python} -m pip install numba`, "
        'or `pip install ".[bench]"` in a clone of kfix'
    )


def missing_cuda_tools(python: str, what: str) -> str:
    return (
        f"measuring CUDA kernels needs {what}: run `{python} -m pip install "
        '"numpy<2.5" "numba-cuda[cu13]" nvidia-cuda-nvcc nvidia-cuda-nvdisasm`, '
        'or `pip install ".[cuda]"` in a clone of kfix'
    )


def summary(error: BaseException) -> str:
    """An exception in one line. Numba's open with a line that names only the compiler pass."""
    lines = [line.strip() for line in str(error).splitlines()]
    telling = [line for line in lines if line and not line.startswith("Failed in ")]
    return f"{type(error).__name__}: {telling[0][:200]}" if telling else type(error).__name__
