"""A child process that checks cases, so that a crash or a hang costs only one of them."""

import gc
import multiprocessing
import os
import resource
import signal
import warnings
from multiprocessing.connection import Connection
from types import TracebackType
from typing import Self

from case import Case, Fault, Verdict

CPU_SECONDS = 60  # for one stage; unlike the clock, this does not depend on the machine's load
STALLED_SECONDS = 900
MOST_KILOBYTES = 2_500_000  # compiled code is never freed
ENVIRONMENT = {
    "NUMBA_BOUNDSCHECK": "1",
    "NUMBA_NUM_THREADS": "2",
    "NUMBA_THREADING_LAYER": "workqueue",
    "OPENBLAS_NUM_THREADS": "1",
    "MALLOC_PERTURB_": "165",  # glibc fills new memory, so that reading it shows
    "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0",  # also what it would reuse as is
    "PYTHONHASHSEED": "0",
}


class Worker:
    def __init__(self, is_optimised: bool) -> None:
        self._is_optimised = is_optimised
        os.environ.update(ENVIRONMENT)
        if not is_optimised:
            os.environ["NUMBA_OPT"] = "0"
        self._start()

    def _start(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(
            target=_serve, args=(theirs, self._is_optimised), daemon=True
        )
        self._process.start()
        theirs.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: type[BaseException] | BaseException | TracebackType | None) -> None:
        self._stop()

    def _stop(self) -> None:
        self._process.kill()
        self._process.join()
        self._pipe.close()

    def check(self, case: Case, sabotage: str = "") -> Verdict:
        self._pipe.send((case, sabotage))
        stage = ""
        try:
            while self._pipe.poll(STALLED_SECONDS):
                message = self._pipe.recv()
                if isinstance(message, str):
                    stage = message
                    continue
                verdict: Verdict = message[0]
                if message[1] > MOST_KILOBYTES:
                    self._stop()
                    self._start()
                return verdict
        except (EOFError, ConnectionError):
            self._process.join(5)
        code = self._process.exitcode
        self._stop()
        if not stage:
            raise RuntimeError("the child process did not start")
        self._start()
        if code == 1:  # it has printed a traceback
            return Verdict(fault=Fault("the harness fails", f"while running {stage}"))
        what = "hangs" if code in (None, -signal.SIGPROF) else "crashes"
        if stage == "the original":
            return Verdict(f"the original {what}")
        return Verdict(fault=Fault(f"{stage} {what}", f"exit code {code}"))


def _serve(pipe: Connection, is_optimised: bool) -> None:
    import numpy as np

    from cheap_numba import skip_optimising_and_linking
    from check import check
    from sabotage import check_sabotaged
    from threads import compile_with_pauses

    def announce(stage: str) -> None:
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)  # the signal ends the process
        pipe.send(stage)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent stops us
    warnings.simplefilter("ignore")
    warnings.showwarning = lambda *_, **__: None  # Numba resets the filters
    np.seterr(all="ignore")
    if not is_optimised:
        skip_optimising_and_linking()
    compile_with_pauses()
    gc.disable()
    while True:
        try:
            case, sabotage = pipe.recv()
        except EOFError:
            return
        verdict = check_sabotaged(case, sabotage, announce) if sabotage else check(case, announce)
        pipe.send((verdict, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss))
        gc.collect()
        gc.freeze()  # what survives a case is Numba's for good; do not walk it again
