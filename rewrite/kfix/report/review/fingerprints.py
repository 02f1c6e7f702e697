"""The `primaryLocationLineHash` by which code scanning follows an alert from run to run.

It must be the value that GitHub's upload-sarif action computes, which warns of any other.
"""

from __future__ import annotations

import re
import struct
from collections import Counter
from collections.abc import Set

_UNITS, _BASE = 100, 37  # a polynomial in so many UTF-16 units from a line's start, less blanks
_END_OF_FILE = "\uffff"


def line_hashes(data: bytes, wanted: Set[int]) -> dict[int, str]:
    """By line number. The part after the colon tells lines with the same text apart."""
    text = re.sub(r"\r\n?", "\n", data.decode(errors="replace"))
    text = re.sub(r"[ \t]", "", text) + _END_OF_FILE
    starts = [0, *(end.end() for end in re.finditer("\n", text))]
    seen, hashes = Counter[bytes](), {}
    for line, start in enumerate(starts[: max(wanted, default=0)], 1):
        window = text[start : start + _UNITS].ljust(_UNITS, "\0").encode("utf-16-le")[: 2 * _UNITS]
        seen[window] += 1
        if line in wanted:
            hashes[line] = f"{_hash(window):x}:{seen[window]}"
    return hashes


def _hash(window: bytes) -> int:
    value = 0
    for unit in struct.unpack(f"<{_UNITS}H", window):
        value = (value * _BASE + unit) % 2**64
    return value
