"""Times a kernel, its rewrite and its twin on a GPU."""

import math
from collections.abc import Sequence
from itertools import permutations
from statistics import median

import numpy as np

from cuda_cases import Arguments, Case
from kfix.measure.child.cuda.gpu import Gpu
from kfix.measure.child.cuda.resident import ResidentArguments
from kfix.measure.child.cuda.stopwatch import Launch, Stopwatch
from kfix.measure.child.replay.compare import relative_error

AGREEMENT = 1e-3  # float32 sums of 1e4 terms, in any order
LEAST_ROUNDS = 12


def twin_launcher(case: Case) -> Launch:
    import cupy

    extents = case.extents
    assert extents
    kernel = cupy.RawKernel((case.folder / "twin.cu").read_text(), case.name)

    def launch(args: Arguments) -> None:
        # `asarray` shares Numba's device memory, and both libraries use the default stream.
        shared = [arg if np.isscalar(arg) else cupy.asarray(arg) for arg in args]
        kernel(*case.large_launch, (*shared, *map(np.int32, extents(args))))

    return launch


def median_seconds(gpu: Gpu, args: Arguments, variants: Sequence[Launch]) -> list[float]:
    """Raises unless the variants agree: one that did less work would seem the fastest."""
    expected, *others = (_outputs(gpu, args, launch) for launch in variants)
    for number, outputs in enumerate(others, 1):
        error = max(map(relative_error, expected, outputs))
        if error > AGREEMENT:
            raise RuntimeError(f"variant {number} is off by {error:.2g}")
    stopwatch = Stopwatch(gpu, args, _buffers(args), variants)
    times: list[list[float]] = [[] for _ in variants]
    orders = list(permutations(range(len(variants))))
    for order in orders * math.ceil(LEAST_ROUNDS / len(orders)):
        for number in order:
            times[number].append(stopwatch.seconds(variants[number]))
    return list(map(median, times))


def _outputs(gpu: Gpu, args: Arguments, launch: Launch) -> Arguments:
    fresh = tuple(arg.copy("A") if isinstance(arg, np.ndarray) else arg for arg in args)
    resident = ResidentArguments(gpu, fresh, _buffers(fresh))
    resident.upload()
    launch(resident.args)
    resident.download()
    arrays = (arg for arg in fresh if isinstance(arg, np.ndarray))
    return tuple(array.view(np.uint8) if array.dtype.names else array for array in arrays)


def _buffers(args: Arguments) -> list[np.typing.NDArray[np.uint8]]:
    return [
        arg.reshape(-1, order="A").view(np.uint8) for arg in args if isinstance(arg, np.ndarray)
    ]
