"""Whether there is a GPU. This needs only the standard library."""

import os
import subprocess
import sys
from functools import cache


@cache
def is_present() -> bool:
    """Asked in another process: starting the driver here would fix the visible devices too early
    for a script that sets them, and would break its forks.
    """
    default = "nvcuda.dll" if os.name == "nt" else "libcuda.so.1"
    driver = os.environ.get("NUMBA_CUDA_DRIVER", default)
    probe = "import ctypes, sys; sys.exit(ctypes.CDLL(sys.argv[1]).cuInit(0) != 0)"
    command = [sys.executable, "-I", "-S", "-B", "-c", probe, driver]
    return not is_disabled() and subprocess.run(command, capture_output=True).returncode == 0


def is_disabled() -> bool:
    return os.environ.get("NUMBA_DISABLE_CUDA", "0") not in ("", "0")
