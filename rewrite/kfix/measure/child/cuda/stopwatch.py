"""Times launches with CUDA events, leaving out copies and the host's cost of launching."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from ..saved.arguments import Bytes
from .gpu import Gpu
from .resident import ResidentArguments

BATCH_SECONDS = 1e-3  # events resolve about half a microsecond
MOST_LAUNCHES = 64  # in a batch; a longer queue could make the host wait
BATCH_BYTES = 2**28
LEAD_SECONDS, LONGEST_LEAD = 2e-4, 0.2

Launch = Callable[[tuple[Any, ...]], object]  # queues one launch on these device arguments


class Stopwatch:
    """For any number of variants of one launch. They all run in the same device memory."""

    def __init__(
        self, gpu: Gpu, args: tuple[Any, ...], buffers: Sequence[Bytes], variants: Sequence[Launch]
    ) -> None:
        self._gpu, self._lead = gpu, LEAD_SECONDS
        self._pristine = ResidentArguments(gpu, args, buffers)
        self._pristine.upload()
        # Kernels write in place, so each launch of a batch has arguments of its own.
        self._copies = [ResidentArguments(gpu, args, buffers)]
        for launch in variants:  # the first launch compiles and loads
            self._batch(launch)
        shortest = max(min(map(self.seconds, variants)), 1e-9)
        room = BATCH_BYTES // max(sum(map(len, buffers)), 1)
        count = min(math.ceil(BATCH_SECONDS / shortest), MOST_LAUNCHES, room)
        self._copies += [ResidentArguments(gpu, args, buffers) for _ in range(count - 1)]

    def seconds(self, launch: Launch) -> float:
        """The time of one launch, on the arguments as they were given."""
        seconds, starved = self._batch(launch)
        while starved and self._lead < LONGEST_LEAD:
            self._lead *= 2
            seconds, starved = self._batch(launch)
        return seconds

    def _batch(self, launch: Launch) -> tuple[float, bool]:
        """Also says whether the GPU may have had to wait for the host."""
        gpu = self._gpu
        for copy in self._copies:
            copy.restore_from(self._pristine)
        # Python takes longer to queue a launch than a short kernel to run, so give it a lead.
        gpu.keep_busy(self._lead)
        start = gpu.mark()
        for copy in self._copies:
            launch(copy.args)
        end = gpu.mark()
        starved = gpu.has_reached(start)
        return gpu.seconds_between(start, end) / len(self._copies), starved
