"""One process's running account of one kernel, in a file that is valid at every moment.

A pool's workers are killed, not asked to exit, so there is no last chance to report. A journal
would grow with every call that passes a new step number.
"""

import mmap
import pickle
import struct
from dataclasses import dataclass
from pathlib import Path

from ..call_facts import CallFacts

COUNTERS = struct.Struct("qdd")  # calls, seconds in the kernel, seconds spent recording
LIVE_SLOT = COUNTERS.size  # the byte that says which slot holds the facts: 1, 2, or 0 for neither
SLOT_BYTES = 2**18  # the file is sparse


@dataclass(frozen=True)
class Tally:
    calls: int
    seconds: float
    overhead: float
    facts: CallFacts


class TallyWriter:
    def __init__(self, path: Path) -> None:
        with path.open("w+b") as file:
            file.truncate(3 * SLOT_BYTES)
            self._memory = mmap.mmap(file.fileno(), 0)
        self._facts: CallFacts | None = None

    def fold(self, facts: CallFacts) -> None:
        if self._facts is not None:
            facts = self._facts.merged(facts)
        if facts != self._facts:
            self._facts = facts
            slot = 2 if self._memory[LIVE_SLOT] == 1 else 1
            # Only the fields: this package has another name in the process that reads them.
            data = pickle.dumps(vars(facts), protocol=4)
            self._memory[slot * SLOT_BYTES : slot * SLOT_BYTES + len(data)] = data
            self._memory[LIVE_SLOT] = slot

    def add(self, calls: int, seconds: float, overhead: float) -> None:
        old = COUNTERS.unpack_from(self._memory)
        counters = COUNTERS.pack(old[0] + calls, old[1] + seconds, old[2] + overhead)
        self._memory[: COUNTERS.size] = counters


def read_tally(path: Path) -> Tally | None:
    """None if the process was killed before its first call began."""
    data = path.read_bytes()
    if not data or not data[LIVE_SLOT]:
        return None
    calls, seconds, overhead = COUNTERS.unpack_from(data)
    facts = CallFacts(**pickle.loads(data[data[LIVE_SLOT] * SLOT_BYTES :]))
    return Tally(calls, seconds, overhead, facts)
