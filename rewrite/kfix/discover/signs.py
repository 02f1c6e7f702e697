"""Whether text that does not parse may hold a kernel."""

from __future__ import annotations

import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from kfix.discover.kernels import Kernels
from kfix.discover.modules import Module
from kfix.errors import InputError
from kfix.source.text import SourceText

_NUMBA = r"numba|(?:\b|_)n?jit(?:class|able)?(?:\b|_)"
_IMPORT = re.compile(r"^(?:from [\w.]+ )?import (?:\([^)]*\)|.*)", re.MULTILINE)
_DECORATOR = re.compile(r"^[ \t]*(@[\w.]+)(\(?)", re.MULTILINE)


def has_sign_of_numba(data: bytes, path: Path, wrappers: Mapping[str, str]) -> bool:
    text = data.replace(b"\0", b"").decode("utf-8-sig", "replace").replace("\r", "\n")
    words = (rf"\b{re.escape(name.rpartition('.')[2])}\b" for name in wrappers)
    if re.search("|".join([_NUMBA, *words]), text):
        return True
    # A decorator of any name may be Numba's, by way of another module.
    uses = [
        f"{name}{'()' * bool(call)}\ndef f(): pass" for name, call in set(_DECORATOR.findall(text))
    ]
    for statement in _IMPORT.findall(text) if uses else ():
        with suppress(InputError):
            outline = SourceText("\n".join([statement, *uses]).encode(), str(path))
            kernels = Kernels(Module(outline, path), wrappers)
            if kernels.found or kernels.unread:
                return True
    return False
