"""Running CUDA kernels' own IR on the CPU, and counting their instructions."""

import numpy as np

from kfix.measure.child.cuda import internals, sass
from kfix.measure.child.cuda.host_kernel import HostKernel
from kit import bits, load, rewrite

ARCH = 90
internals.compile_without_driver(ARCH)


def host_kernel(kernel, arguments):
    return HostKernel(kernel, internals.argument_types(kernel, arguments), ARCH)


def launch_on_host(kernel, launch, arguments):
    shape = tuple((*np.atleast_1d(size).tolist(), 1, 1)[:3] for size in launch)
    return host_kernel(kernel, arguments).launch(shape, arguments)


def launched(kernel, launch, arguments):
    """How often the kernel printed, and the arguments afterwards."""
    return launch_on_host(kernel, launch, arguments).prints, bits(arguments)


def machine_code(kernel, arguments):
    types = internals.argument_types(kernel, arguments)
    ptx, registers = internals.compile_ptx(kernel, types, ARCH)
    traced = internals.compile_traced(kernel, types, ARCH)
    return sass.count_instructions(ptx, ARCH, registers, traced)


def assert_same_launch(code, *calls, launch=(2, 4), **settings):
    result = rewrite(code, **settings)
    assert result.changed
    assert calls
    before, after = (load(source)["f"] for source in (result.original, result.rewritten))
    for call in calls:
        assert launched(after, launch, call()) == launched(before, launch, call())
    return result.rewritten.decode()
