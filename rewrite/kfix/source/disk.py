"""Reading a file, and replacing it without ever leaving it half written."""

from __future__ import annotations

import contextlib
import os
import shutil
import stat
import tempfile
from pathlib import Path

from kfix.errors import InputError


def read(path: Path) -> bytes:
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            raise InputError("cannot read: not a regular file", str(path))
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read: {error.strerror}", str(path)) from None


def replace(path: Path, expected: bytes, data: bytes) -> None:
    """Swap in `data`, unless the file no longer holds `expected`. Symlinks are followed."""
    real = path.resolve()
    try:
        status = real.stat()
        if not status.st_mode & 0o222 or not os.access(real, os.W_OK):
            raise InputError("cannot write: the file is read-only", str(path))
        handle, scratch = tempfile.mkstemp(dir=real.parent, prefix=".kfix-", suffix=".tmp")
        try:
            with os.fdopen(handle, "wb") as stream:
                stream.write(data)
                stream.flush()
                os.fsync(stream.fileno())
            if hasattr(os, "chown"):
                with contextlib.suppress(PermissionError):
                    os.chown(scratch, status.st_uid, status.st_gid)
            shutil.copymode(real, scratch)
            if real.read_bytes() != expected:
                raise InputError("not written: the file changed after it was read", str(path))
            os.replace(scratch, real)
        finally:
            Path(scratch).unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write: {error.strerror}", str(path)) from None
