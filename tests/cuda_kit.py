"""Running CUDA kernels' own IR on the CPU, and counting their instructions."""

import os

import numpy as np

from kit import bits, load, rewrite
from platforms.needs import NO_CUDA

if not NO_CUDA:  # otherwise `load` skips a test before it has a kernel to bring here
    from kfix.measure.child.cuda import internals, sass
    from kfix.measure.child.cuda.gpu import Gpu
    from kfix.measure.child.cuda.gpu_runner import is_printing
    from kfix.measure.child.cuda.host_kernel import HostKernel
    from kfix.measure.child.cuda.resident import ResidentArguments
    from kfix.measure.child.cuda.traffic import TrafficCounter

ARCH = 90
IS_ON_GPU = "KFIX_TEST_ON_GPU" in os.environ  # `make gpu-check` sets it
if not (IS_ON_GPU or NO_CUDA):
    internals.compile_without_driver(ARCH)


def host_kernel(kernel, arguments):
    return HostKernel(kernel, internals.argument_types(kernel, arguments), ARCH)


def _shape(launch):
    return tuple((*np.atleast_1d(size).tolist(), 1, 1)[:3] for size in launch)


def launch_on_host(kernel, launch, arguments):
    return host_kernel(kernel, arguments).launch(_shape(launch), arguments)


def prints_of(kernel, launch, arguments):
    """Launches it. How often it printed; on a GPU, whether it did."""
    if not IS_ON_GPU:
        return launch_on_host(kernel, launch, arguments).prints
    gpu, owners = Gpu(), {id(owner): owner for owner in _owners(arguments)}
    buffers = [owner.reshape(-1, order="A").view(np.uint8) for owner in owners.values()]
    resident = ResidentArguments(gpu, tuple(arguments), buffers)
    resident.upload()

    def run():
        gpu.launch(kernel, _shape(launch), 0, resident.args)
        resident.download()

    return int(is_printing(run))


def _owners(values):
    for value in values:
        if isinstance(value, tuple):
            yield from _owners(value)
        elif isinstance(value, np.ndarray):
            yield value.base if isinstance(value.base, np.ndarray) else value


def launched(kernel, launch, arguments):
    """How often the kernel printed, and the arguments afterwards."""
    return prints_of(kernel, launch, arguments), bits(arguments)


def machine_code(kernel, arguments):
    types = internals.argument_types(kernel, arguments)
    ptx, registers = internals.compile_ptx(kernel, types, ARCH)
    traced = internals.compile_traced(kernel, types, ARCH)
    return sass.count_instructions(ptx, ARCH, registers, traced)


def traffic(kernel, launch, arguments):
    counter = TrafficCounter(kernel, internals.argument_types(kernel, arguments), ARCH)
    return counter.record(_shape(launch), arguments).traffic()


def assert_same_launch(code, *calls, launch=(2, 4), **settings):
    result = rewrite(code, **settings)
    assert result.changed
    assert calls
    before, after = (load(source)["f"] for source in (result.original, result.rewritten))
    for call in calls:
        assert launched(after, launch, call()) == launched(before, launch, call())
    return result.rewritten.decode()
