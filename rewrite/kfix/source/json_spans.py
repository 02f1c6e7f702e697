"""Where values lie in a JSON text, so that one can be replaced and the rest left as it is."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator

_PUNCTUATION = re.compile(r"[ \t\r\n,:]*")
_DECODER = json.JSONDecoder()


def items(text: str, start: int) -> Iterator[slice]:
    """The items of the array that opens at `start`. The text must be valid JSON."""
    end = start + 1
    while True:
        gap = _PUNCTUATION.match(text, end)
        assert gap is not None
        if text[gap.end()] in "]}":
            return
        _, end = _DECODER.raw_decode(text, gap.end())
        yield slice(gap.end(), end)


def member(text: str, start: int, key: str) -> slice:
    """The value of `key` in the object that opens at `start`."""
    spans = list(items(text, start))
    pairs = zip(spans[::2], spans[1::2], strict=True)
    return {json.loads(text[name]): value for name, value in pairs}[key]
