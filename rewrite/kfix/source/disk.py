"""Reading a file, and replacing it without ever leaving it half written."""

from __future__ import annotations

import contextlib
import os
import stat
from pathlib import Path
from typing import BinaryIO

from kfix import limits
from kfix.errors import InputError


def read(path: Path) -> bytes:
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            raise InputError("cannot read: not a regular file", str(path))
        with path.open("rb") as stream:
            return read_stream(stream, str(path))
    except OSError as error:
        raise InputError(f"cannot read: {error.strerror}", str(path)) from None


def read_stream(stream: BinaryIO, name: str) -> bytes:
    data = bytearray()
    while chunk := stream.read(limits.MIB):
        data += chunk
        if len(data) > limits.FILE_BYTES:
            most = limits.FILE_BYTES // limits.MIB
            raise InputError(f"larger than the limit of {most} MiB; add it to `exclude`", name)
    return bytes(data)


def replace(path: Path, expected: bytes, data: bytes) -> None:
    """Swap in `data`, unless the file no longer holds `expected`. Symlinks are followed."""
    real = path.resolve()
    scratch = real.with_name(f".kfix-{os.urandom(8).hex()}.tmp")
    try:
        status = real.stat()
        if not status.st_mode & 0o222 or not os.access(real, os.W_OK):
            raise InputError("cannot write: the file is read-only", str(path))
        try:
            if not _write_then_name(scratch, data):
                with open(scratch, "xb", opener=_private) as stream:
                    _write(stream, data)
            if hasattr(os, "chown"):
                with contextlib.suppress(PermissionError):
                    os.chown(scratch, status.st_uid, status.st_gid)
            scratch.chmod(stat.S_IMODE(status.st_mode))
            if real.read_bytes() not in (expected, data):  # another run may have got there first
                raise InputError("not written: the file changed after it was read", str(path))
            os.replace(scratch, real)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write: {error.strerror}", str(path)) from None


def _write_then_name(file: Path, data: bytes) -> bool:
    """On Linux a file can be written before it has a name, so that a kill leaves nothing of it."""
    if not (unnamed := getattr(os, "O_TMPFILE", 0)):
        return False
    try:
        with open(_private(file.parent, unnamed | os.O_WRONLY), "wb") as stream:
            _write(stream, data)
            # Without some `src_dir_fd`, Python would not follow the link in /proc.
            os.link(f"/proc/self/fd/{stream.fileno()}", file, src_dir_fd=stream.fileno())
    except OSError:
        return False  # not on this file system; a real fault will come up again
    return True


def _private(path: str | Path, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _write(stream: BinaryIO, data: bytes) -> None:
    stream.write(data)
    stream.flush()
    os.fsync(stream.fileno())
