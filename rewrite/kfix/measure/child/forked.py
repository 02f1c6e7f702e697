"""Runs code that may crash or hang in a copy of this process, so that compiled code survives."""

import os
import signal
from collections.abc import Callable

CAN_FORK = hasattr(os, "fork")
WALL_FACTOR = 20  # the limit is on CPU time, which load does not stretch; this is for deadlocks


def answer_from_fork(question: Callable[[], str], cpu_seconds: float) -> str | None:
    """None if it raised, crashed or ran out of time."""
    reading, writing = os.pipe()
    child = os.fork()
    if child == 0:
        try:
            signal.setitimer(signal.ITIMER_PROF, cpu_seconds)
            signal.setitimer(signal.ITIMER_REAL, cpu_seconds * WALL_FACTOR)
            os.write(writing, question().encode())
            os._exit(0)
        finally:
            os._exit(1)
    os.close(writing)
    with open(reading, "rb") as pipe:
        answer = pipe.read().decode()
    return answer if os.waitpid(child, 0)[1] == 0 else None
