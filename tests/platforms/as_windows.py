"""Importing this takes away what Windows lacks, and sends kfix down its Windows paths."""

import os
import signal
import subprocess
import sys
from multiprocessing.process import BaseProcess

MISSING = {
    os: """chown fchmod fchown fork forkpty getloadavg getpgid getpgrp killpg mkfifo nice O_TMPFILE
        pread register_at_fork sched_getaffinity sched_setaffinity setpgid setsid sysconf wait4""",
    signal: """alarm getitimer ITIMER_PROF ITIMER_REAL pthread_kill setitimer SIGALRM SIGCHLD SIGHUP
        SIGKILL SIGPIPE SIGPROF SIGQUIT SIGUSR1""",
}


class Platform(str):
    """Python and Numba must still see the real one."""

    __hash__ = str.__hash__

    def __eq__(self, other):
        return other == ("win32" if _kfix_asks() else str(self))

    def __ne__(self, other):
        return other != ("win32" if _kfix_asks() else str(self))


def _kfix_asks():
    module = sys._getframe(2).f_globals.get("__spec__")
    return module is not None and module.name.startswith(("kfix.", "_kfix_measure."))


def _take_away():
    # On POSIX the standard library uses some of these as it is imported.
    import concurrent.futures.process
    import concurrent.futures.thread  # noqa: F401

    for module, names in MISSING.items():
        for name in names.split():
            vars(module).pop(name, None)
    for process in (subprocess.Popen, BaseProcess):
        process.kill = process.terminate  # as on Windows, which has no SIGKILL
    sys.modules["resource"] = None
    sys.platform = Platform(sys.platform)


_take_away()
