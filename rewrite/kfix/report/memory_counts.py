"""A CUDA kernel's use of memory, as the rows of a table: a name, before and after."""

from collections.abc import Callable

from kfix.measure.results import CodeComparison, Traffic

Row = tuple[str, str, str]
_TRAFFIC: dict[str, Callable[[Traffic], float]] = {
    "32-byte sectors": lambda traffic: traffic.sectors,
    "sectors per warp request": lambda traffic: round(traffic.sectors_per_request, 1),
    "loads": lambda traffic: traffic.loads,
    "stores": lambda traffic: traffic.stores,
    "atomics": lambda traffic: traffic.atomics,
    "colliding atomics": lambda traffic: traffic.colliding_atomics,
}


def resource_rows(code: CodeComparison) -> list[Row]:
    before, after = code.before, code.after
    rows = [("stack bytes", str(before.stack_bytes), str(after.stack_bytes))]
    if before.occupancy is not None and after.occupancy is not None:
        rows.append(("occupancy", f"{before.occupancy:.0%}", f"{after.occupancy:.0%}"))
    return rows


def traffic_rows(code: CodeComparison) -> list[Row]:
    """With a heading, and without the counts that are zero on both sides."""
    before, after = code.before.traffic, code.after.traffic
    if not (before and after):
        return []
    counts = ((name, count(before), count(after)) for name, count in _TRAFFIC.items())
    rows = [(name, f"{old:,}", f"{new:,}") for name, old, new in counts if old or new]
    return [(f"global memory, first {before.threads:,} threads", "before", "after"), *rows]
