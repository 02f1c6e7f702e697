"""Counts what the first blocks of a launch ask of global memory. Counts are not timings.

The kernel runs on the CPU with a log of its accesses. A warp's request is the nth time that each
of its threads reaches one instruction.
"""

import ctypes
import math
import re
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import llvmlite.binding as llvm
import numpy as np
from numpy.typing import NDArray

from ...results import Traffic
from ..saved.arguments import view_of
from .host_ir import host_module, optimise
from .host_kernel import HostKernel
from .internals import Dimensions, Lowered

WARP, SECTOR_BYTES = 32, 32
LOAD, STORE, ATOMIC = range(3)
SAMPLE_THREADS, LONGEST_SECONDS = 4096, 5
CAPACITY = 2**22  # accesses; untouched pages of the log cost nothing
POINTER = r"(?P<pointer>(?:ptr|[^,]+\*) %(?:\"[^\"]+\"|[\w.$-]+))"
ACCESSES = {
    LOAD: re.compile(rf"\s+%\S+ = load (?:atomic |volatile )*.+?, {POINTER}"),
    STORE: re.compile(rf"\s+store .+, {POINTER}"),
    ATOMIC: re.compile(rf"\s+%\S+ = (?:atomicrmw \w+|cmpxchg) {POINTER}"),
}
LOCATION = re.compile(
    r"^!(?P<id>\d+) = (?:distinct )?!DILocation\(line: (?P<line>\d+)"
    r"(?:.*inlinedAt: !(?P<caller>\d+))?",
    re.MULTILINE,
)
LOG = f"""
    @host_log = global i64* null
    @host_logged = global i64 0
    @host_thread = external global i64

    define void @host_note(i64 %address, i64 %site) {{
    start:
        %count = load i64, i64* @host_logged
        %more = add i64 %count, 1
        store i64 %more, i64* @host_logged
        %fits = icmp ult i64 %count, {CAPACITY}
        br i1 %fits, label %write, label %done
    write:
        %log = load i64*, i64** @host_log
        %offset = mul i64 %count, 3
        %first = getelementptr i64, i64* %log, i64 %offset
        %second = getelementptr i64, i64* %first, i64 1
        %third = getelementptr i64, i64* %first, i64 2
        %thread = load volatile i64, i64* @host_thread
        store i64 %address, i64* %first
        store i64 %site, i64* %second
        store i64 %thread, i64* %third
        br label %done
    done:
        ret void
    }}"""

Column = NDArray[np.int64]


