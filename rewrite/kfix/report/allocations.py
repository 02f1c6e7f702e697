"""The count of allocations in words, alike in every report."""

from kfix.measure.results import Allocations


def allocations_text(counts: Allocations | None, arrow: str = "->") -> str | None:
    """None if they were not counted, or neither side allocates."""
    if counts is None or not (counts.before or counts.after):
        return None
    return f"allocations per call: {counts.before:,} {arrow} {counts.after:,}"
