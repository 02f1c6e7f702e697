"""Rewriting many files, on several cores when that is worth starting processes for."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from pathlib import Path

from kfix import api
from kfix.errors import InputError
from kfix.results import FileResult
from kfix.settings import Settings

Answer = FileResult | InputError
_KERNEL_SIGN = re.compile(rb"jit|vectorize")
_KERNEL_WEIGHT = 10  # analysing code against only parsing it
_WORTH_A_PROCESS = 400_000


@dataclass(frozen=True)
class Job:
    data: bytes
    path: Path
    settings: Settings

    def answer(self) -> Answer:
        try:
            return api.rewrite_bytes(self.data, self.path, self.settings)
        except InputError as error:
            return error

    @property
    def weight(self) -> int:
        """A guess at the work, in bytes parsed."""
        return len(self.data) * (_KERNEL_WEIGHT if _KERNEL_SIGN.search(self.data) else 1)


def answers(jobs: Sequence[Job]) -> Generator[Answer, None, None]:
    """In the order of `jobs`, however they are shared out."""
    weights = [job.weight for job in jobs]
    beside_the_largest = sum(weights) - max(weights, default=0)
    count = min(cores(), len(jobs), 1 + beside_the_largest // _WORTH_A_PROCESS)
    if count < 2:
        yield from (job.answer() for job in jobs)
        return
    from kfix.cli.pool import in_processes  # `multiprocessing` would slow a small commit down

    api.all_rules()  # imported once, for all who are forked
    largest_first = sorted(range(len(jobs)), key=lambda number: -weights[number])
    yield from in_processes(Job.answer, jobs, largest_first, count)


def cores() -> int:
    usable = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    return min(usable, 60)  # Windows waits on no more at once
