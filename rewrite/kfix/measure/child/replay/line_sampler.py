"""`line_sampler FILE`: tallies which site a kernel in another process is at, until told to stop.

It is a process since a kernel holds the GIL, and a script since it must start at once.
"""

import mmap
import sys
import time

CURRENT, STATE, FIRST_SITE = range(3)  # cells of the file, which has a count for each site
STARTING, RUNNING, STOPPING = range(3)
_PAUSE = 5e-5
_LONGEST_LIFE = 3600  # if the other process dies


def main(path: str) -> None:
    with open(path, "r+b") as file:
        cells = memoryview(mmap.mmap(file.fileno(), 0)).cast("q")
    cells[STATE], deadline = RUNNING, time.monotonic() + _LONGEST_LIFE
    while cells[STATE] == RUNNING and time.monotonic() < deadline:
        if site := cells[CURRENT]:
            cells[site] += 1
        time.sleep(_PAUSE)


if __name__ == "__main__":
    main(sys.argv[1])