@dataclass(frozen=True)
class Accesses:
    """Those of some whole blocks to global memory, with one column for each property."""

    threads: int
    per_block: int
    kind: Column
    site: Column
    thread: Column
    place: Column
    line: Column  # in the kernel itself; 0 without line information

    def traffic(self, line: int | None = None) -> Traffic:
        kind = self.kind if line is None else np.where(self.line == line, self.kind, -1)
        is_plain, atomics = (kind == LOAD) | (kind == STORE), self.place[kind == ATOMIC]
        request = _requests(self.site[is_plain], self.thread[is_plain], self.per_block)
        return Traffic(
            threads=self.threads,
            requests=len(np.unique(request)),
            sectors=len(np.unique(_paired(request, self.place[is_plain] // SECTOR_BYTES))),
            loads=int(np.sum(kind == LOAD)),
            stores=int(np.sum(kind == STORE)),
            atomics=len(atomics),
            colliding_atomics=len(atomics) - len(np.unique(atomics)),
        )

    def by_line(self) -> dict[int, Traffic]:
        return {line: self.traffic(line) for line in np.unique(self.line).tolist() if line}


class TrafficCounter(HostKernel):
    def _module(self, lowered: Lowered, machine: Any) -> tuple[Any, bool]:
        """Logged after optimising, so that a load which a compiler drops or hoists is not."""
        texts = [_as_on_a_gpu(text, lowered.entry) for text in lowered.modules]
        module, waits = host_module(replace(lowered, modules=texts))
        module.data_layout = str(machine.target_data)
        optimise(module, machine, for_counting=True)
        text, self._sites = _with_notes(str(module))
        module = llvm.parse_assembly(text)
        module.link_in(llvm.parse_assembly(LOG))
        return module, waits

    def record(
        self,
        shape: tuple[Dimensions, Dimensions],
        args: Sequence[Any],
        *,
        others: Sequence[Any] = (),
        threads: int | None = None,
        shared_bytes: int = 0,
    ) -> Accesses | None:
        """Of `threads`, or else of a few blocks; None if they take too much time or room.

        Global memory is that of the arrays among `args` and `others`.
        """
        per_block, log = math.prod(shape[1]), np.empty((CAPACITY, 3), np.int64)
        ctypes.c_void_p.from_address(self._address_of("host_log")).value = log.ctypes.data
        logged = ctypes.c_int64.from_address(self._address_of("host_logged"))
        logged.value, done, began = 0, 0, time.monotonic()
        end = threads or min(SAMPLE_THREADS, math.prod(shape[0]) * per_block)
        unit = per_block if self._waits else 1
        with self._bound(shape, args, shared_bytes) as run:
            while done < end or done % per_block:
                run(done, done + unit)
                done, seconds = done + unit, time.monotonic() - began
                if logged.value > CAPACITY or seconds > LONGEST_SECONDS:
                    return None
                if not threads and logged.value > CAPACITY // 16:
                    end = 0
        address, site, thread = log[: logged.value].T
        place = _places(address, _extents((*args, *others)))
        site, thread, place = (column[place >= 0] for column in (site, thread, place))
        kind, line = np.array(self._sites, np.int64).reshape(-1, 2)[site].T
        return Accesses(done, per_block, kind, site, thread, place, line)


def _as_on_a_gpu(text: str, entry: str) -> str:
    """With device functions inlined, and no loop of stores turned into `memset`."""

    def marked(head: re.Match[str]) -> str:
        return f'{head[0]} "no-builtins"' + " alwaysinline" * (entry not in head[0])

    return re.sub(r"^define .*\)", marked, text, flags=re.MULTILINE)


def _with_notes(text: str) -> tuple[str, list[tuple[int, int]]]:
    """The module with a call of `host_note` before each access, and the kind and line of each."""
    locations = {found["id"]: found for found in LOCATION.finditer(text)}
    lines, sites = [], list[tuple[int, int]]()
    for line in text.splitlines():
        for kind, pattern in ACCESSES.items():
            if access := pattern.match(line):
                site = len(sites)
                lines.append(f"%noted.{site} = ptrtoint {access['pointer']} to i64")
                lines.append(f"call void @host_note(i64 %noted.{site}, i64 {site})")
                location = locations.get(line.partition("!dbg !")[2].partition(",")[0])
                while location and location["caller"]:
                    location = locations.get(location["caller"])
                sites.append((kind, int(location["line"]) if location else 0))
        lines.append(line)
    return "\n".join([*lines, "declare void @host_note(i64, i64)"]), sites


def _extents(values: Sequence[Any]) -> Iterator[tuple[int, int]]:
    for value in values:
        if isinstance(value, tuple):
            yield from _extents(value)
        elif view := view_of(value):
            yield view.bounds()


def _places(address: Column, extents: Iterator[tuple[int, int]]) -> Column:
    """Addresses as if each array began a sector, as on a GPU; -1 outside global memory."""
    place, start = np.full_like(address, -1), 0
    for low, high in sorted(extents):
        inside = (place < 0) & (low <= address) & (address < high)
        place[inside] = address[inside] - low + start
        start += -(-(high - low) // SECTOR_BYTES) * SECTOR_BYTES
    return place


def _requests(site: Column, thread: Column, per_block: int) -> Column:
    """For each access, a number that it shares with the others of its request."""
    own = _paired(site, thread)
    order = np.argsort(own, kind="stable")
    turn = np.empty_like(own)
    turn[order] = np.arange(len(own)) - np.searchsorted(own[order], own[order])
    block, within = np.divmod(thread, per_block)
    return _paired(_paired(site, block * per_block + within // WARP), turn)


def _paired(first: Column, second: Column) -> Column:
    """Equal where both are. `first` is numbered anew, so that the result cannot overflow."""
    ranks: Column = np.unique(first, return_inverse=True)[1]
    return ranks * (int(second.max(initial=0)) + 1) + second
