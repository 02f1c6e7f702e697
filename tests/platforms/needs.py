"""What the tests leave out on this machine, and why."""

import os
import sys

import pytest

OPT_OUT = "KFIX_TEST_WITHOUT_CUDA"


def why_no_cuda(platform, environment):
    """It does not look for numba-cuda: on Linux its absence is an error, and no reason to skip."""
    if platform == "darwin":
        return "numba-cuda has no macOS build"
    if platform != "linux":
        return "the CUDA tests run kernels on the CPU, which needs Linux"
    return f"{OPT_OUT} is set" if environment.get(OPT_OUT) else None


NO_CUDA = why_no_cuda(sys.platform, os.environ)
needs_cuda = pytest.mark.skipif(bool(NO_CUDA), reason=str(NO_CUDA))
needs_posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX processes or file names")


def skip_without_cuda():
    if NO_CUDA:
        pytest.skip(NO_CUDA)
