"""How the time of a kernel's calls divides among its lines, and those of its callees."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..journal import Entry

Line = tuple[int, int]  # a file's number, and a line of it
_FEWEST_SAMPLES = 200


@dataclass(frozen=True)
class LineShares:
    """The sampled build is slower than the real one: its loops do not vectorise."""

    longest: Mapping[Line, float]  # in the call that takes longest
    seconds: float  # of that call, in the sampled build
    most: Mapping[Line, float]  # in whichever call gives the line the most


def line_shares(entries: Sequence[Entry]) -> LineShares | None:
    """None if some call gave too few samples to tell."""
    tables = []
    for entry in sorted(entries, key=lambda entry: entry["seconds"]):
        total = sum(count for *_, count in entry["samples"])
        if total < _FEWEST_SAMPLES:
            return None
        tables.append({(file, line): count / total for file, line, count in entry["samples"]})
    if not tables:
        return None
    lines = {line for table in tables for line in table}
    most = {line: max(table.get(line, 0) for table in tables) for line in lines}
    return LineShares(tables[-1], max(entry["seconds"] for entry in entries), most)
