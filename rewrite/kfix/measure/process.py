"""Runs a child under a time limit and leaves none of its processes behind."""

import os
import re
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

POLL_SECONDS = 0.05
TAIL_BYTES = 8192
COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*m")


@dataclass(frozen=True)
class Exit:
    code: int | None  # None when we stopped it
    last_line: str  # of its output

    @property
    def cause(self) -> str:
        if self.code is not None and self.code < 0:
            with suppress(ValueError):
                return signal.Signals(-self.code).name
        return f"exit code {self.code}"


class Child:
    """A process group. One that `listens` takes lines on its standard input."""

    def __init__(
        self,
        command: Sequence[str],
        environment: Mapping[str, str],
        log: Path,
        folder: Path | None,
        *,
        listens: bool = False,
    ) -> None:
        self._log = log
        with log.open("wb") as output:
            self._process = subprocess.Popen(
                command,
                bufsize=0,
                env=environment,
                cwd=folder,
                stdin=subprocess.PIPE if listens else subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def send(self, line: bytes) -> None:
        assert self._process.stdin is not None
        with suppress(OSError):  # a broken pipe, or EINVAL on Windows; `wait` tells how it ended
            self._process.stdin.write(line + b"\n")

    def wait(self, timeout: float, keep_going: Callable[[], bool]) -> int | None:
        """The exit code; None at the time limit, or once `keep_going`, which is polled, says no."""
        deadline = time.monotonic() + timeout
        while time.monotonic() < deadline and keep_going():
            with suppress(subprocess.TimeoutExpired):
                return self._process.wait(POLL_SECONDS)
        return None

    def stop(self) -> None:
        _kill_group(self._process)
        if self._process.stdin is not None:
            self._process.stdin.close()

    def last_line(self) -> str:
        return _last_line(self._log)


def run_child(
    command: Sequence[str],
    environment: Mapping[str, str],
    log: Path,
    timeout: float,
    keep_going: Callable[[], bool],
    folder: Path | None = None,
) -> Exit:
    """Run to the end, to the time limit, or until `keep_going`, which is polled, says no."""
    child = Child(command, environment, log, folder)
    try:
        code = child.wait(timeout, keep_going)
    finally:
        child.stop()
    return Exit(code, child.last_line())


@contextmanager
def unwinding_on_termination() -> Iterator[None]:
    """Make SIGTERM and SIGHUP run `finally` blocks, as Ctrl-C does."""

    def unwind(number: int, _frame: object) -> None:
        raise SystemExit(128 + number)

    replaced = []
    if threading.current_thread() is threading.main_thread():
        for name in ("SIGTERM", "SIGHUP"):
            number = getattr(signal, name, None)
            if number is not None and signal.getsignal(number) == signal.SIG_DFL:
                signal.signal(number, unwind)
                replaced.append(number)
    try:
        yield
    finally:
        for number in replaced:
            signal.signal(number, signal.SIG_DFL)


def _kill_group(child: "subprocess.Popen[bytes]") -> None:
    if sys.platform == "win32":
        if child.poll() is None:  # after that, its number may be another's
            subprocess.run(["taskkill", "/F", "/T", "/PID", str(child.pid)], capture_output=True)
        child.kill()
    else:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, signal.SIGKILL)
    child.wait()


def _last_line(log: Path) -> str:
    """The exception that ended a traceback, or else the last thing printed."""
    with log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - TAIL_BYTES))
        text = COLOUR_CODE.sub("", file.read().decode(errors="replace"))
    lines = [line for line in text.splitlines() if line.strip()]
    errors = [line for line in lines if re.match(r"[\w.]*(Error|Exception)\b", line)]
    return (errors or lines or [""])[-1].strip(" =")[:300]
