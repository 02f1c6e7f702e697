"""An append-only file of JSON lines: what a child has to say survives its crash."""

import json
from pathlib import Path
from typing import Any

Entry = dict[str, Any]


class Journal:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._offset = 0
        self._entries: list[Entry] = []

    def write(self, kind: str, **fields: object) -> None:
        # One unbuffered append per entry, so that several processes can share a journal.
        with self._path.open("ab", buffering=0) as file:
            file.write(json.dumps({"kind": kind, **fields}).encode() + b"\n")

    def read(self, kind: str) -> list[Entry]:
        """Every complete entry of this kind so far."""
        if self._path.exists():
            with self._path.open("rb") as file:
                file.seek(self._offset)
                lines = file.read().split(b"\n")[:-1]
            self._offset += sum(len(line) + 1 for line in lines)
            self._entries += map(json.loads, lines)
        return [entry for entry in self._entries if entry["kind"] == kind]
