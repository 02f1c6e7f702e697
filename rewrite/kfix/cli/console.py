"""The standard streams, and the exit codes."""

from __future__ import annotations

import os
import sys
from typing import TextIO

from kfix.errors import InputError
from kfix.report.terminal import error_line

CLEAN, PENDING, FAILED, DIFFERS = 0, 1, 2, 3
SLOWER = 1  # `bench` has no changes to leave pending


def has_colour(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def output(data: bytes | str) -> None:
    """Bytes go out as they are, so that a diff keeps its file's encoding and line ends."""
    sys.stdout.flush()
    encoded = (
        data if isinstance(data, bytes) else data.encode(sys.stdout.encoding, "backslashreplace")
    )
    sys.stdout.buffer.write(encoded)
    sys.stdout.buffer.flush()


def tell(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


def print_error(error: InputError) -> None:
    tell(error_line(error, has_colour(sys.stderr)))
