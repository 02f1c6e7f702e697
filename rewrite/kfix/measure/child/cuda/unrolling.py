"""Works out how many iterations of a source loop one iteration of a SASS loop makes.

The kernel's PTX, compiled with unrolling off, shows what each source line loads and stores in one
iteration. A SASS loop that does four times as much for those lines is unrolled four times.
"""

import math
import re
from collections import Counter
from statistics import mode

from .listing import FoundLoop, Instruction, Listing

# The operations that survive from PTX to SASS one for one, and their names in both.
KINDS = {
    "load": re.compile(r"ld\.(?!param|local|const)|LD[GS]?(\.|$)"),
    "store": re.compile(r"st\.(?!param|local)|ST[GS]?(\.|$)"),
    "atomic": re.compile(r"atom\.|red\.|ATOM|RED[G.]"),
    "barrier": re.compile(r"bar(rier)?\.sync|BAR\.SYNC"),
    "shuffle": re.compile(r"shfl\.|SHFL"),
}
WORK = re.compile(r"LDG|STG|STS|ATOM|RED|BAR|[FD](ADD|MUL|FMA)|MUFU|(LD|ST)\.")
Access = tuple[int, str]  # a source line, and a kind of operation


def unroll_factor(loop: FoundLoop, listing: Listing, rolled: Listing | None) -> int:
    done = _accesses(loop)
    # Lines from deeper in the source are those of inner loops that were unrolled away. Depth alone
    # will not do: PTX can jump back to code that is no loop, which then seems to add a level.
    sources = [
        _accesses(source)
        for source in (rolled.loops if rolled else ())
        if source.depth == loop.depth or (loop.line and source.line == loop.line)
    ]
    once = max(sources, key=lambda source: len(source.keys() & done.keys()), default=Counter())
    shared = [access for access in done if access in once]
    # Unrolled iterations may share a load, but never a store.
    telling = [access for access in shared if access[1] != "load"] or shared
    if not telling:
        return _guess(loop, listing)
    return mode(math.ceil(done[access] / once[access]) for access in telling)


def _guess(loop: FoundLoop, listing: Listing) -> int:
    """With no access to go by. The remainder loop shows what one source iteration repeats."""
    place = loop.around, loop.line
    copies = {_repetition(o) for o in listing.loops if loop.line and (o.around, o.line) == place}
    return _repetition(loop) // (math.gcd(*copies) if len(copies) > 1 else 1)


def _repetition(loop: FoundLoop) -> int:
    """How often all of the loop's work repeats, line by line."""
    work = Counter((line, name) for name, _, line in loop.own if WORK.match(name))
    return math.gcd(*work.values()) if work and loop.is_innermost else 1


def _accesses(loop: FoundLoop) -> Counter[Access]:
    """Loads and stores count in bytes, since neighbouring ones may be merged."""
    found: Counter[Access] = Counter()
    for instruction in loop.own:
        for kind, pattern in KINDS.items():
            if instruction.line is not None and pattern.match(instruction.name):
                found[instruction.line, kind] += (
                    _bytes(instruction) if kind in ("load", "store") else 1
                )
    return found


def _bytes(instruction: Instruction) -> int:
    bits = re.search(r"\.[a-zUS]?(8|16|32|64|128)(\.|$)", instruction.name)
    lanes = re.search(r"\.v(\d)", instruction.name)
    return (int(bits[1]) if bits else 32) // 8 * (int(lanes[1]) if lanes else 1)
