"""The share of a multiprocessor's warps that a kernel can keep resident."""

from typing import NamedTuple

_WARP = 32
_SCHEDULERS, _REGISTERS_OF_SCHEDULER, _REGISTER_UNIT = 4, 16384, 256


class _Limits(NamedTuple):
    warps: int
    blocks: int
    shared_kib: int
    reserved_bytes: int = 1024  # of shared memory, for each block


_LIMITS = {
    70: _Limits(64, 32, 96, 0),
    75: _Limits(32, 16, 64, 0),
    80: _Limits(64, 32, 164),
    86: _Limits(48, 16, 100),
    87: _Limits(48, 16, 164),
    89: _Limits(48, 24, 100),
    90: _Limits(64, 32, 228),
    100: _Limits(64, 32, 228),
    120: _Limits(48, 24, 100),
}


def occupancy(arch: int, registers: int, shared_bytes: int, block_threads: int) -> float | None:
    """None for a card whose limits are not known."""
    if (limits := _LIMITS.get(arch)) is None or block_threads < 1:
        return None
    warps = -(-block_threads // _WARP)
    of_warp = -(-max(registers, 1) * _WARP // _REGISTER_UNIT) * _REGISTER_UNIT
    blocks = min(
        limits.blocks,
        limits.warps // warps,
        _REGISTERS_OF_SCHEDULER // of_warp * _SCHEDULERS // warps,
        limits.shared_kib * 1024 // max(shared_bytes + limits.reserved_bytes, 1),
    )
    return blocks * warps / limits.warps
